//! One chunk of queries on its way through the GPU: its buffers, its copies and its kernels.

use nearfield_core::backend::{Found, Search};
use nearfield_core::geometry::Vec3;
use nearfield_core::geometry::points::Points;
use nearfield_core::runtime::parallel::*;

use crate::constants::{CELLS, CELLS_PER_THREAD, LIST_LENGTH, TEAM};
use crate::driver::{Current, DeviceBuffer, Launch, Mirrored, Result, Stream, VALUES_PER_TASK};
use crate::kernels::closest::{self, BatchView, SurfaceView};

/// Fewer queries than this gain less from sorting than it costs.
const MIN_SORTED_QUERIES: usize = 150_000;

/// A search for closest points, with all that it needs on the GPU. Its [`crate::Cuda`] holds the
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
