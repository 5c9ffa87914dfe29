//! A sorted list of candidates for each lane, kept by sorting networks, which have no branch.
//!
//! A key is the bits of a squared float32 distance, with the candidate's number in the last few.

use fearless_simd::prelude::*;

use super::traversal::{UNBOUNDED, cutoff_for};
use crate::bvh::cloud::WIDTH;

/// The keys that are sorted or merged at once.
const BLOCK: usize = 8;
const NO_KEY: u32 = u32::MAX;

/// Puts each pair of places in order. The lists are Batcher's odd-even networks.
macro_rules! exchange {
    ($keys:ident: $($low:literal $high:literal),+) => {
        $(($keys[$low], $keys[$high]) = ($keys[$low].min($keys[$high]), $keys[$low].max($keys[$high]));)+
    };
}

pub struct Shortlist<S: Simd> {
    /// For each lane, the largest key that can matter. It only falls.
    pub cutoff: S::u32s,
    /// The bits of a key that number the candidate.
    pub number_mask: u32,
    /// The part of each lane's margin that does not grow with distance.
    slack: S::f32s,
    /// The place of the last neighbor that is wanted.
    last: usize,
    /// Every key up to the cut-off is here, in order, unless `room` blocks are full of such keys.
    blocks: Vec<[S::u32s; BLOCK]>,
    room: usize,
    /// Keys that some lane wants, before they are merged.
    waiting: [S::u32s; 2 * WIDTH],
    waiting_len: usize,
}

impl<S: Simd> Shortlist<S> {
    #[inline(always)]
    pub fn new(simd: S) -> Self {
        let (key, slack) = (S::u32s::splat(simd, 0), S::f32s::splat(simd, 0.0));
        Self {
            cutoff: key,
            number_mask: 0,
            slack,
            last: 0,
            blocks: Vec::new(),
            room: 0,
            waiting: [key; _],
            waiting_len: 0,
        }
    }

    /// Empties the lists, for the nearest `k` within the root of `radius_sq`.
    #[inline(always)]
    pub fn reset(&mut self, simd: S, k: usize, radius_sq: f32, slack: S::f32s, number_bits: u32) {
        (self.last, self.slack, self.number_mask) = (k - 1, slack, (1 << number_bits) - 1);
        // Ties with the last neighbor need room: up to k copies, or a shell of a lattice.
        self.room = (2 * k + 64) / BLOCK;
        self.blocks.clear();
        self.cutoff = S::u32s::splat(simd, UNBOUNDED);
        self.tighten(simd, S::u32s::splat(simd, radius_sq.to_bits()));
    }

    /// Rules out what is farther than `key` even in float64.
    #[inline(always)]
    fn tighten(&mut self, simd: S, key: S::u32s) {
        let cutoff = cutoff_for(simd, key | self.number_mask, self.slack);
        self.cutoff = self.cutoff.min(cutoff | self.number_mask);
    }

    /// Adds the `keys` of at most [`WIDTH`] candidates, which must then be merged.
    #[inline(always)]
    pub fn offer(
        &mut self,
        candidates: impl Iterator<Item = usize>,
        keys: impl Fn(usize) -> S::u32s,
    ) {
        let mut len = self.waiting_len;
        for candidate in candidates {
            self.waiting[len % (2 * WIDTH)] = keys(candidate);
            len += 1;
        }
        self.waiting_len = len;
    }

    /// Merges the waiting keys: all of them, or as many as make whole blocks.
    #[inline(always)]
    pub fn merge(&mut self, simd: S, all: bool) {
        if all {
            self.waiting[self.waiting_len..][..BLOCK].fill(S::u32s::splat(simd, NO_KEY));
            self.waiting_len = self.waiting_len.next_multiple_of(BLOCK);
        }
        while self.waiting_len >= BLOCK {
            self.waiting_len -= BLOCK;
            let mut keys = *self.waiting[self.waiting_len..].first_chunk().expect("they waited");
            exchange!(keys: 0 1, 2 3, 4 5, 6 7, 0 2, 1 3, 4 6, 5 7, 1 2, 5 6, 0 4, 3 7, 1 5, 2 6, 2 4, 3 5, 1 2, 3 4, 5 6);
            self.merge_sorted(simd, keys);
        }
    }

    /// Each block keeps the lower half of itself and the keys, and hands on the upper half.
    #[inline(always)]
    fn merge_sorted(&mut self, simd: S, mut keys: [S::u32s; BLOCK]) {
        for at in 0..self.room {
            let is_new = at == self.blocks.len();
            if is_new {
                self.blocks.push(keys);
            } else if keys[0].simd_lt(self.blocks[at][BLOCK - 1]).any_true() {
                let ([a, b, c, d, e, f, g, h], [i, j, k, l, m, n, o, p]) = (self.blocks[at], keys);
                let mut both = [a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p];
                exchange!(both: 0 8, 4 12, 4 8, 2 10, 6 14, 6 10, 2 4, 6 8, 10 12, 1 9, 5 13, 5 9, 3 11, 7 15, 7 11, 3 5, 7 9, 11 13, 1 2, 3 4, 5 6, 7 8, 9 10, 11 12, 13 14);
                let [a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p] = both;
                (self.blocks[at], keys) = ([a, b, c, d, e, f, g, h], [i, j, k, l, m, n, o, p]);
            }
            if at == self.last / BLOCK {
                self.tighten(simd, self.blocks[at][self.last % BLOCK]);
            }
            if is_new || !keys[0].simd_le(self.cutoff).any_true() {
                return;
            }
        }
    }

    /// The keys in order, as far as any lane wants them.
    #[inline(always)]
    pub fn keys(&self) -> &[S::u32s] {
        let mut keys = self.blocks.as_flattened();
        while let [earlier @ .., last] = keys
            && !last.simd_le(self.cutoff).any_true()
        {
            keys = earlier;
        }
        keys
    }

    /// The lanes whose list may lack a point that float64 would choose.
    #[inline(always)]
    pub fn incomplete(&self) -> u32 {
        let unbounded = self.cutoff.simd_eq(UNBOUNDED).to_bitmask();
        let full = self
            .blocks
            .get(self.room - 1)
            .map_or(0, |block| block[BLOCK - 1].simd_le(self.cutoff).to_bitmask());
        (unbounded | full) as u32
    }
}
