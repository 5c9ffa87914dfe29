//! The devices that can answer queries.

use nearfield_core::cpu::SimdLevel;
use nearfield_core::threads::Threads;

use crate::options::named;

/// What answers queries. Every device gives the same bits.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Device {
    /// For each call, what should be fastest with its start-up counted.
    #[default]
    Auto,
    /// The processor's cores, with the widest SIMD that they have.
    Cpu,
    /// The first NVIDIA card that the driver shows.
    Cuda,
    /// Every query against every face or point, on the CPU: slow, and right by definition. A
    /// field is sampled everywhere, with no use of its bounds.
    Brute,
}

named!(Device, "device", Auto = "auto", Cpu = "cpu", Cuda = "cuda", Brute = "brute");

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

/// The CPU and each CUDA card. This starts the CUDA driver, if there is one.
pub fn devices() -> Vec<DeviceStatus> {
    let cpu = SimdLevel::chosen()
        .map(|simd| format!("{} threads, {}", Threads::default().count(), simd.name));
    let mut outcomes = vec![(Device::Cpu, cpu.map_err(|error| error.0))];
    match nearfield_cuda::cards() {
        Err(error) => outcomes.push((Device::Cuda, Err(error.0))),
        Ok(cards) => outcomes.extend(cards.iter().enumerate().map(|(number, card)| {
            let (gigabytes, (major, minor)) = (card.memory_bytes as f64 / 1e9, card.capability);
            let text =
                format!("{}, {gigabytes:.0} GB, compute capability {major}.{minor}", card.name);
            let outcome = match card.check() {
                Err(error) => Err(error.0),
                Ok(()) if number == 0 => Ok(text),
                Ok(()) => Err(format!("{text}; choose it with CUDA_VISIBLE_DEVICES")),
            };
            (Device::Cuda, outcome)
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
