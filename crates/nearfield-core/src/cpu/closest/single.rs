//! The float32 traversal of a single query, for small batches and for queries that open many nodes.

use fearless_simd::f32x16;
use fearless_simd::prelude::*;

use super::decision::Pairs;
use super::far;
use crate::bvh::mesh::{Block, Bvh, GROWTH, LocalPoint};
use crate::cpu::scores;
use crate::cpu::traversal::{Visitor, traverse};

/// With more leaves than this that are [`far::is_remote`], the search for far queries is quicker.
const MAX_REMOTE_LEAVES: u32 = 1;

/// The visitor of one query. Lengths are in local units.
struct Nearest<'a, 'p> {
    query: u32,
    point: LocalPoint,
    /// No less than the distance to the nearest face.
    upper: f32,
    /// No more than the distance to any face that is listed.
    lower: f32,
    pairs: &'a mut Pairs<'p>,
    /// The leaves that were too far for float32 to tell their faces apart.
    remote_leaves: u32,
}

impl<S: Simd> Visitor<S> for Nearest<'_, '_> {
    #[inline(always)]
    fn score(&self, simd: S, node: &Block) -> f32x16<S> {
        scores::box_distance_sq(simd, node, &self.point)
    }

    #[inline(always)]
    fn cutoff(&self) -> f32 {
        (self.upper * GROWTH).powi(2)
    }

    #[inline(always)]
    fn skips(&self, _: u32) -> bool {
        self.remote_leaves > MAX_REMOTE_LEAVES
    }

    #[inline(always)]
    fn visit(&mut self, simd: S, _: u32, leaf: &Block) {
        let distance_sq = scores::triangle_distance_sq(simd, leaf, &self.point);
        if distance_sq.simd_gt((self.upper * GROWTH + leaf.slack).powi(2)).all_true() {
            return;
        }
        let least = distance_sq.reduce_min().sqrt();
        self.upper = self.upper.min((least + leaf.slack) * GROWTH);
        self.remote_leaves += u32::from(far::is_remote(self.upper, leaf));
        if self.upper < self.lower {
            self.pairs.withdraw(self.query);
        }
        self.lower = self.lower.min((least - leaf.slack) * (2.0 - GROWTH));
        let lanes = distance_sq.simd_le((self.upper * GROWTH + leaf.slack).powi(2));
        self.pairs.add_lanes(simd, leaf, lanes.to_bitmask() as u32, self.query);
    }
}

/// Gives `pairs` every face that may be the nearest, if that is within `upper`. Returns false if
/// the query must go to [`far::nearest`] instead.
#[inline(never)]
pub fn list<S: Simd>(
    simd: S,
    bvh: &Bvh,
    (query, point, upper): (usize, LocalPoint, f32),
    pairs: &mut Pairs<'_>,
) -> bool {
    let (query, lower) = (query as u32, f32::INFINITY);
    let mut nearest = Nearest { query, point, upper, lower, pairs, remote_leaves: 0 };
    simd.vectorize(
        #[inline(always)]
        || traverse(simd, bvh, &mut nearest),
    );
    nearest.remote_leaves <= MAX_REMOTE_LEAVES
}
