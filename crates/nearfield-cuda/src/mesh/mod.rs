//! Queries on a mesh. Chunks of points from the host take turns in a few batches, so that copies
//! overlap with kernels.

mod arrays;
pub(crate) mod bvh;
pub(crate) mod rays;
pub(crate) mod upload;

use std::collections::VecDeque;
use std::sync::{Arc, PoisonError};

use nearfield_core::backend::{Found, Search, SurfaceBackend};
use nearfield_core::geometry::Vec3;
use nearfield_core::geometry::points::Points;
use nearfield_core::mesh::surface::Surface;
use nearfield_core::runtime::cancel::checkpoint;
use nearfield_core::runtime::memory::large_vec;
use nearfield_core::runtime::parallel::*;
use nearfield_core::runtime::threads::Threads;

use crate::constants::{CELLS, CELLS_PER_THREAD, LIST_LENGTH, TEAM};
use crate::driver::{
    Current, DeviceBuffer, Gpu, Launch, Mirrored, Result, Stream, VALUES_PER_TASK,
};
use crate::kernels::closest::{self, BatchView, SurfaceView};
use upload::DeviceSurface;

/// One chunk is filled while one is searched and one is emptied.
const BATCHES_IN_FLIGHT: usize = 3;
/// Fewer queries than this gain less from sorting than it costs.
const MIN_SORTED_QUERIES: usize = 150_000;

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

/// A search for closest points, with all that it needs on the GPU. Its [`Cuda`] holds the
/// arrays, and must outlive it.
#[derive(Clone, Copy)]
pub struct ClosestTask {
    /// The mesh, with the parts that the signs need.
    pub surface: SurfaceView,
    pub(crate) search: Search,
    /// `max_distance` as a bound in local space.
    pub(crate) upper: f32,
}

/// What the kernels pass to each other.
struct Scratch {
    order: DeviceBuffer<u32>,
    lists: DeviceBuffer<u32>,
    pending: DeviceBuffer<u32>,
    counters: DeviceBuffer<u32>,
}

impl Scratch {
    fn new(
        current: &Current,
        capacity: usize,
        allocate: fn(&Current, usize) -> Result<DeviceBuffer<u32>>,
    ) -> Result<Self> {
        // The kernels count threads and list entries in 32 bits.
        assert!(capacity <= 1 << 26);
        Ok(Self {
            order: allocate(current, capacity)?,
            lists: allocate(current, 2 * capacity * (LIST_LENGTH + 1))?,
            pending: allocate(current, capacity)?,
            counters: allocate(current, 2 + CELLS)?,
        })
    }

    /// # Safety
    /// This and the three arrays must hold `count` queries until the stream has finished. The
    /// address of the faces may be zero.
    unsafe fn search(
        &self,
        current: &Current,
        stream: &Stream,
        task: ClosestTask,
        [points, distance, face]: [u64; 3],
        count: usize,
        scattered: bool,
    ) -> Result<()> {
        let sorts = scattered && count >= MIN_SORTED_QUERIES;
        let view = BatchView {
            points,
            distance,
            face,
            order: if sorts { self.order.address } else { 0 },
            lists: self.lists.address,
            pending: self.pending.address,
            counters: self.counters.address,
            max_distance: task.search.max_distance,
            upper: task.upper,
            count: count as u32,
            sign: task.search.sign as u32,
            padding: 0,
        };
        let on = |threads| Launch { stream, ..Launch::new(current, threads) };
        let surface = task.surface;
        let max_threads = current.gpu.info.processors as usize * 1024;

        self.counters.clear(stream, if sorts { 2 + CELLS } else { 2 })?;
        // SAFETY: the caller answers for the arrays.
        unsafe {
            if sorts {
                closest::count_cells(on(count), surface, view)?;
                closest::place_cells(on(CELLS / CELLS_PER_THREAD), surface, view)?;
                closest::fill_order(on(count), surface, view)?;
            }
            closest::shortlist(on(count * TEAM), surface, view)?;
            closest::decide(on(count), surface, view)?;
            closest::settle(on((count * TEAM).min(max_threads)), surface, view)
        }
    }
}

impl ClosestTask {
    /// Queues the distances of points that are on the GPU, on the shared stream, and their `faces`
    /// if those are wanted. Points that are not `scattered` are in a good order already.
    pub fn nearest(
        self,
        current: &Current,
        points: &DeviceBuffer<Vec3>,
        faces: Option<&DeviceBuffer<u32>>,
        scattered: bool,
    ) -> Result<DeviceBuffer<f64>> {
        let distance = DeviceBuffer::pooled(current, points.len)?;
        self.nearest_into(current, points, &distance, faces, scattered).map(|()| distance)
    }

    /// The same, into an array that is there.
    pub fn nearest_into(
        self,
        current: &Current,
        points: &DeviceBuffer<Vec3>,
        distance: &DeviceBuffer<f64>,
        faces: Option<&DeviceBuffer<u32>>,
        scattered: bool,
    ) -> Result<()> {
        let scratch = Scratch::new(current, points.len, DeviceBuffer::pooled)?;
        assert!(distance.len == points.len && faces.is_none_or(|faces| faces.len == points.len));
        let arrays = [points.address, distance.address, faces.map_or(0, |faces| faces.address)];
        // SAFETY: all hold this many, and the pool frees in the order of this stream.
        unsafe { scratch.search(current, current.stream(), self, arrays, points.len, scattered) }
    }
}

/// A stream and the buffers for up to `capacity` queries.
pub struct Batch {
    // Dropped first, which waits for the work that uses the buffers.
    stream: Stream,
    pub capacity: usize,
    points: Mirrored<Vec3>,
    distance: Mirrored<f64>,
    face: Mirrored<u32>,
    scratch: Scratch,
    count: usize,
}

impl Batch {
    pub fn new(current: &Current, capacity: usize) -> Result<Self> {
        Ok(Self {
            stream: Stream::new(current)?,
            capacity,
            scratch: Scratch::new(current, capacity, DeviceBuffer::new)?,
            points: Mirrored::new(current, capacity)?,
            distance: Mirrored::new(current, capacity)?,
            face: Mirrored::new(current, capacity)?,
            count: 0,
        })
    }

    /// Queues the copy of at most `capacity` points to the GPU, their search, and the copy back.
    pub fn queue(
        &mut self,
        current: &Current,
        points: Points<'_>,
        task: ClosestTask,
    ) -> Result<()> {
        self.stream.finish(current)?;
        self.count = points.len();
        // SAFETY: the stream has finished.
        let staged = &mut unsafe { self.points.pinned.host() }[..self.count];
        let slots = staged.par_iter_mut().enumerate().with_min_len(VALUES_PER_TASK);
        slots.for_each(|(index, slot)| *slot = points.at(index));
        self.points.send(&self.stream, self.count)?;

        let face = if task.search.faces { self.face.device.address } else { 0 };
        let arrays = [self.points.device.address, self.distance.device.address, face];
        // SAFETY: the arrays hold `count` queries, and freeing any buffer waits for the kernels.
        unsafe { self.scratch.search(current, &self.stream, task, arrays, self.count, true) }?;
        self.distance.fetch(&self.stream, self.count)?;
        if task.search.faces { self.face.fetch(&self.stream, self.count) } else { Ok(()) }
    }

    /// Waits for the answers that were fetched, and appends them.
    pub fn collect(
        &mut self,
        current: &Current,
        found: &mut Found,
        with_faces: bool,
    ) -> Result<()> {
        self.stream.finish(current)?;
        // SAFETY: the stream has finished.
        let (distances, faces) = unsafe { (self.distance.pinned.host(), self.face.pinned.host()) };
        found.distance.par_extend(distances[..self.count].par_iter().with_min_len(VALUES_PER_TASK));
        if with_faces {
            found.face.par_extend(faces[..self.count].par_iter().with_min_len(VALUES_PER_TASK));
        }
        Ok(())
    }
}
