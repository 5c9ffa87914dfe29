//! Work from file to file, in chunks, with progress and cancellation between them.

mod convert;
mod distance;
mod feed;
mod files;
mod mismatch;
mod neighbors;
mod normals;
mod pace;
mod sdf;
mod stale;
mod stream;
mod surface;

pub use convert::{ConvertJob, ConvertReport};
pub use distance::{DistanceJob, DistanceReport, ExtraField};
pub(crate) use files::{check_output, second_text};
pub use neighbors::{NeighborSearch, NeighborsJob, NeighborsReport};
pub use normals::{NormalsJob, NormalsReport};
pub(crate) use pace::Pace;
pub use pace::Progress;
pub use sdf::{SdfContents, SdfJob, SdfReport};
pub use surface::{SurfaceJob, SurfaceReport};
