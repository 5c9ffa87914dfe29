//! The one nearest point of each query in a packet.
//!
//! That needs no list, so leaves are measured in float64 at once. A query far from a dense cloud
//! then pays nothing for the many points that float32 cannot tell apart.

use fearless_simd::prelude::*;

use super::best::{Entry, ROOT_GROWTH};
use super::frontier::Step;
use super::lanes::{broadcast, difference, length_sq, load};
use super::tree::{Leaf, WIDTH};
use super::walk::{UNBOUNDED, Walk, cutoff_for};
use crate::cloud::distance_sq;
use crate::cpu::walk::set_bits;
use crate::geometry::Vec3;

/// The most leaves of a walk.
const MOST_LEAVES: usize = 256;

/// A float64 for each lane of a packet.
type Wide<S> = [<S as Simd>::f64s; 2];

pub struct Closest<'a, S: Simd> {
    /// Each leaf that was visited, and its least squared distance from each query.
    visited: Vec<(&'a Leaf, Wide<S>)>,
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
        let halves = [load(simd, &walk.queries, 0), load(simd, &walk.queries, S::f64s::LEN)];
        let mut least = [S::f64s::splat(simd, radius * radius); 2];
        let mut cutoff = cutoff_for(simd, least[0].narrow(least[1]).to_bits(), slack);
        self.visited.clear();
        walk.begin(simd, &cutoff);
        loop {
            match walk.next(simd, &cutoff, self.visited.len() < MOST_LEAVES) {
                Step::Leaf(number, _) => {
                    let leaf = &walk.tree.leaves[number];
                    let own = measure(simd, leaf, halves);
                    self.visited.push((leaf, own));
                    least = [least[0].min(own[0]), least[1].min(own[1])];
                    cutoff = cutoff_for(simd, least[0].narrow(least[1]).to_bits(), slack);
                }
                Step::End(unfinished) => {
                    self.decide(simd, walk, least, radius);
                    return unfinished | cutoff.simd_eq(UNBOUNDED).to_bitmask() as u32;
                }
            }
        }
    }

    /// Finds the points that have the `least` squares, or the same roots.
    #[inline(always)]
    fn decide(&mut self, simd: S, walk: &Walk<'a>, least: Wide<S>, radius: f64) {
        let (half, mut limits) = (S::f64s::LEN, [0.0; WIDTH]);
        let wide = [
            least[0] * ROOT_GROWTH + f64::MIN_POSITIVE,
            least[1] * ROOT_GROWTH + f64::MIN_POSITIVE,
        ];
        wide[0].store_slice(&mut limits[..half]);
        wide[1].store_slice(&mut limits[half..2 * half]);
        self.found = [Entry::new(radius.abs(), u32::MAX); _];
        for (leaf, own) in &self.visited {
            let lanes =
                own[0].simd_le(wide[0]).to_bitmask() | own[1].simd_le(wide[1]).to_bitmask() << half;
            for lane in set_bits(lanes as u32).map(|lane| lane % WIDTH) {
                let (query, mut near) = (broadcast::<S, S::f64s>(simd, &walk.queries, lane), 0);
                for first in (0..WIDTH).step_by(half) {
                    let square = length_sq(difference(load(simd, &leaf.position, first), query));
                    near |= (square.simd_le(limits[lane]).to_bitmask() as u32) << first;
                }
                let query = Vec3::new(query[0][0], query[1][0], query[2][0]);
                for at in set_bits(near).map(|at| at % WIDTH) {
                    let distance = distance_sq(query, leaf.point(at)).sqrt();
                    self.found[lane] = self.found[lane].min(Entry::new(distance, leaf.index[at]));
                }
            }
        }
    }

    /// The distance and the index that a lane has found.
    #[inline(always)]
    pub fn found(&self, lane: usize) -> Option<(f64, u32)> {
        let entry = self.found[lane % WIDTH];
        (entry.index() != u32::MAX).then_some((entry.distance(), entry.index()))
    }
}

/// The least squared distance of a leaf's points from each query.
#[inline(always)]
fn measure<S: Simd>(simd: S, leaf: &Leaf, queries: [[S::f64s; 3]; 2]) -> Wide<S> {
    let mut least = [S::f64s::splat(simd, f64::INFINITY); 2];
    for lane in 0..WIDTH {
        let point = broadcast(simd, &leaf.position, lane);
        for half in 0..2 {
            least[half] = least[half].min(length_sq(difference(point, queries[half])));
        }
    }
    least
}
