//! Queries on a cloud whose points and results stay on the GPU.

use std::ops::Range;

use nearfield_core::backend::DeviceError;
use nearfield_core::geometry::Vec3;
use nearfield_core::runtime::threads::Threads;

use super::CudaCloud;
use super::order::Sorted;
use super::search::{DeviceTable, Search};
use crate::driver::arrays::{GpuBytes, GpuPoints, finished};
use crate::driver::gpu::Current;
use crate::driver::memory::DeviceBuffer;
use crate::driver::module::launch;
use crate::driver::transfer::chunks;

/// The most rows of a chunk, which bounds the memory for sorting them, and the most entries.
pub(super) const CHUNK_ROWS: usize = 1 << 23;
const CHUNK_ENTRIES: usize = 1 << 27;

/// Whose neighbours are wanted.
#[derive(Clone, Copy)]
pub enum GpuQueries<'a> {
    /// Those of some points.
    Given(GpuPoints<'a>),
    /// Those of the cloud's own.
    Own {
        /// Whether row `i` leaves out point `i`.
        exclude_self: bool,
    },
}

/// Some queries, ready to be searched.
pub(super) struct Chunk<'a> {
    pub current: &'a Current,
    pub search: Search<'a>,
    pub rows: Range<usize>,
    /// In the order of the rows; none if they are the whole cloud.
    pub points: Option<&'a DeviceBuffer<Vec3>>,
}

impl CudaCloud {
    /// Builds the BVH over at most `MAX_POINTS` points, on their GPU.
    pub fn from_arrays(points: GpuPoints<'_>, threads: Threads) -> Result<Self, DeviceError> {
        finished(points.gpu, |current| {
            Self::build(current, &points.rows(current, 0..points.len())?, threads)
        })
    }

    pub(super) fn rows_of(&self, queries: GpuQueries<'_>) -> usize {
        match queries {
            GpuQueries::Given(points) => points.len(),
            GpuQueries::Own { .. } => self.bvh.sorted.len,
        }
    }

    /// Has `answer` queue the work for each chunk of rows with about `k` entries, and waits for it.
    pub(super) fn in_array_chunks(
        &self,
        queries: GpuQueries<'_>,
        (k, radius): (usize, f64),
        mut answer: impl FnMut(Chunk<'_>) -> Result<(), DeviceError>,
    ) -> Result<(), DeviceError> {
        let len = self.rows_of(queries);
        let mut queue = |current: &Current, rows: Range<usize>| {
            let points = match queries {
                GpuQueries::Given(points) => Some(points.rows(current, rows.clone())?),
                GpuQueries::Own { .. } if rows.len() == len => None,
                GpuQueries::Own { .. } => Some(self.bvh.points(current, rows.clone())?),
            };
            let sorted = points.as_ref().map(|points| Sorted::new(current, points)).transpose()?;
            let first_own =
                matches!(queries, GpuQueries::Own { exclude_self: true }).then_some(rows.start);
            let queries = sorted.as_ref().unwrap_or(&self.bvh.sorted);
            let search = Search { bvh: &self.bvh, queries, radius, first_own };
            answer(Chunk { current, search, rows, points: points.as_ref() })
        };
        chunks(len, (CHUNK_ENTRIES / k.max(1)).clamp(1, CHUNK_ROWS))
            .try_for_each(|rows| finished(self.gpu, |current| queue(current, rows)))
    }

    /// Fills `k` float64 distances and int64 indices for each query, and an int64 count.
    pub fn nearest_arrays(
        &self,
        queries: GpuQueries<'_>,
        k: usize,
        radius: f64,
        [distance, index, count]: [GpuBytes<'_>; 3],
    ) -> Result<(), DeviceError> {
        let (gpu, len) = (self.gpu, self.rows_of(queries));
        let (distance, index) = (distance.rows(gpu, len, k)?, index.rows(gpu, len, k)?);
        let count = count.rows::<u64>(gpu, len, 1)?;
        self.in_array_chunks(queries, (k, radius), |Chunk { current, search, rows, .. }| {
            let (distance, index) = (distance.part(rows.clone()), index.part(rows.clone()));
            let table = DeviceTable { offsets: None, longest: k, distance, index };
            search.fill(current, &table)?;
            // SAFETY: these are the kernel's parameters, and both arrays have these rows.
            unsafe {
                launch!(current, ARRAYS, c"count_entries", rows.len();
                    table.index.address, k as u64, rows.len() as u32, count.address(rows.start))
            }
        })
    }

    /// Fills a float64 for each point: the distance to the nearest within `radius`, or NaN.
    pub fn distance_arrays(
        &self,
        points: GpuPoints<'_>,
        radius: f64,
        distance: GpuBytes<'_>,
    ) -> Result<(), DeviceError> {
        let distance = distance.rows(self.gpu, points.len(), 1)?;
        self.in_array_chunks(GpuQueries::Given(points), (1, radius), |chunk| {
            let Chunk { current, search, rows, .. } = chunk;
            let (index, distance) =
                (DeviceBuffer::pooled(current, rows.len())?, distance.part(rows));
            let table = DeviceTable { offsets: None, longest: 1, distance, index };
            search.fill(current, &table)?;
            let DeviceBuffer { address, len, .. } = table.distance;
            // SAFETY: these are the kernel's parameters.
            unsafe { launch!(current, ARRAYS, c"drop_infinite", len; address, len as u32) }
        })
    }

    /// Fills an int64 for each query.
    pub fn count_arrays(
        &self,
        queries: GpuQueries<'_>,
        radius: f64,
        counts: GpuBytes<'_>,
    ) -> Result<(), DeviceError> {
        let len = self.rows_of(queries);
        self.count_into(queries, radius, &counts.rows(self.gpu, len, 1)?.part(0..len))
    }

    pub(super) fn count_into(
        &self,
        queries: GpuQueries<'_>,
        radius: f64,
        counts: &DeviceBuffer<u64>,
    ) -> Result<(), DeviceError> {
        self.in_array_chunks(queries, (1, radius), |Chunk { current, search, rows, .. }| {
            // SAFETY: the counts are borrowed until the work is done.
            search.count_into(current, &unsafe { counts.part(rows) })
        })
    }
}
