//! The depth-first traversal of a BVH by a packet of queries, by minimum image in float64.
//!
//! Rounding keeps order, so the bounds of a box hold for the computed distances of its points.

use fearless_simd::f64x8;
use fearless_simd::prelude::*;

use super::super::lanes::{broadcast, length_sq, load, splat};
use crate::bvh::cloud::{Bvh, Leaf, MAX_LEVELS, Node, WIDTH};
use crate::cloud::torus::Torus;

/// A number for each lane of a block.
pub type Block<S> = [f64x8<S>; 2];
type Xyz<S> = [f64x8<S>; 3];

#[inline(always)]
pub fn block<S: Simd>(simd: S, values: &[f64; WIDTH]) -> Block<S> {
    [f64x8::from_slice(simd, &values[..8]), f64x8::from_slice(simd, &values[8..])]
}

/// The lanes whose square is within their limit.
#[inline(always)]
pub fn within<S: Simd>(squares: Block<S>, limits_sq: Block<S>) -> u32 {
    let low = squares[0].simd_le(limits_sq[0]).to_bitmask();
    (low | squares[1].simd_le(limits_sq[1]).to_bitmask() << 8) as u32
}

/// The squared distances between points, by the periods of a torus if there is one.
#[inline(always)]
pub fn between_points<S: Simd, V: SimdFloat<S>>(
    periods: Option<[V; 3]>,
    a: [V; 3],
    b: [V; 3],
) -> V {
    let mut offset = [a[0] - b[0], a[1] - b[1], a[2] - b[2]];
    if let Some(periods) = periods {
        for axis in 0..3 {
            offset[axis] = offset[axis].abs().min(periods[axis] - offset[axis].abs());
        }
    }
    length_sq(offset)
}

/// The least and the greatest squared distances between the points of two boxes.
#[inline(always)]
pub fn between_boxes<S: Simd, V: SimdFloat<S, Element = f64>>(
    periods: Option<[V; 3]>,
    [a_min, a_max]: [[V; 3]; 2],
    [b_min, b_max]: [[V; 3]; 2],
) -> [V; 2] {
    let (mut near, mut far) = (a_min, a_min);
    for axis in 0..3 {
        let gap = (b_min[axis] - a_max[axis]).max(a_min[axis] - b_max[axis]).max(0.0);
        let span = (b_max[axis] - a_min[axis]).max(a_max[axis] - b_min[axis]);
        (near[axis], far[axis]) = match periods {
            Some(periods) => {
                let period = periods[axis];
                (gap.min(period - span), span.min(period - gap).min(period * 0.5))
            }
            None => (gap, span),
        };
    }
    [length_sq(near), length_sq(far)]
}

/// The queries of one leaf.
#[derive(Clone, Copy)]
pub struct Packet<'a, S: Simd> {
    simd: S,
    pub queries: &'a Leaf,
    /// The lanes that hold a query.
    pub lanes: u32,
    bounds: [Xyz<S>; 2],
    /// `None` if no ball crosses a face.
    periods: Option<Xyz<S>>,
    /// The greatest limit of any query.
    limit_sq: f64,
}

impl<'a, S: Simd> Packet<'a, S> {
    #[inline(always)]
    pub fn new(simd: S, queries: &'a Bvh, leaf: usize, torus: Torus, limit_sq: f64) -> Self {
        let bounds = queries.levels[0][leaf / WIDTH].bounds(leaf % WIDTH);
        let periods = splat(simd, torus.periods);
        Self {
            simd,
            queries: &queries.leaves[leaf],
            lanes: queries.used_lanes(leaf),
            bounds: [splat(simd, bounds.min.to_array()), splat(simd, bounds.max.to_array())],
            periods: torus.is_crossed(bounds, limit_sq).then_some(periods),
            limit_sq,
        }
    }

    /// The squared distances from one query to the points of a leaf.
    #[inline(always)]
    pub fn squares(&self, query: usize, leaf: &Leaf) -> Block<S> {
        let at = broadcast(self.simd, &self.queries.position, query % WIDTH);
        [
            between_points(self.periods, load(self.simd, &leaf.position, 0), at),
            between_points(self.periods, load(self.simd, &leaf.position, 8), at),
        ]
    }

    /// The least and the greatest squared distances from each query to a child's box.
    #[inline(always)]
    fn reach(&self, node: &Node, lane: usize) -> [Block<S>; 2] {
        let Self { simd, queries, periods, .. } = *self;
        let child = [broadcast(simd, &node.min, lane), broadcast(simd, &node.max, lane)];
        let low = between_boxes(periods, [load(simd, &queries.position, 0); 2], child);
        let high = between_boxes(periods, [load(simd, &queries.position, 8); 2], child);
        [[low[0], high[0]], [low[1], high[1]]]
    }

    /// The children that the box around the queries reaches.
    #[inline(always)]
    fn near_children(&self, node: &Node) -> u32 {
        let Self { simd, bounds, periods, .. } = *self;
        let low = [load(simd, &node.min, 0), load(simd, &node.max, 0)];
        let high = [load(simd, &node.min, 8), load(simd, &node.max, 8)];
        let near =
            [between_boxes(periods, bounds, low)[0], between_boxes(periods, bounds, high)[0]];
        within(near, [f64x8::splat(simd, self.limit_sq); 2])
    }

    /// Calls `visit` for each child in reach, and enters it with the queries that this returns.
    /// With `own`, the packet's leaf in this same BVH, the leaves before that are left out.
    #[inline(always)]
    pub fn traverse(&self, bvh: &Bvh, own: Option<usize>, mut visit: impl FnMut(Child<S>) -> u32) {
        let root = bvh.levels.len() - 1;
        let mut stack = [OpenNode::default(); MAX_LEVELS];
        let (mut level, mut entered) = (root + 1, Some((0, self.lanes)));
        loop {
            if let Some((node, queries)) = entered.take() {
                level -= 1;
                let earlier =
                    own.map_or(0, |own| ancestor(own, level).saturating_sub(node * WIDTH));
                let children = self.near_children(&bvh.levels[level][node]) >> earlier << earlier;
                stack[level] = OpenNode { node, children, queries };
            }
            let open = &mut stack[level];
            if open.children == 0 {
                if level == root {
                    return;
                }
                level += 1;
                continue;
            }
            let lane = open.children.trailing_zeros() as usize % WIDTH;
            open.children &= open.children - 1;
            let number = open.node * WIDTH + lane;
            let [near_sq, far_sq] = self.reach(&bvh.levels[level][open.node], lane);
            let is_own = own.is_some_and(|own| ancestor(own, level) == number);
            let queries = open.queries;
            let queries = visit(Child { level, number, queries, near_sq, far_sq, is_own });
            entered = (level > 0 && queries != 0).then_some((number, queries));
        }
    }
}

/// The child of a node of `level` that holds a leaf.
#[inline(always)]
fn ancestor(leaf: usize, level: usize) -> usize {
    leaf >> (WIDTH.ilog2() as usize * level)
}

/// A node on the traversal stack.
#[derive(Clone, Copy, Default)]
struct OpenNode {
    node: usize,
    /// The children that are still to be visited.
    children: u32,
    queries: u32,
}

/// A child that the traversal has reached. Those of level 0 are leaves.
pub struct Child<S: Simd> {
    pub level: usize,
    pub number: usize,
    /// The queries that have entered its parent.
    pub queries: u32,
    /// The least and the greatest squared distance from each query.
    pub near_sq: Block<S>,
    pub far_sq: Block<S>,
    /// Whether it holds the packet itself, so that some of it may be left out.
    pub is_own: bool,
}
