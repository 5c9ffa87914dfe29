//! Radius counts, the first pass of a CSR result: nearby queries share one traversal in float64.

use fearless_simd::prelude::*;

use super::lanes::{between_boxes, broadcast, difference, length_sq, load, splat, to_box};
use crate::bvh::cloud::{Bvh, Columns, MAX_LEVELS, Node, WIDTH};
use crate::cpu::set_bits;
use crate::geometry::{Bounds, Vec3};

/// A node on the traversal stack.
#[derive(Clone, Copy)]
struct OpenNode {
    node: usize,
    /// The children that are still to be looked at.
    children: u32,
    /// The queries whose ball holds only a part of the node.
    cutting: u32,
}

/// The points within the root of its limit of each of at most `S::f32s::LEN` queries.
#[inline(always)]
pub fn count<S: Simd>(
    simd: S,
    bvh: &Bvh,
    queries: &[Vec3],
    limits_sq: &[f64; WIDTH],
) -> [u64; WIDTH] {
    let limit_sq = limits_sq.iter().copied().fold(0.0, f64::max);
    let limits = [0, S::f64s::LEN]
        .map(|first| S::f64s::from_slice(simd, &limits_sq[first..][..S::f64s::LEN]));
    let (mut columns, half): (Columns<f64>, _) = ([[0.0; WIDTH]; 3], S::f64s::LEN);
    for (lane, query) in queries.iter().enumerate() {
        (0..3).for_each(|axis| columns[axis][lane % WIDTH] = query.to_array()[axis]);
    }
    let (bounds, root) = (Bounds::around(queries.iter().copied()), bvh.levels.len() - 1);
    let children = near_children(simd, &bvh.levels[root][0], bounds, limit_sq);
    let mut stack = [OpenNode { node: 0, children, cutting: (1 << queries.len()) - 1 }; MAX_LEVELS];
    let (mut level, mut counts) = (root, [0; WIDTH]);
    while level <= root {
        let open = &mut stack[level];
        if open.children == 0 {
            level += 1;
            continue;
        }
        let (node, lane) =
            (&bvh.levels[level][open.node], open.children.trailing_zeros() as usize % WIDTH);
        open.children &= open.children - 1;
        let (min, max): ([S::f64s; 3], _) =
            (broadcast(simd, &node.min, lane), broadcast(simd, &node.max, lane));
        let (child, mut cutting) = (open.node * WIDTH + lane, 0);
        for (first, limit_sq) in [0, half].into_iter().zip(limits) {
            cutting |=
                within::<S>(to_box(load(simd, &columns, first), min, max), limit_sq) << first;
        }
        cutting &= open.cutting;
        if level == 0 {
            for query in set_bits(cutting).map(|query| query % WIDTH) {
                let (at, mut found) = (broadcast::<S, S::f64s>(simd, &columns, query), 0);
                let limit_sq = S::f64s::splat(simd, limits_sq[query]);
                for first in (0..WIDTH).step_by(half) {
                    let points = load(simd, &bvh.leaves[child].position, first);
                    found |= within::<S>(difference(points, at), limit_sq) << first;
                }
                counts[query] += u64::from(found.count_ones());
            }
            continue;
        }

        let mut whole = 0;
        for (first, limit_sq) in [0, half].into_iter().zip(limits) {
            let at = load(simd, &columns, first);
            let ([a, b, c], [x, y, z]) = (difference(at, min), difference(max, at));
            whole |= within::<S>([a.max(x), b.max(y), c.max(z)], limit_sq) << first;
        }
        for query in set_bits(whole & cutting) {
            counts[query % WIDTH] += bvh.points_in(level, child) as u64;
        }
        if cutting & !whole != 0 {
            level -= 1;
            let children = near_children(simd, &bvh.levels[level][child], bounds, limit_sq);
            stack[level] = OpenNode { node: child, children, cutting: cutting & !whole };
        }
    }
    counts
}

/// The lanes whose offset is short enough.
#[inline(always)]
fn within<S: Simd>(offset: [S::f64s; 3], limit_sq: S::f64s) -> u32 {
    length_sq(offset).simd_le(limit_sq).to_bitmask() as u32
}

/// The children that are within reach of the box around the queries.
#[inline(always)]
fn near_children<S: Simd>(simd: S, node: &Node, bounds: Bounds, limit_sq: f64) -> u32 {
    let own = [splat(simd, bounds.min.to_array()), splat(simd, bounds.max.to_array())];
    let (mut near, limit_sq) = (0, S::f64s::splat(simd, limit_sq));
    for first in (0..WIDTH).step_by(S::f64s::LEN) {
        let children = [load(simd, &node.min, first), load(simd, &node.max, first)];
        near |=
            within::<S>(between_boxes(own, children, S::f64s::splat(simd, 0.0)), limit_sq) << first;
    }
    near
}
