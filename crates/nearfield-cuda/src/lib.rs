//! Internal to nearfield: use the `nearfield` crate. Nothing here is a stable interface.
//!
//! The CUDA back end. Its kernels are in `kernels/`, and their PTX is embedded, so that building
//! needs no toolkit. The driver is loaded on first use, so the same binary runs without one.

mod batch;
mod card;
mod cloud;
mod constants;
mod contour;
mod field;
mod fit;
mod lent;
mod lent_mesh;
mod memory;
mod module;
mod nvrtc;
mod pinned;
mod pipeline;
mod rays;
mod slices;
mod splat;
mod stream;
mod tally;
mod transfer;
mod tree;
mod upload;

pub use card::{Card, CardInfo, MOST_CARDS, cards};
pub use cloud::{CardQueries, CountedRows, CudaCloud};
pub use constants::kernel_constants;
pub use contour::DeviceGrid;
pub use field::{CudaField, UserField};
pub use fit::CudaTarget;
pub use lent::{CardBytes, CardPoints};
pub use memory::DeviceBuffer;
pub use pipeline::Cuda;
pub use splat::CudaBalls;
pub use tally::{tally, time_tally};
