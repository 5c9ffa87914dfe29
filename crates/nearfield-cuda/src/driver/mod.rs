//! The CUDA driver: devices, memory, streams and launches. Nothing here knows a query.

mod arrays;
mod gpu;
mod memory;
mod module;
pub mod nvrtc;
mod slices;
mod transfer;

pub use arrays::{Output, finished, gather, in_chunks};
pub use gpu::{Current, Gpu, GpuInfo, MAX_GPUS, Stream, failed, gpus};
pub use memory::DeviceBuffer;
pub(crate) use module::launch;
pub use module::{Launch, Module, find_kernel};
pub use slices::Effort;
pub use transfer::{Mirrored, VALUES_PER_TASK, chunks, upload};

pub type Result<T, E = nearfield_core::backend::DeviceError> = std::result::Result<T, E>;
