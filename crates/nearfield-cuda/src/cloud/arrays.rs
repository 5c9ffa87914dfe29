//! Queries on a cloud whose points and results stay on the GPU.

use std::ops::Range;

use nearfield_core::backend::DeviceError;
use nearfield_core::backend::arrays::{
    CloudArrayBackend, CountedRows, DevicePoints, DeviceQueries, DeviceSlice, Facing, NearestArrays,
};
use nearfield_core::geometry::Vec3;
use nearfield_core::runtime::threads::Threads;

use super::CudaCloud;
use super::order::SortedPoints;
use super::search::{DeviceTable, Search};
use crate::driver::arrays::{Output, finished, gather};
use crate::driver::gpu::{Current, Gpu};
use crate::driver::memory::DeviceBuffer;
use crate::driver::module::launch;
use crate::driver::transfer::chunks;

/// The most rows of a chunk, which bounds the memory for sorting them, and the most entries.
pub(super) const CHUNK_ROWS: usize = 1 << 23;
const CHUNK_ENTRIES: usize = 1 << 27;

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
    pub fn from_arrays(points: DevicePoints<'_>, threads: Threads) -> Result<Self, DeviceError> {
        finished(Gpu::numbered(points.gpu())?, |current| {
            Self::build(current, &gather(current, points, 0..points.rows())?, threads)
        })
    }

    pub(super) fn rows_of(&self, queries: DeviceQueries<'_>) -> usize {
        match queries {
            DeviceQueries::Given(points) => points.rows(),
            DeviceQueries::Own { .. } => self.bvh.sorted.len,
        }
    }

    /// Has `answer` queue the work for each chunk of rows with about `k` entries, and waits for it.
    pub(super) fn in_array_chunks(
        &self,
        queries: DeviceQueries<'_>,
        (k, radius): (usize, f64),
        mut answer: impl FnMut(Chunk<'_>) -> Result<(), DeviceError>,
    ) -> Result<(), DeviceError> {
        let len = self.rows_of(queries);
        let mut queue = |current: &Current, rows: Range<usize>| {
            let points = match queries {
                DeviceQueries::Given(points) => Some(gather(current, points, rows.clone())?),
                DeviceQueries::Own { .. } if rows.len() == len => None,
                DeviceQueries::Own { .. } => Some(self.bvh.points(current, rows.clone())?),
            };
            let sorted =
                points.as_ref().map(|points| SortedPoints::new(current, points)).transpose()?;
            let first_own = matches!(queries, DeviceQueries::Own { exclude_self: true, .. })
                .then_some(rows.start);
            let search = Search::new(&self.bvh, sorted.as_ref(), radius, first_own);
            answer(Chunk { current, search, rows, points: points.as_ref() })
        };
        chunks(len, (CHUNK_ENTRIES / k.max(1)).clamp(1, CHUNK_ROWS))
            .try_for_each(|rows| finished(self.gpu, |current| queue(current, rows)))
    }

    pub(super) fn count_into(
        &self,
        queries: DeviceQueries<'_>,
        radius: f64,
        counts: &DeviceBuffer<u64>,
    ) -> Result<(), DeviceError> {
        self.in_array_chunks(queries, (1, radius), |Chunk { current, search, rows, .. }| {
            // SAFETY: the counts are borrowed until the work is done.
            search.count_into(current, &unsafe { counts.part(rows) })
        })
    }
}

impl CloudArrayBackend for CudaCloud {
    fn nearest(
        &self,
        queries: DeviceQueries,
        k: usize,
        radius: f64,
        out: NearestArrays,
    ) -> Result<(), DeviceError> {
        let len = self.rows_of(queries);
        let distance = Output::new(self.gpu, out.distance, len, k)?;
        let index = Output::new(self.gpu, out.index, len, k)?;
        let count = Output::<u64>::new(self.gpu, out.count, len, 1)?;
        self.in_array_chunks(queries, (k, radius), |Chunk { current, search, rows, .. }| {
            let table = DeviceTable {
                offsets: None,
                longest: k,
                distance: distance.part(rows.clone()),
                index: index.part(rows.clone()),
            };
            search.fill(current, &table)?;
            // SAFETY: both arrays have these rows.
            unsafe {
                launch!(current, arrays::count_entries, rows.len();
                    table.index.address, k as u64, rows.len() as u32, count.address(rows.start))
            }
        })
    }

    fn count_within(
        &self,
        queries: DeviceQueries,
        radius: f64,
        out: DeviceSlice<i64>,
    ) -> Result<(), DeviceError> {
        let len = self.rows_of(queries);
        self.count_into(queries, radius, &Output::new(self.gpu, out, len, 1)?.part(0..len))
    }

    fn within(
        &self,
        queries: DeviceQueries,
        radius: f64,
    ) -> Result<Box<dyn CountedRows + '_>, DeviceError> {
        Ok(Box::new(self.count_rows(queries, radius)?))
    }

    fn normals(
        &self,
        queries: DeviceQueries,
        k: usize,
        radius: f64,
        facing: Facing,
        out: DeviceSlice<f64>,
    ) -> Result<(), DeviceError> {
        let normals = Output::new(self.gpu, out, self.rows_of(queries), 3)?;
        self.fit_normals(queries, k, radius, facing, &normals)
    }

    fn distance(
        &self,
        points: DevicePoints,
        plane: Option<usize>,
        limit: f64,
        out: DeviceSlice<f64>,
    ) -> Result<(), DeviceError> {
        let distance = Output::new(self.gpu, out, points.rows(), 1)?;
        if let Some(k) = plane {
            return self.plane_distances(points, k, limit, &distance);
        }
        self.in_array_chunks(DeviceQueries::Given(points), (1, limit), |chunk| {
            let Chunk { current, search, rows, .. } = chunk;
            let index = DeviceBuffer::pooled(current, rows.len())?;
            let table =
                DeviceTable { offsets: None, longest: 1, distance: distance.part(rows), index };
            search.fill(current, &table)?;
            let DeviceBuffer { address, len, .. } = table.distance;
            // SAFETY: this is the array's length.
            unsafe { launch!(current, arrays::drop_infinite, len; address, len as u32) }
        })
    }
}
