//! SIMD tests of a block's 16 boxes or triangles, with the float32 margins of `bvh::mesh::local`.

use fearless_simd::prelude::*;
use fearless_simd::{f32x16, mask32x16, u32x16};

use crate::bvh::mesh::{Block, Column, LocalPoint, MIN_RAY_SLOPE, NO_LINK, RAY_MARGIN};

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

/// How a block fills a vector, and so what the vector's lanes stand for.
pub trait LaneLayout<S: Simd>: Copy {
    fn load(self, simd: S, column: &Column) -> f32x16<S>;
}

/// Each lane has its own box or triangle.
#[derive(Clone, Copy)]
struct EveryLane;

/// This lane's box or triangle is broadcast, for a packet with a query in each lane.
#[derive(Clone, Copy)]
pub struct OneLane(pub usize);

impl<S: Simd> LaneLayout<S> for EveryLane {
    #[inline(always)]
    fn load(self, simd: S, column: &Column) -> f32x16<S> {
        load(simd, column)
    }
}

impl<S: Simd> LaneLayout<S> for OneLane {
    #[inline(always)]
    fn load(self, simd: S, column: &Column) -> f32x16<S> {
        f32x16::splat(simd, column[self.0])
    }
}

/// Positions relative to a block's anchor, or in its frames.
pub type Positions<S> = [f32x16<S>; 3];

#[inline(always)]
fn splat<S: Simd>(simd: S, [x, y, z]: [f32; 3]) -> Positions<S> {
    [f32x16::splat(simd, x), f32x16::splat(simd, y), f32x16::splat(simd, z)]
}

#[inline(always)]
fn along<S: Simd>(
    simd: S,
    axis: &[Column; 4],
    layout: impl LaneLayout<S>,
    [x, y, z]: Positions<S>,
) -> f32x16<S> {
    let with_x = layout.load(simd, &axis[0]).mul_add(x, layout.load(simd, &axis[3]));
    layout.load(simd, &axis[2]).mul_add(z, layout.load(simd, &axis[1]).mul_add(y, with_x))
}

#[inline(always)]
fn turned<S: Simd>(
    simd: S,
    block: &Block,
    layout: impl LaneLayout<S>,
    at: Positions<S>,
) -> Positions<S> {
    let [u, v, w] = &block.frame;
    [along(simd, u, layout, at), along(simd, v, layout, at), along(simd, w, layout, at)]
}

/// A position relative to the anchor, in each lane's frame.
#[inline(always)]
pub fn in_frames<S: Simd>(simd: S, block: &Block, position: [f32; 3]) -> Positions<S> {
    turned(simd, block, EveryLane, splat(simd, position))
}

/// The squared distance to each box of a node.
#[inline(always)]
pub fn box_distance_sq<S: Simd>(simd: S, node: &Block, point: &LocalPoint) -> f32x16<S> {
    to_boxes_sq(simd, node, EveryLane, splat(simd, point.relative_to(&node.anchor)))
}

/// The squared distance from each lane's position to its box.
#[inline(always)]
pub fn to_boxes_sq<S: Simd>(
    simd: S,
    node: &Block,
    layout: impl LaneLayout<S>,
    at: Positions<S>,
) -> f32x16<S> {
    let [x, y, z] = turned(simd, node, layout, at);
    let x = (x.abs() - layout.load(simd, &node.shape[0])).max(0.0);
    let y = (y.abs() - layout.load(simd, &node.shape[1])).max(0.0);
    let z = (z.abs() - layout.load(simd, &node.shape[2])).max(0.0);
    z.mul_add(z, y.mul_add(y, x * x))
}

/// The squared distance to each triangle of a leaf.
#[inline(always)]
pub fn triangle_distance_sq<S: Simd>(simd: S, leaf: &Block, point: &LocalPoint) -> f32x16<S> {
    to_triangles_sq(simd, leaf, EveryLane, splat(simd, point.relative_to(&leaf.anchor)))
}

/// The squared distance from each lane's position to its triangle.
///
/// The altitude cuts a triangle into two right triangles, and the nearer is on the point's side.
/// The distance to that one follows from the offset to its slanted edge, with no inside test.
#[inline(always)]
pub fn to_triangles_sq<S: Simd>(
    simd: S,
    leaf: &Block,
    layout: impl LaneLayout<S>,
    at: Positions<S>,
) -> f32x16<S> {
    let ([x, y, z], [left, right, height]) = (turned(simd, leaf, layout, at), &leaf.shape);
    let width = x.simd_lt(0.0).select(layout.load(simd, left), layout.load(simd, right));
    let height = layout.load(simd, height);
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

/// `scores` in the lanes that are in use, and infinity in the others.
#[inline(always)]
pub fn if_used<S: Simd>(simd: S, block: &Block, scores: f32x16<S>) -> f32x16<S> {
    let used = u32x16::load_array_ref(simd, &block.links).simd_ne(NO_LINK);
    used.select(scores, f32x16::splat(simd, f32::INFINITY))
}

/// Zero in the lanes that are in use and that `hit`, and infinity in the others.
#[inline(always)]
fn only<S: Simd>(simd: S, block: &Block, hit: mask32x16<S>) -> f32x16<S> {
    if_used(simd, block, hit.select(f32x16::splat(simd, 0.0), f32x16::splat(simd, f32::INFINITY)))
}

/// How far each lane's box reaches from the anchor along a unit vector.
#[inline(always)]
pub fn reach_along<S: Simd>(
    simd: S,
    block: &Block,
    shape: Shape,
    [x, y, z]: [f32; 3],
) -> f32x16<S> {
    let mut reach = f32x16::splat(simd, 0.0);
    for (axis, row) in block.frame.iter().enumerate() {
        let (middle, half) = extent(simd, block, shape, axis);
        let slope = load(simd, &row[0]) * x + load(simd, &row[1]) * y + load(simd, &row[2]) * z;
        reach += slope * (middle - load(simd, &row[3])) + slope.abs() * half;
    }
    reach
}

#[inline(always)]
fn margin(block: &Block, [x, y, z]: [f32; 3]) -> f32 {
    RAY_MARGIN * (x.abs() + y.abs() + z.abs()) + block.slack
}

/// Zero for each lane whose box the ray from `start` along +z may meet, and infinity for the others.
#[inline(always)]
pub fn above<S: Simd>(simd: S, block: &Block, shape: Shape, start: &LocalPoint) -> f32x16<S> {
    let (zero, position) = (f32x16::splat(simd, 0.0), start.relative_to(&block.anchor));
    let (start, margin) = (in_frames(simd, block, position), margin(block, position));
    let (mut entry, mut exit) = (zero, zero + f32::INFINITY);
    for (axis, start) in start.into_iter().enumerate() {
        let (middle, half) = extent(simd, block, shape, axis);
        let slope = load(simd, &block.frame[axis][2]);
        let inverse = slope.abs().max(MIN_RAY_SLOPE).recip();
        let (passes, stay) =
            ((middle - start) * inverse.copysign(slope), (half + margin) * inverse);
        (entry, exit) = (entry.max(passes - stay), exit.min(passes + stay));
    }
    only(simd, block, entry.simd_le(exit))
}
