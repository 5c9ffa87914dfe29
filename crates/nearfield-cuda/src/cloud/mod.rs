//! Neighbour search on the GPU. Rows go in chunks that fit its memory.

pub(crate) mod arrays;
pub(crate) mod bvh;
pub(crate) mod farthest;
mod images;
mod pairs;
pub(crate) mod search;
mod sums;

use std::ops::Range;
use std::sync::OnceLock;

use nearfield_core::backend::{ImageBackend, NeighborBackend};
use nearfield_core::cloud::cell::Cell;
use nearfield_core::cloud::pairs::Pairs;
use nearfield_core::cloud::{Queries, Radius, Rows, Table};
use nearfield_core::geometry::Vec3;
use nearfield_core::geometry::points::Points;
use nearfield_core::runtime::memory::large_zeroed;
use nearfield_core::runtime::threads::Threads;

use crate::driver::{Current, DeviceBuffer, Gpu, Result, fitting_chunks, upload};
use bvh::{Bvh, SortedPoints};
use images::Tile;
use search::{DeviceTable, Search};

/// The bytes on the GPU for an entry of a result, and for a query while it is sorted.
const ENTRY_BYTES: usize = 16;
const QUERY_BYTES: usize = 104;
/// A chunk of this size is not worth asking how much memory is free.
const SMALL_CHUNK_BYTES: usize = 1 << 24;

/// Finds neighbours on a CUDA GPU.
pub struct CudaCloud {
    /// The most bytes of a chunk's queries and results. Less is taken where less is free.
    pub chunk_bytes: usize,
    /// The GPU that holds the BVH.
    pub gpu: &'static Gpu,
    /// Over the points as they were given.
    bvh: Bvh,
    tile: Tile,
    /// Those of `Facing::Sides`, once a call has given them.
    sides: OnceLock<DeviceBuffer<[i8; 3]>>,
    pub(crate) threads: Threads,
}

impl CudaCloud {
    /// Starts CUDA if need be, and builds the BVH over at most `MAX_POINTS` points on the first GPU.
    pub fn new(points: Points<'_>, threads: Threads) -> Result<Self> {
        Self::on(Gpu::open()?, points, threads)
    }

    /// The same on any GPU.
    pub fn on(gpu: &'static Gpu, points: Points<'_>, threads: Threads) -> Result<Self> {
        Self::in_cell(gpu, points, Cell::OPEN, threads)
    }

    /// The same in a cell. Its neighbours are then images.
    pub fn in_cell(
        gpu: &'static Gpu,
        points: Points<'_>,
        cell: Cell,
        threads: Threads,
    ) -> Result<Self> {
        gpu.work(threads, |current| Self::build(current, &upload(current, points)?, cell, threads))
    }

    /// Builds the BVH over points that are on the GPU, and waits for it.
    fn build(
        current: &Current,
        points: &DeviceBuffer<Vec3>,
        cell: Cell,
        threads: Threads,
    ) -> Result<Self> {
        let bvh = Bvh::over(current, SortedPoints::new(current, points)?)?;
        let tile = if cell.axes == 0 { Tile::OPEN } else { Tile::new(current, &bvh.sorted, cell)? };
        current.finish()?;
        Ok(Self {
            chunk_bytes: 8 << 30,
            gpu: current.gpu,
            bvh,
            tile,
            sides: OnceLock::new(),
            threads,
        })
    }

    /// As [`Search::new`], among the images if there is a cell.
    fn search<'a>(
        &'a self,
        queries: Option<&'a SortedPoints>,
        radius: f64,
        first_own: Option<usize>,
    ) -> Search<'a> {
        let tile = Some(&self.tile).filter(|tile| tile.is_periodic());
        Search { tile, ..Search::new(&self.bvh, queries, radius, first_own) }
    }

    /// The nearest point within `radius` of each query, in a new table.
    pub(crate) fn nearest_point(
        &self,
        current: &Current,
        points: &DeviceBuffer<Vec3>,
        radius: f64,
    ) -> Result<DeviceTable> {
        let table = DeviceTable::even(current, points.len, 1)?;
        let sorted = SortedPoints::of_queries(current, points)?;
        Search::new(&self.bvh, Some(&sorted), radius, None).fill(current, &table).map(|()| table)
    }

    /// The cloud in its own order.
    pub(crate) fn points_on_gpu(&self, current: &Current) -> Result<DeviceBuffer<Vec3>> {
        self.bvh.points(current, 0..self.bvh.sorted.len)
    }

    /// Sorts each chunk of the queries on the GPU, and hands it to `answer` with its rows.
    fn in_chunks(
        &self,
        queries: Queries<'_>,
        radius: f64,
        rows: Rows<'_>,
        mut answer: impl FnMut(&Current, Search<'_>, Range<usize>) -> Result<()> + Send,
    ) -> Result<()> {
        let len = queries.len(self.bvh.sorted.len);
        let bytes_before = |row: usize| rows.start(row) * ENTRY_BYTES + row * QUERY_BYTES;
        self.gpu.work(self.threads, |current| {
            let room = if bytes_before(len) > SMALL_CHUNK_BYTES {
                (current.free_bytes()? / 2).max(SMALL_CHUNK_BYTES)
            } else {
                SMALL_CHUNK_BYTES
            };
            let mut search_rows = |chunk: Range<usize>| {
                let sort = |points| SortedPoints::new(current, &points).map(Some);
                let sorted = match queries {
                    Queries::Own { .. } if chunk.len() == len => None,
                    Queries::Own { .. } => sort(self.bvh.points(current, chunk.clone())?)?,
                    Queries::Given(points) => sort(upload(current, points.slice(chunk.clone()))?)?,
                };
                let first_own = queries.excludes_self().then_some(chunk.start);
                answer(current, self.search(sorted.as_ref(), radius, first_own), chunk)
            };
            let mut first = 0;
            while first < len {
                let limit = bytes_before(first) + room.min(self.chunk_bytes);
                let end = last_that(first + 1..len + 1, |end| bytes_before(end) <= limit);
                fitting_chunks(self.gpu, end - first, end - first, |part| {
                    search_rows(first + part.start..first + part.end)
                })?;
                first = end;
            }
            Ok(())
        })
    }
}

/// The last number of a range for which a condition still holds, or else the first.
fn last_that(mut range: Range<usize>, holds: impl Fn(usize) -> bool) -> usize {
    while range.len() > 1 {
        let middle = range.start.midpoint(range.end);
        range = if holds(middle) { middle..range.end } else { range.start..middle };
    }
    range.start
}

impl NeighborBackend for CudaCloud {
    fn count(&self, queries: Queries<'_>, radius: f64) -> Result<Vec<u64>> {
        self.count_each(queries, radius.into())
    }

    fn count_each(&self, queries: Queries<'_>, radius: Radius<'_>) -> Result<Vec<u64>> {
        let mut counts = large_zeroed(queries.len(self.bvh.sorted.len));
        self.in_chunks(queries, radius.max(), Rows::Even(1), |current, search, chunk| {
            let on_gpu = DeviceBuffer::pooled(current, chunk.len())?;
            search.count_rows(current, (radius, chunk.clone()), &on_gpu)?;
            on_gpu.download(current, &mut counts[chunk])
        })?;
        Ok(counts)
    }

    fn fill(&self, queries: Queries<'_>, radius: f64, table: &mut Table<'_>) -> Result<()> {
        let rows = table.rows;
        let (distance, index, shift) = table.columns();
        self.in_chunks(queries, radius, rows, |current, search, chunk| {
            let entries = rows.start(chunk.start)..rows.start(chunk.end);
            let on_gpu = match rows {
                Rows::Even(k) => DeviceTable::even(current, chunk.len(), k)?,
                Rows::Ragged(offsets) => {
                    DeviceTable::ragged(current, &offsets[chunk.start..=chunk.end])?
                }
            };
            let shifts = on_gpu.shifts(current, !shift.is_empty())?;
            search.fill_with_shifts(current, &on_gpu, shifts.as_ref())?;
            on_gpu.distance.download(current, &mut distance[entries.clone()])?;
            on_gpu.index.download(current, &mut index[entries.clone()])?;
            shifts.map_or(Ok(()), |shifts| shifts.download(current, &mut shift[entries]))
        })
    }

    fn points(&self) -> Result<Vec<Vec3>> {
        self.gpu.work(self.threads, |current| self.points_on_gpu(current)?.to_vec(current))
    }

    fn finite(&self) -> usize {
        self.bvh.sorted.finite
    }

    fn memory_bytes(&self) -> usize {
        self.bvh.memory_bytes() + self.tile.memory_bytes()
    }
}

impl ImageBackend for CudaCloud {
    fn count_images(&self, queries: Queries<'_>, radius: Radius<'_>) -> Result<Vec<u64>> {
        self.count_each(queries, radius)
    }

    fn fill_images(&self, queries: Queries<'_>, radius: f64, table: &mut Table<'_>) -> Result<()> {
        self.fill(queries, radius, table)
    }

    fn pairs(&self, radius: f64, is_full: bool) -> Result<Pairs> {
        self.gpu.work(self.threads, |current| {
            pairs::Counted::new(current, self, radius, is_full)?.download(current)
        })
    }
}
