//! Follows one ray through a [`RayTree`] in float32, nearest box first.

use fearless_simd::f32x8;
use fearless_simd::prelude::*;

use super::MARGIN;
use super::build::{LEAF, Leaf, MOST_LEVELS, Node, RayTree, WIDTH};
use crate::cpu::walk::set_bits;
use crate::geometry::Vec3;
use crate::tree::local::{LEVEL, UNBOUNDED};

/// The children that are still to be visited, with where the ray enters each. The nearest is last.
pub struct Stack([(f32, u32); WIDTH * MOST_LEVELS]);

impl Stack {
    pub fn new() -> Self {
        Self([(0.0, 0); WIDTH * MOST_LEVELS])
    }
}

/// A ray in local space.
pub struct LocalRay {
    start: [f32; 3],
    margin: f32,
    /// The distance along the ray for one unit along each axis.
    pace: [f32; 3],
    /// The distances to where the ray passes zero on each axis, at the earliest and at the latest.
    earliest: [f32; 3],
    latest: [f32; 3],
    /// The coordinate axes, with the one nearest to the direction last.
    axes: [usize; 3],
    /// The slopes against that axis.
    shear: [f32; 2],
}

impl LocalRay {
    /// `direction` is a unit vector, and `blur` is how far the float64 ray may be from this one.
    #[inline(always)]
    pub fn new(start: Vec3, direction: Vec3, blur: f32) -> Self {
        let (margin, major) = (MARGIN * start.max_abs() as f32 + blur, direction.major_axis());
        let (start, direction) = (start.to_f32(), direction.to_f32());
        let (mut pace, mut earliest, mut latest) = ([0.0; 3], [0.0; 3], [0.0; 3]);
        for axis in 0..3 {
            pace[axis] = direction[axis].abs().max(LEVEL).recip().copysign(direction[axis]);
            let (passes, doubt) = (-start[axis] * pace[axis], margin * pace[axis].abs());
            (earliest[axis], latest[axis]) = (passes - doubt, passes + doubt);
        }
        let axes = [(major + 1) % 3, (major + 2) % 3, major];
        let shear = [direction[axes[0]] * pace[major], direction[axes[1]] * pace[major]];
        Self { start, margin, pace, earliest, latest, axes, shear }
    }

    /// A lower bound on where the ray enters each box, and the boxes that it may enter in time.
    #[inline(always)]
    fn enter<S: Simd>(&self, simd: S, node: &Node, horizon: f32) -> (f32x8<S>, u32) {
        let (mut entry, mut exit) = (f32x8::splat(simd, 0.0), f32x8::splat(simd, horizon));
        for axis in 0..3 {
            let (sides, backwards) = (&node.sides[axis], self.pace[axis].is_sign_negative());
            let near = f32x8::load_array_ref(simd, &sides[usize::from(backwards)]);
            let far = f32x8::load_array_ref(simd, &sides[usize::from(!backwards)]);
            entry = entry.max(near.mul_add(self.pace[axis], self.earliest[axis]));
            exit = exit.min(far.mul_add(self.pace[axis], self.latest[axis]));
        }
        (entry, entry.simd_le(exit).to_bitmask() as u32)
    }

    /// The faces of a leaf that the ray may meet in time: as `geometry::Ray::hit`, with margins.
    #[inline(always)]
    fn meet<S: Simd>(&self, simd: S, leaf: &Leaf, horizon: f32) -> u32 {
        let zero = f32x8::splat(simd, 0.0);
        let ([i, j, k], mut x, mut y, mut z, mut reach) =
            (self.axes, [zero; 3], [zero; 3], [zero; 3], zero);
        for (corner, columns) in leaf.corners.iter().enumerate() {
            let depth = f32x8::load_array_ref(simd, &columns[k]) - self.start[k];
            x[corner] = depth
                .mul_add(-self.shear[0], f32x8::load_array_ref(simd, &columns[i]) - self.start[i]);
            y[corner] = depth
                .mul_add(-self.shear[1], f32x8::load_array_ref(simd, &columns[j]) - self.start[j]);
            z[corner] = depth * self.pace[k];
            reach = reach.max(x[corner].abs().max(y[corner].abs()));
        }
        let u = x[1].mul_sub(y[2], y[1] * x[2]);
        let v = x[2].mul_sub(y[0], y[2] * x[0]);
        let w = x[0].mul_sub(y[1], y[0] * x[1]);
        // Four coordinates of at most `reach`, each off by `margin`, and the products' rounding.
        let margin = self.margin + leaf.margin;
        let doubt = (reach + margin) * (5.0 * margin);
        let covers = u.min(v).min(w).simd_ge(-doubt) | u.max(v).max(w).simd_le(doubt);
        let ahead = z[0].max(z[1]).max(z[2]).simd_ge(-2.0 * margin);
        let in_time = z[0].min(z[1]).min(z[2]).simd_le(horizon + 2.0 * margin);
        (covers & ahead & in_time).to_bitmask() as u32 & leaf.used
    }
}

/// Shows `visit` each face that the ray may meet. It returns the distance that still matters.
#[inline(always)]
pub fn walk<S: Simd>(
    simd: S,
    tree: &RayTree,
    Stack(stack): &mut Stack,
    ray: &LocalRay,
    mut visit: impl FnMut(u32) -> f32,
) {
    let (mut link, mut depth, mut horizon) = (tree.root, 0, UNBOUNDED);
    loop {
        if link & LEAF != 0 {
            let leaf = &tree.leaves[(link ^ LEAF) as usize];
            for lane in set_bits(ray.meet(simd, leaf, horizon)) {
                horizon = visit(leaf.faces[lane % WIDTH]);
            }
        } else {
            let node = &tree.nodes[link as usize];
            let (entries, entered) = ray.enter(simd, node, horizon);
            let (entries, mut lanes) = (entries.to_array(), set_bits(entered));
            if let Some(first) = lanes.next() {
                let (bottom, mut nearest) =
                    (depth, (entries[first % WIDTH], node.links[first % WIDTH]));
                for lane in lanes {
                    let other = (entries[lane % WIDTH], node.links[lane % WIDTH]);
                    let later;
                    (nearest, later) =
                        if other.0 < nearest.0 { (other, nearest) } else { (nearest, other) };
                    let mut place = depth;
                    while place > bottom && stack[place - 1].0 < later.0 {
                        stack[place] = stack[place - 1];
                        place -= 1;
                    }
                    stack[place] = later;
                    depth += 1;
                }
                link = nearest.1;
                continue;
            }
        }
        let Some(next) = stack[..depth].iter().rposition(|&(entry, _)| entry <= horizon) else {
            return;
        };
        (link, depth) = (stack[next].1, next);
    }
}
