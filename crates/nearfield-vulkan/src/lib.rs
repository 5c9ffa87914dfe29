//! Internal to nearfield: use the `nearfield` crate. Nothing here is a stable interface.
//!
//! The ray-tracing back end. Items get boxes in a `structure`, and each ray that the GPU can
//! `trace` through it comes back with a list of candidates. The shaders work in float32 and only
//! reject. The host decides in float64, and traces again until a list proves its answer.

mod cloud;
mod context;
mod driver;
mod gpu;
#[cfg(feature = "instruments")]
mod instruments;
mod listing;
mod mesh;
mod structure;
mod trace;

pub use cloud::VulkanCloud;
pub use gpu::{Gpu, Limits, Settings};
pub use listing::{GpuInfo, gpus};
pub use mesh::VulkanMesh;
#[cfg(feature = "instruments")]
pub use {
    driver::instance,
    instruments::{Instruments, Spent},
};

/// The compiler options that define the constants which the shaders share with the Rust code.
pub fn shader_constants() -> Vec<String> {
    [("NO_CUTOFF", trace::NO_CUTOFF), ("FACE_MARGIN", mesh::FACE_MARGIN as f32)]
        .map(|(name, value)| format!("-D{name}=({value:e})"))
        .into()
}
