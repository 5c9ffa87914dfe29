//! kNN for a packet: float32 keeps a [`Shortlist`] of candidates for each query, and float64 puts
//! them in their true order in [`Ranks`].

use fearless_simd::mask32x16;
use fearless_simd::prelude::*;

use super::lanes::{
    broadcast, difference, in_memory, length_sq, load, parts, points_within, relative,
    rough_length_sq,
};
use super::traversal::{Step, Traversal, UNBOUNDED, cutoff_for};
use crate::bvh::cloud::{Bvh, Columns, Leaf, WIDTH};
use crate::cloud::{NO_POINT, Row};
use crate::cpu::set_bits;
use crate::geometry::Vec3;
use crate::runtime::memory::prefetch;

/// The most leaves of any traversal.
const MAX_LEAVES: usize = 512;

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
            let slack = S::f32s::from_slice(simd, &slack[first..][..width]);
            list.reset(simd, k, radius_sq, slack, bits);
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

/// The keys that are sorted or merged at once.
const BLOCK: usize = 8;
const NO_KEY: u32 = u32::MAX;

/// Puts each pair of places in order. The lists are Batcher's odd-even networks.
macro_rules! exchange {
    ($keys:ident: $($low:literal $high:literal),+) => {
        $(($keys[$low], $keys[$high]) = ($keys[$low].min($keys[$high]), $keys[$low].max($keys[$high]));)+
    };
}

/// A sorted list of candidates for each lane, kept by sorting networks, which have no branch.
///
/// A key is the bits of a squared float32 distance, with the candidate's number in the last few.
pub struct Shortlist<S: Simd> {
    /// For each lane, the largest key that can matter. It only falls.
    pub cutoff: S::u32s,
    /// The bits of a key that number the candidate.
    pub number_mask: u32,
    /// The part of each lane's margin that does not grow with distance.
    slack: S::f32s,
    /// The place of the last neighbor that is wanted.
    last: usize,
    /// Every key up to the cut-off is here, in order, unless `room` blocks are full of such keys.
    blocks: Vec<[S::u32s; BLOCK]>,
    room: usize,
    /// Keys that some lane wants, before they are merged.
    waiting: [S::u32s; 2 * WIDTH],
    waiting_len: usize,
}

impl<S: Simd> Shortlist<S> {
    #[inline(always)]
    pub fn new(simd: S) -> Self {
        let (key, slack) = (S::u32s::splat(simd, 0), S::f32s::splat(simd, 0.0));
        Self {
            cutoff: key,
            number_mask: 0,
            slack,
            last: 0,
            blocks: Vec::new(),
            room: 0,
            waiting: [key; _],
            waiting_len: 0,
        }
    }

    /// Empties the lists, for the nearest `k` within the root of `radius_sq`.
    #[inline(always)]
    pub fn reset(&mut self, simd: S, k: usize, radius_sq: f32, slack: S::f32s, number_bits: u32) {
        (self.last, self.slack, self.number_mask) = (k - 1, slack, (1 << number_bits) - 1);
        // Ties with the last neighbor need room: up to k copies, or a shell of a lattice.
        self.room = (2 * k + 64) / BLOCK;
        self.blocks.clear();
        self.cutoff = S::u32s::splat(simd, UNBOUNDED);
        self.tighten(simd, S::u32s::splat(simd, radius_sq.to_bits()));
    }

    /// Rules out what is farther than `key` even in float64.
    #[inline(always)]
    fn tighten(&mut self, simd: S, key: S::u32s) {
        let cutoff = cutoff_for(simd, key | self.number_mask, self.slack);
        self.cutoff = self.cutoff.min(cutoff | self.number_mask);
    }

    /// Adds the `keys` of at most [`WIDTH`] candidates, which must then be merged.
    #[inline(always)]
    pub fn offer(
        &mut self,
        candidates: impl Iterator<Item = usize>,
        keys: impl Fn(usize) -> S::u32s,
    ) {
        let mut len = self.waiting_len;
        for candidate in candidates {
            self.waiting[len % (2 * WIDTH)] = keys(candidate);
            len += 1;
        }
        self.waiting_len = len;
    }

    /// Merges the waiting keys: all of them, or as many as make whole blocks.
    #[inline(always)]
    pub fn merge(&mut self, simd: S, all: bool) {
        if all {
            self.waiting[self.waiting_len..][..BLOCK].fill(S::u32s::splat(simd, NO_KEY));
            self.waiting_len = self.waiting_len.next_multiple_of(BLOCK);
        }
        while self.waiting_len >= BLOCK {
            self.waiting_len -= BLOCK;
            let mut keys = *self.waiting[self.waiting_len..].first_chunk().expect("they waited");
            exchange!(keys: 0 1, 2 3, 4 5, 6 7, 0 2, 1 3, 4 6, 5 7, 1 2, 5 6, 0 4, 3 7, 1 5, 2 6, 2 4, 3 5, 1 2, 3 4, 5 6);
            self.merge_sorted(simd, keys);
        }
    }

    /// Each block keeps the lower half of itself and the keys, and hands on the upper half.
    #[inline(always)]
    fn merge_sorted(&mut self, simd: S, mut keys: [S::u32s; BLOCK]) {
        for at in 0..self.room {
            let is_new = at == self.blocks.len();
            if is_new {
                self.blocks.push(keys);
            } else if keys[0].simd_lt(self.blocks[at][BLOCK - 1]).any_true() {
                let ([a, b, c, d, e, f, g, h], [i, j, k, l, m, n, o, p]) = (self.blocks[at], keys);
                let mut both = [a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p];
                exchange!(both: 0 8, 4 12, 4 8, 2 10, 6 14, 6 10, 2 4, 6 8, 10 12, 1 9, 5 13, 5 9, 3 11, 7 15, 7 11, 3 5, 7 9, 11 13, 1 2, 3 4, 5 6, 7 8, 9 10, 11 12, 13 14);
                let [a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p] = both;
                (self.blocks[at], keys) = ([a, b, c, d, e, f, g, h], [i, j, k, l, m, n, o, p]);
            }
            if at == self.last / BLOCK {
                self.tighten(simd, self.blocks[at][self.last % BLOCK]);
            }
            if is_new || !keys[0].simd_le(self.cutoff).any_true() {
                return;
            }
        }
    }

    /// The keys in order, as far as any lane wants them.
    #[inline(always)]
    pub fn keys(&self) -> &[S::u32s] {
        let mut keys = self.blocks.as_flattened();
        while let [earlier @ .., last] = keys
            && !last.simd_le(self.cutoff).any_true()
        {
            keys = earlier;
        }
        keys
    }

    /// The lanes whose list may lack a point that float64 would choose.
    #[inline(always)]
    pub fn incomplete(&self) -> u32 {
        let unbounded = self.cutoff.simd_eq(UNBOUNDED).to_bitmask();
        let full = self
            .blocks
            .get(self.room - 1)
            .map_or(0, |block| block[BLOCK - 1].simd_le(self.cutoff).to_bitmask());
        (unbounded | full) as u32
    }
}

/// The distance that puts a query's own point first, where it is easy to leave out.
const OWN: f64 = -1.0;

/// The neighbors, rank by rank, of as many of a packet's queries as a float64 vector holds.
pub struct Ranks<S: Simd>(Vec<(S::f64s, S::i64s)>);

impl<S: Simd> Ranks<S> {
    pub fn new() -> Self {
        Self(Vec::new())
    }

    /// Measures and sorts the candidates of the lanes from `first` on, in float64. Each lane leaves
    /// out its point of `excluded`.
    #[inline(always)]
    pub fn decide(
        &mut self,
        simd: S,
        packet: &Packet<'_, S>,
        first: usize,
        radius: f64,
        excluded: S::i64s,
    ) {
        let queries = load(simd, &packet.traversal.queries, first);
        let list = &packet.shortlists[first / S::f32s::LEN];
        let (keys, number_mask, first) = (list.keys(), list.number_mask, first % S::f32s::LEN);
        let (far, none) = (S::f64s::splat(simd, f64::INFINITY), S::i64s::splat(simd, NO_POINT));
        self.0.resize(keys.len(), (far, none));
        // In two loops, many more of the long chains of loads and roots run at the same time.
        for (entry, keys) in self.0.iter_mut().zip(keys) {
            let (mut point, mut index) = ([far; 3], none);
            for lane in 0..S::f64s::LEN {
                let number = (keys[first + lane] & number_mask) as usize;
                let (leaf, at) = (packet.leaves[number / WIDTH % MAX_LEAVES], number % WIDTH);
                (0..3).for_each(|axis| point[axis][lane] = leaf.position[axis][at]);
                index[lane] = leaf.index[at].into();
            }
            *entry = (length_sq(difference(point, queries)), index);
        }
        for (rank, keys) in keys.iter().enumerate() {
            let (distance, index) = (self.0[rank].0.sqrt(), self.0[rank].1);
            let wanted = keys.simd_le(list.cutoff).widen();
            let counts = if first == 0 { wanted.0 } else { wanted.1 } & distance.simd_le(radius);
            let distance = index.simd_eq(excluded).select(S::f64s::splat(simd, OWN), distance);
            self.insert(rank, counts.select(distance, far), counts.select(index, none));
        }
    }

    /// Insertion sort. Float32 has nearly sorted the entries, so one seldom moves.
    #[inline(always)]
    fn insert(&mut self, mut rank: usize, mut distance: S::f64s, mut index: S::i64s) {
        while rank > 0 {
            let (other, other_index) = self.0[rank - 1];
            let precedes =
                distance.simd_lt(other) | distance.simd_eq(other) & index.simd_lt(other_index);
            if !precedes.any_true() {
                break;
            }
            self.0[rank] = (precedes.select(other, distance), precedes.select(other_index, index));
            (distance, index) =
                (precedes.select(distance, other), precedes.select(index, other_index));
            rank -= 1;
        }
        self.0[rank] = (distance, index);
    }

    /// Writes one lane into its row.
    #[inline(always)]
    pub fn write(&self, lane: usize, row: Row<'_>) {
        let lane = lane % S::f64s::LEN;
        let ranks =
            &self.0[usize::from(self.0.first().is_some_and(|first| first.0[lane] == OWN))..];
        let found = ranks.len().min(row.index.len());
        for ((distance, index), rank) in
            row.distance.iter_mut().zip(row.index.iter_mut()).zip(ranks)
        {
            (*distance, *index) = (rank.0[lane], rank.1[lane]);
        }
        row.distance[found..].fill(f64::INFINITY);
        row.index[found..].fill(NO_POINT);
    }
}
