//! Neighbour search. The GPU builds a `bvh` over the cloud, and does all of a `search`: it orders
//! the queries, walks the BVH or has rays list the leaves from `structures`, decides, and sorts the rows.

mod bvh;
mod search;
mod structures;

use std::sync::Arc;

use nearfield_core::backend::{NeighborBackend, SumBackend};
use nearfield_core::cloud::probe::{BALL_SUMS, CYLINDER_SUMS, Probe};
use nearfield_core::cloud::{Queries, Radius, Table};
use nearfield_core::geometry::{Points, Vec3};
use nearfield_core::runtime::cancel::Checkpoints;
use nearfield_core::runtime::memory::collect_large;
use nearfield_core::runtime::parallel::*;
use nearfield_core::runtime::threads::Threads;

use crate::check::Family;
use crate::driver::Result;
use crate::gpu::{Call, Gpu, Resident, Settings};
pub(crate) use bvh::DeviceCloud;

/// What finds the leaves near a query.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Traversal {
    /// A compute shader, in our own BVH.
    Bvh,
    /// A ray, in the driver's acceleration structures.
    Rays,
}

/// Finds neighbours with a Vulkan GPU.
pub struct VulkanCloud {
    /// The threads and the limits.
    pub settings: Settings,
    gpu: Arc<Gpu>,
    /// From these the BVH is built again if the device is lost.
    points: Vec<Vec3>,
    finite: usize,
    resident: Resident<DeviceCloud>,
}

impl VulkanCloud {
    /// Builds the BVH over at most `MAX_POINTS` points.
    pub fn new(gpu: Arc<Gpu>, points: Points<'_>, threads: Threads) -> Result<Self> {
        let settings = gpu.settings(threads);
        Self::with_settings(gpu, points, settings)
    }

    /// The same with other settings than the GPU's.
    pub fn with_settings(gpu: Arc<Gpu>, points: Points<'_>, settings: Settings) -> Result<Self> {
        let rows = || (0..points.len()).into_par_iter().with_checkpoints().with_min_len(4096);
        let copy =
            |call: Call<'_>| Ok(call.copying(|| collect_large(rows().map(|row| points.at(row)))));
        let points = gpu.run(&settings, Family::Cloud, copy)?;
        let cloud = Self { settings, gpu, points, finite: 0, resident: Resident::default() };
        let finite = cloud.on_gpu(|_, cloud| Ok(cloud.finite))?;
        Ok(Self { finite, ..cloud })
    }

    fn on_gpu<R: Send>(
        &self,
        mut work: impl FnMut(Call<'_>, &DeviceCloud) -> Result<R> + Send,
    ) -> Result<R> {
        self.gpu.run(&self.settings, Family::Cloud, |call| {
            work(call, &*self.resident.get(call, || DeviceCloud::new(call, &self.points))?)
        })
    }
}

impl SumBackend for VulkanCloud {
    fn distance_sums(&self, queries: Queries<'_>, k: usize) -> Result<Vec<f64>> {
        self.on_gpu(|call, cloud| cloud.distance_sums(call, queries, k))
    }

    fn ball_sums(&self, centres: Points<'_>, probe: Probe) -> Result<Vec<[f64; BALL_SUMS]>> {
        self.on_gpu(|call, cloud| cloud.sums(call, centres, None, probe))
    }

    fn cylinder_sums(
        &self,
        centres: Points<'_>,
        axes: Points<'_>,
        probe: Probe,
    ) -> Result<Vec<[f64; CYLINDER_SUMS]>> {
        self.on_gpu(|call, cloud| cloud.sums(call, centres, Some(axes), probe))
    }
}

impl NeighborBackend for VulkanCloud {
    fn count(&self, queries: Queries<'_>, radius: f64) -> Result<Vec<u64>> {
        self.count_each(queries, radius.into())
    }

    fn count_each(&self, queries: Queries<'_>, radius: Radius<'_>) -> Result<Vec<u64>> {
        self.on_gpu(|call, cloud| cloud.count(call, queries, radius))
    }

    fn fill(&self, queries: Queries<'_>, radius: f64, table: &mut Table<'_>) -> Result<()> {
        self.on_gpu(|call, cloud| cloud.fill(call, queries, radius, table))
    }

    fn points(&self) -> Result<Vec<Vec3>> {
        self.settings.threads.run(|| collect_large(self.points.par_iter().copied()))
    }

    fn finite(&self) -> usize {
        self.finite
    }

    fn memory_bytes(&self) -> usize {
        size_of_val(self.points.as_slice()) + DeviceCloud::bytes(self.points.len(), self.finite)
    }
}
