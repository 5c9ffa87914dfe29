//! The float64 decision among the candidate faces that float32 has left.

use std::hint::select_unpredictable;

use fearless_simd::Simd;

use super::interleaved::GROUP;
use crate::backend::{NO_FACE, Search};
use crate::bvh::mesh::{Block, WIDTH};
use crate::cpu::set_bits;
use crate::cpu::winding::winding_number;
use crate::geometry::lanes::{LANES, closest_in_lanes};
use crate::geometry::{Closest, Vec3};
use crate::mesh::{Signer, Surface};
use crate::runtime::prelude::*;

/// The most pairs of a query and a face that wait for their test.
const MAX_PAIRS: usize = 4 * GROUP;

/// The nearest of the faces that have been tried for a point; of equals, the lowest.
#[derive(Clone, Copy)]
pub struct Best {
    distance: f64,
    /// The face, and in the lower half the feature.
    place: u64,
}

impl Best {
    pub const NONE: Self = Self { distance: f64::INFINITY, place: (NO_FACE as u64) << 32 };

    #[inline(always)]
    pub fn consider(&mut self, face: u32, Closest { distance, feature }: Closest) {
        // A distance is not negative, so its bits sort as it does.
        let (bits, least) = (distance.to_bits(), self.distance.to_bits());
        let place = u64::from(face) << 32 | u64::from(feature);
        let wins = bits < least + u64::from(place < self.place);
        self.distance = f64::from_bits(select_unpredictable(wins, bits, least));
        self.place = select_unpredictable(wins, place, self.place);
    }

    #[inline(always)]
    pub fn face(self) -> u32 {
        (self.place >> 32) as u32
    }

    #[inline(always)]
    pub fn closest(self) -> Closest {
        Closest { distance: self.distance, feature: self.place as u32 }
    }

    /// The signed distance and the face, if that is within reach.
    #[inline(always)]
    pub fn answer<S: Simd>(
        self,
        simd: S,
        surface: &Surface,
        point: Vec3,
        search: Search,
        signer: Signer<'_>,
    ) -> Option<(f64, u32)> {
        let (distance, face) = (self.distance, self.face());
        if face == NO_FACE || distance > search.max_distance {
            return None;
        }
        let closest = self.closest();
        let number =
            |winding: &_, group, goal| winding_number(simd, surface, winding, group, point, goal);
        let negative = signer.is_negative(surface, point, (face, closest), number);
        Some((f64::from_bits(distance.to_bits() | u64::from(negative) << 63), face))
    }
}

/// The candidate faces of a group of queries. They wait here while they are prefetched, and until
/// they fill a vector.
pub struct Pairs<'a> {
    surface: &'a Surface,
    points: &'a [Vec3],
    /// For each query, the best of the faces that have been tested.
    pub best: [Best; GROUP],
    /// A face, and the number of the point that it may be nearest to.
    waiting: [(u32, u32); MAX_PAIRS],
    len: usize,
}

impl<'a> Pairs<'a> {
    #[inline(always)]
    pub fn new(surface: &'a Surface, points: &'a [Vec3]) -> Self {
        Self { surface, points, best: [Best::NONE; _], waiting: [(0, 0); _], len: 0 }
    }

    /// Pairs a point with the faces in some lanes of a leaf.
    #[inline(always)]
    pub fn add_lanes<S: Simd>(&mut self, simd: S, leaf: &Block, mut lanes: u32, point: u32) {
        self.make_room(simd);
        let (pair, mut len) = (|lane| (leaf.links[lane % WIDTH], point), self.len);
        // Most have one face, or the two at an edge, which takes no branch.
        for _ in 0..2 {
            self.waiting[len % MAX_PAIRS] = pair(lanes.trailing_zeros() as usize);
            len += usize::from(lanes != 0);
            lanes &= lanes.wrapping_sub(1);
        }
        for lane in set_bits(lanes) {
            self.waiting[len % MAX_PAIRS] = pair(lane);
            len += 1;
        }
        self.len = len;
    }

    /// Pairs a face with some of the first [`WIDTH`] points.
    #[inline(always)]
    pub fn add_points<S: Simd>(&mut self, simd: S, face: u32, points: u32) {
        self.make_room(simd);
        for point in set_bits(points) {
            self.waiting[self.len % MAX_PAIRS] = (face, point as u32);
            self.len += 1;
        }
    }

    /// Drops the latest pairs, as far as they are of this point.
    #[inline(always)]
    pub fn withdraw(&mut self, point: u32) {
        while self.len > 0 && self.waiting[self.len - 1].1 == point {
            self.len -= 1;
        }
    }

    #[inline(always)]
    fn make_room<S: Simd>(&mut self, simd: S) {
        if self.len + WIDTH > MAX_PAIRS {
            self.decide(simd);
        }
    }

    /// Tests the pairs that wait.
    #[inline(never)]
    pub fn decide<S: Simd>(&mut self, simd: S) {
        checkpoint();
        let (faces, points, best) = (&self.surface.triangles[..], self.points, &mut self.best);
        let waiting = &self.waiting[..std::mem::take(&mut self.len)];
        waiting.iter().for_each(|&(face, _)| prefetch(&faces[face as usize]));
        let triangle = |face: u32| &faces[face as usize];
        let (whole, rest) = waiting.as_chunks::<LANES>();
        simd.vectorize(
            #[inline(always)]
            || {
                for some in whole {
                    let (mut triangles, mut from) = ([triangle(0); LANES], [&points[0]; LANES]);
                    for (lane, &(face, point)) in some.iter().enumerate() {
                        (triangles[lane], from[lane]) = (triangle(face), &points[point as usize]);
                    }
                    for (&(face, point), closest) in
                        some.iter().zip(closest_in_lanes(simd, triangles, from))
                    {
                        best[point as usize % GROUP].consider(face, closest);
                    }
                }
                for &(face, point) in rest {
                    let closest = triangle(face).closest(points[point as usize]);
                    best[point as usize % GROUP].consider(face, closest);
                }
            },
        );
    }
}
