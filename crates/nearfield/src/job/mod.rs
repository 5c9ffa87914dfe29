//! Work from file to file, in chunks, with progress and cancellation between them.

mod distance;
mod files;
mod neighbors;
mod normals;
mod pace;

pub use distance::{DistanceJob, DistanceReport, ExtraField};
pub use files::{Cloud, read_cloud};
pub use neighbors::{NeighborSearch, NeighborsJob, NeighborsReport};
pub use normals::{NormalsJob, NormalsReport};
pub use pace::Progress;
