//! Vulkan's capabilities: distances, neighbours, rays and inside tests.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use nearfield_core::backend::Search;
use nearfield_core::field::Descriptor;
use nearfield_core::field::grid::{BRICK, Lattice, sample_of};
use nearfield_core::picture::trace::{Hit, TracePlan};
use nearfield_core::runtime::memory::collect_large;
use nearfield_core::runtime::parallel::*;
use nearfield_vulkan::{Family, Gpu, GpuInfo, VulkanCloud, VulkanMesh};

use super::capabilities::*;
use super::cpu::BUILD_PER_FACE;

/// A guess of the time to open a GPU, compile a family of shaders, and check and time them.
const START_SECONDS: f64 = 1.0;
/// The guess for a query until it is timed. It is above CUDA's, which `auto` therefore tries first.
const QUERY_SECONDS: f64 = 6e-9;

/// Set once `auto` has looked for a GPU and found none that it may use.
static IS_PASSED_OVER: AtomicBool = AtomicBool::new(false);

pub struct Vulkan;

fn family_of(workload: Workload) -> Option<Family> {
    match workload {
        Workload::Mesh { .. } => Some(Family::Mesh),
        Workload::Cloud { .. } => Some(Family::Cloud),
        Workload::Field => None,
    }
}

/// Whether there is no CUDA, and a GPU that is no software. One that is hidden from CUDA may be
/// another job's. Asking opens no Vulkan device.
fn is_worth_opening() -> bool {
    let is_free = |gpu: &GpuInfo| gpu.is_chosen && !gpu.is_software() && !gpu.may_be_hidden;
    nearfield_vulkan::may_have_hardware()
        && Device::Cuda.backend().ok().is_none_or(Backend::is_absent)
        && nearfield_vulkan::gpus().is_ok_and(|gpus| gpus.iter().any(is_free))
}

impl Backend for Vulkan {
    fn device(&self) -> Device {
        Device::Vulkan
    }

    fn list(&self) -> Outcome<Vec<Result<String, String>>> {
        let describe = |(number, gpu): (usize, &GpuInfo)| match (gpu.describe(), &gpu.obstacle) {
            (text, _) if gpu.is_chosen => Ok(text),
            (text, Some(_)) => Err(text),
            (text, None) => Err(format!("{text}; choose it with NEARFIELD_VULKAN_CARD={number}")),
        };
        Ok(nearfield_vulkan::gpus()?.iter().enumerate().map(describe).collect())
    }

    fn open(&self) -> Outcome<()> {
        Gpu::shared().map(drop)
    }

    fn audition(&self, workload: Workload, threads: Threads) -> bool {
        let passes =
            |family| Gpu::shared().and_then(|gpu| gpu.query_seconds(family, threads)).is_ok();
        let is_ready = self.start_seconds(workload) == 0.0;
        let is_fit = is_ready
            || !IS_PASSED_OVER.load(Relaxed)
                && is_worth_opening()
                && family_of(workload).is_some_and(passes);
        IS_PASSED_OVER.fetch_or(!is_fit, Relaxed);
        is_fit
    }

    fn start_seconds(&self, workload: Workload) -> f64 {
        family_of(workload).and_then(Gpu::timed_query_seconds).map_or(START_SECONDS, |_| 0.0)
    }

    fn costs(&self, workload: Workload, threads: Threads) -> Option<Costs> {
        let upload = match workload {
            _ if IS_PASSED_OVER.load(Relaxed) => return None,
            // It takes the host's BVH.
            Workload::Mesh { faces } => {
                faces as f64 * (BUILD_PER_FACE / threads.count() as f64 + 30e-9)
            }
            Workload::Cloud { points } => points as f64 * 10e-9,
            Workload::Field => return None,
        };
        let query = Gpu::timed_query_seconds(family_of(workload)?).unwrap_or(QUERY_SECONDS);
        Some(Costs { query, call: 400e-6, byte: 0.1e-9, upload: 2e-3 + upload })
    }

    fn mesh(
        &self,
        surface: &Arc<Surface>,
        _: Option<&RefitState>,
        site: Site,
        _: bool,
    ) -> Outcome<Box<dyn Mesh>> {
        Ok(Box::new(VulkanMesh::new(Gpu::shared()?, surface, site.threads)?))
    }

    fn cloud(&self, points: Points<'_>, site: Site, _: bool) -> Outcome<Box<dyn Cloud>> {
        Ok(Box::new(VulkanCloud::new(Gpu::shared()?, points, site.threads)?))
    }

    fn field(&self, field: &Arc<dyn Field>, site: Site) -> Outcome<Box<dyn Evaluator>> {
        let Descriptor::Distance(field) = field.descriptor() else {
            return refuse(self.device(), "a field other than the distance to a mesh");
        };
        let mesh = VulkanMesh::new(Gpu::shared()?, &field.surface, site.threads)?;
        Ok(Box::new(MeshDistance(mesh, field.search())))
    }
}

impl Mesh for VulkanMesh {}

impl Cloud for VulkanCloud {
    fn neighbors(&self) -> Outcome<&dyn NeighborBackend> {
        Ok(self)
    }
}

/// The distance to a mesh as a field. The host lists the samples of a grid.
struct MeshDistance(VulkanMesh, Search);

impl MeshDistance {
    fn at_samples(
        &self,
        lattice: &Lattice,
        len: usize,
        sample: impl Fn(usize) -> [u32; 3] + Sync,
    ) -> Outcome<Vec<f64>> {
        let positions = (0..len).into_par_iter().map(|number| lattice.position(sample(number)));
        let points = self.0.settings.threads.run(|| collect_large(positions))?;
        self.values(Vec3::as_rows(&points).into())
    }
}

impl FieldBackend for MeshDistance {
    fn values(&self, points: Points<'_>) -> Outcome<Vec<f64>> {
        Ok(self.0.nearest(points, self.1)?.distance)
    }

    fn bricks(&self, lattice: &Lattice, bricks: &[[u32; 3]]) -> Outcome<Vec<f64>> {
        let sample = |number| lattice.clamp(sample_of(bricks[number / BRICK], number % BRICK));
        self.at_samples(lattice, bricks.len() * BRICK, sample)
    }

    fn planes(&self, lattice: &Lattice, first: u32, values: &mut [f64]) -> Outcome<()> {
        const PART: usize = 1 << 22;
        let (plane, row) = (lattice.plane_len(), lattice.shape[2] as usize);
        for (part, start) in values.chunks_mut(PART).zip((first as usize * plane..).step_by(PART)) {
            let index = |offset: usize| [offset / plane, offset % plane / row, offset % row];
            let sample = |number| index(start + number).map(|index| index as u32);
            part.copy_from_slice(&self.at_samples(lattice, part.len(), sample)?);
        }
        Ok(())
    }

    fn trace(&self, _: &TracePlan) -> Outcome<Vec<Hit>> {
        refuse(Device::Vulkan, "a picture of a field")
    }
}

impl Evaluator for MeshDistance {}
