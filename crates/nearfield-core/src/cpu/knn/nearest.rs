//! The nearest neighbor (k = 1) of each query in a packet.
//!
//! That needs no list of points, only each leaf's least distance. So a query far from a dense cloud
//! pays little for the many points that float32 cannot tell apart.

use fearless_simd::prelude::*;
use fearless_simd::u32x16;

use super::lanes::{
    broadcast, difference, in_memory, length_sq, load, parts, points_within, relative,
    rough_length_sq,
};
use super::single::{Entry, ROOT_GROWTH};
use super::traversal::{Step, Traversal, UNBOUNDED, cutoff_for};
use crate::bvh::cloud::{Columns, Leaf, WIDTH};
use crate::cloud::distance_sq;
use crate::cpu::set_bits;
use crate::geometry::Vec3;
use crate::runtime::memory::prefetch;

/// The most leaves of a traversal.
const MAX_LEAVES: usize = 256;

/// A leaf that was visited.
#[derive(Clone, Copy)]
#[repr(C, align(64))]
struct Visit<'a> {
    /// Its points relative to the anchor.
    points: Columns<f32>,
    /// The bits of their least squared distance from each query.
    least: [u32; WIDTH],
    leaf: &'a Leaf,
}

pub struct NearestOne<'a> {
    /// Room for the visits of a traversal.
    visits: Vec<Visit<'a>>,
    /// A visit, and a lane whose nearest point it may have.
    pairs: [(u8, u8); MAX_LEAVES * WIDTH],
    found: [Entry; WIDTH],
}

impl<'a> NearestOne<'a> {
    pub fn new() -> Self {
        Self { visits: Vec::new(), pairs: [(0, 0); _], found: [Entry::default(); _] }
    }

    /// Searches within `radius` of each query. Returns the lanes that it could not serve.
    #[inline(always)]
    pub fn search<S: Simd>(
        &mut self,
        simd: S,
        traversal: &mut Traversal<'a>,
        queries: &[Vec3],
        radius: f64,
    ) -> u32 {
        let Some(slack) = traversal.load_packet(simd, queries, 1) else { return u32::MAX };
        let (width, mut len) = (S::f32s::LEN, 0);
        let slack = |first: usize| S::f32s::from_slice(simd, &slack[first..][..width]);
        for (first, _) in parts::<S>() {
            let radius_sq = S::f32s::splat(simd, (radius * radius) as f32).to_bits();
            cutoff_for(simd, radius_sq, slack(first))
                .store_slice(&mut traversal.view.cutoff[first..][..width]);
        }
        traversal.begin(simd);
        let unfinished = loop {
            let (leaf, wanting) = match traversal.next(simd, len < MAX_LEAVES) {
                Step::Leaf(number, wanting) => (&traversal.bvh.leaves[number], wanting),
                Step::End(lanes) => break lanes,
            };
            if len == self.visits.len() {
                self.visits.push(Visit { leaf, points: Columns::default(), least: [0; _] });
            }
            let visit = &mut self.visits[len];
            (visit.leaf, len) = (leaf, len + 1);
            relative(simd, &leaf.position, traversal.frontier.anchor, &mut visit.points);
            prefetch(&leaf.index[0]);
            let points = in_memory(&visit.points);
            for (first, lanes) in parts::<S>() {
                let mut least = S::u32s::splat(simd, u32::MAX);
                if wanting & lanes != 0 {
                    least = measure(simd, points, load(simd, &traversal.view.queries, first));
                    let cutoff = &mut traversal.view.cutoff[first..][..width];
                    let before = S::u32s::from_slice(simd, cutoff);
                    before.min(cutoff_for(simd, least, slack(first))).store_slice(cutoff);
                }
                least.store_slice(&mut visit.least[first..][..width]);
            }
        };
        let cutoff = u32x16::load_array_ref(simd, &traversal.view.cutoff);
        let failed = unfinished | cutoff.simd_eq(UNBOUNDED).to_bitmask() as u32;

        self.found = [Entry::new(radius.abs(), u32::MAX); _];
        // Listing the pairs first leaves one loop with a long run, and not many short ones.
        let mut pairs = 0;
        for (number, visit) in self.visits[..len].iter().enumerate() {
            let near = u32x16::load_array_ref(simd, &visit.least).simd_le(cutoff).to_bitmask();
            let mut near = near as u32 & !failed;
            let (room, count) = (&mut self.pairs[pairs..][..WIDTH], near.count_ones() as usize);
            for some in room.chunks_exact_mut(WIDTH / 2) {
                for pair in some {
                    *pair = (number as u8, near.trailing_zeros() as u8);
                    near &= near.wrapping_sub(1);
                }
                if near == 0 {
                    break;
                }
            }
            pairs += count;
        }
        for &(number, lane) in &self.pairs[..pairs] {
            let (visit, lane) = (&self.visits[usize::from(number)], usize::from(lane) % WIDTH);
            self.found[lane] = visit.decide(simd, traversal, lane).min(self.found[lane]);
        }
        failed
    }

    /// The distance and the index that a lane has found.
    #[inline(always)]
    pub fn found(&self, lane: usize) -> Option<(f64, u32)> {
        let entry = self.found[lane % WIDTH];
        (entry.index() != u32::MAX).then_some((entry.distance(), entry.index()))
    }
}

impl Visit<'_> {
    /// The leaf's nearest point to the query of a lane. Float32 mostly leaves only one.
    #[inline(always)]
    fn decide<S: Simd>(&self, simd: S, traversal: &Traversal<'_>, lane: usize) -> Entry {
        let (queries, cutoff) = (&traversal.view.queries, traversal.view.cutoff[lane]);
        let near = points_within(simd, &self.points, queries, lane, cutoff).to_bitmask();
        if !near.is_power_of_two() {
            return nearest_of_all(simd, self.leaf, broadcast(simd, &traversal.queries, lane));
        }
        let (at, [x, y, z]) = (near.trailing_zeros() as usize % WIDTH, &traversal.queries);
        let query = Vec3::new(x[lane], y[lane], z[lane]);
        Entry::new(distance_sq(query, self.leaf.point(at)).sqrt(), self.leaf.index[at])
    }
}

/// The bits of the least squared distance from each of some queries to a leaf's points.
#[inline(always)]
fn measure<S: Simd>(simd: S, points: &Columns<f32>, queries: [S::f32s; 3]) -> S::u32s {
    let mut least = S::u32s::splat(simd, u32::MAX);
    for first in (0..WIDTH).step_by(4) {
        let mut four = [least; 4];
        for (lane, bits) in (first..).zip(&mut four) {
            let offset = difference(broadcast(simd, points, lane % WIDTH), queries);
            *bits = rough_length_sq::<S, S::f32s>(offset).to_bits();
        }
        least = least.min(four[0].min(four[1]).min(four[2].min(four[3])));
    }
    least
}

/// A leaf's nearest point to one query, in float64.
#[inline(always)]
fn nearest_of_all<S: Simd>(simd: S, leaf: &Leaf, query: [S::f64s; 3]) -> Entry {
    let (len, mut squares) = (S::f64s::LEN, [0.0; WIDTH]);
    let mut least = S::f64s::splat(simd, f64::INFINITY);
    for first in (0..WIDTH).step_by(len) {
        let distance_sq = length_sq(difference(load(simd, &leaf.position, first), query));
        distance_sq.store_slice(&mut squares[first..first + len]);
        least = least.min(distance_sq);
    }
    let (limit_sq, mut near) = (least.reduce_min() * ROOT_GROWTH + f64::MIN_POSITIVE, 0);
    for first in (0..WIDTH).step_by(len) {
        let distance_sq = S::f64s::from_slice(simd, &squares[first..first + len]);
        near |= (distance_sq.simd_le(limit_sq).to_bitmask() as u32) << first;
    }
    let entries = set_bits(near)
        .map(|lane| Entry::new(squares[lane % WIDTH].sqrt(), leaf.index[lane % WIDTH]));
    entries.min().expect("a leaf has a point")
}
