//! Counts the points within a radius of several nearby queries, in one walk in float64.

use fearless_simd::prelude::*;

use super::lanes::{between_boxes, broadcast, difference, length_sq, load, splat, to_box};
use super::tree::{Columns, MOST_LEVELS, Node, Tree, WIDTH};
use crate::geometry::{Bounds, Vec3};

/// The children of a node that are still to be looked at.
#[derive(Clone, Copy)]
struct Open<S: Simd> {
    node: usize,
    lanes: u32,
    /// The squared radius of each query; negative once it has counted this node as a whole.
    limit_sq: [S::f64s; 2],
}

/// The points within the root of `limit_sq` of each of at most `S::f32s::LEN` queries.
#[inline(always)]
pub fn count<S: Simd>(simd: S, tree: &Tree, queries: &[Vec3], limit_sq: f64) -> [f64; WIDTH] {
    let (mut columns, half): (Columns<f64>, _) = ([[0.0; WIDTH]; 3], S::f64s::LEN);
    for lane in 0..2 * half {
        let query = queries[lane.min(queries.len() - 1)].to_array();
        (0..3).for_each(|axis| columns[axis][lane] = query[axis]);
    }
    let bounds = Bounds::around(queries.iter().copied());
    let queries: [[S::f64s; 3]; 2] = [load(simd, &columns, 0), load(simd, &columns, half)];
    let [zero, one, done] = splat::<S, S::f64s>(simd, [0.0, 1.0, -1.0]);

    let (root, mut counts) = (tree.levels.len() - 1, [zero; 2]);
    let lanes = near_lanes(simd, &tree.levels[root][0], bounds, limit_sq);
    let mut stack =
        [Open::<S> { node: 0, lanes, limit_sq: [S::f64s::splat(simd, limit_sq); 2] }; MOST_LEVELS];
    let mut level = root;
    while level <= root {
        let open = &mut stack[level];
        if open.lanes == 0 {
            level += 1;
            continue;
        }
        let (node, lane) =
            (&tree.levels[level][open.node], open.lanes.trailing_zeros() as usize % WIDTH);
        open.lanes &= open.lanes - 1;
        let (min, max) = (broadcast(simd, &node.min, lane), broadcast(simd, &node.max, lane));
        let (child, full, mut limits) =
            (open.node * WIDTH + lane, 16u64 << (4 * level), open.limit_sq);
        let points =
            S::f64s::splat(simd, (tree.usable as u64 - child as u64 * full).min(full) as f64);
        let mut is_cut = false;
        for half in 0..2 {
            let (below, above) = (difference(queries[half], min), difference(max, queries[half]));
            let farthest = [below[0].max(above[0]), below[1].max(above[1]), below[2].max(above[2])];
            let is_whole = length_sq(farthest).simd_le(limits[half]);
            counts[half] += is_whole.select(points, zero);
            limits[half] = is_whole.select(done, limits[half]);
            is_cut |= length_sq(to_box(queries[half], min, max)).simd_le(limits[half]).any_true();
        }
        if is_cut && level > 0 {
            level -= 1;
            let lanes = near_lanes(simd, &tree.levels[level][child], bounds, limit_sq);
            stack[level] = Open { node: child, lanes, limit_sq: limits };
        } else if is_cut {
            let leaf = &tree.leaves[child];
            for lane in 0..WIDTH {
                let point = broadcast(simd, &leaf.position, lane);
                for half in 0..2 {
                    let is_within =
                        length_sq(difference(point, queries[half])).simd_le(limits[half]);
                    counts[half] += is_within.select(one, zero);
                }
            }
        }
    }
    let mut all = [0.0; WIDTH];
    counts[0].store_slice(&mut all[..half]);
    counts[1].store_slice(&mut all[half..2 * half]);
    all
}

/// The children that are within reach of the box around the queries.
#[inline(always)]
fn near_lanes<S: Simd>(simd: S, node: &Node, bounds: Bounds, limit_sq: f64) -> u32 {
    let own = [splat(simd, bounds.min.to_array()), splat(simd, bounds.max.to_array())];
    let mut lanes = 0;
    for first in (0..WIDTH).step_by(S::f64s::LEN) {
        let children = [load(simd, &node.min, first), load(simd, &node.max, first)];
        let gap = between_boxes(own, children, S::f64s::splat(simd, 0.0));
        lanes |= (length_sq(gap).simd_le(limit_sq).to_bitmask() as u32) << first;
    }
    lanes
}
