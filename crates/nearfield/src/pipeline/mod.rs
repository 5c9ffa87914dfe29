//! Work from file to file, in chunks, with progress and cancellation between them.

pub mod files;
pub mod mismatch;
pub mod report;
pub mod shape;
pub mod source;
pub mod stale;
pub mod stream;
