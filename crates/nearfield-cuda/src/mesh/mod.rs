//! Queries on a mesh. Chunks of points from the host take turns in a few batches, so that copies
//! overlap with kernels.

mod arrays;
pub(crate) mod batch;
pub(crate) mod bvh;
pub(crate) mod rays;
pub(crate) mod upload;

use std::collections::VecDeque;
use std::sync::{Arc, PoisonError};

use nearfield_core::backend::{Found, Search, SurfaceBackend};
use nearfield_core::geometry::points::Points;
use nearfield_core::mesh::surface::Surface;
use nearfield_core::runtime::cancel::checkpoint;
use nearfield_core::runtime::memory::large_vec;
use nearfield_core::runtime::threads::Threads;

use crate::driver::{Current, Gpu, Result};
use batch::{Batch, ClosestTask};
use upload::DeviceSurface;

/// One chunk is filled while one is searched and one is emptied.
const BATCHES_IN_FLIGHT: usize = 3;

/// Answers queries on a mesh with a CUDA GPU.
pub struct Cuda {
    /// The queries that go to the GPU at once; twice as many in a long call.
    pub chunk_len: usize,
    /// The GPU that holds the mesh.
    pub gpu: &'static Gpu,
    pub(crate) surface: DeviceSurface,
    pub(crate) threads: Threads,
}

impl Cuda {
    /// Starts CUDA if need be, and copies a mesh to the first GPU.
    pub fn new(surface: &Arc<Surface>, threads: Threads) -> Result<Self> {
        Self::on(Gpu::open()?, surface, threads)
    }

    /// Copies a mesh to a GPU.
    pub fn on(gpu: &'static Gpu, surface: &Arc<Surface>, threads: Threads) -> Result<Self> {
        let surface = gpu.work(threads, |current| DeviceSurface::new(current, surface, threads))?;
        Ok(Self { chunk_len: 1 << 18, gpu, surface, threads })
    }

    /// Readies a search, with all that its signs need on the GPU.
    pub fn task(&self, search: Search) -> Result<ClosestTask> {
        let (surface, sign) = self.surface.for_signs(search.sign)?;
        let upper = self.surface.host.space.bound(search.max_distance);
        Ok(ClosestTask { surface, search: Search { sign, ..search }, upper })
    }

    /// The rows of a chunk whose copies need not overlap with the kernels.
    fn long_chunk_len(&self) -> usize {
        8 * self.chunk_len
    }

    fn stream(&self, current: &Current, points: Points<'_>, task: ClosestTask) -> Result<Found> {
        let len = points.len();
        let search = task.search;
        let mut found =
            Found { distance: large_vec(len), face: large_vec(if search.faces { len } else { 0 }) };
        let mut collect =
            |mut batch: Batch| batch.collect(current, &mut found, search.faces).map(|()| batch);
        let mut in_flight = VecDeque::new();
        // Longer chunks are searched faster, but page-locking their memory pays only for a long call.
        let chunk_len = self.chunk_len << usize::from(len >= 16 * self.chunk_len);
        for start in (0..len).step_by(chunk_len) {
            checkpoint();
            let chunk = points.slice(start..len.min(start + chunk_len));
            let mut batch = match in_flight.len() {
                BATCHES_IN_FLIGHT => collect(in_flight.remove(0).expect("the queue is full"))?,
                _ => take_batch(current, chunk.len())?,
            };
            batch.queue(current, chunk, task)?;
            in_flight.push_back(batch);
        }
        let emptied: Vec<Batch> = in_flight.into_iter().map(collect).collect::<Result<_>>()?;
        keep_batches(current, emptied);
        Ok(found)
    }
}

fn take_batch(current: &Current, len: usize) -> Result<Batch> {
    let mut idle = current.gpu.idle_batches.lock().unwrap_or_else(PoisonError::into_inner);
    // They are kept largest first, so this is the smallest that fits.
    match idle.iter().rposition(|batch| batch.capacity >= len) {
        Some(index) => Ok(idle.remove(index)),
        None => Batch::new(current, len.next_power_of_two()),
    }
}

fn keep_batches(current: &Current, batches: Vec<Batch>) {
    let mut idle = current.gpu.idle_batches.lock().unwrap_or_else(PoisonError::into_inner);
    idle.extend(batches);
    idle.sort_by_key(|batch| std::cmp::Reverse(batch.capacity));
    idle.truncate(BATCHES_IN_FLIGHT);
}

impl SurfaceBackend for Cuda {
    fn nearest(&self, points: Points<'_>, search: Search) -> Result<Found> {
        let task = self.task(search)?;
        self.gpu.work(self.threads, |current| self.stream(current, points, task))
    }
}
