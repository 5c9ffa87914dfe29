//! The one nearest point of each query in a packet.
//!
//! That needs no list of points, only each leaf's least distance. So a query far from a dense cloud
//! pays little for the many points that float32 cannot tell apart.

use fearless_simd::prelude::*;

use super::best::{Entry, ROOT_GROWTH};
use super::frontier::Step;
use super::lanes::{
    broadcast, difference, length_sq, load, points_within, relative, rough_length_sq,
};
use super::tree::{Columns, Leaf, WIDTH};
use super::walk::{UNBOUNDED, Walk, cutoff_for};
use crate::cloud::distance_sq;
use crate::cpu::walk::set_bits;
use crate::geometry::Vec3;

/// The most leaves of a walk.
const MOST_LEAVES: usize = 256;

/// A leaf that was visited.
#[derive(Clone, Copy)]
struct Visit<'a, S: Simd> {
    leaf: &'a Leaf,
    /// Its points as seen from the anchor.
    points: Columns<f32>,
    /// The bits of their least squared distance from each query.
    least: S::u32s,
}

pub struct Closest<'a, S: Simd> {
    /// Room for the visits of a walk.
    visits: Vec<Visit<'a, S>>,
    found: [Entry; WIDTH],
}

impl<'a, S: Simd> Closest<'a, S> {
    pub fn new() -> Self {
        Self { visits: Vec::new(), found: [Entry::default(); _] }
    }

    /// Searches within `radius` of each query. Returns the lanes that it could not serve.
    #[inline(always)]
    pub fn search(&mut self, simd: S, walk: &mut Walk<'a>, queries: &[Vec3], radius: f64) -> u32 {
        let Some(slack) = walk.aim(simd, queries, 1) else { return u32::MAX };
        let radius_sq = S::f32s::splat(simd, (radius * radius) as f32);
        let mut cutoff = cutoff_for(simd, radius_sq.to_bits(), slack);
        let mut len = 0;
        walk.begin(simd, &cutoff);
        let failed = loop {
            match walk.next(simd, &cutoff, len < MOST_LEAVES) {
                Step::Leaf(number, _) => {
                    let leaf = &walk.tree.leaves[number];
                    if len == self.visits.len() {
                        self.visits.push(Visit { leaf, points: Columns::default(), least: cutoff });
                    }
                    self.visits[len].measure(simd, walk, leaf);
                    cutoff = cutoff.min(cutoff_for(simd, self.visits[len].least, slack));
                    len += 1;
                }
                Step::End(lanes) => break lanes | cutoff.simd_eq(UNBOUNDED).to_bitmask() as u32,
            }
        };

        self.found = [Entry::new(radius.abs(), u32::MAX); _];
        for visit in &self.visits[..len] {
            for lane in set_bits(visit.least.simd_le(cutoff).to_bitmask() as u32 & !failed) {
                let lane = lane % S::f32s::LEN;
                self.found[lane] =
                    visit.decide(simd, walk, lane, cutoff[lane]).min(self.found[lane]);
            }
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

impl<'a, S: Simd> Visit<'a, S> {
    #[inline(always)]
    fn measure(&mut self, simd: S, walk: &Walk<'_>, leaf: &'a Leaf) {
        relative(simd, &leaf.position, walk.frontier.anchor, &mut self.points);
        let (queries, mut least) =
            (load(simd, &walk.view.queries, 0), S::u32s::splat(simd, u32::MAX));
        for lane in 0..WIDTH {
            let offset = difference(broadcast(simd, &self.points, lane), queries);
            least = least.min(rough_length_sq::<S>(offset).to_bits());
        }
        (self.leaf, self.least) = (leaf, least);
    }

    /// The leaf's nearest point to the query of a lane. Float32 mostly leaves only one.
    #[inline(always)]
    fn decide(&self, simd: S, walk: &Walk<'_>, lane: usize, cutoff: u32) -> Entry {
        let near =
            points_within(simd, &self.points, broadcast(simd, &walk.view.queries, lane), cutoff);
        if !near.is_power_of_two() {
            return nearest_of_all(simd, self.leaf, broadcast(simd, &walk.queries, lane));
        }
        let (at, [x, y, z]) = (near.trailing_zeros() as usize % WIDTH, &walk.queries);
        let query = Vec3::new(x[lane], y[lane], z[lane]);
        Entry::new(distance_sq(query, self.leaf.point(at)).sqrt(), self.leaf.index[at])
    }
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
