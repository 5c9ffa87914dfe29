//! kNN by minimum image, under a limit on squares.
//!
//! The open search has most rows right. Only those whose ball crosses a face, or that end within
//! rounding of the limit, are searched again.

use fearless_simd::prelude::*;

use super::super::CpuCloud;
use super::super::lanes::splat;
use super::super::single::{Metric, Single};
use super::traversal::{between_boxes, between_points};
use crate::cloud::torus::Torus;
use crate::cloud::{Row, largest_square};
use crate::geometry::{Bounds, Vec3};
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
        let (metric, radius) = (MinimumImage { torus, limit_sq }, limit_sq.sqrt());
        let shares_root = largest_square(radius) > limit_sq;
        let rows = distance.par_chunks_mut(k).zip(index.par_chunks_mut(k)).zip(queries);
        rows.with_min_len(TASK_ROWS).with_max_len(16 * TASK_ROWS).for_each_init(
            Single::default,
            |single, ((distance, index), &query)| {
                // The open distance is never the shorter, so this bounds the row.
                let reach = distance[k - 1].min(radius);
                let reach_sq = reach.next_up() * reach.next_up() + f64::MIN_POSITIVE;
                if torus.is_crossed(Bounds { min: query, max: query }, reach_sq)
                    || (shares_root && distance.contains(&radius))
                {
                    checkpoint();
                    let (bvh, row) = (&self.bvh, Row { distance, index });
                    dispatch!(self.simd.level, simd => {
                        single.search_by(simd, metric, bvh, (query, u32::MAX), reach, row);
                    });
                }
            },
        );
    }
}
