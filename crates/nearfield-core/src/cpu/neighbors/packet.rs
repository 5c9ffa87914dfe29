//! One walk for a packet of nearby queries, a query in each lane, in float32.
//!
//! Leaves are visited nearest first over the whole tree, so every query gets a tight bound early,
//! even if the packet straddles a gap.

use fearless_simd::prelude::*;

use super::frontier::{Frontier, Step, View};
use super::lanes::{broadcast, difference, load, relative, rough_length_sq};
use super::shortlist::Shortlist;
use super::tree::{Columns, Leaf, Tree, WIDTH};
use crate::cloud::margin::{FARTHEST, FLOOR, SLACK};
use crate::cpu::walk::set_bits;
use crate::geometry::Vec3;

/// The most leaves of any walk.
pub const MOST_LEAVES: usize = 512;
/// An anchor serves packets up to this many times their size away. The margins grow with that.
const ANCHOR_REACH: f32 = 32.0;

pub struct Packet<'a, S: Simd> {
    tree: &'a Tree,
    /// The queries. Spare lanes repeat the last.
    pub queries: Columns<f64>,
    pub shortlist: Shortlist<S>,
    /// The leaves that were visited. Candidate `n` is in lane `n % WIDTH` of leaf `n / WIDTH`.
    pub leaves: [&'a Leaf; MOST_LEAVES],
    view: View,
    frontier: Frontier<'a>,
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
            view: View::default(),
            frontier: Frontier::new(tree),
        }
    }

    /// Lists the points that could be among the nearest `k` within `radius` of each query.
    /// Returns the lanes that it could not serve.
    #[inline(always)]
    pub fn search(&mut self, simd: S, queries: &[Vec3], k: usize, radius: f64) -> u32 {
        for lane in 0..S::f32s::LEN {
            let query = queries[lane.min(queries.len() - 1)].to_array();
            (0..3).for_each(|axis| self.queries[axis][lane] = query[axis]);
        }
        let (reach, size) = self.look_from_anchor(simd);
        if !(self.frontier.is_useful() && reach <= (ANCHOR_REACH * size).min(FARTHEST as f32)) {
            self.frontier.restart(simd, queries[queries.len() / 2]);
            if self.look_from_anchor(simd).0 > FARTHEST as f32 {
                return u32::MAX;
            }
        }

        // Each bit that numbers candidates is taken from their distances.
        let most_leaves = if k <= 32 { MOST_LEAVES / 4 } else { MOST_LEAVES };
        let slack = rough_length_sq::<S>(load(simd, &self.view.queries, 0)).mul_add(SLACK, FLOOR);
        self.shortlist.reset(
            simd,
            k,
            (radius * radius) as f32,
            slack,
            (most_leaves * WIDTH).ilog2(),
        );
        self.view.k = k;
        self.frontier.begin(simd, &self.view, &self.shortlist.cutoff);
        let mut leaves = 0;
        loop {
            match self.frontier.next(simd, &self.view, &self.shortlist.cutoff, leaves < most_leaves)
            {
                Step::Leaf(number, wanting) => self.visit(simd, leaves, number, wanting),
                Step::End(unfinished) => {
                    self.shortlist.merge(simd, true);
                    return unfinished | self.shortlist.incomplete();
                }
            }
            leaves += 1;
        }
    }

    /// Sets the view. Returns how far the queries reach from the anchor, and from each other.
    #[inline(always)]
    fn look_from_anchor(&mut self, simd: S) -> (f32, f32) {
        relative(simd, &self.queries, self.frontier.anchor, &mut self.view.queries);
        let (local, mut reach, mut size): ([S::f32s; 3], _, _) =
            (load(simd, &self.view.queries, 0), 0.0, 0.0);
        for axis in 0..3 {
            let (min, max) = (local[axis].reduce_min(), local[axis].reduce_max());
            (self.view.min[axis], self.view.max[axis]) = (min, max);
            (reach, size) = (reach + min.abs().max(max.abs()), size + (max - min));
        }
        (reach, size)
    }

    /// Lists the points of a leaf that any of the `wanting` lanes has a use for.
    #[inline(always)]
    fn visit(&mut self, simd: S, place: usize, number: usize, wanting: u32) {
        let (leaf, mut points) = (&self.tree.leaves[number], Columns::default());
        self.leaves[place % MOST_LEAVES] = leaf;
        relative(simd, &leaf.position, self.frontier.anchor, &mut points);

        // Few queries want any one leaf, so here its points are in the lanes.
        let mut wanted = 0;
        for lane in set_bits(wanting).map(|lane| lane % S::f32s::LEN) {
            let (query, cutoff) = (
                broadcast(simd, &self.view.queries, lane),
                f32::from_bits(self.shortlist.cutoff[lane]),
            );
            for first in (0..WIDTH).step_by(S::f32s::LEN) {
                let distance_sq =
                    rough_length_sq::<S>(difference(load(simd, &points, first), query));
                wanted |= (distance_sq.simd_le(cutoff).to_bitmask() as u32) << first;
            }
        }
        if let Some(copies) = self.tree.copies.get(number * WIDTH..(number + 1) * WIDTH) {
            let is_early = copies.iter().rev().map(|&copies| usize::from(copies) < self.view.k);
            wanted &= is_early.fold(0, |lanes, is_early| lanes << 1 | u32::from(is_early));
        }

        let (queries, distance_mask) =
            (load(simd, &self.view.queries, 0), !self.shortlist.number_mask);
        self.shortlist.offer(
            set_bits(wanted),
            #[inline(always)]
            |lane| {
                let distance_sq = rough_length_sq::<S>(difference(
                    broadcast(simd, &points, lane % WIDTH),
                    queries,
                ));
                distance_sq.to_bits() & distance_mask | (place * WIDTH + lane) as u32
            },
        );
        // A short list gains more from a fresh cut-off than a merge costs.
        self.shortlist.merge(simd, self.view.k <= 4);
    }
}
