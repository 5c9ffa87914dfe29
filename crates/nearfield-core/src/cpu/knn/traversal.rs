//! Best-first packet traversal of a cloud's BVH, with a query in each lane, in float32.
//!
//! Leaves come nearest first over the whole BVH, so every query gets a tight bound early, even if
//! the packet straddles a gap. A packet has [`WIDTH`] queries however wide the vectors are, as most
//! of a traversal's cost is in picking leaves.
//!
//! Consecutive packets pass through the same nodes, so those stay open in a [`Frontier`], in
//! float32 relative to one anchor. A child's key is the bits of a lower bound on its squared
//! distance from the packet, with its place in the frontier in the last few.

use fearless_simd::f32x16;
use fearless_simd::prelude::*;

use super::frontier::{Frontier, LocalPacket, Step};
use super::lanes::{load, relative, rough_length_sq};
use crate::bvh::cloud::{Bvh, Columns, WIDTH};
use crate::cloud::margin::{FARTHEST, FLOOR, GROWTH, SLACK};
use crate::geometry::Vec3;

/// The cut-off of a lane that knows no bound. A distance that overflows lies above it.
pub const UNBOUNDED: u32 = f32::MAX.to_bits();
/// An anchor serves packets up to this many times their size away. The margins grow with that.
const ANCHOR_REACH: f32 = 32.0;

pub struct Traversal<'a> {
    pub bvh: &'a Bvh,
    /// The queries. Spare lanes repeat the last.
    pub queries: Columns<f64>,
    pub view: LocalPacket,
    pub frontier: Frontier<'a>,
}

impl<'a> Traversal<'a> {
    #[inline(always)]
    pub fn new(bvh: &'a Bvh) -> Self {
        let (queries, view) = Default::default();
        Self { bvh, queries, view, frontier: Frontier::new(bvh) }
    }

    /// Takes the next packet. Returns the part of each lane's margin that does not grow with
    /// distance, or nothing if the queries are too far apart for float32.
    #[inline(always)]
    pub fn load_packet<S: Simd>(
        &mut self,
        simd: S,
        queries: &[Vec3],
        k: usize,
    ) -> Option<[f32; WIDTH]> {
        for lane in 0..WIDTH {
            let query = queries[lane.min(queries.len() - 1)].to_array();
            (0..3).for_each(|axis| self.queries[axis][lane] = query[axis]);
        }
        let (reach, size) = self.localize(simd);
        if !(self.frontier.is_useful() && reach <= (ANCHOR_REACH * size).min(FARTHEST as f32)) {
            self.frontier.restart(simd, queries[queries.len() / 2]);
            if self.localize(simd).0 > FARTHEST as f32 {
                return None;
            }
        }
        self.view.k = k;
        let reach_sq: f32x16<S> = rough_length_sq(load(simd, &self.view.queries, 0));
        Some(reach_sq.mul_add(SLACK, FLOOR).to_array())
    }

    /// Starts from the nodes that are open.
    #[inline(always)]
    pub fn begin<S: Simd>(&mut self, simd: S) {
        self.frontier.begin(simd, &self.view);
    }

    /// As [`Frontier::next`].
    #[inline(always)]
    pub fn next<S: Simd>(&mut self, simd: S, has_room: bool) -> Step {
        self.frontier.next(simd, &self.view, has_room)
    }

    /// Makes the queries relative to the anchor. Returns how far they reach from it, and from each
    /// other.
    #[inline(always)]
    fn localize<S: Simd>(&mut self, simd: S) -> (f32, f32) {
        relative(simd, &self.queries, self.frontier.anchor, &mut self.view.queries);
        let (local, mut reach, mut size): ([f32x16<S>; 3], _, _) =
            (load(simd, &self.view.queries, 0), 0.0, 0.0);
        for (axis, along) in local.into_iter().enumerate() {
            let (min, max) = (along.reduce_min(), along.reduce_max());
            (self.view.min[axis], self.view.max[axis]) = (min, max);
            (reach, size) = (reach + min.abs().max(max.abs()), size + (max - min));
        }
        (reach, size)
    }
}

/// The cut-off that rules out only what is farther than the square `key` even in float64.
#[inline(always)]
pub fn cutoff_for<S: Simd>(simd: S, key: S::u32s, slack: S::f32s) -> S::u32s {
    // Arithmetic on a subnormal number would be slow.
    let distance_sq = S::f32s::from_bits(key.max(f32::MIN_POSITIVE.to_bits()).min(UNBOUNDED));
    distance_sq.mul_add(S::f32s::splat(simd, GROWTH), slack).to_bits().min(UNBOUNDED)
}
