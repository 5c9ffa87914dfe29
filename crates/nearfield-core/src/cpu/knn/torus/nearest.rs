//! kNN by minimum image, under a limit on squares.
//!
//! The open search has most rows right. Only those whose ball crosses a face, or that end within
//! rounding of the limit, are searched again.

use fearless_simd::prelude::*;

use super::super::CpuCloud;
use super::super::lanes::splat;
use super::super::metric::Metric;
use super::super::single::Single;
use super::super::small_k;
use super::traversal::{between_boxes, between_points};
use crate::bvh::cloud::Bvh;
use crate::cloud::Row;
use crate::cloud::torus::Torus;
use crate::geometry::Vec3;
use crate::runtime::prelude::*;

/// The fewest rows that are worth a task, and the most that it gets.
const MIN_TASK_ROWS: usize = 64;
const MAX_TASK_ROWS: usize = 4096;

#[derive(Clone, Copy)]
struct MinimumImage {
    torus: Torus,
    /// Points beyond this are infinitely far.
    limit_sq: f64,
}

impl Metric for MinimumImage {
    /// An offset across a face is rounded as the period is, however short it is.
    const HAS_RELATIVE_ERROR: bool = false;

    #[inline(always)]
    fn to_point(self, query: Vec3, point: Vec3) -> f64 {
        let square = self.torus.distance_sq(query, point);
        if square <= self.limit_sq { square } else { f64::INFINITY }
    }

    #[inline(always)]
    fn to_points<S: Simd, V: SimdFloat<S, Element = f64>>(
        self,
        simd: S,
        query: [V; 3],
        points: [V; 3],
    ) -> V {
        let squares = between_points(Some(splat(simd, self.torus.periods)), points, query);
        squares.simd_le(self.limit_sq).select(squares, V::splat(simd, f64::INFINITY))
    }

    #[inline(always)]
    fn to_boxes<S: Simd, V: SimdFloat<S, Element = f64>>(
        self,
        simd: S,
        query: [V; 3],
        boxes: [[V; 3]; 2],
    ) -> V {
        between_boxes(Some(splat(simd, self.torus.periods)), [query; 2], boxes)[0]
    }
}

impl CpuCloud {
    /// Turns the rows of an open search within the root of `limit_sq` into those by minimum image
    /// within `limit_sq` itself. It runs on the threads of the caller's pool.
    pub fn correct_nearest(
        &self,
        queries: &[Vec3],
        torus: Torus,
        limit_sq: f64,
        distance: &mut [f64],
        index: &mut [i64],
    ) {
        let Some(k) = index.len().checked_div(queries.len()) else { return };
        let metric = MinimumImage { torus, limit_sq };
        let task_rows =
            (queries.len() / (8 * current_threads())).clamp(MIN_TASK_ROWS, MAX_TASK_ROWS);
        let parts = distance.par_chunks_mut(task_rows * k).zip(index.par_chunks_mut(task_rows * k));
        parts.zip(queries.par_chunks(task_rows)).with_max_len(1).for_each(
            |((distance, index), queries)| {
                let rows = distance.chunks_mut(k).zip(index.chunks_mut(k));
                let rows = rows.map(|(distance, index)| Row { distance, index }).zip(queries);
                dispatch!(self.simd.level, simd => metric.correct(simd, &self.bvh, rows));
            },
        );
    }
}

impl MinimumImage {
    #[inline(always)]
    fn correct<'a, S: Simd>(
        self,
        simd: S,
        bvh: &Bvh,
        rows: impl Iterator<Item = (Row<'a>, &'a Vec3)>,
    ) {
        let mut single = Single::default();
        for (row, &query) in rows {
            let Some(reach_sq) = self.torus.unsettled(query, row.distance, self.limit_sq) else {
                continue;
            };
            checkpoint();
            let radius = reach_sq.min(self.limit_sq).sqrt();
            let unfilled = match row.index.len() {
                ..=small_k::MAX_K => small_k::search(simd, self, bvh, query, radius, row),
                _ => Some(row),
            };
            if let Some(row) = unfilled {
                single.search_by(simd, self, bvh, (query, u32::MAX), radius, row);
            }
        }
    }
}
