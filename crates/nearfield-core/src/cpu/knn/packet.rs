//! kNN for a packet: float32 keeps a [`Shortlist`] of candidates for each query, and float64 puts
//! them in their true order in [`Ranks`].

use fearless_simd::mask32x16;
use fearless_simd::prelude::*;

use super::frontier::Step;
use super::lanes::{
    broadcast, difference, in_memory, load, parts, points_within, relative, rough_length_sq,
};
use super::shortlist::Shortlist;
use super::traversal::Traversal;
use crate::bvh::cloud::{Bvh, Columns, Leaf, WIDTH};
use crate::cpu::traversal::set_bits;
use crate::geometry::Vec3;
use crate::runtime::memory::prefetch;

/// The most leaves of any traversal.
pub const MAX_LEAVES: usize = 512;

pub struct Packet<'a, S: Simd> {
    pub traversal: Traversal<'a>,
    /// One for each vector of queries.
    pub shortlists: Vec<Shortlist<S>>,
    /// The leaves that were visited. Candidate `n` is in lane `n % WIDTH` of leaf `n / WIDTH`.
    pub leaves: [&'a Leaf; MAX_LEAVES],
}

impl<'a, S: Simd> Packet<'a, S> {
    /// The BVH must have a leaf.
    #[inline(always)]
    pub fn new(simd: S, bvh: &'a Bvh) -> Self {
        Self {
            traversal: Traversal::new(bvh),
            shortlists: parts::<S>().map(|_| Shortlist::new(simd)).collect(),
            leaves: [&bvh.leaves[0]; _],
        }
    }

    /// Lists the points that could be among the nearest `k` within `radius` of each query.
    /// Returns the lanes that it could not serve.
    #[inline(always)]
    pub fn search(&mut self, simd: S, queries: &[Vec3], k: usize, radius: f64) -> u32 {
        let Some(slack) = self.traversal.load_packet(simd, queries, k) else { return u32::MAX };
        // Each bit that numbers candidates is taken from their distances.
        let max_leaves = if k <= 32 { MAX_LEAVES / 4 } else { MAX_LEAVES };
        let radius_sq = (radius * radius) as f32;
        let bits = (max_leaves * WIDTH).ilog2();
        let width = S::f32s::LEN;
        for ((first, _), list) in parts::<S>().zip(&mut self.shortlists) {
            list.reset(
                simd,
                k,
                radius_sq,
                S::f32s::from_slice(simd, &slack[first..][..width]),
                bits,
            );
            list.cutoff.store_slice(&mut self.traversal.view.cutoff[first..][..width]);
        }
        self.traversal.begin(simd);
        let mut leaves = 0;
        let mut failed = loop {
            match self.traversal.next(simd, leaves < max_leaves) {
                Step::Leaf(number, wanting) => self.visit(simd, leaves, number, wanting),
                Step::End(unfinished) => break unfinished,
            }
            leaves += 1;
        };
        for ((first, _), list) in parts::<S>().zip(&mut self.shortlists) {
            list.merge(simd, true);
            failed |= list.incomplete() << first;
        }
        failed
    }

    /// Lists the points of a leaf that any of the `wanting` lanes has a use for.
    #[inline(always)]
    fn visit(&mut self, simd: S, place: usize, number: usize, wanting: u32) {
        let (leaf, mut points) = (&self.traversal.bvh.leaves[number], Columns::default());
        self.leaves[place % MAX_LEAVES] = leaf;
        relative(simd, &leaf.position, self.traversal.frontier.anchor, &mut points);
        prefetch(&leaf.index[0]);
        let points = in_memory(&points);
        let (view, mut early) = (&mut self.traversal.view, u32::MAX);
        if let Some(copies) = self.traversal.bvh.copies.get(number * WIDTH..(number + 1) * WIDTH) {
            let is_early = copies.iter().rev().map(|&copies| usize::from(copies) < view.k);
            early = is_early.fold(0, |lanes, is_early| lanes << 1 | u32::from(is_early));
        }

        for ((first, lanes), list) in parts::<S>().zip(&mut self.shortlists) {
            if wanting & lanes == 0 {
                continue;
            }
            // Few queries want any one leaf, so here its points are in the lanes.
            let mut wanted = mask32x16::splat(simd, false);
            for lane in set_bits(wanting & lanes).map(|lane| lane % WIDTH) {
                wanted |= points_within(simd, points, &view.queries, lane, view.cutoff[lane]);
            }
            let (queries, distance_mask) = (load(simd, &view.queries, first), !list.number_mask);
            list.offer(
                set_bits(wanted.to_bitmask() as u32 & early),
                #[inline(always)]
                |lane| {
                    let offset = difference(broadcast(simd, points, lane % WIDTH), queries);
                    let distance_sq = rough_length_sq::<S, S::f32s>(offset);
                    distance_sq.to_bits() & distance_mask | (place * WIDTH + lane) as u32
                },
            );
            // A short list gains more from a fresh cut-off than a merge costs.
            list.merge(simd, view.k <= 4);
            list.cutoff.store_slice(&mut view.cutoff[first..][..S::f32s::LEN]);
        }
    }
}
