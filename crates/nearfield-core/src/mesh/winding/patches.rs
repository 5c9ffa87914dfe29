//! Fast winding numbers with error bounds: a BVH over the triangles that would close a mesh.
//!
//! Triangles that span the boundary have the same curtain as the mesh. Where the ray from a point
//! misses a cluster of them, their curtain's share is just their own winding number: the integral of
//! `n . grad(1/r) / 4 pi`. Far away, that is expanded to first order about the cluster's centroid
//! (Barill and others, 2018). The third derivative of `1/r` has the norm `6 / r^4`, so at a distance
//! `g` from the cluster's box the rest is at most `3 / g^4` times the second moment of its area.
//!
//! Cracks and small holes have little area, so few clusters are opened. Every operation is in a
//! fixed order that winding.cuh and winding.comp repeat, with a thread for each lane.

use bytemuck::{Pod, Zeroable};
use fearless_simd::prelude::*;
use fearless_simd::{f64x8, mask64x8};

use super::curtain::{Angle, add_triangles};
use super::{FIRST_ALLOWANCE, Goal, MIN_ALLOWANCE};
use crate::cpu::set_bits;
use crate::geometry::Vec3;
use crate::geometry::lanes::{LANES, Vectors, dot, load, minus, scaled, splat, total};
use crate::runtime::prelude::*;

/// Set in a link that leads to a pack.
pub const PACK: u32 = 1 << 31;
/// The size of the traversal stack: 8^10 packs exceed those of any mesh.
pub const STACK_SIZE: usize = 10 * (LANES - 1) + 1;

type Column = [f64; LANES];

/// A triangle in each lane, by corner and axis. A spare lane has all its corners at one point.
pub type Pack = [[Column; 3]; 3];

/// A cluster in each lane. Areas and moments are divided by 4 pi.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, align(64))]
pub struct Node {
    /// The lowest corner of its box. A spare lane's is infinite.
    pub min: [Column; 3],
    /// The highest corner.
    pub max: [Column; 3],
    /// Its area; no cancelling is counted.
    pub area: Column,
    /// Three times the mean squared distance of that area from the centroid.
    pub spread: Column,
    /// The centroid.
    pub centre: [Column; 3],
    /// The integral of the normal.
    pub dipole: [Column; 3],
    /// The next term, as the factors of xx, yy, zz, xy, yz and zx.
    pub quadrupole: [Column; 6],
    /// The node or the [`PACK`] that it stands for.
    pub links: [u32; LANES],
    pub(super) padding: [u32; LANES],
}

/// The BVHs of all the groups.
#[derive(Default)]
pub struct Patches {
    /// The root node of each open group, up to the last. A closed one has `u32::MAX`.
    pub roots: Vec<u32>,
    /// The nodes.
    pub nodes: Vec<Node>,
    /// The triangles.
    pub packs: Vec<Pack>,
}

impl Node {
    /// The squared distance of a point from each box, and whether it is in or under it.
    #[inline(always)]
    fn gap_sq<S: Simd>(&self, simd: S, point: Vectors<S>) -> (f64x8<S>, mask64x8<S>) {
        let (short, past) =
            (minus(load(simd, &self.min), point), minus(point, load(simd, &self.max)));
        let gap = [
            short[0].max(past[0]).max(0.0),
            short[1].max(past[1]).max(0.0),
            short[2].max(past[2]).max(0.0),
        ];
        (dot(gap, gap), gap[0].simd_eq(0.0) & gap[1].simd_eq(0.0) & past[2].simd_le(0.0))
    }

    #[inline(always)]
    fn expansion<S: Simd>(&self, simd: S, point: Vectors<S>) -> f64x8<S> {
        let offset = minus(load(simd, &self.centre), point);
        let by_distance = f64x8::splat(simd, 1.0) / dot(offset, offset).sqrt();
        let unit @ [x, y, z] = scaled(offset, by_distance);
        let factor = |term: usize| f64x8::load_array_ref(simd, &self.quadrupole[term]);
        let second = x * (factor(0) * x + factor(3) * y)
            + y * (factor(1) * y + factor(4) * z)
            + z * (factor(2) * z + factor(5) * x);
        (dot(load(simd, &self.dipole), unit) + second * by_distance) * (by_distance * by_distance)
    }
}

/// The traversal stack.
struct Stack {
    links: [u32; STACK_SIZE],
    len: usize,
}

impl Stack {
    #[inline(always)]
    fn new(root: u32) -> Self {
        Self { links: [root; _], len: 1 }
    }

    #[inline(always)]
    fn push(&mut self, link: u32) {
        self.links[self.len] = link;
        self.len += 1;
    }

    #[inline(always)]
    fn pop(&mut self) -> Option<u32> {
        self.len = self.len.checked_sub(1)?;
        Some(self.links[self.len])
    }
}

impl Patches {
    /// Whether a group has no patches, so that its winding number is its count of crossings.
    #[inline(always)]
    pub(super) fn is_closed(&self, group: u32) -> bool {
        self.roots.get(group as usize).is_none_or(|&root| root == u32::MAX)
    }

    /// See [`super::Winding::number`].
    #[inline(never)]
    pub fn number<S: Simd>(
        &self,
        simd: S,
        group: u32,
        point: Vec3,
        crossings: i32,
        goal: Goal,
    ) -> f64 {
        if self.is_closed(group) {
            return crossings.into();
        }
        let mut allowance = match goal {
            Goal::Within(tolerance) => FIRST_ALLOWANCE.min(0.125 * tolerance),
            _ => FIRST_ALLOWANCE,
        };
        loop {
            allowance = if allowance < MIN_ALLOWANCE { 0.0 } else { allowance };
            let (estimate, error) = simd.vectorize(
                #[inline(always)]
                || self.estimate(simd, group, point, crossings, allowance),
            );
            let margin = goal.margin(estimate);
            if error <= margin || error == 0.0 {
                return estimate;
            }
            // The error falls about as the root of the allowance.
            let share = 0.75 * margin.max(0.0) / error;
            allowance *= (share * share).clamp(1.0 / 4096.0, 0.25);
        }
    }

    /// An open group's winding number, given its `crossings`, and a bound on the error. That of each
    /// cluster that is not opened is below the `allowance`, so zero gives the exact sum.
    #[inline(always)]
    fn estimate<S: Simd>(
        &self,
        simd: S,
        group: u32,
        point: Vec3,
        crossings: i32,
        allowance: f64,
    ) -> (f64, f64) {
        checkpoint();
        let (zero, at) = (f64x8::splat(simd, 0.0), splat(simd, point));
        let (mut near, mut far, mut errors) = (Angle::zero(simd), zero, zero);
        let (mut stack, mut has_near) = (Stack::new(self.roots[group as usize]), false);
        while let Some(link) = stack.pop() {
            if link & PACK != 0 {
                near = add_triangles(simd, near, &self.packs[(link ^ PACK) as usize], point);
                has_near = true;
                continue;
            }
            let node = &self.nodes[link as usize];
            let (gap_sq, is_under) = node.gap_sq(simd, at);
            let by_gap_sq = (zero + 1.0) / gap_sq;
            // Close to a cluster, the expansion may err by more than all of it can add.
            let max_term = f64x8::load_array_ref(simd, &node.area) * by_gap_sq;
            let share = f64x8::load_array_ref(simd, &node.spread) * by_gap_sq;
            let expands = share.simd_lt(1.0);
            let error = expands.select(max_term * share, max_term);
            let is_used = gap_sq.simd_lt(f64::INFINITY);
            let is_far = error.simd_lt(allowance) & !is_under & is_used;
            for lane in set_bits((is_used & !is_far).to_bitmask() as u32) {
                let link = node.links[lane % LANES];
                if link & PACK != 0 {
                    prefetch_all(&self.packs[(link ^ PACK) as usize]);
                }
                stack.push(link);
            }
            far += (is_far & expands).select(node.expansion(simd, at), zero);
            errors += is_far.select(error, zero);
        }
        let near = if has_near { near.taken_from(crossings) } else { crossings.into() };
        (near + total(far), total(errors))
    }

    /// See [`super::Winding::variation`]. An area's gradient is at most twice it over the cubed
    /// distance, and this integrates that along a radius.
    #[inline(always)]
    pub(super) fn variation<S: Simd>(
        &self,
        simd: S,
        group: u32,
        centre: Vec3,
        radius: f64,
        limit: f64,
    ) -> f64 {
        let (zero, at) = (f64x8::splat(simd, 0.0), splat(simd, centre));
        let (mut stack, mut sum) = (Stack::new(self.roots[group as usize]), 0.0);
        while let Some(link) = stack.pop().filter(|_| sum < limit) {
            let node = &self.nodes[link as usize];
            let (gap_sq, area) = (node.gap_sq(simd, at).0, f64x8::load_array_ref(simd, &node.area));
            let left = gap_sq.sqrt() - radius;
            let terms = left
                .simd_gt(0.0)
                .select(area / (left * left) - area / gap_sq, zero + f64::INFINITY);
            let mut terms = terms.to_array();
            for (term, &link) in terms.iter_mut().zip(&node.links) {
                if *term > limit / 32.0 && link & PACK == 0 {
                    stack.push(link);
                    *term = 0.0;
                }
            }
            sum += terms.iter().sum::<f64>();
        }
        if sum < limit { sum } else { f64::INFINITY }
    }
}
