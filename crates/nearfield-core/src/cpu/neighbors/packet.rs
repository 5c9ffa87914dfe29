//! One walk for a packet of nearby queries, a query in each lane, in float32.
//!
//! Blocks are visited in the order of their distance from the nearest query that still wants them,
//! so every query gets a tight bound early, even if the packet straddles a gap.

use fearless_simd::prelude::*;

use super::lanes::{broadcast, difference, load, to_box};
use super::shortlist::Shortlist;
use super::tree::{Columns, Leaf, Tree, WIDTH};
use crate::cloud::margin::{FARTHEST, FLOOR, SLACK};
use crate::geometry::Vec3;

/// The most leaves of any walk.
pub const MOST_LEAVES: usize = 512;
/// The most nodes of a walk.
const MOST_NODES: usize = 64;
/// The last bits of a child's key give its place in the frontier.
const PLACE_MASK: u32 = (MOST_NODES * WIDTH) as u32 - 1;
const VISITED: u32 = u32::MAX;
const LANES: [u32; WIDTH] = [0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15];

/// A node that was opened, with its boxes as seen from the anchor.
#[derive(Clone, Copy, Default)]
#[repr(C, align(64))]
struct Opened {
    min: Columns<f32>,
    max: Columns<f32>,
    level: usize,
    node: usize,
}

pub struct Packet<'a, S: Simd> {
    tree: &'a Tree,
    /// The queries. Spare lanes repeat the last.
    pub queries: Columns<f64>,
    pub shortlist: Shortlist<S>,
    /// The leaves that were visited. Candidate `n` is in lane `n % WIDTH` of leaf `n / WIDTH`.
    pub leaves: [&'a Leaf; MOST_LEAVES],
    anchor: [f64; 3],
    local: Columns<f32>,
    opened: [Opened; MOST_NODES],
    /// A key for each child of those nodes.
    frontier: [[u32; WIDTH]; MOST_NODES],
}

#[inline(always)]
fn length_sq<S: Simd>([x, y, z]: [S::f32s; 3]) -> S::f32s {
    z.mul_add(z, y.mul_add(y, x * x))
}

#[inline(always)]
fn relative<S: Simd>(simd: S, columns: &Columns<f64>, anchor: [f64; 3], local: &mut Columns<f32>) {
    let half = S::f64s::LEN;
    for axis in 0..3 {
        for first in (0..WIDTH).step_by(2 * half) {
            let low = S::f64s::from_slice(simd, &columns[axis][first..first + half]) - anchor[axis];
            let high = S::f64s::from_slice(simd, &columns[axis][first + half..first + 2 * half])
                - anchor[axis];
            low.narrow(high).store_slice(&mut local[axis][first..first + 2 * half]);
        }
    }
}

impl<'a, S: Simd> Packet<'a, S> {
    /// The tree must have a leaf.
    #[inline(always)]
    pub fn new(simd: S, tree: &'a Tree) -> Self {
        Self {
            tree,
            queries: Columns::default(),
            shortlist: Shortlist::new(simd),
            leaves: [&tree.leaves[0]; _],
            anchor: [0.0; 3],
            local: Columns::default(),
            opened: [Opened::default(); _],
            frontier: [[0; WIDTH]; _],
        }
    }

    /// Lists the points that could be among the nearest `k` within `radius` of each query.
    /// Returns the lanes that it could not serve.
    #[inline(always)]
    pub fn search(&mut self, simd: S, queries: &[Vec3], k: usize, radius: f64) -> u32 {
        let (anchor, mut failed) = (queries[queries.len() / 2], 0);
        for lane in 0..S::f32s::LEN {
            let mut query = queries[lane.min(queries.len() - 1)];
            if (query - anchor).max_abs() > FARTHEST {
                (query, failed) = (anchor, failed | 1 << lane);
            }
            (0..3).for_each(|axis| self.queries[axis][lane] = query.to_array()[axis]);
        }
        self.anchor = anchor.to_array();
        relative(simd, &self.queries, self.anchor, &mut self.local);
        let local = load(simd, &self.local, 0);

        // Each bit that numbers candidates is taken from their distances.
        let most_leaves = if k <= 32 { MOST_LEAVES / 4 } else { MOST_LEAVES };
        let slack = length_sq::<S>(local).mul_add(SLACK, FLOOR);
        self.shortlist.reset(
            simd,
            k,
            (radius * radius) as f32,
            slack,
            (most_leaves * WIDTH).ilog2(),
        );

        let (mut nodes, mut leaves) = (0, 0);
        let mut next = Some((self.tree.levels.len() - 1, 0));
        loop {
            if let Some((level, node)) = next.take() {
                self.open(simd, nodes, level, node, k);
                nodes += 1;
            }
            let key = self.take_nearest(simd, nodes);
            let wanting = self.shortlist.cutoff.simd_ge(key & !PLACE_MASK).to_bitmask() as u32;
            if wanting == 0 || nodes == MOST_NODES || leaves == most_leaves {
                failed |= wanting;
                break;
            }
            let (opened, lane) =
                (&self.opened[(key & PLACE_MASK) as usize / WIDTH], key as usize % WIDTH);
            let offset = to_box(
                local,
                broadcast(simd, &opened.min, lane),
                broadcast(simd, &opened.max, lane),
            );
            if length_sq::<S>(offset).to_bits().simd_le(self.shortlist.cutoff).any_true() {
                let child = opened.node * WIDTH + lane;
                if opened.level > 0 {
                    next = Some((opened.level - 1, child));
                } else {
                    self.visit(simd, leaves, child, local, k);
                    leaves += 1;
                }
            }
        }
        self.shortlist.merge(simd, true);
        failed | self.shortlist.incomplete()
    }

    /// Adds the children of a node to the frontier.
    #[inline(always)]
    fn open(&mut self, simd: S, place: usize, level: usize, number: usize, k: usize) {
        let (node, opened) = (&self.tree.levels[level][number], &mut self.opened[place]);
        (opened.level, opened.node) = (level, number);
        relative(simd, &node.min, self.anchor, &mut opened.min);
        relative(simd, &node.max, self.anchor, &mut opened.max);
        for first in (0..WIDTH).step_by(S::f32s::LEN) {
            let (min, max) = (load(simd, &opened.min, first), load(simd, &opened.max, first));
            let (unwanted, lanes) = (S::u32s::splat(simd, VISITED), first..first + S::f32s::LEN);
            let mut least = unwanted;
            for query in 0..S::f32s::LEN {
                let key =
                    length_sq::<S>(to_box(broadcast(simd, &self.local, query), min, max)).to_bits();
                least = least.min(key.simd_le(self.shortlist.cutoff[query]).select(key, unwanted));
            }
            let places = S::u32s::from_slice(simd, &LANES[lanes.clone()]) + (place * WIDTH) as u32;
            (least & !PLACE_MASK | places).store_slice(&mut self.frontier[place][lanes]);
        }
        if !self.tree.copies.is_empty() {
            for (key, &copies) in self.frontier[place].iter_mut().zip(&node.least_copies) {
                *key = if usize::from(copies) >= k { VISITED } else { *key };
            }
        }
    }

    /// Takes the lowest key out of the frontier.
    #[inline(always)]
    fn take_nearest(&mut self, simd: S, nodes: usize) -> u32 {
        let mut least = S::u32s::splat(simd, VISITED);
        for keys in &self.frontier[..nodes] {
            for keys in keys.chunks_exact(S::f32s::LEN) {
                least = least.min(S::u32s::from_slice(simd, keys));
            }
        }
        let key = least.reduce_min();
        // A whole vector is stored, as the next load would have to wait for a single lane.
        let first = (key & PLACE_MASK) as usize & !(S::f32s::LEN - 1);
        let keys = &mut self.frontier.as_flattened_mut()[first..first + S::f32s::LEN];
        let before = S::u32s::from_slice(simd, keys);
        before.simd_eq(key).select(S::u32s::splat(simd, VISITED), before).store_slice(keys);
        key
    }

    /// Offers the points of a leaf to every query.
    #[inline(always)]
    fn visit(&mut self, simd: S, place: usize, number: usize, local: [S::f32s; 3], k: usize) {
        let (leaf, mut points) = (&self.tree.leaves[number], Columns::default());
        self.leaves[place] = leaf;
        relative(simd, &leaf.position, self.anchor, &mut points);
        if let Some(copies) = self.tree.copies.get(number * WIDTH..(number + 1) * WIDTH) {
            for (x, &copies) in points[0].iter_mut().zip(copies) {
                *x = if usize::from(copies) >= k { f32::INFINITY } else { *x };
            }
        }
        // Broadcasts are cheaper from memory than from registers.
        let points = std::hint::black_box(&points);
        let mut numbers = S::u32s::splat(simd, (place * WIDTH) as u32);
        for lane in 0..WIDTH {
            let distance_sq = length_sq::<S>(difference(broadcast(simd, points, lane), local));
            self.shortlist.offer(distance_sq.to_bits() & !self.shortlist.number_mask | numbers);
            numbers += S::u32s::splat(simd, 1);
        }
        self.shortlist.merge(simd, k <= 4);
    }
}
