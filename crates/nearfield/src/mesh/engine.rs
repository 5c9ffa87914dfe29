//! The back end behind each device.

use std::sync::Arc;

use nearfield_core::backend::{DeviceError, Found, RayBackend, Search, SurfaceBackend};
use nearfield_core::brute::BruteForce;
use nearfield_core::cpu::{Cpu, SimdLevel};
use nearfield_core::surface::Surface;
use nearfield_core::threads::Threads;
use nearfield_cuda::Cuda;

use crate::auto::{Auto, Chosen};
use crate::{Device, Error, Points};

// Rough costs of CUDA in seconds.
const UPLOAD_A_FACE: f64 = 50e-9;
const CUDA_POINT: f64 = 4e-9;

pub enum Engine {
    Auto(Auto<Cpu, Cuda>),
    Cpu(Cpu),
    Cuda(Cuda),
    Brute(BruteForce),
}

impl Engine {
    pub fn new(surface: &Arc<Surface>, device: Device, threads: Threads) -> Result<Self, Error> {
        let cpu = || SimdLevel::chosen().map(|simd| Cpu::new(surface.clone(), threads, simd));
        Ok(match device {
            Device::Auto => Self::Auto(Auto::new(
                cpu()?,
                threads,
                surface.faces.len() as f64 * UPLOAD_A_FACE,
                CUDA_POINT,
            )),
            Device::Cpu => Self::Cpu(cpu()?),
            Device::Cuda => Self::Cuda(Cuda::new(surface, threads)?),
            Device::Brute => Self::Brute(BruteForce { surface: surface.clone(), threads }),
        })
    }

    pub fn device(&self) -> Device {
        match self {
            Self::Auto(auto) => auto.latest_device(),
            Self::Cpu(_) => Device::Cpu,
            Self::Cuda(_) => Device::Cuda,
            Self::Brute(_) => Device::Brute,
        }
    }

    pub fn memory_bytes(&self) -> usize {
        match self {
            Self::Auto(Auto { cpu, .. }) | Self::Cpu(cpu) => cpu.memory_bytes(),
            Self::Cuda(_) | Self::Brute(_) => 0,
        }
    }

    pub fn surface(&self) -> &dyn SurfaceBackend {
        match self {
            Self::Auto(auto) => auto,
            Self::Cpu(cpu) => cpu,
            Self::Cuda(cuda) => cuda,
            Self::Brute(brute) => brute,
        }
    }

    pub fn rays(&self, query: &str) -> Result<&dyn RayBackend, Error> {
        match self {
            Self::Auto(auto) => Ok(auto.use_cpu()),
            Self::Cpu(cpu) => Ok(cpu),
            Self::Brute(brute) => Ok(brute),
            Self::Cuda(_) => Err(Error::Device(format!(
                "cuda: {query} is not offered on this device; use auto or cpu"
            ))),
        }
    }
}

impl SurfaceBackend for Auto<Cpu, Cuda> {
    fn nearest(&self, points: Points<'_>, search: Search) -> Result<Found, DeviceError> {
        let upload = |cpu: &Cpu| Cuda::new(&cpu.surface, cpu.threads);
        self.answer(points.len(), upload, |chosen| match chosen {
            Chosen::Cpu(cpu) => cpu.nearest(points, search),
            Chosen::Cuda(cuda) => cuda.nearest(points, search),
        })
    }
}
