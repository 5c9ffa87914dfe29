//! Queries on a mesh. Chunks of points from the host take turns in a few batches, so that copies
//! overlap with kernels.

mod arrays;
pub(crate) mod bvh;
pub(crate) mod rays;
pub(crate) mod upload;

use std::collections::VecDeque;
use std::sync::{Arc, PoisonError};

use nearfield_core::backend::{DeviceErrorKind, FacingSearch, Found, Search, SurfaceBackend};
use nearfield_core::geometry::Vec3;
use nearfield_core::geometry::points::Points;
use nearfield_core::mesh::surface::Surface;
use nearfield_core::runtime::cancel::checkpoint;
use nearfield_core::runtime::memory::{large_vec, large_zeroed};
use nearfield_core::runtime::parallel::*;
use nearfield_core::runtime::threads::Threads;

use crate::constants::{CELLS, CELLS_PER_THREAD, LIST_LENGTH, TEAM};
use crate::driver::{
    Current, DeviceBuffer, Gpu, Launch, Mirrored, Queue, Result, Resumable, Stream,
    VALUES_PER_TASK, chunks, fitting_chunks, run, upload,
};
use crate::kernels::closest::{self, BatchView, SurfaceView};
use upload::DeviceSurface;

/// One chunk is filled while one is searched and one is emptied.
const BATCHES_IN_FLIGHT: usize = 3;
/// Fewer queries than this gain less from sorting than it costs.
const MIN_SORTED_QUERIES: usize = 150_000;
/// The most queries of a launch for each multiprocessor. All kernels but `settle` do bounded work on
/// a query, so this bounds their time.
const MAX_QUERIES_PER_PROCESSOR: usize = 1 << 14;
/// Chunks are cut no shorter than this to fit the free memory.
const MIN_CHUNK_LEN: usize = 1 << 10;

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

    fn stream(
        &self,
        current: &Current,
        points: Points<'_>,
        task: ClosestTask,
        chunk_len: usize,
    ) -> Result<Found> {
        let len = points.len();
        let search = task.search;
        let mut found =
            Found { distance: large_vec(len), face: large_vec(if search.faces { len } else { 0 }) };
        let mut collect =
            |mut batch: Batch| batch.collect(current, &mut found, search.faces).map(|()| batch);
        let mut in_flight = VecDeque::new();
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
        // Longer chunks are searched faster, but page-locking their memory pays only for a long call.
        let mut chunk_len = self.chunk_len << usize::from(points.len() >= 16 * self.chunk_len);
        self.gpu.work(self.threads, |current| {
            // The first few chunks allocate all the batches, so little is lost by starting again.
            loop {
                match self.stream(current, points, task, chunk_len) {
                    Err(error)
                        if error.kind == DeviceErrorKind::OutOfMemory
                            && chunk_len > MIN_CHUNK_LEN =>
                    {
                        self.gpu.free_idle_batches();
                        chunk_len /= 2;
                    }
                    outcome => return outcome,
                }
            }
        })
    }

    fn nearest_facing(
        &self,
        points: Points<'_>,
        normals: Points<'_>,
        FacingSearch { min_cosine, max_distance }: FacingSearch,
    ) -> Result<Found> {
        let fronts = self.surface.fronts()?;
        let upper = self.surface.host.space.bound(max_distance);
        self.gpu.work(self.threads, |current| {
            let len = points.len();
            let mut found = Found { distance: large_zeroed(len), face: large_zeroed(len) };
            fitting_chunks(self.gpu, len, self.chunk_len, |rows| {
                let count = rows.len();
                let points = upload(current, points.slice(rows.clone()))?;
                let normals = upload(current, normals.slice(rows.clone()))?;
                let distance = DeviceBuffer::<f64>::pooled(current, count)?;
                let face = DeviceBuffer::<u32>::pooled(current, count)?;
                // SAFETY: there is a front for each face, and the other arrays have `count` rows.
                unsafe {
                    run!(current, facing::nearest_facing, count * TEAM; self.surface.view,
                        fronts.address, points.address, normals.address, count as u32, min_cosine,
                        max_distance, upper, distance.address, face.address)
                }?;
                distance.download(current, &mut found.distance[rows.clone()])?;
                face.download(current, &mut found.face[rows])
            })?;
            Ok(found)
        })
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
    settling: Resumable,
}

/// A search whose first launches are queued.
#[derive(Clone, Copy)]
struct Started {
    surface: SurfaceView,
    view: BatchView,
}

impl Started {
    /// A fixed number of teams takes the queries that are left to `settle`.
    fn launch<'a>(current: &'a Current, stream: &'a Stream, count: usize) -> Launch<'a> {
        let max_threads = current.gpu.info.processors as usize * 1024;
        Launch { stream, ..Launch::new(current, (count * TEAM).min(max_threads)) }
    }

    fn settle(self) -> impl Queue {
        // SAFETY: the caller of `Scratch::start` answers for the arrays.
        move |launch: Launch<'_>, slice| unsafe {
            closest::settle(launch, self.surface, self.view, slice)
        }
    }
}

impl Scratch {
    /// Memory that is `pooled` is only for the shared stream.
    fn new(current: &Current, capacity: usize, pooled: bool) -> Result<Self> {
        let allocate = if pooled { DeviceBuffer::pooled } else { DeviceBuffer::new };
        // The kernels count threads and list entries in 32 bits.
        assert!(capacity <= 1 << 26);
        Ok(Self {
            order: allocate(current, capacity)?,
            lists: allocate(current, 2 * capacity * (LIST_LENGTH + 1))?,
            pending: allocate(current, capacity)?,
            counters: allocate(current, 2 + CELLS)?,
            settling: Resumable::new(Started::launch(current, current.stream(), capacity), pooled)?,
        })
    }

    /// # Safety
    /// This and the three arrays must hold `count` queries until [`Scratch::finish`] has returned.
    /// The address of the faces may be zero.
    unsafe fn start(
        &self,
        current: &Current,
        stream: &Stream,
        task: ClosestTask,
        [points, distance, face]: [u64; 3],
        count: usize,
        scattered: bool,
    ) -> Result<Started> {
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
        }
        let started = Started { surface, view };
        self.settling.start(Started::launch(current, stream, count), started.settle())?;
        Ok(started)
    }

    /// Waits for a search, and says whether it needed more launches.
    fn finish(&self, current: &Current, stream: &Stream, started: Started) -> Result<bool> {
        let launch = Started::launch(current, stream, started.view.count as usize);
        self.settling.finish(launch, started.settle())
    }
}

impl ClosestTask {
    /// Finds the distances of points that are on the GPU, on the shared stream, and their `faces`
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
        let max_len = MAX_QUERIES_PER_PROCESSOR * current.gpu.info.processors as usize;
        let scratch = Scratch::new(current, points.len.min(max_len), true)?;
        assert!(distance.len == points.len && faces.is_none_or(|faces| faces.len == points.len));
        let stream = current.stream();
        for rows in chunks(points.len, max_len) {
            let face = faces.map_or(0, |faces| faces.address_of(rows.start));
            let arrays = [points.address_of(rows.start), distance.address_of(rows.start), face];
            // SAFETY: all have these rows, and the pool frees in the order of this stream.
            let started =
                unsafe { scratch.start(current, stream, self, arrays, rows.len(), scattered) }?;
            scratch.finish(current, stream, started)?;
        }
        Ok(())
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
    started: Option<Started>,
}

impl Batch {
    pub fn new(current: &Current, capacity: usize) -> Result<Self> {
        Ok(Self {
            stream: Stream::new(current)?,
            capacity,
            scratch: Scratch::new(current, capacity, false)?,
            points: Mirrored::new(current, capacity)?,
            distance: Mirrored::new(current, capacity)?,
            face: Mirrored::new(current, capacity)?,
            count: 0,
            started: None,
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
        let started =
            unsafe { self.scratch.start(current, &self.stream, task, arrays, self.count, true) }?;
        self.started = Some(started);
        self.fetch(task.search.faces)
    }

    fn fetch(&self, with_faces: bool) -> Result<()> {
        self.distance.fetch(&self.stream, self.count)?;
        if with_faces { self.face.fetch(&self.stream, self.count) } else { Ok(()) }
    }

    /// Waits for the answers, and appends them.
    pub fn collect(
        &mut self,
        current: &Current,
        found: &mut Found,
        with_faces: bool,
    ) -> Result<()> {
        let started = self.started.take().expect("only a batch that was queued is collected");
        if self.scratch.finish(current, &self.stream, started)? {
            self.fetch(with_faces)?;
            self.stream.finish(current)?;
        }
        // SAFETY: the stream has finished.
        let (distances, faces) = unsafe { (self.distance.pinned.host(), self.face.pinned.host()) };
        found.distance.par_extend(distances[..self.count].par_iter().with_min_len(VALUES_PER_TASK));
        if with_faces {
            found.face.par_extend(faces[..self.count].par_iter().with_min_len(VALUES_PER_TASK));
        }
        Ok(())
    }
}
