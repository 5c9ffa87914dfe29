//! Internal to nearfield: use the `nearfield` crate. Nothing here is a stable interface.
//!
//! The CUDA back end. Its kernels are in `kernels/`, and their PTX is embedded, so that building
//! needs no toolkit. The driver is loaded on first use, so the same binary runs without one.

mod batches;
mod cloud;
mod constants;
mod driver;
mod field;
mod histogram;
mod icp;
mod kernels;
mod mesh;
mod picture;
mod radix;

pub use batches::CudaBatches;
pub use cloud::CudaCloud;
pub use constants::kernel_constants;
pub use driver::{Current, DeviceBuffer, Gpu, GpuInfo, MAX_GPUS, gpus, is_absent};
pub use field::marching_cubes::DeviceGrid;
pub use field::point_mls::sample_point_mls;
pub use field::{CudaField, UserField};
pub use histogram::{DeviceHistogram, histogram};
pub use icp::CudaTarget;
pub use kernels::{Declarations, kernel_modules};
pub use mesh::Cuda;
pub use picture::CudaBalls;
