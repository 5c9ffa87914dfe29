//! The search for one query, all in float64. It serves any k, and whatever float32 leaves open.

use fearless_simd::prelude::*;

use super::lanes::{difference, length_sq, load, splat, to_box};
use super::tree::{Leaf, MOST_LEVELS, Node, Tree, WIDTH};
use crate::cloud::Row;
use crate::cpu::walk::set_bits;
use crate::geometry::Vec3;

/// A distance's bits and then an index, so that entries sort as a row does.
type Entry = u128;

#[inline(always)]
fn entry(distance: f64, index: u32) -> Entry {
    u128::from(distance.to_bits()) << 64 | u128::from(index)
}

#[inline(always)]
fn parts(entry: Entry) -> (f64, u32) {
    (f64::from_bits((entry >> 64) as u64), entry as u32)
}

/// The children of a node that are still to be looked at.
#[derive(Clone, Copy, Default)]
struct Open {
    node: usize,
    lanes: u32,
    distance_sq: [f64; WIDTH],
}

/// The best points so far, in no order. They are thinned out whenever there are twice too many.
#[derive(Default)]
pub struct Single {
    entries: Vec<Entry>,
    /// No later entry can be in the row.
    last: Entry,
    /// No larger square has a root up to that of `last`.
    limit_sq: f64,
}

impl Single {
    /// Fills a row with the nearest points within `radius`, but for the point `excluded`.
    #[inline(never)]
    pub fn search<S: Simd>(
        &mut self,
        simd: S,
        tree: &Tree,
        query: Vec3,
        radius: f64,
        excluded: u32,
        row: Row<'_>,
    ) {
        let k = row.index.len();
        self.entries.clear();
        self.set_last(entry(radius.abs(), u32::MAX));
        if k > 0 {
            simd.vectorize(
                #[inline(always)]
                || self.walk(simd, tree, splat(simd, query.to_array()), k, excluded),
            );
        }
        self.entries.sort_unstable();
        row.fill(self.entries.iter().copied().map(parts));
    }

    fn set_last(&mut self, last: Entry) {
        let distance = parts(last).0;
        let limit_sq = distance * distance * (1.0 + 4.0 * f64::EPSILON) + f64::MIN_POSITIVE;
        (self.last, self.limit_sq) = (last, limit_sq.min(f64::MAX));
    }

    #[inline(always)]
    fn walk<S: Simd>(
        &mut self,
        simd: S,
        tree: &Tree,
        query: [S::f64s; 3],
        k: usize,
        excluded: u32,
    ) {
        let (mut stack, root) = ([Open::default(); MOST_LEVELS], tree.levels.len() - 1);
        let (mut level, mut room) = (root, k);
        stack[root] = self.open(simd, &tree.levels[root][0], 0, query);
        while level <= root {
            let open = &mut stack[level];
            let key = |lane: usize| open.distance_sq[lane % WIDTH].to_bits() & !15 | lane as u64;
            let nearest = set_bits(open.lanes).map(key).min().unwrap_or(u64::MAX);
            if nearest & !15 > self.limit_sq.to_bits() {
                level += 1;
                continue;
            }
            let lane = nearest as usize % WIDTH;
            open.lanes &= !(1 << lane);
            let least_index = tree.levels[level][open.node].least_index[lane];
            if entry(open.distance_sq[lane].sqrt(), least_index) > self.last {
                continue;
            }
            let child = open.node * WIDTH + lane;
            if level > 0 {
                level -= 1;
                stack[level] = self.open(simd, &tree.levels[level][child], child, query);
                continue;
            }
            self.visit(simd, &tree.leaves[child], query, excluded);
            if self.entries.len() >= room {
                let last = *self.entries.select_nth_unstable(k - 1).1;
                self.entries.truncate(k);
                self.set_last(last);
                room = 2 * k;
            }
        }
    }

    #[inline(always)]
    fn open<S: Simd>(&self, simd: S, node: &Node, number: usize, query: [S::f64s; 3]) -> Open {
        let mut open = Open { node: number, ..Open::default() };
        for first in (0..WIDTH).step_by(S::f64s::LEN) {
            let distance_sq = length_sq(to_box(
                query,
                load(simd, &node.min, first),
                load(simd, &node.max, first),
            ));
            distance_sq.store_slice(&mut open.distance_sq[first..first + S::f64s::LEN]);
            open.lanes |= (distance_sq.simd_le(self.limit_sq).to_bitmask() as u32) << first;
        }
        open
    }

    #[inline(always)]
    fn visit<S: Simd>(&mut self, simd: S, leaf: &Leaf, query: [S::f64s; 3], excluded: u32) {
        let (mut squares, mut near) = ([0.0; WIDTH], 0);
        for first in (0..WIDTH).step_by(S::f64s::LEN) {
            let distance_sq = length_sq(difference(load(simd, &leaf.position, first), query));
            distance_sq.store_slice(&mut squares[first..first + S::f64s::LEN]);
            near |= (distance_sq.simd_le(self.limit_sq).to_bitmask() as u32) << first;
        }
        for lane in set_bits(near) {
            let (distance, index) = (squares[lane % WIDTH].sqrt(), leaf.index[lane % WIDTH]);
            if entry(distance, index) <= self.last && index != excluded {
                self.entries.push(entry(distance, index));
            }
        }
    }
}
