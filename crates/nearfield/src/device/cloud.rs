//! The back end behind each device.

use std::sync::Arc;

use nearfield_core::backend::brute::BruteCloud;
use nearfield_core::backend::icp::Target;
use nearfield_core::backend::{DeviceError, NeighborBackend, SumBackend};
use nearfield_core::cloud::probe::{BALL_SUMS, CYLINDER_SUMS, Probe};
use nearfield_core::cloud::{Queries, Table};
use nearfield_core::cpu::{CpuCloud, SimdLevel};
use nearfield_core::geometry::Vec3;
use nearfield_core::runtime::threads::Threads;
use nearfield_cuda::{CudaCloud, CudaTarget, Gpu};
use nearfield_vulkan::VulkanCloud;

use super::Device;
use super::auto::{Auto, Chosen, Costs, Load};
use super::host_cloud::HostCloud;
use super::pairing::Pairing;
use crate::base::{Error, Points};
use crate::index::cloud::ENTRY_BYTES;

// Rough costs in seconds: of one core, and of CUDA.
const ONE_CORE_POINT: f64 = 200e-9;
const CUDA_POINT: f64 = 3e-9;
const UPLOAD: f64 = 0.3e-3;
const UPLOAD_A_POINT: f64 = 3e-9;
/// The entries of a result that cost as much as their query.
const ENTRIES_A_POINT: usize = 8;
/// The queries for one neighbour that cost as much as the sums of a ball or a cylinder.
const POINTS_A_PROBE: usize = 3;
/// Fewer rows leave most of a GPU idle, however long they are.
const FILLS_A_GPU: usize = 4096;

pub enum Engine {
    Auto(Box<Auto<HostCloud, CudaCloud>>),
    Cpu(Arc<CpuCloud>),
    Cuda(CudaCloud),
    Vulkan(Box<VulkanCloud>),
    Brute(BruteCloud),
}

impl Engine {
    pub fn new(points: Points<'_>, device: Device, threads: Threads) -> Result<Self, Error> {
        Ok(match device {
            Device::Auto => {
                let upload = UPLOAD + points.len() as f64 * UPLOAD_A_POINT;
                let costs =
                    Costs { one_core_point: ONE_CORE_POINT, cuda_point: CUDA_POINT, upload };
                Self::Auto(Box::new(Auto::new(HostCloud::new(points, threads)?, threads, costs)))
            }
            Device::Cpu => Self::Cpu(CpuCloud::new(points, threads, SimdLevel::chosen()?)?.into()),
            Device::Cuda => Self::Cuda(CudaCloud::new(points, threads)?),
            Device::Vulkan => {
                let gpu = nearfield_vulkan::Gpu::shared()?;
                Self::Vulkan(Box::new(VulkanCloud::new(gpu, points, threads)?))
            }
            Device::Brute => Self::Brute(BruteCloud::new(points, threads)),
        })
    }

    /// Starts a call whose arrays are on a GPU. Gives this back end if it is on that GPU too.
    pub fn arrays_on(&self, gpu: &Gpu) -> Option<&CudaCloud> {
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

    /// The BVH on the host, which is built for a device that has none.
    pub fn on_host(&self, threads: Threads) -> Result<Arc<CpuCloud>, DeviceError> {
        match self {
            Self::Auto(auto) => auto.cpu.bvh().cloned(),
            Self::Cpu(cpu) => Ok(cpu.clone()),
            _ => {
                let points = self.backend().points()?;
                CpuCloud::new(Vec3::as_rows(&points).into(), threads, SimdLevel::chosen()?)
                    .map(Arc::new)
            }
        }
    }

    /// Runs `work`, which pairs about `count` points with the cloud's `points` and their `normals`.
    pub fn with_pairing<R>(
        &self,
        [points, normals]: [&[Vec3]; 2],
        count: usize,
        mut work: impl FnMut(&Pairing<'_>) -> Result<R, Error>,
    ) -> Result<R, Error> {
        let mut run = |chosen: Chosen<'_, CpuCloud, CudaCloud>| match chosen {
            Chosen::Cpu(cpu) => {
                work(&Pairing::Host(Target::Cloud(cpu, points, normals), cpu.threads))
            }
            Chosen::Cuda(cuda) => work(&Pairing::Gpu(CudaTarget::cloud(cuda, normals)?)),
        };
        match self {
            Self::Auto(auto) => {
                auto.run_job(auto.cpu.load(count), HostCloud::upload, |chosen| match chosen {
                    Chosen::Cpu(host) => run(Chosen::Cpu(host.bvh()?)),
                    Chosen::Cuda(cuda) => run(Chosen::Cuda(cuda)),
                })
            }
            Self::Cpu(cpu) => run(Chosen::Cpu(cpu)),
            Self::Cuda(cuda) => run(Chosen::Cuda(cuda)),
            Self::Vulkan(vulkan) => {
                let target = Target::Cloud(&**vulkan, points, normals);
                work(&Pairing::Host(target, vulkan.settings.threads))
            }
            Self::Brute(brute) => {
                work(&Pairing::Host(Target::Cloud(brute, points, normals), brute.threads))
            }
        }
    }

    pub fn backend(&self) -> &dyn NeighborBackend {
        match self {
            Self::Auto(auto) => &**auto,
            Self::Cpu(cpu) => &**cpu,
            Self::Cuda(cuda) => cuda,
            Self::Vulkan(vulkan) => &**vulkan,
            Self::Brute(brute) => brute,
        }
    }
}

impl Auto<HostCloud, CudaCloud> {
    fn on_better<R>(
        &self,
        load: Load,
        mut ask: impl FnMut(&dyn NeighborBackend) -> Result<R, DeviceError>,
    ) -> Result<R, DeviceError> {
        self.answer(load, HostCloud::upload, |chosen| match chosen {
            Chosen::Cpu(host) => ask(&**host.bvh()?),
            Chosen::Cuda(cuda) => ask(cuda),
        })
    }
}

impl SumBackend for Auto<HostCloud, CudaCloud> {
    fn distance_sums(&self, queries: Queries<'_>, k: usize) -> Result<Vec<f64>, DeviceError> {
        let count = queries.len(self.cpu.len) * (1 + k / ENTRIES_A_POINT);
        self.on_better(self.cpu.load(count), |backend| backend.distance_sums(queries, k))
    }

    fn ball_sums(
        &self,
        centres: Points<'_>,
        probe: Probe,
    ) -> Result<Vec<[f64; BALL_SUMS]>, DeviceError> {
        let load = self.cpu.load(centres.len() * POINTS_A_PROBE);
        self.on_better(load, |backend| backend.ball_sums(centres, probe))
    }

    fn cylinder_sums(
        &self,
        centres: Points<'_>,
        axes: Points<'_>,
        probe: Probe,
    ) -> Result<Vec<[f64; CYLINDER_SUMS]>, DeviceError> {
        let load = self.cpu.load(centres.len() * POINTS_A_PROBE);
        self.on_better(load, |backend| backend.cylinder_sums(centres, axes, probe))
    }
}

impl NeighborBackend for Auto<HostCloud, CudaCloud> {
    fn count(&self, queries: Queries<'_>, radius: f64) -> Result<Vec<u64>, DeviceError> {
        let load = self.cpu.load(queries.len(self.cpu.len));
        self.on_better(load, |backend| backend.count(queries, radius))
    }

    fn fill(
        &self,
        queries: Queries<'_>,
        radius: f64,
        table: &mut Table<'_>,
    ) -> Result<(), DeviceError> {
        let rows = queries.len(self.cpu.len);
        let entries = if rows < FILLS_A_GPU { 0 } else { table.rows.start(rows) };
        let bytes = entries * ENTRY_BYTES as usize;
        let load = Load { bytes, ..self.cpu.load(rows + entries / ENTRIES_A_POINT) };
        self.on_better(load, |backend| backend.fill(queries, radius, table))
    }

    fn points(&self) -> Result<Vec<Vec3>, DeviceError> {
        self.cpu.points()
    }

    fn finite(&self) -> usize {
        self.cpu.finite
    }

    fn memory_bytes(&self) -> usize {
        self.cpu.memory_bytes()
    }
}
