//! Internal to nearfield: use the `nearfield` crate. Nothing here is a stable interface.
//!
//! The Vulkan back end. The `shaders` of a `mesh` and of a `cloud` reject in float32, and decide in
//! float64 with the CPU's bits. A `job` runs them in short launches, and only answers come back. No
//! device is used before it has passed its `check`.

mod check;
mod chunks;
mod cloud;
mod context;
mod driver;
mod gpu;
mod instruments;
mod job;
mod listing;
mod mesh;
mod shaders;
mod sort;

pub use check::Family;
pub use cloud::{Traversal, VulkanCloud};
pub use driver::instance;
pub use gpu::{Arithmetic, Gpu, Limits, Settings};
pub use instruments::{Instruments, Spent};
pub use listing::{GpuInfo, gpus, may_have_hardware};
pub use mesh::VulkanMesh;
pub use shaders::shader_declarations;
