//! The one nearest point of each query in a packet.
//!
//! That needs no list of points, only each leaf's least distance. So a query far from a dense cloud
//! pays little for the many points that float32 cannot tell apart.

use fearless_simd::prelude::*;

use super::best::{Entry, ROOT_GROWTH};
use super::frontier::Step;
use super::lanes::{broadcast, difference, length_sq, load, relative, rough_length_sq};
use super::tree::{Columns, Leaf, WIDTH};
use super::walk::{UNBOUNDED, Walk, cutoff_for};
use crate::cpu::walk::set_bits;
use crate::geometry::Vec3;

/// The most leaves of a walk.
const MOST_LEAVES: usize = 256;

pub struct Closest<'a, S: Simd> {
    /// Each leaf that was visited, and the bits of its least squared distance from each query.
    visited: Vec<(&'a Leaf, S::u32s)>,
    found: [Entry; WIDTH],
}

impl<'a, S: Simd> Closest<'a, S> {
    pub fn new() -> Self {
        Self { visited: Vec::new(), found: [Entry::default(); _] }
    }

    /// Searches within `radius` of each query. Returns the lanes that it could not serve.
    #[inline(always)]
    pub fn search(&mut self, simd: S, walk: &mut Walk<'a>, queries: &[Vec3], radius: f64) -> u32 {
        let Some(slack) = walk.aim(simd, queries, 1) else { return u32::MAX };
        let radius_sq = S::f32s::splat(simd, (radius * radius) as f32);
        let mut cutoff = cutoff_for(simd, radius_sq.to_bits(), slack);
        self.visited.clear();
        walk.begin(simd, &cutoff);
        let failed = loop {
            match walk.next(simd, &cutoff, self.visited.len() < MOST_LEAVES) {
                Step::Leaf(number, _) => {
                    let leaf = &walk.tree.leaves[number];
                    let least = measure(simd, walk, leaf);
                    self.visited.push((leaf, least));
                    cutoff = cutoff.min(cutoff_for(simd, least, slack));
                }
                Step::End(lanes) => break lanes | cutoff.simd_eq(UNBOUNDED).to_bitmask() as u32,
            }
        };

        self.found = [Entry::new(radius.abs(), u32::MAX); _];
        for &(leaf, least) in &self.visited {
            for lane in set_bits(least.simd_le(cutoff).to_bitmask() as u32 & !failed) {
                let query = broadcast(simd, &walk.queries, lane % WIDTH);
                let found = &mut self.found[lane % WIDTH];
                *found = decide(simd, leaf, query).min(*found);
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

/// The bits of a leaf's least squared distance from each query, in float32.
#[inline(always)]
fn measure<S: Simd>(simd: S, walk: &Walk<'_>, leaf: &Leaf) -> S::u32s {
    let (queries, mut points) = (load(simd, &walk.view.queries, 0), Columns::default());
    relative(simd, &leaf.position, walk.frontier.anchor, &mut points);
    let mut least = S::u32s::splat(simd, u32::MAX);
    for lane in 0..WIDTH {
        let distance_sq = rough_length_sq::<S>(difference(broadcast(simd, &points, lane), queries));
        least = least.min(distance_sq.to_bits());
    }
    least
}

/// A leaf's nearest point to one query, in float64.
#[inline(always)]
fn decide<S: Simd>(simd: S, leaf: &Leaf, query: [S::f64s; 3]) -> Entry {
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
