//! kNN and radius search on the CPU.
//!
//! A [`batch`] is sorted in Hilbert order, and each 16 queries share one float32 [`traversal`].
//! Each query keeps a list of candidates ([`packet`]), or for k = 1 only a bound ([`nearest`]), and
//! float64 then decides. What float32 leaves open goes to the [`single`]-query search. A call with
//! few queries and a small k first tries [`small_k`].

mod batch;
mod count;
pub(super) mod lanes;
mod metric;
mod nearest;
mod packet;
mod periodic;
mod single;
mod small_k;
mod sums;
mod torus;
mod traversal;

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use fearless_simd::prelude::*;

use super::SimdLevel;
use crate::backend::{DeviceResult, NeighborBackend};
use crate::bvh::cloud::Bvh;
use crate::cloud::tiling::Tiling;
use crate::cloud::{Queries, Radius, Rows, Table};
use crate::geometry::{Bounds, Points, Vec3};
use crate::runtime::prelude::*;
use batch::Run;
pub use periodic::CpuImages;

/// The CPU back end for a cloud.
pub struct CpuCloud {
    /// The threads that share the queries.
    pub threads: Threads,
    /// The instruction set.
    pub simd: SimdLevel,
    pub(crate) bvh: Bvh,
}

impl CpuCloud {
    /// A BVH of no more points is built before a pool would have woken.
    pub const MAX_SERIAL_POINTS: usize = 8192;

    /// Builds the BVH over at most `MAX_POINTS` points.
    pub fn new(points: Points<'_>, threads: Threads, simd: SimdLevel) -> DeviceResult<Self> {
        let build = || threads.run(|| Bvh::new(points));
        let bvh = if points.len() <= Self::MAX_SERIAL_POINTS { serially(build) } else { build() }?;
        Ok(Self { threads, simd, bvh })
    }

    /// The BVH over the tile of a cloud that is wrapped.
    pub fn of_tile(
        points: &[Vec3],
        tiling: &Tiling,
        threads: Threads,
        simd: SimdLevel,
    ) -> DeviceResult<Self> {
        let wrapped = tiling.wrap_all(Vec3::as_rows(points).into(), threads)?;
        let mut tile = Self::new(Vec3::as_rows(&wrapped).into(), threads, simd)?;
        tile.bvh.count_copies_of(points);
        Ok(tile)
    }

    /// Searches the images of some `points`, of whose tile this is the BVH.
    pub fn images<'a>(&'a self, points: &'a [Vec3], tiling: &'a Tiling) -> CpuImages<'a> {
        CpuImages { tile: self, points, tiling }
    }

    /// The number of rows that these queries have.
    pub fn rows(&self, queries: Queries<'_>) -> usize {
        queries.len(self.bvh.len())
    }

    /// The box around the finite points, if there are any.
    pub fn bounds(&self) -> Option<Bounds> {
        let points = (0..self.bvh.finite).map(|slot| self.bvh.at(slot).0);
        (self.bvh.finite > 0).then(|| Bounds::around(points))
    }

    /// Writes the `k` least distances from each of some nearby finite points, on this thread.
    pub(crate) fn nearest_distances(&self, points: &[Vec3], k: usize, distances: &mut [f64]) {
        let order: Vec<u32> = (0..points.len() as u32).collect();
        let mut indices = vec![0; distances.len()];
        let table = &Table::new(Rows::Even(k), distances, &mut indices);
        let task =
            batch::Task { bvh: &self.bvh, table, radius: f64::INFINITY, exclude_self: false };
        // SAFETY: no other thread has this table.
        unsafe { self.fill_run(&task, Run::of(Vec3::as_rows(points).into(), &order)) }
    }

    /// # Safety
    /// No other thread may use the rows of this run.
    #[inline(never)]
    unsafe fn fill_run(&self, task: &batch::Task<'_>, run: Run<'_>) {
        // SAFETY: the caller answers for the rows.
        unsafe { dispatch!(self.simd.level, simd => task.fill(simd, run)) }
    }

    #[inline(always)]
    fn count_run<S: Simd>(
        &self,
        simd: S,
        mut run: Run<'_>,
        radius: Radius<'_>,
        found: impl Fn(usize, u64),
    ) {
        while let Some((queries, rows)) = run.next(S::f32s::LEN) {
            let counts = count::count(simd, &self.bvh, queries, &radius.limits_sq(rows));
            rows.iter().zip(counts).for_each(|(&row, count)| found(row, count));
        }
    }
}

impl NeighborBackend for CpuCloud {
    fn count(&self, queries: Queries<'_>, radius: f64) -> DeviceResult<Vec<u64>> {
        self.count_each(queries, radius.into())
    }

    fn count_each(&self, queries: Queries<'_>, radius: Radius<'_>) -> DeviceResult<Vec<u64>> {
        let counts = large_zeroed::<AtomicU64>(self.rows(queries));
        let own = u64::from(queries.excludes_self());
        let found = |row: usize, count| counts[row].store(count - own, Relaxed);
        let work = |run: Run<'_>| dispatch!(self.simd.level, simd => self.count_run(simd, run, radius, found));
        batch::share(self.threads, &self.bvh, queries, work, |_| ())?;
        Ok(counts.into_iter().map(AtomicU64::into_inner).collect())
    }

    fn fill(&self, queries: Queries<'_>, radius: f64, table: &mut Table<'_>) -> DeviceResult<()> {
        let table = &*table;
        let task =
            batch::Task { bvh: &self.bvh, table, radius, exclude_self: queries.excludes_self() };
        if let Queries::Given(points) = queries
            && task.has_few(points.len())
        {
            // SAFETY: no other thread has this table.
            unsafe { dispatch!(self.simd.level, simd => task.fill_few(simd, points)) };
            return Ok(());
        }
        // SAFETY: `share` hands each row out once.
        let work = |run: Run<'_>| unsafe { self.fill_run(&task, run) };
        // SAFETY: as above.
        let non_finite = |row| unsafe { table.row(row) }.fill(std::iter::empty());
        batch::share(self.threads, &self.bvh, queries, work, non_finite)
    }

    fn points(&self) -> DeviceResult<Vec<Vec3>> {
        let mut points = large_filled([f64::NAN; 3].into(), self.bvh.len());
        for (point, index) in (0..self.bvh.finite).map(|slot| self.bvh.at(slot)) {
            points[index as usize] = point;
        }
        Ok(points)
    }

    fn finite(&self) -> usize {
        self.bvh.finite
    }

    fn memory_bytes(&self) -> usize {
        self.bvh.memory_bytes()
    }
}
