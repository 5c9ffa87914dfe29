//! The devices that can answer queries.

pub mod arrays;
mod auto;
mod chunks;
pub mod cloud;
mod cost_model;
pub mod field;
mod host_cloud;
pub mod mesh;
pub mod pairing;

use std::num::NonZeroUsize;

use nearfield_core::cpu::SimdLevel;
use nearfield_core::runtime::threads::Threads;

use crate::base::Error;
use crate::base::options::{named, setters};
pub use chunks::{Chunks, in_chunks, main_device};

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
    const ALL: [Self; 4] = [Self::Cpu, Self::Cuda, Self::Vulkan, Self::Brute];

    /// Fails if this names a GPU that cannot be used, for a job that may end up not asking it.
    pub(crate) fn check(self) -> Result<(), Error> {
        match self {
            Self::Cuda => _ = nearfield_cuda::Gpu::open()?,
            Self::Vulkan => _ = nearfield_vulkan::Gpu::shared()?,
            Self::Auto | Self::Cpu | Self::Brute => (),
        }
        Ok(())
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
    setters! {
        device: Device,
        threads: impl Into<Option<NonZeroUsize>>,
    }
}

/// The refusal of `what`, as a named device never falls back.
pub(crate) fn not_on_vulkan(what: &str) -> Error {
    Error::Device(format!(
        "vulkan: {what} is not offered on this device, which has neighbours, rays and inside \
         tests; use auto, cpu or cuda"
    ))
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
    let cpu = SimdLevel::chosen()
        .map(|simd| format!("{} threads, {}", Threads::default().count(), simd.name));
    let mut outcomes = vec![(Device::Cpu, cpu.map_err(|error| error.message))];
    match nearfield_cuda::gpus() {
        Err(error) => outcomes.push((Device::Cuda, Err(error.message))),
        Ok(gpus) => outcomes.extend(gpus.iter().enumerate().map(|(number, gpu)| {
            let (gigabytes, (major, minor)) = (gpu.memory_bytes as f64 / 1e9, gpu.capability);
            let text =
                format!("{}, {gigabytes:.0} GB, compute capability {major}.{minor}", gpu.name);
            let outcome = match gpu.check() {
                Err(error) => Err(error.message),
                Ok(()) if number == 0 => Ok(text),
                Ok(()) => Err(format!("{text}; choose it with CUDA_VISIBLE_DEVICES")),
            };
            (Device::Cuda, outcome)
        })),
    }
    match nearfield_vulkan::gpus() {
        Err(error) => outcomes.push((Device::Vulkan, Err(error.message))),
        Ok(gpus) => outcomes.extend(gpus.iter().enumerate().map(|(number, gpu)| {
            let outcome = match (gpu.describe(), &gpu.obstacle) {
                (text, _) if gpu.is_chosen => Ok(text),
                (text, Some(_)) => Err(text),
                (text, None) => {
                    Err(format!("{text}; choose it with NEARFIELD_VULKAN_CARD={number}"))
                }
            };
            (Device::Vulkan, outcome)
        })),
    }
    let status = |(device, outcome): (Device, Result<String, String>)| DeviceStatus {
        device,
        available: outcome.is_ok(),
        description: outcome
            .unwrap_or_else(|why| why.trim_start_matches(&format!("{device}: ")).to_owned()),
    };
    outcomes.into_iter().map(status).collect()
}
