//! The CUDA driver: devices, memory, streams and launches. Nothing here knows a query.

pub mod api;
mod arrays;
mod chunks;
mod gpu;
mod memory;
mod module;
pub mod nvrtc;
mod resumable;
mod stream;
mod transfer;

pub use api::failed;
pub use arrays::{Output, gather, in_chunks, queued, queued_chunks};
pub use chunks::{chunks, fitting_chunks};
pub use gpu::{Gpu, GpuInfo, MAX_GPUS, gpus, is_absent};
pub use memory::DeviceBuffer;
pub(crate) use module::launch;
pub use module::{Launch, Module, find_kernel};
pub(crate) use resumable::run;
pub use resumable::{Queue, Resumable, Tally};
pub use stream::{Current, Stream};
pub use transfer::{Mirrored, VALUES_PER_TASK, upload};

pub type Result<T, E = nearfield_core::backend::DeviceError> = std::result::Result<T, E>;
