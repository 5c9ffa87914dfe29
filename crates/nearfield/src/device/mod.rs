//! The device layer: the only part of this crate that knows the back ends' crates.
//!
//! A back end is a set of [`capabilities`]; one that is missing is an error. A [`Placement`] keeps
//! an index on its devices, and under `auto` picks one for each call by the [`cost_model`]. A new
//! back end is a file here, a variant of [`Device`], and an entry of [`BACKENDS`].

pub mod arrays;
pub mod capabilities;
mod chunks;
mod cost_model;
mod cpu;
#[cfg(feature = "cuda")]
mod cuda;
mod indexes;
mod placement;
#[cfg(feature = "vulkan")]
mod vulkan;

use std::num::NonZeroUsize;

use nearfield_core::backend::DeviceError;
use nearfield_core::runtime::threads::Threads;

use crate::base::Error;
use crate::base::options::{named, setters};
use capabilities::Backend;
pub use chunks::{Chunks, in_chunks, main_device};
pub use cpu::triangulate;
#[cfg(feature = "cuda")]
pub use cuda::UserField;
pub use indexes::{ENTRY_BYTES, PlacedCloud, PlacedField, PlacedMesh};

/// The back ends that this build has, the CPU first.
const BACKENDS: &[&dyn Backend] = &[
    &cpu::Host(Device::Cpu),
    #[cfg(feature = "cuda")]
    &cuda::Cuda,
    #[cfg(feature = "vulkan")]
    &vulkan::Vulkan,
    &cpu::Host(Device::Brute),
];

/// What answers queries. Every device gives the same bits.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Device {
    /// For each call, what should be fastest with its start-up counted.
    #[default]
    Auto,
    /// The processor's cores, with the widest SIMD that they have.
    Cpu,
    /// The first NVIDIA GPU that the driver shows.
    Cuda,
    /// A GPU of any make that traces rays through Vulkan. It finds neighbours, casts rays and
    /// tells inside from outside, but has no distance to a mesh and no fields. `Auto` never picks it.
    Vulkan,
    /// Every query against every face or point, on the CPU: slow, and right by definition. A
    /// field is sampled everywhere, with no use of its bounds.
    Brute,
}

named!(
    Device,
    "device",
    Auto = "auto",
    Cpu = "cpu",
    Cuda = "cuda",
    Vulkan = "vulkan",
    Brute = "brute"
);

impl Device {
    /// The back end of this name. Work that `auto` does not weigh stays on the CPU.
    pub(crate) fn backend(self) -> Result<&'static dyn Backend, DeviceError> {
        let wanted = if self == Self::Auto { Self::Cpu } else { self };
        let absent = || {
            DeviceError::unavailable(format!(
                "{self}: nearfield was built without the Cargo feature `{self}`"
            ))
        };
        BACKENDS.iter().copied().find(|backend| backend.device() == wanted).ok_or_else(absent)
    }

    /// Fails if this names a GPU that cannot be used, for a job that may end up not asking it.
    pub(crate) fn check(self) -> Result<(), Error> {
        Ok(self.backend()?.open()?)
    }
}

/// Where an index does its work.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct IndexOptions {
    /// The device that answers queries.
    pub device: Device,
    /// The CPU threads; by default one for each core.
    pub threads: Option<NonZeroUsize>,
}

impl IndexOptions {
    pub(crate) fn pool(self) -> Threads {
        Threads(self.threads)
    }

    setters! {
        device: Device,
        threads: impl Into<Option<NonZeroUsize>>,
    }
}

/// A device of this machine, or the reason that there is none of a kind.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct DeviceStatus {
    /// The kind.
    pub device: Device,
    /// Whether asking for `device` uses this one.
    pub available: bool,
    /// What it is, or why it is not available.
    pub description: String,
}

/// The CPU, and each GPU that CUDA or Vulkan shows. This starts their drivers.
pub fn devices() -> Vec<DeviceStatus> {
    let statuses = |backend: &&dyn Backend| {
        let device = backend.device();
        let found = backend.list().unwrap_or_else(|error| vec![Err(error.message)]);
        found.into_iter().map(move |outcome| DeviceStatus {
            device,
            available: outcome.is_ok(),
            description: outcome
                .unwrap_or_else(|why| why.trim_start_matches(&format!("{device}: ")).to_owned()),
        })
    };
    BACKENDS.iter().flat_map(statuses).collect()
}
