//! The back end behind each device.

use std::sync::Arc;

use nearfield_core::backend::brute::BruteForce;
use nearfield_core::backend::icp::Target;
use nearfield_core::backend::{DeviceError, Found, RayBackend, Search, SurfaceBackend};
use nearfield_core::cpu::{Cpu, SimdLevel};
use nearfield_core::mesh::surface::Surface;
use nearfield_core::runtime::threads::Threads;
use nearfield_cuda::{Cuda, CudaTarget, Gpu};
use nearfield_vulkan::VulkanMesh;

use super::auto::{Auto, Chosen, Costs, Load};
use super::pairing::Pairing;
use super::{Device, not_on_vulkan};
use crate::base::{Error, Points};

// Rough costs in seconds: of one core, and of CUDA.
const ONE_CORE_POINT: f64 = 300e-9;
const BVH_A_FACE: f64 = 300e-9;
const CUDA_POINT: f64 = 2e-9;
const UPLOAD: f64 = 0.5e-3;
const UPLOAD_A_FACE: f64 = 11e-9;
/// The rays that cost the CPU as much as one distance.
const RAYS_A_POINT: usize = 2;

pub enum Engine {
    Auto(Auto<Cpu, Cuda>),
    Cpu(Cpu),
    Cuda(Cuda),
    Vulkan(VulkanMesh),
    Brute(BruteForce),
}

impl Engine {
    /// Whether the host's BVH is built with the index, and not by the first query that needs it.
    pub fn wants_bvh(device: Device) -> bool {
        device == Device::Cpu || (device == Device::Auto && !Gpu::is_open())
    }

    pub fn new(surface: &Arc<Surface>, device: Device, threads: Threads) -> Result<Self, Error> {
        let cpu = || SimdLevel::chosen().map(|simd| Cpu::new(surface.clone(), threads, simd));
        Ok(match device {
            Device::Auto => {
                let upload = UPLOAD + surface.triangles.len() as f64 * UPLOAD_A_FACE;
                let costs =
                    Costs { one_core_point: ONE_CORE_POINT, cuda_point: CUDA_POINT, upload };
                Self::Auto(Auto::new(cpu()?, threads, costs))
            }
            Device::Cpu => Self::Cpu(cpu()?),
            Device::Cuda => Self::Cuda(Cuda::new(surface, threads)?),
            Device::Vulkan => {
                Self::Vulkan(VulkanMesh::new(nearfield_vulkan::Gpu::shared()?, surface, threads)?)
            }
            Device::Brute => Self::Brute(BruteForce { surface: surface.clone(), threads }),
        })
    }

    /// Starts a call whose arrays are on a GPU. Gives this back end if it is on that GPU too.
    pub fn arrays_on(&self, gpu: &Gpu) -> Option<&Cuda> {
        match self {
            Self::Auto(auto) => auto.arrays_on(gpu),
            Self::Cuda(cuda) => Some(cuda).filter(|cuda| cuda.gpu.number == gpu.number),
            Self::Cpu(_) | Self::Vulkan(_) | Self::Brute(_) => None,
        }
    }

    pub fn device(&self) -> Device {
        match self {
            Self::Auto(auto) => auto.latest_device(),
            Self::Cpu(_) => Device::Cpu,
            Self::Cuda(_) => Device::Cuda,
            Self::Vulkan(_) => Device::Vulkan,
            Self::Brute(_) => Device::Brute,
        }
    }

    /// Runs `work`, which pairs about `count` points with the mesh.
    pub fn with_pairing<R>(
        &self,
        count: usize,
        mut work: impl FnMut(&Pairing<'_>) -> Result<R, Error>,
    ) -> Result<R, Error> {
        let mut run = |chosen: Chosen<'_, Cpu, Cuda>| match chosen {
            Chosen::Cpu(cpu) => work(&Pairing::Host(Target::Mesh(cpu, &cpu.surface), cpu.threads)),
            Chosen::Cuda(cuda) => work(&Pairing::Gpu(CudaTarget::mesh(cuda))),
        };
        match self {
            Self::Auto(auto) => auto.run_job(auto.nearest_load(count), upload, run),
            Self::Cpu(cpu) => run(Chosen::Cpu(cpu)),
            Self::Cuda(cuda) => run(Chosen::Cuda(cuda)),
            Self::Vulkan(_) => Err(not_on_vulkan("aligning to a mesh")),
            Self::Brute(brute) => {
                work(&Pairing::Host(Target::Mesh(brute, &brute.surface), brute.threads))
            }
        }
    }

    pub fn memory_bytes(&self) -> usize {
        match self {
            Self::Auto(Auto { cpu, .. }) | Self::Cpu(cpu) => cpu.memory_bytes(),
            Self::Vulkan(vulkan) => vulkan.memory_bytes(),
            Self::Cuda(_) | Self::Brute(_) => 0,
        }
    }

    pub fn surface(&self) -> Result<&dyn SurfaceBackend, Error> {
        Ok(match self {
            Self::Auto(auto) => auto,
            Self::Cpu(cpu) => cpu,
            Self::Cuda(cuda) => cuda,
            Self::Vulkan(_) => return Err(not_on_vulkan("the distance to a mesh")),
            Self::Brute(brute) => brute,
        })
    }

    pub fn rays(&self) -> &dyn RayBackend {
        match self {
            Self::Auto(auto) => auto,
            Self::Cpu(cpu) => cpu,
            Self::Cuda(cuda) => cuda,
            Self::Vulkan(vulkan) => vulkan,
            Self::Brute(brute) => brute,
        }
    }
}

fn upload(cpu: &Cpu) -> Result<Cuda, DeviceError> {
    Cuda::new(&cpu.surface, cpu.threads)
}

trait Backend: SurfaceBackend + RayBackend {}
impl<T: SurfaceBackend + RayBackend> Backend for T {}

impl Auto<Cpu, Cuda> {
    fn load(&self, points: usize, has_bvh: bool) -> Load {
        let faces = if has_bvh { 0 } else { self.cpu.surface.triangles.len() };
        Load { unbuilt: faces as f64 * BVH_A_FACE, ..points.into() }
    }

    fn nearest_load(&self, points: usize) -> Load {
        self.load(points, self.cpu.surface.has_bvh())
    }

    fn ray_load(&self, points: usize) -> Load {
        self.load(points, self.cpu.has_ray_bvh())
    }

    fn on_better<R>(
        &self,
        load: Load,
        ask: impl Fn(&dyn Backend) -> Result<R, DeviceError>,
    ) -> Result<R, DeviceError> {
        self.answer(load, upload, |chosen| match chosen {
            Chosen::Cpu(cpu) => ask(cpu),
            Chosen::Cuda(cuda) => ask(cuda),
        })
    }
}

impl SurfaceBackend for Auto<Cpu, Cuda> {
    fn nearest(&self, points: Points<'_>, search: Search) -> Result<Found, DeviceError> {
        self.on_better(self.nearest_load(points.len()), |backend| backend.nearest(points, search))
    }
}

impl RayBackend for Auto<Cpu, Cuda> {
    fn winding_number(&self, points: Points<'_>, tolerance: f64) -> Result<Vec<f64>, DeviceError> {
        let load = self.ray_load(points.len());
        self.on_better(load, |backend| backend.winding_number(points, tolerance))
    }

    fn contains(&self, points: Points<'_>) -> Result<Vec<bool>, DeviceError> {
        let load = self.ray_load(points.len() / RAYS_A_POINT);
        self.on_better(load, |backend| backend.contains(points))
    }

    fn raycast(&self, origins: Points<'_>, directions: Points<'_>) -> Result<Found, DeviceError> {
        let load = self.ray_load(origins.len() / RAYS_A_POINT);
        self.on_better(load, |backend| backend.raycast(origins, directions))
    }
}
