//! kNN by minimum image, under a limit on squares.
//!
//! The open search has most rows right. Only those whose ball crosses a face, or that end within
//! rounding of the limit, are searched again.

use fearless_simd::prelude::*;

use super::super::CpuCloud;
use super::super::lanes::splat;
use super::super::single::{Metric, Single};
use super::traversal::{between_boxes, between_points};
use crate::cloud::Row;
use crate::cloud::torus::Torus;
use crate::geometry::Vec3;
use crate::runtime::prelude::*;

/// The rows that are worth a task.
const TASK_ROWS: usize = 256;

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
    fn to_points<S: Simd>(self, simd: S, query: [S::f64s; 3], points: [S::f64s; 3]) -> S::f64s {
        let squares = between_points(Some(splat(simd, self.torus.periods)), points, query);
        squares.simd_le(self.limit_sq).select(squares, S::f64s::splat(simd, f64::INFINITY))
    }

    #[inline(always)]
    fn to_boxes<S: Simd>(self, simd: S, query: [S::f64s; 3], boxes: [[S::f64s; 3]; 2]) -> S::f64s {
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
        let rows = distance.par_chunks_mut(k).zip(index.par_chunks_mut(k)).zip(queries);
        rows.with_min_len(TASK_ROWS).with_max_len(16 * TASK_ROWS).for_each_init(
            Single::default,
            |single, ((distance, index), &query)| {
                if let Some(reach_sq) = torus.unsettled(query, distance, limit_sq) {
                    checkpoint();
                    let radius = reach_sq.min(limit_sq).sqrt();
                    let (bvh, row) = (&self.bvh, Row { distance, index });
                    dispatch!(self.simd.level, simd => {
                        single.search_by(simd, metric, bvh, (query, u32::MAX), radius, row);
                    });
                }
            },
        );
    }
}
