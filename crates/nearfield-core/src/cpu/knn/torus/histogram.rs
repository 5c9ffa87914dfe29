//! Pair counts between many radii, for correlation functions. A box that lies within one shell
//! around a query counts as a whole (Gray and Moore, "N-body problems in statistical learning").

use fearless_simd::prelude::*;
use fearless_simd::{f64x8, mask64x8};

use super::super::CpuCloud;
use super::traversal::{Block, Child, Packet, block, within};
use crate::bvh::cloud::{Bvh, WIDTH};
use crate::cloud::torus::Torus;
use crate::cpu::set_bits;
use crate::runtime::prelude::*;

/// The tasks do not depend on the threads, so that neither does the rounding of the sums.
const TASKS: usize = 128;
/// A task's sum of ones is exact, as it has at most 2^20 queries and 2^32 points.
const MAX_TASK_PACKETS: usize = 1 << 16;
/// Finding one pair's bin by bisection costs as much as testing a leaf against so many limits.
const TESTS_PER_BISECTION: usize = 4;

impl CpuCloud {
    /// For each of some rising limits, the sum over the pairs of a query and a point that are within
    /// it and beyond the one before. A pair counts as the product of its `weights`, which are those
    /// of the queries and of the points. The sums come in parts, one row of them for each task.
    pub fn pair_histogram(
        &self,
        queries: &Self,
        torus: Torus,
        limits_sq: &[f64],
        weights: [Option<&[f64]>; 2],
    ) -> Vec<Vec<f64>> {
        if limits_sq.is_empty() {
            return Vec::new();
        }
        let is_half = std::ptr::eq(self, queries) && weights[0] == weights[1];
        let point_weights = Weights::new(&self.bvh, weights[1]);
        let query_weights = (!is_half).then(|| Weights::new(&queries.bvh, weights[0]));
        let histogram = Histogram {
            queries: query_weights.as_ref().unwrap_or(&point_weights),
            points: &point_weights,
            torus,
            limits_sq,
            is_half,
        };
        let packets = queries.bvh.leaves.len();
        let task_len = packets.div_ceil(TASKS).clamp(4, MAX_TASK_PACKETS);
        let task = |first: usize| {
            let mut bins = large_zeroed(limits_sq.len());
            for leaf in first..packets.min(first + task_len) {
                checkpoint();
                dispatch!(self.simd.level, simd => histogram.add_packet(simd, leaf, &mut bins));
            }
            bins
        };
        (0..packets).into_par_iter().step_by(task_len).with_max_len(2).map(task).collect()
    }
}

/// A cloud's weights in the order of its BVH. Both lists are empty if each point weighs one.
struct Weights<'a> {
    bvh: &'a Bvh,
    leaves: Vec<[f64; WIDTH]>,
    /// The sums of the children of each level.
    children: Vec<Vec<f64>>,
}

impl<'a> Weights<'a> {
    fn new(bvh: &'a Bvh, weights: Option<&[f64]>) -> Self {
        let Some(weights) = weights else {
            return Self { bvh, leaves: Vec::new(), children: Vec::new() };
        };
        let weight = |index: u32| weights.get(index as usize).copied().unwrap_or(0.0);
        let leaves = bvh.leaves.par_iter().with_min_len(256).map(|leaf| leaf.index.map(weight));
        let leaves = collect_large(leaves);
        let sums =
            |all: &[f64]| all.chunks(WIDTH).map(|some| some.iter().sum()).collect::<Vec<_>>();
        let children = std::iter::successors(Some(sums(leaves.as_flattened())), |below| {
            (below.len() > WIDTH).then(|| sums(below))
        });
        Self { bvh, children: children.collect(), leaves }
    }

    #[inline(always)]
    fn of_leaf(&self, leaf: usize) -> &[f64; WIDTH] {
        self.leaves.get(leaf).unwrap_or(&[1.0; WIDTH])
    }

    #[inline(always)]
    fn of_child(&self, level: usize, number: usize) -> f64 {
        let count = || self.bvh.points_in(level, number) as f64;
        self.children.get(level).map_or_else(count, |sums| sums[number])
    }
}

struct Histogram<'a> {
    queries: &'a Weights<'a>,
    points: &'a Weights<'a>,
    torus: Torus,
    limits_sq: &'a [f64],
    /// Whether both sides are alike, so that a pair of two leaves is met once and counts twice.
    is_half: bool,
}

impl Histogram<'_> {
    #[inline(always)]
    fn add_packet<S: Simd>(&self, simd: S, leaf: usize, bins: &mut [f64]) {
        let (limits_sq, last) = (self.limits_sq, self.limits_sq.len() - 1);
        let packet = Packet::new(simd, self.queries.bvh, leaf, self.torus, limits_sq[last]);
        let query_weights = self.queries.of_leaf(leaf);
        let mut pairs = LeafPairs { len: 0, squares: [[0.0; _]; _], weights: [0.0; _] };
        packet.traverse(
            self.points.bvh,
            self.is_half.then_some(leaf),
            #[inline(always)]
            |Child { level, number, queries, near_sq, far_sq, is_own }| {
                let mut cutting =
                    queries & within(near_sq, [f64x8::splat(simd, limits_sq[last]); 2]);
                if cutting == 0 || (is_own && level > 0) {
                    return cutting;
                }
                let (mut first_bin, mut last_bin) = (0, 0);
                if last > 0 {
                    let [low, high] = only(simd, near_sq, cutting, f64::INFINITY);
                    first_bin = bin_of(&limits_sq[..last], low.min(high).reduce_min());
                    let [low, high] = only(simd, far_sq, cutting, 0.0);
                    last_bin = bin_of(&limits_sq[..last], low.max(high).reduce_max());
                }
                let times = if self.is_half && !is_own { 2.0 } else { 1.0 };
                let whole = cutting & within(far_sq, [f64x8::splat(simd, limits_sq[first_bin]); 2]);
                if whole != 0 {
                    let weight = sum(only(simd, block(simd, query_weights), whole, 0.0));
                    bins[first_bin] += times * weight * self.points.of_child(level, number);
                    cutting &= !whole;
                }
                if level > 0 || cutting == 0 {
                    return cutting;
                }
                pairs.len = 0;
                for query in set_bits(cutting).map(|query| query % WIDTH) {
                    let squares = packet.squares(query, &self.points.bvh.leaves[number]);
                    pairs.push(squares, times * query_weights[query]);
                }
                let (cut, weights) = (first_bin..last_bin + 1, self.points.of_leaf(number));
                pairs.add(simd, weights, &limits_sq[cut.clone()], &mut bins[cut]);
                0
            },
        );
    }
}

/// The pairs of some queries with the points of one leaf.
struct LeafPairs {
    len: usize,
    squares: [[f64; WIDTH]; WIDTH],
    /// Of the queries.
    weights: [f64; WIDTH],
}

impl LeafPairs {
    #[inline(always)]
    fn push<S: Simd>(&mut self, [low, high]: Block<S>, weight: f64) {
        let row = self.len % WIDTH;
        low.store_slice(&mut self.squares[row][..8]);
        high.store_slice(&mut self.squares[row][8..]);
        self.weights[row] = weight;
        self.len += 1;
    }

    /// No pair belongs before the first bin, and those beyond the last belong nowhere.
    #[inline(always)]
    fn add<S: Simd>(&self, simd: S, weights: &[f64; WIDTH], limits_sq: &[f64], bins: &mut [f64]) {
        let rows = self.squares[..self.len].iter().zip(self.weights);
        let greatest = [f64x8::splat(simd, limits_sq[limits_sq.len() - 1]); 2];
        if limits_sq.len() > TESTS_PER_BISECTION {
            let mut pairs = 0;
            for squares in &self.squares[..self.len] {
                pairs += within(block(simd, squares), greatest).count_ones() as usize;
            }
            if pairs * TESTS_PER_BISECTION < limits_sq.len() * self.len {
                for (squares, weight) in rows {
                    for lane in set_bits(within(block(simd, squares), greatest)) {
                        let bin = bin_of(limits_sq, squares[lane % WIDTH]);
                        bins[bin] += weight * weights[lane % WIDTH];
                    }
                }
                return;
            }
        }
        let (weights, zero) = (block(simd, weights), f64x8::splat(simd, 0.0));
        let mut below_sq = f64::NEG_INFINITY;
        for (bin, &limit_sq) in bins.iter_mut().zip(limits_sq) {
            let mut sums = [zero; 2];
            for (squares, weight) in rows.clone() {
                let squares = block(simd, squares);
                for half in 0..2 {
                    let is_in = squares[half].simd_gt(below_sq) & squares[half].simd_le(limit_sq);
                    sums[half] += is_in.select(weights[half] * weight, zero);
                }
            }
            *bin += sum(sums);
            below_sq = limit_sq;
        }
    }
}

#[inline(always)]
fn bin_of(limits_sq: &[f64], square: f64) -> usize {
    limits_sq.partition_point(|&limit_sq| limit_sq < square)
}

/// The values of some lanes, and `other` in the rest.
#[inline(always)]
fn only<S: Simd>(simd: S, [low, high]: Block<S>, lanes: u32, other: f64) -> Block<S> {
    let other = f64x8::splat(simd, other);
    [
        mask64x8::from_bitmask(simd, (lanes & 0xff).into()).select(low, other),
        mask64x8::from_bitmask(simd, (lanes >> 8).into()).select(high, other),
    ]
}

/// In the same order at every SIMD level.
#[inline(always)]
fn sum<S: Simd>([low, high]: Block<S>) -> f64 {
    let (low, high) = (low + high).split();
    let [a, b, c, d] = (low + high).to_array();
    (a + c) + (b + d)
}
