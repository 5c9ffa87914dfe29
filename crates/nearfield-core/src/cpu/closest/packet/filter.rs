//! A packet's float32 tests. They and their margins are those of `nearest`, for a point in each lane.

use fearless_simd::prelude::*;
use fearless_simd::{f32x16, u32x16};

use crate::bvh::mesh::local::{GROWTH, LocalPoint, UNBOUNDED};
use crate::bvh::mesh::{Block, Column, WIDTH};
use crate::cpu::closest::far;
use crate::cpu::scores::{self, OneLane, Positions};
use crate::cpu::traversal::{LANE_BITS, keys};
use crate::geometry::Vec3;
use crate::mesh::surface::Surface;

/// The squared distances of a block's lanes, each from all the points.
#[derive(Clone, Copy)]
#[repr(C, align(64))]
pub struct Scored<'a> {
    pub distance_sq: [Column; WIDTH],
    /// For a node, the order of its children; `u32::MAX` for one that is done.
    pub keys: [u32; WIDTH],
    pub block: &'a Block,
}

/// The queries of a packet, in local units. Spare lanes repeat the last.
pub struct Packet<S: Simd> {
    high: Positions<S>,
    low: Positions<S>,
    /// The point that orders the children.
    middle: LocalPoint,
    /// No less than the distance to the nearest face.
    upper: f32x16<S>,
}

impl<S: Simd> Packet<S> {
    /// `None` if a point is far from the mesh.
    #[inline(always)]
    pub fn new(simd: S, surface: &Surface, points: &[Vec3]) -> Option<Self> {
        let (space, mut parts, mut sum) = (surface.space, [[[0.0; WIDTH]; 3]; 2], Vec3::ZERO);
        for lane in 0..WIDTH {
            let point = points[lane.min(points.len() - 1)];
            let local = LocalPoint::new(space.position(point));
            let local = local.filter(|_| !far::is_far(surface, point))?.parts();
            for (part, local) in parts.iter_mut().zip(local) {
                [part[0][lane], part[1][lane], part[2][lane]] = local;
            }
            sum = sum + space.position(point);
        }
        let mut vectors = [[f32x16::splat(simd, 0.0); 3]; 2];
        for (vector, column) in vectors.as_flattened_mut().iter_mut().zip(parts.as_flattened()) {
            *vector = f32x16::load_array_ref(simd, column);
        }
        let (middle, [high, low]) = (LocalPoint::new(sum * (1.0 / WIDTH as f64))?, vectors);
        Some(Self { high, low, middle, upper: f32x16::splat(simd, UNBOUNDED) })
    }

    /// As [`LocalPoint::relative_to`].
    #[inline(always)]
    fn relative_to(&self, &[x, y, z]: &[f32; 3]) -> Positions<S> {
        let (high, low) = (self.high, self.low);
        [(high[0] - x) + low[0], (high[1] - y) + low[1], (high[2] - z) + low[2]]
    }

    /// The points that may have their nearest face at these squared distances.
    #[inline(always)]
    pub fn needing(&self, distance_sq: f32x16<S>, slack: f32) -> u32 {
        let reach = self.upper * GROWTH + slack;
        distance_sq.simd_le(reach * reach).to_bitmask() as u32
    }

    /// Scores and orders the children of a node.
    #[inline(always)]
    pub fn open(&self, simd: S, scored: &mut Scored<'_>) {
        let node = scored.block;
        let (at, mut done) = (self.relative_to(&node.anchor), [0; WIDTH]);
        for (lane, done) in done.iter_mut().enumerate() {
            let distance_sq = scores::to_boxes_sq(simd, node, OneLane(lane), at);
            scored.distance_sq[lane] = distance_sq.to_array();
            *done = if self.needing(distance_sq, 0.0) == 0 { u32::MAX } else { 0 };
        }
        let keys = keys(simd, scores::box_distance_sq(simd, node, &self.middle));
        scored.keys = (keys | u32x16::load_array(simd, done)).to_array();
    }

    /// The next child of a node that some point still needs.
    #[inline(always)]
    pub fn next(&self, simd: S, node: &mut Scored<'_>) -> Option<u32> {
        let mut left = u32x16::load_array(simd, node.keys);
        loop {
            let least = left.reduce_min();
            if least == u32::MAX {
                return None;
            }
            left = left.simd_eq(least).select(u32x16::splat(simd, u32::MAX), left);
            let lane = (least & LANE_BITS) as usize;
            if self.needing(f32x16::load_array_ref(simd, &node.distance_sq[lane]), 0.0) != 0 {
                node.keys = left.to_array();
                return Some(node.block.links[lane]);
            }
        }
    }

    /// Scores a leaf and tightens the bounds. Whether it may hold a nearest face; `None` if a point
    /// is too far from it for float32.
    #[inline(always)]
    pub fn visit(&mut self, simd: S, scored: &mut Scored<'_>) -> Option<bool> {
        let leaf = scored.block;
        let at = self.relative_to(&leaf.anchor);
        let mut min_sq = f32x16::splat(simd, f32::INFINITY);
        for lane in 0..WIDTH {
            let distance_sq = scores::to_triangles_sq(simd, leaf, OneLane(lane), at);
            scored.distance_sq[lane] = distance_sq.to_array();
            min_sq = min_sq.min(distance_sq);
        }
        let is_needed = self.needing(min_sq, leaf.slack) != 0;
        self.upper = self.upper.min((min_sq.sqrt() + leaf.slack) * GROWTH);
        let is_remote = is_needed && far::is_remote(self.upper.reduce_min(), leaf);
        (!is_remote).then_some(is_needed)
    }
}
