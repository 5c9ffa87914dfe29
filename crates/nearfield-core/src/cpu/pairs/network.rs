//! A bitonic sorting network over a few vectors, which has no branch on the values.

use fearless_simd::prelude::*;

use super::grid::LANE_NUMBERS;

/// Sorts the first `len` of some ranks, which have a vector more after them, and writes their `row`
/// as often. Both results are written in whole vectors.
#[inline(always)]
pub fn network_sort<S: Simd, const VECTORS: usize>(
    simd: S,
    (ranks, len): (&[u32], usize),
    sorted: &mut [u32],
    (row, rows): (u32, &mut [u32]),
) {
    let lanes = S::u32s::LEN;
    let (numbers, last) =
        (S::u32s::from_slice(simd, &LANE_NUMBERS[..lanes]), S::u32s::splat(simd, u32::MAX));
    let mut held = [last; VECTORS];
    for (at, held) in held.iter_mut().enumerate() {
        let first = len.min(at * lanes);
        let own = S::u32s::from_slice(simd, &ranks[first..][..lanes]);
        *held = numbers.simd_lt((len - first) as u32).select(own, last);
        *held = within_vector::<S>(simd, *held, 1, 1);
        *held = within_vector::<S>(simd, *held, 3, 2);
        *held = finish::<S>(simd, *held, 1);
        if lanes >= 8 {
            *held = finish::<S>(simd, within_vector::<S>(simd, *held, 7, 4), 2);
        }
        if lanes >= 16 {
            *held = finish::<S>(simd, within_vector::<S>(simd, *held, 15, 8), 4);
        }
    }
    for level in 0..VECTORS.ilog2() {
        let size = 2 << level;
        for low in 0..VECTORS {
            if low & (size / 2) == 0 {
                let (a, b) = (held[low], held[low ^ (size - 1)].reverse());
                (held[low], held[low ^ (size - 1)]) = (a.min(b), a.max(b).reverse());
            }
        }
        for gap in (0..level).rev() {
            for low in 0..VECTORS {
                if low & 1 << gap == 0 {
                    let (a, b) = (held[low], held[low | 1 << gap]);
                    (held[low], held[low | 1 << gap]) = (a.min(b), a.max(b));
                }
            }
        }
        for held in &mut held {
            *held = finish::<S>(simd, *held, lanes / 2);
        }
    }
    for (at, held) in held.iter().enumerate() {
        held.store_slice(&mut sorted[at * lanes..][..lanes]);
        S::u32s::splat(simd, row).store_slice(&mut rows[at * lanes..][..lanes]);
    }
}

/// Puts each lane in order with the one whose number differs in the bits of `flip`, of which `top`
/// is the highest.
#[inline(always)]
fn within_vector<S: Simd>(simd: S, held: S::u32s, flip: usize, top: u32) -> S::u32s {
    let other = S::u32s::from_fn(
        simd,
        #[inline(always)]
        |lane| held[lane ^ flip],
    );
    let numbers = S::u32s::from_slice(simd, &LANE_NUMBERS[..S::u32s::LEN]);
    (numbers & top).simd_eq(0).select(held.min(other), held.max(other))
}

/// Sorts bitonic runs of twice `gap` lanes.
#[inline(always)]
fn finish<S: Simd>(simd: S, mut held: S::u32s, gap: usize) -> S::u32s {
    if gap >= 8 {
        held = within_vector::<S>(simd, held, 8, 8);
    }
    if gap >= 4 {
        held = within_vector::<S>(simd, held, 4, 4);
    }
    if gap >= 2 {
        held = within_vector::<S>(simd, held, 2, 2);
    }
    within_vector::<S>(simd, held, 1, 1)
}
