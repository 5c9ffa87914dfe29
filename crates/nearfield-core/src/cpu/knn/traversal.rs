//! Best-first packet traversal of a cloud's BVH, with a query in each lane, in float32.
//!
//! Leaves come nearest first over the whole BVH, so every query gets a tight bound early, even if
//! the packet straddles a gap. A packet has [`WIDTH`] queries however wide the vectors are, as most
//! of a traversal's cost is in picking leaves.
//!
//! Consecutive packets pass through the same nodes, so those stay open in a [`Frontier`], in
//! float32 relative to one anchor. A child's key is the bits of a lower bound on its squared
//! distance from the packet, with its place in the frontier in the last few.

use fearless_simd::prelude::*;
use fearless_simd::{f32x16, u32x16};

use super::lanes::{between_boxes, broadcast, load, relative, rough_length_sq, splat, to_box};
use crate::bvh::cloud::{Bvh, Columns, WIDTH};
use crate::cloud::margin::{FARTHEST, FLOOR, GROWTH, SLACK};
use crate::geometry::Vec3;

/// The cut-off of a lane that knows no bound. A distance that overflows lies above it.
pub const UNBOUNDED: u32 = f32::MAX.to_bits();
/// An anchor serves packets up to this many times their size away. The margins grow with that.
const ANCHOR_REACH: f32 = 32.0;

pub struct Traversal<'a> {
    pub bvh: &'a Bvh,
    /// The queries. Spare lanes repeat the last.
    pub queries: Columns<f64>,
    pub view: LocalPacket,
    pub frontier: Frontier<'a>,
}

impl<'a> Traversal<'a> {
    #[inline(always)]
    pub fn new(bvh: &'a Bvh) -> Self {
        let (queries, view) = Default::default();
        Self { bvh, queries, view, frontier: Frontier::new(bvh) }
    }

    /// Takes the next packet. Returns the part of each lane's margin that does not grow with
    /// distance, or nothing if the queries are too far apart for float32.
    #[inline(always)]
    pub fn load_packet<S: Simd>(
        &mut self,
        simd: S,
        queries: &[Vec3],
        k: usize,
    ) -> Option<[f32; WIDTH]> {
        for lane in 0..WIDTH {
            let query = queries[lane.min(queries.len() - 1)].to_array();
            (0..3).for_each(|axis| self.queries[axis][lane] = query[axis]);
        }
        let (reach, size) = self.localize(simd);
        if !(self.frontier.is_useful() && reach <= (ANCHOR_REACH * size).min(FARTHEST as f32)) {
            self.frontier.restart(simd, queries[queries.len() / 2]);
            if self.localize(simd).0 > FARTHEST as f32 {
                return None;
            }
        }
        self.view.k = k;
        let reach_sq: f32x16<S> = rough_length_sq(load(simd, &self.view.queries, 0));
        Some(reach_sq.mul_add(SLACK, FLOOR).to_array())
    }

    /// Starts from the nodes that are open.
    #[inline(always)]
    pub fn begin<S: Simd>(&mut self, simd: S) {
        self.frontier.begin(simd, &self.view);
    }

    /// As [`Frontier::next`].
    #[inline(always)]
    pub fn next<S: Simd>(&mut self, simd: S, has_room: bool) -> Step {
        self.frontier.next(simd, &self.view, has_room)
    }

    /// Makes the queries relative to the anchor. Returns their reach from it, and their extent.
    #[inline(always)]
    fn localize<S: Simd>(&mut self, simd: S) -> (f32, f32) {
        relative(simd, &self.queries, self.frontier.anchor, &mut self.view.queries);
        let (local, mut reach, mut size): ([f32x16<S>; 3], _, _) =
            (load(simd, &self.view.queries, 0), 0.0, 0.0);
        for (axis, along) in local.into_iter().enumerate() {
            let (min, max) = (along.reduce_min(), along.reduce_max());
            (self.view.min[axis], self.view.max[axis]) = (min, max);
            (reach, size) = (reach + min.abs().max(max.abs()), size + (max - min));
        }
        (reach, size)
    }
}

/// The cut-off that rules out only what is farther than the square `key` even in float64.
#[inline(always)]
pub fn cutoff_for<S: Simd>(simd: S, key: S::u32s, slack: S::f32s) -> S::u32s {
    // Arithmetic on a subnormal number would be slow.
    let distance_sq = S::f32s::from_bits(key.max(f32::MIN_POSITIVE.to_bits()).min(UNBOUNDED));
    distance_sq.mul_add(S::f32s::splat(simd, GROWTH), slack).to_bits().min(UNBOUNDED)
}

/// The most nodes of a traversal.
const MAX_NODES: usize = 64;
/// With more nodes than this, starting again from the root is cheaper than scoring them all.
const MAX_KEPT: usize = 20;
/// If a packet's box meets more children than this, it says too little of which to take first.
const MAX_MET: u32 = 8;
const PLACE_MASK: u32 = (MAX_NODES * WIDTH) as u32 - 1;
const TAKEN: u32 = u32::MAX;

/// The queries of a packet relative to the anchor, in float32.
#[derive(Default)]
#[repr(C, align(64))]
pub struct LocalPacket {
    pub queries: Columns<f32>,
    /// For each query, the bits of the largest squared distance that can matter. It only falls.
    pub cutoff: [u32; WIDTH],
    /// The box around the queries.
    pub min: [f32; 3],
    pub max: [f32; 3],
    /// A point with this many earlier duplicates is never wanted.
    pub k: usize,
}

#[derive(Clone, Copy, Default)]
#[repr(C, align(64))]
struct Opened {
    min: Columns<f32>,
    max: Columns<f32>,
    /// The place of each child, or [`TAKEN`] for one that is open itself.
    places: [u32; WIDTH],
    level: usize,
    node: usize,
}

/// The open nodes, and the keys by which a packet takes their children.
pub struct Frontier<'a> {
    bvh: &'a Bvh,
    pub anchor: Vec3,
    len: usize,
    opened: [Opened; MAX_NODES],
    keys: [[u32; WIDTH]; MAX_NODES],
    /// The least key of each node.
    least: [u32; MAX_NODES],
}

/// What a packet is to do next.
pub enum Step {
    /// Visit this leaf, which these lanes want.
    Leaf(usize, u32),
    /// Stop. These lanes are unfinished, as there is no room for more nodes or leaves.
    End(u32),
}

impl<'a> Frontier<'a> {
    #[inline(always)]
    pub fn new(bvh: &'a Bvh) -> Self {
        Self {
            bvh,
            anchor: Vec3::ZERO,
            len: 0,
            opened: [Opened::default(); _],
            keys: [[0; _]; _],
            least: [TAKEN; _],
        }
    }

    /// Whether the open nodes are worth keeping for another packet.
    #[inline(always)]
    pub fn is_useful(&self) -> bool {
        (1..=MAX_KEPT).contains(&self.len)
    }

    /// Closes every node but the root.
    #[inline(always)]
    pub fn restart<S: Simd>(&mut self, simd: S, anchor: Vec3) {
        (self.anchor, self.len, self.least) = (anchor, 0, [TAKEN; _]);
        self.open(simd, self.bvh.levels.len() - 1, 0);
    }

    /// Starts the traversal of a packet.
    #[inline(always)]
    pub fn begin<S: Simd>(&mut self, simd: S, view: &LocalPacket) {
        for place in 0..self.len {
            self.score(simd, place, view);
        }
    }

    /// The nearest leaf that some lane wants. `has_room` is whether the packet can take one.
    #[inline(always)]
    pub fn next<S: Simd>(&mut self, simd: S, view: &LocalPacket, has_room: bool) -> Step {
        let cutoff = u32x16::load_array_ref(simd, &view.cutoff);
        loop {
            let key = self.take_nearest(simd);
            let unfinished = cutoff.simd_ge(key & !PLACE_MASK).to_bitmask() as u32;
            if unfinished == 0 || self.len == MAX_NODES || !has_room {
                return Step::End(unfinished);
            }
            let (opened, lane) =
                (&mut self.opened[(key & PLACE_MASK) as usize / WIDTH], key as usize % WIDTH);
            let (min, max) =
                (broadcast(simd, &opened.min, lane), broadcast(simd, &opened.max, lane));
            let distance_sq: f32x16<S> =
                rough_length_sq(to_box(load(simd, &view.queries, 0), min, max));
            let wanting = distance_sq.to_bits().simd_le(cutoff).to_bitmask() as u32;
            let child = opened.node * WIDTH + lane;
            match opened.level {
                _ if wanting == 0 => {}
                0 => return Step::Leaf(child, wanting),
                level => {
                    opened.places[lane] = TAKEN;
                    self.descend(simd, level - 1, child, view);
                }
            }
        }
    }

    /// It is not inlined, or its broadcasts would be hoisted into every call of `next`.
    #[inline(never)]
    fn descend<S: Simd>(&mut self, simd: S, level: usize, number: usize, view: &LocalPacket) {
        simd.vectorize(
            #[inline(always)]
            || {
                self.open(simd, level, number);
                self.score(simd, self.len - 1, view);
            },
        );
    }

    #[inline(always)]
    fn open<S: Simd>(&mut self, simd: S, level: usize, number: usize) {
        let (node, opened) = (&self.bvh.levels[level][number], &mut self.opened[self.len]);
        (opened.level, opened.node) = (level, number);
        opened.places = std::array::from_fn(|lane| (self.len * WIDTH + lane) as u32);
        relative(simd, &node.min, self.anchor, &mut opened.min);
        relative(simd, &node.max, self.anchor, &mut opened.max);
        self.len += 1;
    }

    #[inline(always)]
    fn score<S: Simd>(&mut self, simd: S, place: usize, view: &LocalPacket) {
        let (opened, keys) = (&self.opened[place % MAX_NODES], &mut self.keys[place % MAX_NODES]);
        let (own, len, mut met) = ([splat(simd, view.min), splat(simd, view.max)], S::f32s::LEN, 0);
        for first in (0..WIDTH).step_by(len) {
            let children = [load(simd, &opened.min, first), load(simd, &opened.max, first)];
            let gap = between_boxes(own, children, S::f32s::splat(simd, 0.0));
            let distance_sq = rough_length_sq::<S, S::f32s>(gap);
            let key = distance_sq.to_bits() & !PLACE_MASK
                | S::u32s::from_slice(simd, &opened.places[first..first + len]);
            key.store_slice(&mut keys[first..first + len]);
            met |= key.simd_le(PLACE_MASK).to_bitmask() << first;
        }
        if met.count_ones() > MAX_MET {
            for first in (0..WIDTH).step_by(len) {
                let (min, max) = (load(simd, &opened.min, first), load(simd, &opened.max, first));
                let unwanted = S::u32s::splat(simd, TAKEN);
                let mut least = unwanted;
                for query in 0..WIDTH {
                    let gap = to_box(broadcast(simd, &view.queries, query), min, max);
                    let key = rough_length_sq::<S, S::f32s>(gap).to_bits();
                    least = least.min(key.simd_le(view.cutoff[query]).select(key, unwanted));
                }
                let places = S::u32s::from_slice(simd, &opened.places[first..first + len]);
                (least & !PLACE_MASK | places).store_slice(&mut keys[first..first + len]);
            }
        }
        if !self.bvh.copies.is_empty() {
            let min_copies = &self.bvh.levels[opened.level][opened.node].min_copies;
            for (key, &copies) in keys.iter_mut().zip(min_copies) {
                *key = if usize::from(copies) >= view.k { TAKEN } else { *key };
            }
        }
        self.least[place % MAX_NODES] = min_of(simd, keys);
    }

    #[inline(always)]
    fn take_nearest<S: Simd>(&mut self, simd: S) -> u32 {
        let key = min_of(simd, &self.least[..WIDTH]);
        let key = if self.len > WIDTH { key.min(min_of(simd, &self.least[WIDTH..])) } else { key };
        if key == TAKEN {
            return key;
        }
        let (place, len) = ((key & PLACE_MASK) as usize / WIDTH, S::u32s::LEN);
        // Whole vectors are stored, as the next load would have to wait for a single lane.
        let rest = replace(simd, &mut self.keys[place], key, TAKEN).reduce_min();
        replace(simd, &mut self.least[place & !(len - 1)..][..len], key, rest);
        key
    }
}

#[inline(always)]
fn min_of<S: Simd>(simd: S, keys: &[u32]) -> u32 {
    let mut least = S::u32s::splat(simd, TAKEN);
    for keys in keys.chunks_exact(S::u32s::LEN) {
        least = least.min(S::u32s::from_slice(simd, keys));
    }
    least.reduce_min()
}

/// Replaces a key, and returns the least of each lane.
#[inline(always)]
fn replace<S: Simd>(simd: S, keys: &mut [u32], old: u32, new: u32) -> S::u32s {
    let mut least = S::u32s::splat(simd, TAKEN);
    for keys in keys.chunks_exact_mut(S::u32s::LEN) {
        let before = S::u32s::from_slice(simd, keys);
        let after = before.simd_eq(old).select(S::u32s::splat(simd, new), before);
        after.store_slice(keys);
        least = least.min(after);
    }
    least
}
