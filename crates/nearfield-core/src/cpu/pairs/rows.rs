//! Sorts each point's partners, and measures them into the result from its start to its end.

use std::ops::Range;

use fearless_simd::prelude::*;

use super::grid::{LANE_NUMBERS, PADDING};
use super::images::Images;
use super::{Shared, Workers};
use crate::cloud::cell::Shift;
use crate::cloud::pairs::Pairs;
use crate::runtime::prelude::*;
use crate::runtime::shortage::Shortage;

/// Longer rows are sorted by comparisons.
const MAX_RANKED: usize = 256;
/// The pairs that are sorted and then measured, unless one row has more.
const BATCH_PAIRS: usize = 1 << 10;
/// The most pairs of a task. Its part of each array is then a huge page, which no other thread clears.
const MAX_TASK_PAIRS: usize = 1 << 18;
/// How many rows, or pairs, ahead their memory is asked for.
const AHEAD: [usize; 2] = [8, 48];

/// The ranks of the images that each point is paired with.
pub struct Partners {
    /// Where each point's row of the result starts, and then where the last one ends.
    pub offsets: Vec<u64>,
    /// For each point, its list and its start there.
    pub places: Vec<[u32; 2]>,
    /// Each has [`PADDING`].
    pub lists: Vec<Vec<u32>>,
}

impl Partners {
    /// A row's partners, and then what follows them.
    #[inline(always)]
    fn from(&self, row: usize) -> &[u32] {
        let [list, start] = self.places[row];
        &self.lists[list as usize][start as usize..]
    }

    #[inline(always)]
    fn entries(&self, rows: Range<usize>) -> Range<usize> {
        self.offsets[rows.start] as usize..self.offsets[rows.end] as usize
    }
}

struct Columns {
    first: Shared<i64>,
    second: Shared<i64>,
    distance: Shared<f64>,
    shift: Shared<Shift>,
}

pub fn measure(
    images: &Images<'_>,
    partners: &Partners,
    workers: Workers,
) -> Result<Pairs, Shortage> {
    let starts = &partners.offsets[..partners.places.len()];
    let mut pairs = Pairs::zeroed(partners.entries(0..starts.len()).end)?;
    let columns = Columns {
        first: Shared::new(&mut pairs.first),
        second: Shared::new(&mut pairs.second),
        distance: Shared::new(&mut pairs.distance),
        shift: Shared::new(&mut pairs.shift),
    };
    let task_len = (pairs.len() / 16).clamp(BATCH_PAIRS, MAX_TASK_PAIRS);
    workers.each(pairs.len(), task_len, |entries| {
        let row_at = |entry: usize| starts.partition_point(|&start| start < entry as u64);
        let (mut rows, mut batch) = (row_at(entries.start)..row_at(entries.end), Batch::default());
        dispatch!(workers.simd.level, simd => while !rows.is_empty() {
            let taken = batch.take(simd, partners, rows.clone());
            // SAFETY: a task has the rows that start among its entries.
            unsafe { batch.measure(simd, images, partners.entries(taken.clone()), &columns) };
            rows.start = taken.end;
        });
    });
    Ok(pairs)
}

/// The pairs of some rows in their order, so that one loop measures them with no regard to rows.
#[derive(Default)]
struct Batch {
    rows: Vec<u32>,
    ranks: Vec<u32>,
}

impl Batch {
    /// Sorts the first of some rows, and says which.
    #[inline(always)]
    fn take<S: Simd>(&mut self, simd: S, partners: &Partners, rows: Range<usize>) -> Range<usize> {
        let (mut row, mut end, mut padded) = (rows.start, 0, [0; MAX_RANKED]);
        while row < rows.end && end < BATCH_PAIRS {
            prefetch_line(partners.from((row + AHEAD[0]).min(rows.end - 1)).as_ptr());
            let len = partners.entries(row..row + 1).len();
            if self.ranks.len() < end + len + AHEAD[1] + PADDING {
                let room = 2 * BATCH_PAIRS + len;
                self.rows.resize(room, 0);
                self.ranks.resize(room, 0);
            }
            let (rows, ranks) = (&mut self.rows[end..], &mut self.ranks[end..]);
            if len <= MAX_RANKED {
                rank_sort(simd, partners.from(row), len, ranks, (row as u32, rows), &mut padded);
            } else {
                ranks[..len].copy_from_slice(&partners.from(row)[..len]);
                ranks[..len].sort_unstable();
                rows[..len].fill(row as u32);
            }
            (row, end) = (row + 1, end + len);
        }
        rows.start..row
    }

    /// # Safety
    /// No other thread may use these entries.
    #[inline(always)]
    unsafe fn measure<S: Simd>(
        &self,
        simd: S,
        images: &Images<'_>,
        entries: Range<usize>,
        columns: &Columns,
    ) {
        let (len, at) = (entries.len(), || entries.clone());
        // SAFETY: the caller has the entries to itself.
        let (first, second, distance, shift) = unsafe {
            let Columns { first, second, distance, shift } = columns;
            (
                &mut first.part(at())[..len],
                &mut second.part(at())[..len],
                &mut distance.part(at())[..len],
                &mut shift.part(at())[..len],
            )
        };
        let (rows, ranks, ahead) =
            (&self.rows[..len], &self.ranks[..len], &self.ranks[AHEAD[1]..][..len]);
        // With no cell the shifts stay zero, and pages that are never written cost nothing.
        let (has_shifts, ruler) = (images.is_periodic(), images.ruler());
        for at in 0..len {
            ruler.prefetch(ahead[at]);
            // SAFETY: these are the rows and the ranks of the partners.
            let (distance_sq, index, found) = unsafe { ruler.measure(rows[at], ranks[at]) };
            (second[at], distance[at]) = (index.into(), distance_sq);
            if has_shifts {
                shift[at] = found;
            }
        }
        first.iter_mut().zip(rows).for_each(|(first, &row)| *first = row.into());
        let mut vectors = distance.chunks_exact_mut(S::f64s::LEN);
        for lanes in &mut vectors {
            S::f64s::from_slice(simd, lanes).sqrt().store_slice(lanes);
        }
        vectors.into_remainder().iter_mut().for_each(|square| *square = square.sqrt());
    }
}

/// Sorts the first `len` of some distinct ranks by counting those below each, which has no branch on
/// their values, and writes their `row` as often. All three lists have [`PADDING`].
#[inline(always)]
fn rank_sort<S: Simd>(
    simd: S,
    ranks: &[u32],
    len: usize,
    sorted: &mut [u32],
    (row, rows): (u32, &mut [u32]),
    padded: &mut [u32; MAX_RANKED],
) {
    let lanes = S::u32s::LEN;
    let numbers = S::u32s::from_slice(simd, &LANE_NUMBERS[..lanes]);
    let (sorted, blocks) = (&mut sorted[..=len], len.div_ceil(lanes));
    // What follows the row is below none of it, and goes to the place after the last.
    for first in (0..blocks).map(|block| block * lanes) {
        let own = S::u32s::from_slice(simd, &ranks[first..][..lanes]);
        let own = numbers.simd_lt((len - first) as u32).select(own, S::u32s::splat(simd, u32::MAX));
        own.store_slice(&mut padded[first..][..lanes]);
        S::u32s::splat(simd, row).store_slice(&mut rows[first..][..lanes]);
    }
    let padded = &padded[..blocks * lanes];
    for own in padded.chunks_exact(lanes) {
        let (held, mut places) = (S::u32s::from_slice(simd, own), [S::u32s::splat(simd, 0); 4]);
        for others in padded.chunks_exact(lanes) {
            for lane in 0..lanes {
                let sum = places[lane % 4];
                places[lane % 4] = held.simd_gt(others[lane]).select(sum + 1, sum);
            }
        }
        let places = places[0] + places[1] + (places[2] + places[3]);
        // The lanes are taken from memory, which is faster than out of the vector.
        for (&place, &rank) in std::hint::black_box(places.as_slice()).iter().zip(own) {
            // SAFETY: at most `len` ranks are below any other.
            unsafe { *sorted.get_unchecked_mut(place as usize) = rank };
        }
    }
}
