//! kNN for a single query, in float64. It serves any k, and any query that a packet leaves open.

use fearless_simd::prelude::*;

use super::lanes::{load, splat};
use super::metric::{Euclidean, Metric};
use crate::bvh::cloud::{Bvh, Leaf, MAX_LEVELS, Node, WIDTH};
use crate::cloud::{Row, distance_sq};
use crate::cpu::set_bits;
use crate::geometry::Vec3;

const LANES: [u64; WIDTH] = [0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15];
const LANE_MASK: u64 = WIDTH as u64 - 1;

/// A node on the traversal stack.
#[derive(Clone, Copy, Default)]
struct OpenNode {
    node: usize,
    distance_sq: [f64; WIDTH],
    /// Those squares with the lane in their last bits; infinite for a child that is done.
    keys: [f64; WIDTH],
}

#[derive(Default)]
pub struct Single {
    best: Best,
    stack: [OpenNode; MAX_LEVELS],
    /// The previous query, the number of points that it found, and the distance of the last.
    previous: (Vec3, usize, f64),
}

impl Single {
    /// Fills a row with the nearest points within `radius`. `excluded` is the query's own point if
    /// that is to be left out, and it must be so for all queries or for none.
    #[inline(always)]
    pub fn search<S: Simd>(
        &mut self,
        simd: S,
        bvh: &Bvh,
        query: Vec3,
        radius: f64,
        excluded: u32,
        row: Row<'_>,
    ) {
        self.search_by(simd, Euclidean, bvh, (query, excluded), radius, row);
    }

    /// The same by any metric.
    #[inline(never)]
    pub fn search_by<S: Simd, M: Metric>(
        &mut self,
        simd: S,
        metric: M,
        bvh: &Bvh,
        (query, excluded): (Vec3, u32),
        radius: f64,
        row: Row<'_>,
    ) {
        let k = row.index.len();
        let (previous, found, last) = self.previous;
        if k == 0 {
            return;
        }
        // By the triangle inequality, the previous row bounds this one. If this query was in that
        // row, the previous query takes its place. The margins cover the roundings of three
        // distances, and squares that underflow.
        let bound = (last + distance_sq(query, previous).sqrt()) * (1.0 + 16.0 * f64::EPSILON)
            + f64::MIN_POSITIVE.sqrt();
        self.best
            .reset(k, if M::HAS_RELATIVE_ERROR && found >= k { radius.min(bound) } else { radius });
        simd.vectorize(
            #[inline(always)]
            || self.traverse(simd, metric, bvh, splat(simd, query.to_array()), excluded),
        );
        let entries = self.best.finish();
        self.previous = (query, entries.len(), entries.last().map_or(0.0, |last| last.distance()));
        row.fill(entries.iter().map(|entry| (entry.distance(), entry.index())));
    }

    #[inline(always)]
    fn traverse<S: Simd>(
        &mut self,
        simd: S,
        metric: impl Metric,
        bvh: &Bvh,
        query: [S::f64s; 3],
        excluded: u32,
    ) {
        let root = bvh.levels.len() - 1;
        let (mut level, mut limit_sq) = (root, self.best.limit_sq());
        self.stack[root].set(simd, metric, &bvh.levels[root][0], 0, query);
        while level <= root {
            let open = &mut self.stack[level];
            let key = open.take_nearest(simd);
            if key & !LANE_MASK > (limit_sq + f64::MIN_POSITIVE).to_bits() {
                level += 1;
                continue;
            }
            let lane = (key & LANE_MASK) as usize;
            let (child, distance_sq) = (open.node * WIDTH + lane, open.distance_sq[lane]);
            // Only a box that nearly ties with the last entry is worth a square root.
            if distance_sq >= limit_sq * (1.0 - 16.0 * f64::EPSILON) - 2.0 * f64::MIN_POSITIVE
                && Entry::new(distance_sq.sqrt(), bvh.levels[level][open.node].min_index[lane])
                    > self.best.last
            {
                continue;
            }
            if level > 0 {
                level -= 1;
                self.stack[level].set(simd, metric, &bvh.levels[level][child], child, query);
            } else {
                self.visit(simd, metric, &bvh.leaves[child], query, limit_sq, excluded);
                limit_sq = self.best.limit_sq();
            }
        }
    }

    #[inline(always)]
    fn visit<S: Simd>(
        &mut self,
        simd: S,
        metric: impl Metric,
        leaf: &Leaf,
        query: [S::f64s; 3],
        limit_sq: f64,
        excluded: u32,
    ) {
        let (mut squares, mut near) = ([0.0; WIDTH], 0);
        for first in (0..WIDTH).step_by(S::f64s::LEN) {
            let distance_sq = metric.to_points(simd, query, load(simd, &leaf.position, first));
            distance_sq.store_slice(&mut squares[first..first + S::f64s::LEN]);
            near |= (distance_sq.simd_le(limit_sq).to_bitmask() as u32) << first;
        }
        for lane in set_bits(near) {
            let (distance_sq, index) = (squares[lane % WIDTH], leaf.index[lane % WIDTH]);
            if index != excluded {
                self.best.offer(Entry::new(distance_sq.sqrt(), index));
            }
        }
    }
}

impl OpenNode {
    #[inline(always)]
    fn set<S: Simd>(
        &mut self,
        simd: S,
        metric: impl Metric,
        node: &Node,
        number: usize,
        query: [S::f64s; 3],
    ) {
        self.node = number;
        for first in (0..WIDTH).step_by(S::f64s::LEN) {
            let lanes = first..first + S::f64s::LEN;
            let (min, max) = (load(simd, &node.min, first), load(simd, &node.max, first));
            let distance_sq = metric.to_boxes(simd, query, [min, max]);
            distance_sq.store_slice(&mut self.distance_sq[lanes.clone()]);
            // A subnormal key could be flushed to zero, and infinity would turn into NaN.
            let bits = (distance_sq + f64::MIN_POSITIVE).to_bits() & !LANE_MASK
                | S::u64s::from_slice(simd, &LANES[lanes.clone()]);
            distance_sq
                .simd_lt(f64::INFINITY)
                .select(S::f64s::from_bits(bits), distance_sq)
                .store_slice(&mut self.keys[lanes]);
        }
    }

    #[inline(always)]
    fn take_nearest<S: Simd>(&mut self, simd: S) -> u64 {
        let done = S::f64s::splat(simd, f64::INFINITY);
        let mut least = done;
        for keys in self.keys.chunks_exact(S::f64s::LEN) {
            least = least.min(S::f64s::from_slice(simd, keys));
        }
        let key = least.reduce_min().to_bits();
        for keys in self.keys.chunks_exact_mut(S::f64s::LEN) {
            let before = S::f64s::from_slice(simd, keys);
            // A plain selection would become a masked store, which is very slow on some processors.
            before
                .max(before.to_bits().simd_eq(key).select(done, S::f64s::splat(simd, 0.0)))
                .store_slice(keys);
        }
        key
    }
}

/// Up to this k, entries are kept sorted. Above it, a selection cuts each 2k of them to k.
const MAX_INSERTION_SORTED: usize = 32;
/// Squares with the same rounded root differ by less than this factor, unless they underflow.
pub const ROOT_GROWTH: f64 = 1.0 + 4.0 * f64::EPSILON;

/// A distance's bits and then an index, so that entries sort as a row does.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Entry(u128);

impl Entry {
    /// The distance must not have a sign.
    #[inline(always)]
    pub fn new(distance: f64, index: u32) -> Self {
        Self(u128::from(distance.to_bits()) << 64 | u128::from(index))
    }

    #[inline(always)]
    pub fn distance(self) -> f64 {
        f64::from_bits((self.0 >> 64) as u64)
    }

    #[inline(always)]
    pub fn index(self) -> u32 {
        self.0 as u32
    }
}

/// The best points that a search has met so far.
#[derive(Default)]
struct Best {
    /// No later entry can be in the row.
    pub last: Entry,
    k: usize,
    entries: Vec<Entry>,
    spare: Vec<Entry>,
    cursors: Vec<usize>,
}

impl Best {
    /// Starts a search for at least one point.
    pub fn reset(&mut self, k: usize, radius: f64) {
        (self.k, self.last) = (k, Entry::new(radius.abs(), u32::MAX));
        self.entries.clear();
    }

    /// No larger square has a root up to that of `last`.
    #[inline(always)]
    pub fn limit_sq(&self) -> f64 {
        let distance = self.last.distance();
        (distance * distance * ROOT_GROWTH + f64::MIN_POSITIVE).min(f64::MAX)
    }

    #[inline(always)]
    pub fn offer(&mut self, entry: Entry) {
        if entry > self.last {
            return;
        }
        self.entries.push(entry);
        if self.k <= MAX_INSERTION_SORTED {
            sink_last(&mut self.entries);
            self.entries.truncate(self.k);
            self.last = self.entries.get(self.k - 1).copied().unwrap_or(self.last);
        } else if self.entries.len() >= 2 * self.k {
            self.last = *self.entries.select_nth_unstable(self.k - 1).1;
            self.entries.truncate(self.k);
        }
    }

    /// The best `k`, or all if there are fewer, in order.
    pub fn finish(&mut self) -> &[Entry] {
        if self.k > MAX_INSERTION_SORTED {
            self.sort();
        }
        &self.entries[..self.k.min(self.entries.len())]
    }

    /// A bucket sort. Squared distances are spread about evenly, so with a bucket for each entry
    /// little is left for the insertion sort.
    fn sort(&mut self) {
        let Self { entries, spare, cursors, .. } = self;
        let len = entries.len();
        let farthest = entries.iter().max().map_or(0.0, |entry| entry.distance());
        let scale = (len as f64).sqrt() / farthest;
        let bucket = |entry: &Entry| {
            let root = entry.distance() * scale;
            ((root * root) as u32 as usize).min(len)
        };
        cursors.clear();
        cursors.resize(len + 1, 0);
        entries.iter().for_each(|entry| cursors[bucket(entry)] += 1);
        if cursors.iter().any(|&count| count > MAX_INSERTION_SORTED) {
            return entries.sort_unstable();
        }
        cursors.iter_mut().fold(0, |start, count| start + std::mem::replace(count, start));
        spare.resize(len, Entry::default());
        for entry in entries.iter() {
            let cursor = &mut cursors[bucket(entry)];
            spare[*cursor] = *entry;
            *cursor += 1;
        }
        std::mem::swap(entries, spare);
        (2..=len).for_each(|end| sink_last(&mut entries[..end]));
    }
}

/// Moves the last entry to its place among the others, which are in order.
#[inline(always)]
pub fn sink_last(entries: &mut [Entry]) {
    let mut at = entries.len() - 1;
    let entry = entries[at];
    while at > 0 && entries[at - 1] > entry {
        entries[at] = entries[at - 1];
        at -= 1;
    }
    entries[at] = entry;
}
