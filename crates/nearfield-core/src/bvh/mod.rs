//! Bounding volume hierarchies, and the Hilbert order that they and their queries are sorted in.

pub(crate) mod boxes;
pub(crate) mod cloud;
pub mod mesh;
pub mod order;
pub(crate) mod ray;
