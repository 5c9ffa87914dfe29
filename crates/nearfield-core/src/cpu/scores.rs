//! The float32 tests of a whole block at once. `tree::local` derives their margins.

use fearless_simd::prelude::*;
use fearless_simd::{f32x16, u32x16};

use crate::tree::local::{LocalPoint, RAY_MARGIN};
use crate::tree::{Block, Column, NO_LINK};

/// What the lanes of a block hold.
#[derive(Clone, Copy, PartialEq)]
pub enum Shape {
    Box,
    Triangle,
}

#[inline(always)]
fn load<S: Simd>(simd: S, column: &Column) -> f32x16<S> {
    f32x16::load_array_ref(simd, column)
}

#[inline(always)]
fn along<S: Simd>(simd: S, axis: &[Column; 4], [x, y, z]: [f32; 3], start: f32x16<S>) -> f32x16<S> {
    let with_x = load(simd, &axis[0]).mul_add(x, start);
    load(simd, &axis[2]).mul_add(z, load(simd, &axis[1]).mul_add(y, with_x))
}

/// A position relative to the anchor, in each lane's frame.
#[inline(always)]
fn in_frames<S: Simd>(simd: S, block: &Block, position: [f32; 3]) -> [f32x16<S>; 3] {
    let [u, v, w] = &block.frame;
    [
        along(simd, u, position, load(simd, &u[3])),
        along(simd, v, position, load(simd, &v[3])),
        along(simd, w, position, load(simd, &w[3])),
    ]
}

/// The squared distance to each box of a node.
#[inline(always)]
pub fn box_distance_sq<S: Simd>(simd: S, node: &Block, point: &LocalPoint) -> f32x16<S> {
    let [x, y, z] = in_frames(simd, node, point.relative_to(&node.anchor));
    let x = (x.abs() - load(simd, &node.shape[0])).max(0.0);
    let y = (y.abs() - load(simd, &node.shape[1])).max(0.0);
    let z = (z.abs() - load(simd, &node.shape[2])).max(0.0);
    z.mul_add(z, y.mul_add(y, x * x))
}

/// The squared distance to each triangle of a leaf.
#[inline(always)]
pub fn triangle_distance_sq<S: Simd>(simd: S, leaf: &Block, point: &LocalPoint) -> f32x16<S> {
    framed_distance_sq(simd, leaf, in_frames(simd, leaf, point.relative_to(&leaf.anchor)))
}

/// The altitude cuts a triangle into two right triangles, and the nearer is on the point's side.
/// The distance to that one follows from the offset to its slanted edge, with no inside test.
#[inline(always)]
fn framed_distance_sq<S: Simd>(simd: S, leaf: &Block, [x, y, z]: [f32x16<S>; 3]) -> f32x16<S> {
    let width = x.simd_lt(0.0).select(load(simd, &leaf.shape[0]), load(simd, &leaf.shape[1]));
    let height = load(simd, &leaf.shape[2]);
    let (beside, down, below) = (x.abs(), height - y.max(0.0), y.min(0.0));
    let slant_sq = width.mul_add(width, height.mul_add(height, f32::MIN_POSITIVE));
    let share = (beside.mul_add(width, down * height) / slant_sq).max(0.0).min(1.0);
    let out = (-share).mul_add(width, beside).max(0.0);
    let up = share.mul_sub(height, down).max(0.0);
    up.mul_add(up, out.mul_add(out, below.mul_add(below, z * z)))
}

/// The middle and the half size, on one axis, of the box around each lane.
#[inline(always)]
fn extent<S: Simd>(simd: S, block: &Block, shape: Shape, axis: usize) -> (f32x16<S>, f32x16<S>) {
    let (zero, [left, right, height]) = (f32x16::splat(simd, 0.0), &block.shape);
    let (left, right, height) = (load(simd, left), load(simd, right), load(simd, height));
    match (shape, axis) {
        (Shape::Box, _) => (zero, load(simd, &block.shape[axis])),
        (Shape::Triangle, 0) => ((right - left) * 0.5, (right + left) * 0.5),
        (Shape::Triangle, 1) => (height * 0.5, height * 0.5),
        (Shape::Triangle, _) => (zero, zero),
    }
}

/// `scores` in the lanes that are in use and that `hit`, and infinity in the others.
#[inline(always)]
fn only<S: Simd>(
    simd: S,
    block: &Block,
    hit: fearless_simd::mask32x16<S>,
    scores: f32x16<S>,
) -> f32x16<S> {
    let used = u32x16::load_array_ref(simd, &block.links).simd_ne(NO_LINK);
    (hit & used).select(scores, f32x16::splat(simd, f32::INFINITY))
}

#[inline(always)]
fn margin(block: &Block, [x, y, z]: [f32; 3]) -> f32 {
    RAY_MARGIN * (x.abs() + y.abs() + z.abs()) + block.slack
}

/// A ray in local space.
pub struct LocalRay {
    pub start: LocalPoint,
    /// A unit vector.
    pub direction: [f32; 3],
    /// How far the float64 ray may be from this one, before any float32 rounding.
    pub blur: f32,
}

/// A lower bound on where a ray meets each lane; infinite for a sure miss.
#[inline(always)]
pub fn ray_entry<S: Simd>(simd: S, block: &Block, shape: Shape, ray: &LocalRay) -> f32x16<S> {
    /// A slope so far below the rounding error that it may stand for zero.
    const LEVEL: f32 = 1.0 / (1u64 << 40) as f32;
    let (zero, position) = (f32x16::splat(simd, 0.0), ray.start.relative_to(&block.anchor));
    let margin = margin(block, position) + ray.blur;
    let start = in_frames(simd, block, position);
    let (mut slopes, mut entry, mut exit) = ([zero; 3], zero, zero + f32::INFINITY);
    for axis in 0..3 {
        let (middle, half) = extent(simd, block, shape, axis);
        slopes[axis] = along(simd, &block.frame[axis], ray.direction, zero);
        let pace = slopes[axis].abs().max(LEVEL).recip();
        let passes = (middle - start[axis]) * pace.copysign(slopes[axis]);
        let stay = (half + margin) * pace;
        (entry, exit) = (entry.max(passes - stay), exit.min(passes + stay));
    }
    let mut hit = entry.simd_le(exit);
    if shape == Shape::Triangle {
        // A hit lies on the ray's way through the box, so that way's middle is near the triangle.
        let (halfway, reach) = ((entry + exit) * 0.5, (exit - entry).mul_add(0.51, 2.0 * margin));
        let [x, y, z] = start;
        let [dx, dy, dz] = slopes;
        let middle = [dx.mul_add(halfway, x), dy.mul_add(halfway, y), dz.mul_add(halfway, z)];
        hit &= !framed_distance_sq(simd, block, middle).simd_gt(reach * reach);
    }
    only(simd, block, hit, entry.abs())
}

/// Zero for each lane whose box a triangle may touch, and infinity for the others.
#[inline(always)]
pub fn overlap<S: Simd>(
    simd: S,
    block: &Block,
    shape: Shape,
    corners: &[LocalPoint; 3],
) -> f32x16<S> {
    let [a, b, c] = corners.map(|corner| corner.relative_to(&block.anchor));
    let margin = margin(block, a).max(margin(block, b)).max(margin(block, c));
    let (a, b, c) =
        (in_frames(simd, block, a), in_frames(simd, block, b), in_frames(simd, block, c));
    let (zero, mut gap) = (f32x16::splat(simd, 0.0), f32x16::splat(simd, 0.0));
    for axis in 0..3 {
        let (middle, half) = extent(simd, block, shape, axis);
        let (low, high) = (a[axis].min(b[axis]).min(c[axis]), a[axis].max(b[axis]).max(c[axis]));
        gap = gap.max((low - middle).max(middle - high) - half);
    }
    only(simd, block, gap.simd_le(margin), zero)
}
