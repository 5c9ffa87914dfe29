//! The device layer: the only part of this crate that knows the back ends' crates.
//!
//! A back end is a set of [`capabilities`]; one that is missing is an error. A [`Placement`] keeps
//! an index on its devices, and under `auto` picks one for each call by the [`cost_model`]. A new
//! back end is a file here, a variant of [`Device`], and an entry of [`BACKENDS`].

pub mod arrays;
pub mod capabilities;
mod chunks;
pub mod clearance;
mod cost_model;
mod cpu;
#[cfg(feature = "cuda")]
mod cuda;
pub mod farthest;
mod host_cloud;
mod indexes;
mod placement;
#[cfg(feature = "vulkan")]
mod vulkan;

use std::num::NonZeroUsize;

use crate::base::{Error, Threads, named, options};
use capabilities::{Backend, DeviceError};
pub use chunks::{Chunks, in_chunks, main_device};
pub use cpu::{admit_contour, triangulate};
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

named! {
    /// What answers queries. Every device gives the same bits.
    pub enum Device as "device" {
        /// For each call, what should be fastest with its start-up counted.
        #[default]
        Auto = "auto",
        /// The processor's cores, with the widest SIMD that they have.
        Cpu = "cpu",
        /// The first NVIDIA GPU that the driver shows.
        Cuda = "cuda",
        /// A GPU of any make, through Vulkan: distances, neighbours, rays and inside tests. `Auto`
        /// weighs it where there is no CUDA.
        Vulkan = "vulkan",
        /// Every query against every face or point, on the CPU: slow, and right by definition. A
        /// field is sampled everywhere, with no use of its bounds.
        Brute = "brute",
    }
}

impl Device {
    /// The back end of this name. Work that `auto` does not weigh stays on the CPU.
    pub(crate) fn backend(self) -> Result<&'static dyn Backend, DeviceError> {
        let wanted = if self == Self::Auto { Self::Cpu } else { self };
        let found = BACKENDS.iter().copied().find(|backend| backend.device() == wanted);
        let absent = || format!("{self}: nearfield was built without the Cargo feature `{self}`");
        found.ok_or_else(|| DeviceError::unavailable(absent()))
    }

    pub(crate) fn is_gpu(self) -> bool {
        matches!(self, Self::Cuda | Self::Vulkan)
    }

    /// Fails if this names a GPU that cannot be used, for a job that may end up not asking it.
    pub(crate) fn check(self) -> Result<(), Error> {
        Ok(self.backend()?.open()?)
    }
}

options! {
    /// Where an index does its work.
    #[derive(Copy, PartialEq, Eq)]
    pub struct IndexOptions {
        /// The device that answers queries.
        device: Device = Device::Auto,
        /// The CPU threads. If unset: one for each core.
        threads: Option<NonZeroUsize> = None,
    }
}

impl IndexOptions {
    pub(crate) fn pool(self) -> Threads {
        Threads(self.threads)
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
