//! Low-latency kNN for one query and a small k, for callers that ask point by point.
//!
//! A key is the leading half of a float64 square, with a place in its last bits. So keys sort as
//! the squares do, at any scale, and a sorted list of them takes no branch to keep.

use std::hint::select_unpredictable;

use fearless_simd::prelude::*;
use fearless_simd::{f64x8, u32x16};

use super::lanes::{load, splat};
use super::metric::Metric;
use super::single::{Entry, sink_last};
use crate::bvh::cloud::{Bvh, Leaf, MAX_LEVELS, Node, WIDTH};
use crate::cloud::Row;
use crate::cpu::traversal::{LANE_BITS, LANES, set_bits};
use crate::geometry::Vec3;
use crate::runtime::memory::prefetch_all;

/// The longest row. The rest of the list is for points that nearly tie with the last.
pub const MAX_K: usize = 12;
/// The most leaves of a search.
const MAX_LEAVES: usize = 32;
const PLACE_MASK: u32 = (MAX_LEAVES * WIDTH) as u32 - 1;
const NO_KEY: u32 = u32::MAX;
/// Above the key of any finite point, and below that of an unused lane.
const UNBOUNDED: u32 = (f64::MAX.to_bits() >> 32) as u32;

/// The key above which a square is surely farther than that of `key`, even after a root.
#[inline(always)]
fn beyond(key: u32) -> u32 {
    (key | PLACE_MASK).saturating_add(PLACE_MASK + 1).min(UNBOUNDED)
}

#[inline(always)]
fn leading_halves<S: Simd>(low: f64x8<S>, high: f64x8<S>) -> u32x16<S> {
    let (low, high): (u32x16<S>, u32x16<S>) = (low.bitcast(), high.bitcast());
    if cfg!(target_endian = "little") { low.unzip_high(high) } else { low.unzip_low(high) }
}

/// A node on the traversal stack.
#[derive(Clone, Copy)]
struct OpenNode<S: Simd> {
    keys: u32x16<S>,
    /// The least key that has not been taken.
    next: u32,
    node: usize,
}

impl<S: Simd> OpenNode<S> {
    #[inline(always)]
    fn new(simd: S, metric: impl Metric, node: &Node, number: usize, query: [f64x8<S>; 3]) -> Self {
        let low =
            metric.to_boxes(simd, query, [load(simd, &node.min, 0), load(simd, &node.max, 0)]);
        let high =
            metric.to_boxes(simd, query, [load(simd, &node.min, 8), load(simd, &node.max, 8)]);
        let keys = leading_halves(low, high) & !LANE_BITS | u32x16::load_array(simd, LANES);
        Self { keys, next: keys.reduce_min(), node: number }
    }

    #[inline(always)]
    fn child(&self) -> usize {
        self.node * WIDTH + (self.next & LANE_BITS) as usize
    }

    /// Takes the nearest child. Subtracting wraps the taken keys around to the top.
    #[inline(always)]
    fn take(&mut self) -> usize {
        let (child, after) = (self.child(), self.next + 1);
        let (next, is_none) = after.overflowing_add((self.keys - after).reduce_min());
        self.next = select_unpredictable(is_none, NO_KEY, next);
        child
    }
}

/// Fills a row of 1 to [`MAX_K`] with the nearest points within `radius` of a finite query. Returns
/// the row unfilled if too many points nearly tie.
#[inline(always)]
pub fn search<'r, S: Simd>(
    simd: S,
    metric: impl Metric,
    bvh: &Bvh,
    query: Vec3,
    radius: f64,
    row: Row<'r>,
) -> Option<Row<'r>> {
    let k = row.index.len();
    let root = bvh.levels.len() - 1;
    let from = splat(simd, query.to_array());
    let mut limit = beyond(((radius * radius).to_bits() >> 32) as u32);
    let mut open = OpenNode::new(simd, metric, &bvh.levels[root][0], 0, from);
    let mut level = root;
    let mut stack = [open; MAX_LEVELS];
    let mut list = u32x16::splat(simd, NO_KEY);
    let (mut leaves, mut visited): ([Option<&Leaf>; MAX_LEAVES], _) = ([None; _], 0);
    loop {
        if open.next > limit {
            level += 1;
            if level > root {
                break;
            }
            open = stack[level];
            continue;
        }
        let child = open.take();
        if level > 0 {
            (stack[level], level) = (open, level - 1);
            let nodes = &bvh.levels[level];
            if level == 0 {
                prefetch_all(&nodes[child].min);
                prefetch_all(&nodes[child].max);
                // Where the next box holds the query too, it is sure to be opened.
                if let Some(next) = nodes.get(open.child()).filter(|_| open.next <= LANE_BITS) {
                    prefetch_all(&next.min);
                    prefetch_all(&next.max);
                }
            }
            open = OpenNode::new(simd, metric, &nodes[child], child, from);
            continue;
        }
        if visited == MAX_LEAVES {
            return Some(row);
        }
        // The next leaf loads along with this one.
        let leaf = &bvh.leaves[child];
        prefetch_all(leaf);
        prefetch_all(bvh.leaves.get(open.child()).unwrap_or(leaf));
        let low = metric.to_points(simd, from, load(simd, &leaf.position, 0));
        let high = metric.to_points(simd, from, load(simd, &leaf.position, 8));
        let places = u32x16::load_array(simd, LANES) | (visited * WIDTH) as u32;
        let keys = leading_halves(low, high) & !PLACE_MASK | places;
        (leaves[visited], visited) = (Some(leaf), visited + 1);
        if k == 1 {
            limit = limit.min(beyond(keys.reduce_min()));
        }
        let each = keys.to_array();
        for lane in set_bits(keys.simd_le(limit).to_bitmask() as u32) {
            list = list.min(list.shift_elements_right::<1>(0).max(each[lane % WIDTH]));
        }
        limit = limit.min(beyond(list.to_array()[(k - 1) % WIDTH]));
    }

    let len = list.simd_le(limit).to_bitmask().count_ones() as usize;
    let mut entries = [Entry::default(); WIDTH];
    if len == WIDTH {
        return Some(row);
    }
    for (rank, &key) in list.to_array()[..len].iter().enumerate() {
        let (leaf, lane) = (leaves[(key & PLACE_MASK) as usize / WIDTH], key as usize % WIDTH);
        let leaf = leaf.expect("it was visited");
        entries[rank] =
            Entry::new(metric.to_point(query, leaf.point(lane)).sqrt(), leaf.index[lane]);
        sink_last(&mut entries[..=rank]);
    }
    let found = entries[..len].iter().map(|entry| (entry.distance(), entry.index()));
    row.fill(found.take_while(|&(distance, _)| distance <= radius));
    None
}
