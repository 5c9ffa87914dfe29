//! Work from file to file, in chunks, with progress and cancellation between them.

mod align;
mod change;
mod compare;
mod convert;
mod distance;
mod feed;
mod files;
mod filter;
pub(crate) mod mismatch;
mod neighbors;
mod normals;
mod pace;
mod page;
mod sdf;
mod shape;
mod stale;
mod stream;
mod surface;
mod thickness;

pub use align::AlignJob;
pub use change::ChangeJob;
pub use compare::CompareJob;
pub use convert::{ConvertJob, ConvertReport};
pub use distance::{DistanceJob, DistanceReport, ExtraField};
pub(crate) use files::{check_output, second_text};
pub use filter::FilterJob;
pub use neighbors::{NeighborSearch, NeighborsJob, NeighborsReport};
pub use normals::{NormalsJob, NormalsReport};
pub(crate) use pace::Pace;
pub use pace::Progress;
pub use sdf::{SdfContents, SdfJob, SdfReport};
pub use surface::{SurfaceJob, SurfaceReport};
pub use thickness::ThicknessJob;
