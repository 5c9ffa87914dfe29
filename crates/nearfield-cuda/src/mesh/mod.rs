//! Queries on a mesh. Chunks of points from the host take turns in a few batches, so that copies
//! overlap with kernels.

mod all_hits;
mod arrays;
mod clearance;
mod geometry;
pub(crate) mod rays;
mod signs;
pub(crate) mod surface;
mod topology;
mod upload;

use std::collections::VecDeque;
use std::sync::{Arc, PoisonError};

use nearfield_core::backend::arrays::{DeviceMeshes, Strided};
use nearfield_core::backend::batch::{BatchError, RefitState};
use nearfield_core::backend::{DeviceErrorKind, FacingSearch, Found, Search, SurfaceBackend};
use nearfield_core::bvh::order::Grid;
use nearfield_core::geometry::Vec3;
use nearfield_core::geometry::points::Points;
use nearfield_core::mesh::sign::SignMethod;
use nearfield_core::mesh::surface::Surface;
use nearfield_core::runtime::cancel::checkpoint;
use nearfield_core::runtime::memory::{large_vec, large_zeroed};
use nearfield_core::runtime::parallel::*;
use nearfield_core::runtime::threads::Threads;

use crate::constants::{BLOCK, CELLS_PER_THREAD, LIST_LENGTH, TEAM};
use crate::driver::{
    Current, DeviceBuffer, Gpu, Launch, Mirrored, Queue, Result, Resumable, Stream,
    VALUES_PER_TASK, chunks, fitting_chunks, run, upload,
};
use crate::kernels::closest::{self, BatchView, Signs, SurfaceView};
use surface::DeviceSurface;

/// One chunk is filled while one is searched and one is emptied.
const BATCHES_IN_FLIGHT: usize = 3;
/// Fewer queries than this gain less from sorting than it costs.
const MIN_SORTED_QUERIES: usize = 80_000;
/// A packet does less work than its queries would alone, but takes longer. That pays once they fill
/// the GPU.
const MIN_PACKET_QUERIES: usize = 200_000;
/// The most queries of a launch for each multiprocessor. All kernels but `settle` do bounded work on
/// a query, so this bounds their time.
const MAX_QUERIES_PER_PROCESSOR: usize = 1 << 14;
const CHUNK_LEN: usize = 1 << 18;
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
    /// Starts CUDA if need be, and builds a mesh on the first GPU.
    pub fn new(surface: &Arc<Surface>, threads: Threads) -> Result<Self> {
        Self::on(Gpu::open()?, surface, None, threads)
    }

    /// Builds a mesh on a GPU. The `earlier` state of the same faces makes that a refit.
    pub fn on(
        gpu: &'static Gpu,
        surface: &Arc<Surface>,
        earlier: Option<&RefitState>,
        threads: Threads,
    ) -> Result<Self> {
        let build = |current: &Current| DeviceSurface::of_host(current, surface, earlier, threads);
        Ok(Self { chunk_len: CHUNK_LEN, gpu, surface: gpu.work(threads, build)?, threads })
    }

    /// The same from the arrays of one mesh that are there. It waits for their stream.
    pub fn from_arrays(
        mesh: DeviceMeshes<'_>,
        earlier: Option<&RefitState>,
        threads: Threads,
    ) -> Result<Self, BatchError> {
        let gpu = Gpu::numbered(mesh.stream().gpu)?;
        let current = gpu.enter_on(mesh.stream().handle)?;
        // SAFETY: the arrays are borrowed.
        let surface = unsafe { DeviceSurface::kept(&current, &mesh.layout(), earlier, threads) }?;
        Ok(Self { chunk_len: CHUNK_LEN, gpu, surface, threads })
    }

    /// What a build of the same faces in other places can start from.
    pub fn refit_state(&self) -> RefitState {
        self.surface.refit_state()
    }

    /// Readies a search for about so many `queries`, with all that its signs need on the GPU.
    pub fn task(&self, search: Search, queries: usize) -> Result<ClosestTask> {
        Ok(ClosestTask { surface: self.surface.for_signs(search.sign, queries)?, search })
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
        let task = self.task(search, points.len())?;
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
                    run!(current, facing::nearest_facing, count * TEAM; self.surface.geometry.view,
                        fronts.address, points.address, normals.address, count as u32, min_cosine,
                        max_distance, distance.address, face.address)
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
}

/// What the kernels pass to each other.
struct Scratch {
    /// The lists, the pending slots, the order and the counters.
    words: DeviceBuffer<u32>,
    /// The meshes, and the most queries of each.
    shape: [usize; 2],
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
    fn launch<'a>(
        current: &'a Current,
        stream: &'a Stream,
        [items, count]: [usize; 2],
    ) -> Launch<'a> {
        let max_threads = current.gpu.info.processors as usize * 1024 / items;
        Launch { stream, ..Launch::new(current, (count * TEAM).min(max_threads)).each(items) }
    }

    fn settle(self) -> impl Queue {
        // SAFETY: the caller of `Scratch::start` answers for the arrays.
        move |launch: Launch<'_>, slice| unsafe {
            closest::settle(launch, self.surface, self.view, slice)
        }
    }
}

impl Scratch {
    /// Memory that is `pooled` is only for the call's stream.
    fn new(current: &Current, shape: [usize; 2], pooled: bool) -> Result<Self> {
        let allocate = if pooled { DeviceBuffer::pooled } else { DeviceBuffer::new };
        // The kernels count threads and list entries in 32 bits.
        assert!(shape[1] <= 1 << 26);
        Ok(Self {
            words: allocate(current, Self::starts(shape)[4])?,
            shape,
            settling: Resumable::new(Started::launch(current, current.stream(), shape), pooled)?,
        })
    }

    /// The cells that so many queries are sorted by. Those near a surface use few of them.
    fn cells(count: usize) -> usize {
        (4 * count).next_power_of_two().clamp(1 << 18, 1 << 22)
    }

    /// Where each array starts, and where the last ends.
    fn starts([items, count]: [usize; 2]) -> [usize; 5] {
        let pending = 2 * items * count * (LIST_LENGTH + 1);
        let order = pending + items * (count + 1);
        if items > 1 || count < MIN_SORTED_QUERIES {
            return [0, pending, order, order, order];
        }
        let counters = (order + count).next_multiple_of(4);
        [0, pending, order, counters, counters + 4 + Self::cells(count)]
    }

    /// The results of one mesh are `item_rows` after those of the one before.
    ///
    /// # Safety
    /// This and the arrays must hold `count` queries of each mesh until the search is done. The
    /// address of the faces may be zero.
    #[allow(clippy::too_many_arguments)]
    unsafe fn start(
        &self,
        current: &Current,
        stream: &Stream,
        task: ClosestTask,
        points: Strided,
        [distance, face]: [u64; 2],
        [count, item_rows]: [usize; 2],
        scattered: bool,
    ) -> Result<Started> {
        let items = self.shape[0];
        let [lists, pending, order, counters, end] = Self::starts([items, count]);
        let sorts = scattered && counters < end;
        let view = BatchView {
            points,
            distance,
            face,
            order: if sorts { self.words.address_of(order) } else { 0 },
            lists: self.words.address_of(lists),
            pending: self.words.address_of(pending),
            counters: self.words.address_of(counters),
            max_distance: task.search.max_distance,
            count: count as u32,
            item_rows: item_rows as u32,
            cell_shift: (3 * Grid::AXIS_BITS - Self::cells(count).ilog2()).into(),
        };
        let on = |threads| Launch { stream, ..Launch::new(current, threads).each(items) };
        let surface = task.surface;
        // SAFETY: the caller answers for the arrays.
        unsafe {
            if sorts {
                self.words.part(counters..end).clear(stream, end - counters)?;
                closest::count_cells(on(count), surface, view)?;
                closest::place_cells(on(Self::cells(count) / CELLS_PER_THREAD), surface, view)?;
                closest::fill_order(on(count), surface, view)?;
            }
            if sorts && count >= MIN_PACKET_QUERIES {
                closest::shortlist_packets(on(count), surface, view)?;
            } else {
                closest::shortlist(on(count.div_ceil(32) * BLOCK), surface, view)?;
            }
            closest::decide(on(count), surface, view)?;
        }
        let started = Started { surface, view };
        self.settling.start(Started::launch(current, stream, [items, count]), started.settle())?;
        Ok(started)
    }

    /// Waits for a search that is timed, and says whether it needed more launches.
    fn finish(&self, current: &Current, stream: &Stream, started: Started) -> Result<bool> {
        let launch = Started::launch(current, stream, [self.shape[0], started.view.count as usize]);
        self.settling.finish(launch, started.settle())
    }
}

impl ClosestTask {
    pub(crate) fn unsigned(surface: SurfaceView) -> Self {
        let search =
            Search { sign: SignMethod::Unsigned, max_distance: f64::INFINITY, faces: true };
        let signs = Signs { method: search.sign as u32, ..surface.signs };
        Self { surface: SurfaceView { signs, ..surface }, search }
    }

    /// Finds the distances of points that are on the GPU, on the call's stream, and their `faces`
    /// if those are wanted. Points that are not `scattered` are in a good order already.
    pub fn nearest(
        self,
        current: &Current,
        points: &DeviceBuffer<Vec3>,
        faces: Option<&DeviceBuffer<u32>>,
        scattered: bool,
    ) -> Result<DeviceBuffer<f64>> {
        let distance = DeviceBuffer::pooled(current, points.len)?;
        assert!(faces.is_none_or(|faces| faces.len == points.len));
        let results = [distance.address, faces.map_or(0, |faces| faces.address)];
        let all = Strided::dense(points.address, 0);
        // SAFETY: all have these rows, and the pool frees in the order of this stream.
        unsafe { self.queue(current, all, [1, points.len], results, scattered) }?;
        Ok(distance)
    }

    /// The same for so many meshes and points of each, into the arrays of the distances and the faces.
    ///
    /// # Safety
    /// The arrays must have those rows until the call's work is done. That of the faces may be null.
    pub(crate) unsafe fn queue(
        self,
        current: &Current,
        points: Strided,
        [items, rows]: [usize; 2],
        [distance, face]: [u64; 2],
        scattered: bool,
    ) -> Result<()> {
        let max_len =
            (MAX_QUERIES_PER_PROCESSOR * current.gpu.info.processors as usize).div_ceil(items);
        let scratch = Scratch::new(current, [items, rows.min(max_len)], true)?;
        let stream = current.stream();
        for part in chunks(rows, max_len) {
            let first = part.start as u64;
            let results = [distance + 8 * first, if face == 0 { 0 } else { face + 4 * first }];
            let points = points.starting_at(0, part.start);
            // SAFETY: the caller answers for the arrays.
            let started = unsafe {
                scratch.start(current, stream, self, points, results, [part.len(), rows], scattered)
            }?;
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
            stream: Stream::new(&current.context)?,
            capacity,
            scratch: Scratch::new(current, [1, capacity], false)?,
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
        let (points, results) =
            (Strided::dense(self.points.device.address, 0), [self.distance.device.address, face]);
        // SAFETY: the arrays hold `count` queries, and freeing any buffer waits for the kernels.
        let started = unsafe {
            self.scratch.start(current, &self.stream, task, points, results, [self.count; 2], true)
        }?;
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
