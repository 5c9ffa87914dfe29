//! Interleaved float32 traversals: the queries of a group take their steps in turn.
//!
//! In one traversal each step waits for the last, and its branches cannot be predicted. Here a
//! round is a few short loops over all the traversals, with no such branch, so the processor
//! overlaps them. Each is best-first, and so visits no block that it could cull.

use std::hint::select_unpredictable;

use fearless_simd::prelude::*;
use fearless_simd::{f32x16, u32x4, u32x16};

use super::decision::Pairs;
use super::far;
use crate::bvh::mesh::{Block, Bvh, Column, GROWTH, LocalPoint, WIDTH};
use crate::cpu::scores;
use crate::cpu::traversal::{LANE_BITS, LANES, keys, set_bits};
use crate::geometry::{Bounds, Vec3};

/// The queries of a group, with a bit of a `u32` for each.
pub const GROUP: usize = 32;
/// The nodes that a traversal can open.
const SLOTS: usize = 32;
/// A key is the bits of a squared distance, with a child's slot and lane in the last few.
const PLACE_MASK: u32 = (SLOTS * WIDTH) as u32 - 1;
const NO_KEY: u32 = u32::MAX;
/// This many leaves are decided at once, which bounds the memory when many faces nearly tie.
const MAX_CANDIDATES: usize = 8 * GROUP;

/// One open node of each traversal.
#[derive(Clone)]
#[repr(C, align(64))]
struct Slot<'a> {
    keys: [[u32; WIDTH]; GROUP],
    /// The least key that has not been taken.
    least: [u32; GROUP],
    links: [&'a [u32; WIDTH]; GROUP],
}

/// A leaf that a traversal has visited.
#[derive(Clone, Copy)]
struct CandidateLeaf<'a> {
    leaf: &'a Block,
    query: u32,
    /// No more than the distance to any of its faces.
    lower: f32,
}

/// Vectors that wait for their horizontal minimum, which is far cheaper for many at once.
#[repr(align(64))]
struct Minima([u32; 4 * GROUP]);

impl Minima {
    #[inline(always)]
    fn put<S: Simd>(&mut self, at: usize, values: u32x16<S>) {
        let (low, high) = values.split();
        let (low, high) = low.min(high).split();
        low.min(high).store_slice(&mut self.0[at % GROUP * 4..][..4]);
    }

    /// The least lane of each of the first `len`.
    #[inline(always)]
    fn take<S: Simd>(&mut self, simd: S, len: usize) -> &[u32] {
        for at in 0..len.div_ceil(4).min(GROUP / 4) {
            let [a, b, c, d] = u32x4::load_four_interleaved(simd, &self.0[16 * at..][..16]);
            a.min(b).min(c.min(d)).store_slice(&mut self.0[4 * at..][..4]);
        }
        &self.0[..len]
    }
}

/// The traversals of a group of queries, in local units.
pub struct Traversals<'a> {
    bvh: &'a Bvh,
    pub points: [LocalPoint; GROUP],
    /// No less than the distance to the nearest face.
    pub upper: [f32; GROUP],
    /// The block to score next.
    blocks: [&'a Block; GROUP],
    opened: [u8; GROUP],
    slots: Vec<Slot<'a>>,
    /// The slots that any traversal has used.
    used: usize,
    minima: Minima,
    candidates: Vec<CandidateLeaf<'a>>,
    /// The squared distances of each candidate leaf's faces.
    distances_sq: Vec<Column>,
}

impl<'a> Traversals<'a> {
    #[inline(always)]
    pub fn new(bvh: &'a Bvh) -> Self {
        Self {
            bvh,
            points: [LocalPoint::ORIGIN; _],
            upper: [0.0; _],
            blocks: [&bvh.blocks[0]; _],
            opened: [0; _],
            slots: Vec::with_capacity(SLOTS),
            used: 0,
            minima: Minima([0; _]),
            candidates: Vec::with_capacity(MAX_CANDIDATES),
            distances_sq: vec![[0.0; WIDTH]; MAX_CANDIDATES],
        }
    }

    /// Readies the traversal of a query that wants nothing beyond `upper`.
    #[inline(always)]
    pub fn begin(&mut self, query: usize, point: LocalPoint, upper: f32, entry: EntryNode) {
        (self.points[query], self.upper[query]) = (point, upper);
        self.blocks[query] = &self.bvh.blocks[entry.node as usize];
    }

    /// Runs the `begun` traversals to their ends, and gives `pairs` every face that may be the
    /// nearest. Returns the queries that ran out of slots, or met a leaf from too far for float32.
    #[inline(always)]
    pub fn run<S: Simd>(&mut self, simd: S, begun: u32, pairs: &mut Pairs<'_>) -> u32 {
        let used = std::mem::take(&mut self.used);
        self.slots[..used].iter_mut().for_each(|slot| slot.least = [NO_KEY; _]);
        self.opened = [0; _];
        let (mut at_nodes, mut at_leaves, mut given_up) = (begun, 0, 0);
        while at_nodes | at_leaves != 0 {
            if self.used == SLOTS {
                let is_full = |&query: &usize| usize::from(self.opened[query]) == SLOTS;
                given_up |= set_bits(at_nodes).filter(is_full).map(|query| 1 << query).sum::<u32>();
            }
            self.open(simd, at_nodes & !given_up);
            given_up |= self.visit(simd, at_leaves);
            (at_nodes, at_leaves) = self.advance(simd, !given_up);
            if at_nodes | at_leaves == 0 || self.candidates.len() + GROUP > MAX_CANDIDATES {
                self.list(simd, pairs);
            }
        }
        given_up
    }

    #[inline(always)]
    fn open<S: Simd>(&mut self, simd: S, queries: u32) {
        if self.used == self.slots.len() && self.used < SLOTS {
            let links = [&self.bvh.blocks[0].links; _];
            self.slots.push(Slot { keys: [[0; _]; _], least: [NO_KEY; _], links });
        }
        let slots = &mut self.slots[..];
        for (at, query) in set_bits(queries).enumerate() {
            let (node, slot) = (self.blocks[query], usize::from(self.opened[query]));
            let distance_sq = scores::box_distance_sq(simd, node, &self.points[query]);
            let keys = distance_sq.to_bits() & !PLACE_MASK | u32x16::load_array(simd, LANES);
            (slots[slot].keys[query], slots[slot].links[query]) = (keys.to_array(), &node.links);
            self.minima.put(at, keys);
        }
        let (minima, mut used) = (self.minima.take(simd, queries.count_ones() as usize), self.used);
        for (query, &least) in set_bits(queries).zip(minima) {
            let slot = usize::from(self.opened[query]);
            slots[slot].least[query] = least | (slot * WIDTH) as u32;
            self.opened[query] += 1;
            used = used.max(slot + 1);
        }
        self.used = used;
    }

    #[inline(always)]
    fn visit<S: Simd>(&mut self, simd: S, queries: u32) -> u32 {
        let mut remote = 0;
        let room = &mut self.distances_sq[self.candidates.len()..][..GROUP];
        for (at, query) in set_bits(queries).enumerate() {
            let distance_sq =
                scores::triangle_distance_sq(simd, self.blocks[query], &self.points[query]);
            room[at % GROUP] = distance_sq.to_array();
            self.minima.put(at, distance_sq.to_bits());
        }
        let minima = self.minima.take(simd, queries.count_ones() as usize);
        for (query, &min_sq) in set_bits(queries).zip(minima) {
            let (leaf, least) = (self.blocks[query], f32::from_bits(min_sq).sqrt());
            let (upper, before) = ((least + leaf.slack) * GROWTH, self.upper[query]);
            self.upper[query] = if upper < before { upper } else { before };
            let lower = (least - leaf.slack) * (2.0 - GROWTH);
            self.candidates.push(CandidateLeaf { leaf, query: query as u32, lower });
            remote |= u32::from(far::is_remote(least, leaf)) << query;
        }
        remote
    }

    /// Picks the next block of each of the `queries` that has one. Returns those that are at a node,
    /// and those that are at a leaf.
    #[inline(always)]
    fn advance<S: Simd>(&mut self, simd: S, mut queries: u32) -> (u32, u32) {
        let (slots, mut keys) = (&mut self.slots[..self.used], [0; GROUP]);
        let mut least = [u32x16::splat(simd, NO_KEY); GROUP / WIDTH];
        for slot in slots.iter() {
            for (least, keys) in least.iter_mut().zip(slot.least.as_chunks().0) {
                *least = least.min(u32x16::load_array_ref(simd, keys));
            }
        }
        for (least, first) in least.into_iter().zip((0..).step_by(WIDTH)) {
            let reach = f32x16::from_slice(simd, &self.upper[first..][..WIDTH]) * GROWTH;
            let is_over = least.simd_gt((reach * reach).to_bits() | PLACE_MASK);
            queries &= !((is_over.to_bitmask() as u32) << first);
            least.store_slice(&mut keys[first..][..WIDTH]);
        }

        let place = |key: u32| ((key & PLACE_MASK) as usize / WIDTH, key & !(PLACE_MASK - 15));
        for (at, query) in set_bits(queries).enumerate() {
            // A node's keys are taken in order. Subtracting wraps the taken ones around to the top.
            let (slot, taken) = place(keys[query]);
            self.minima
                .put(at, u32x16::load_array_ref(simd, &slots[slot].keys[query]) - (taken + 1));
        }
        let mut at_leaves = 0;
        for (query, &rise) in
            set_bits(queries).zip(self.minima.take(simd, queries.count_ones() as usize))
        {
            let (key, slot) = (keys[query], &mut slots[place(keys[query]).0]);
            let (next, is_none) = (key + 1).overflowing_add(rise);
            slot.least[query] = select_unpredictable(is_none, NO_KEY, next);
            let child = slot.links[query][key as usize % WIDTH];
            self.blocks[query] = &self.bvh.blocks[child as usize];
            at_leaves |= u32::from(child >= self.bvh.first_leaf) << query;
        }
        (queries & !at_leaves, at_leaves)
    }

    /// Gives `pairs` the faces of the candidate leaves that the bounds so far have not culled.
    #[inline(always)]
    fn list<S: Simd>(&mut self, simd: S, pairs: &mut Pairs<'_>) {
        let (mut kept, mut len) = ([0u8; MAX_CANDIDATES], 0);
        for (at, candidate) in self.candidates.iter().enumerate() {
            kept[len % MAX_CANDIDATES] = at as u8;
            len += usize::from(candidate.lower <= self.upper[candidate.query as usize % GROUP]);
        }
        let mut lanes = [0u16; MAX_CANDIDATES];
        for (lanes, &at) in lanes.iter_mut().zip(&kept[..len]) {
            let CandidateLeaf { leaf, query, .. } = self.candidates[usize::from(at)];
            let distance_sq = f32x16::load_array_ref(simd, &self.distances_sq[usize::from(at)]);
            let reach = self.upper[query as usize % GROUP] * GROWTH + leaf.slack;
            *lanes = distance_sq.simd_le(reach * reach).to_bitmask() as u16;
        }
        for (&lanes, &at) in lanes.iter().zip(&kept[..len]) {
            let CandidateLeaf { leaf, query, .. } = self.candidates[usize::from(at)];
            pairs.add_lanes(simd, leaf, lanes.into(), query);
        }
        self.candidates.clear();
    }
}

/// The queries that share an entry node.
pub const QUERIES_PER_ENTRY: usize = 16;

/// The node at which nearby queries start, as they share the path from the root to it.
#[derive(Clone, Copy)]
pub struct EntryNode {
    pub node: u32,
    /// A face that is not below it is no nearer than this to any of the queries, in local units.
    clearance: f32,
}

impl EntryNode {
    pub const ROOT: Self = Self { node: 0, clearance: f32::INFINITY };

    /// Whether no other face matters, once one below the node is known to be within `upper`.
    #[inline(always)]
    pub fn settles(self, upper: f32) -> bool {
        upper * GROWTH < self.clearance
    }

    /// Descends for as long as every other child stays more than `wanted` from all the `points`.
    #[inline(always)]
    pub fn find<S: Simd>(simd: S, bvh: &Bvh, points: &[Vec3], wanted: f32) -> Self {
        let (mut entry, bounds) = (Self::ROOT, Bounds::around(points.iter().copied()));
        let [min, max] = [bounds.min, bounds.max].map(|corner| bvh.space.position(corner));
        let Some(centre) = LocalPoint::new((min + max) * 0.5) else { return entry };
        let radius = (0.5 * (max - min).length()) as f32 * GROWTH;
        loop {
            let node = &bvh.blocks[entry.node as usize];
            let keys = keys(simd, scores::box_distance_sq(simd, node, &centre));
            let (nearest, child) = (keys.reduce_min(), |key: u32| (key & LANE_BITS) as usize);
            let second = (keys - (nearest + 1)).reduce_min() + (nearest + 1);
            // One factor covers the box's distance, and the other the roundings here.
            let apart = f32::from_bits(second & !LANE_BITS).sqrt() * (2.0 - GROWTH).powi(2);
            let (node, clearance) = (node.links[child(nearest)], apart - radius);
            if node >= bvh.first_leaf
                || clearance.partial_cmp(&wanted).is_none_or(|order| order.is_le())
            {
                return entry;
            }
            entry = Self { node, clearance: clearance.min(entry.clearance) };
        }
    }
}
