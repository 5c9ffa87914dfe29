//! Lists the candidates of each query in a packet, in float32.

use fearless_simd::prelude::*;

use super::frontier::Step;
use super::lanes::{broadcast, difference, load, points_within, relative, rough_length_sq};
use super::shortlist::Shortlist;
use super::tree::{Columns, Leaf, Tree, WIDTH};
use super::walk::Walk;
use crate::cpu::walk::set_bits;
use crate::geometry::Vec3;

/// The most leaves of any walk.
pub const MOST_LEAVES: usize = 512;

pub struct Packet<'a, S: Simd> {
    pub walk: Walk<'a>,
    pub shortlist: Shortlist<S>,
    /// The leaves that were visited. Candidate `n` is in lane `n % WIDTH` of leaf `n / WIDTH`.
    pub leaves: [&'a Leaf; MOST_LEAVES],
}

impl<'a, S: Simd> Packet<'a, S> {
    /// The tree must have a leaf.
    #[inline(always)]
    pub fn new(simd: S, tree: &'a Tree) -> Self {
        Self {
            walk: Walk::new(tree),
            shortlist: Shortlist::new(simd),
            leaves: [&tree.leaves[0]; _],
        }
    }

    /// Lists the points that could be among the nearest `k` within `radius` of each query.
    /// Returns the lanes that it could not serve.
    #[inline(always)]
    pub fn search(&mut self, simd: S, queries: &[Vec3], k: usize, radius: f64) -> u32 {
        let Some(slack) = self.walk.aim(simd, queries, k) else { return u32::MAX };
        // Each bit that numbers candidates is taken from their distances.
        let most_leaves = if k <= 32 { MOST_LEAVES / 4 } else { MOST_LEAVES };
        self.shortlist.reset(
            simd,
            k,
            (radius * radius) as f32,
            slack,
            (most_leaves * WIDTH).ilog2(),
        );
        self.walk.begin(simd, &self.shortlist.cutoff);
        let mut leaves = 0;
        loop {
            match self.walk.next(simd, &self.shortlist.cutoff, leaves < most_leaves) {
                Step::Leaf(number, wanting) => self.visit(simd, leaves, number, wanting),
                Step::End(unfinished) => {
                    self.shortlist.merge(simd, true);
                    return unfinished | self.shortlist.incomplete();
                }
            }
            leaves += 1;
        }
    }

    /// Lists the points of a leaf that any of the `wanting` lanes has a use for.
    #[inline(always)]
    fn visit(&mut self, simd: S, place: usize, number: usize, wanting: u32) {
        let (leaf, mut points) = (&self.walk.tree.leaves[number], Columns::default());
        self.leaves[place % MOST_LEAVES] = leaf;
        relative(simd, &leaf.position, self.walk.frontier.anchor, &mut points);

        // Few queries want any one leaf, so here its points are in the lanes.
        let mut wanted = 0;
        for lane in set_bits(wanting).map(|lane| lane % S::f32s::LEN) {
            let query = broadcast(simd, &self.walk.view.queries, lane);
            wanted |= points_within(simd, &points, query, self.shortlist.cutoff[lane]);
        }
        if let Some(copies) = self.walk.tree.copies.get(number * WIDTH..(number + 1) * WIDTH) {
            let is_early =
                copies.iter().rev().map(|&copies| usize::from(copies) < self.walk.view.k);
            wanted &= is_early.fold(0, |lanes, is_early| lanes << 1 | u32::from(is_early));
        }

        let (queries, distance_mask) =
            (load(simd, &self.walk.view.queries, 0), !self.shortlist.number_mask);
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
        self.shortlist.merge(simd, self.walk.view.k <= 4);
    }
}
