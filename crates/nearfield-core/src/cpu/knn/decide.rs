//! Measures a packet's candidates in float64, and puts them in their true order.

use fearless_simd::prelude::*;

use super::lanes::{difference, length_sq, load};
use super::packet::{MAX_LEAVES, Packet};
use crate::bvh::cloud::WIDTH;
use crate::cloud::{NO_POINT, Row};

/// The distance that puts a query's own point first, where it is easy to leave out.
const OWN: f64 = -1.0;

/// The neighbors of a part of a packet, rank by rank: as many queries as a float64 vector has
/// lanes.
pub struct Ranks<S: Simd>(Vec<(S::f64s, S::i64s)>);

impl<S: Simd> Ranks<S> {
    pub fn new() -> Self {
        Self(Vec::new())
    }

    /// Measures and sorts the candidates of the lanes from `first` on, in float64. Each lane leaves
    /// out its point of `excluded`.
    #[inline(always)]
    pub fn decide(
        &mut self,
        simd: S,
        packet: &Packet<'_, S>,
        first: usize,
        radius: f64,
        excluded: S::i64s,
    ) {
        let (queries, list) = (
            load(simd, &packet.traversal.queries, first),
            &packet.shortlists[first / S::f32s::LEN],
        );
        let (keys, number_mask, first) = (list.keys(), list.number_mask, first % S::f32s::LEN);
        let (far, none) = (S::f64s::splat(simd, f64::INFINITY), S::i64s::splat(simd, NO_POINT));
        self.0.resize(keys.len(), (far, none));
        // In two loops, many more of the long chains of loads and roots run at the same time.
        for (entry, keys) in self.0.iter_mut().zip(keys) {
            let (mut point, mut index) = ([far; 3], none);
            for lane in 0..S::f64s::LEN {
                let number = (keys[first + lane] & number_mask) as usize;
                let (leaf, at) = (packet.leaves[number / WIDTH % MAX_LEAVES], number % WIDTH);
                (0..3).for_each(|axis| point[axis][lane] = leaf.position[axis][at]);
                index[lane] = leaf.index[at].into();
            }
            *entry = (length_sq(difference(point, queries)), index);
        }
        for (rank, keys) in keys.iter().enumerate() {
            let (distance, index) = (self.0[rank].0.sqrt(), self.0[rank].1);
            let wanted = keys.simd_le(list.cutoff).widen();
            let counts = if first == 0 { wanted.0 } else { wanted.1 } & distance.simd_le(radius);
            let distance = index.simd_eq(excluded).select(S::f64s::splat(simd, OWN), distance);
            self.insert(rank, counts.select(distance, far), counts.select(index, none));
        }
    }

    /// Insertion sort. Float32 has nearly sorted the entries, so one seldom moves.
    #[inline(always)]
    fn insert(&mut self, mut rank: usize, mut distance: S::f64s, mut index: S::i64s) {
        while rank > 0 {
            let (other, other_index) = self.0[rank - 1];
            let precedes =
                distance.simd_lt(other) | distance.simd_eq(other) & index.simd_lt(other_index);
            if !precedes.any_true() {
                break;
            }
            self.0[rank] = (precedes.select(other, distance), precedes.select(other_index, index));
            (distance, index) =
                (precedes.select(distance, other), precedes.select(index, other_index));
            rank -= 1;
        }
        self.0[rank] = (distance, index);
    }

    /// Writes one lane into its row.
    #[inline(always)]
    pub fn write(&self, lane: usize, row: Row<'_>) {
        let lane = lane % S::f64s::LEN;
        let ranks =
            &self.0[usize::from(self.0.first().is_some_and(|first| first.0[lane] == OWN))..];
        let found = ranks.len().min(row.index.len());
        for ((distance, index), rank) in
            row.distance.iter_mut().zip(row.index.iter_mut()).zip(ranks)
        {
            (*distance, *index) = (rank.0[lane], rank.1[lane]);
        }
        row.distance[found..].fill(f64::INFINITY);
        row.index[found..].fill(NO_POINT);
    }
}
