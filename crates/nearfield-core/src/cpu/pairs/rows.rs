//! Sorts each point's partners, and measures them into the result from its start to its end.

use std::mem::MaybeUninit;
use std::ops::Range;

use fearless_simd::prelude::*;

use super::grid::PADDING;
use super::images::Images;
use super::network::network_sort;
use super::{Shared, Workers};
use crate::cloud::cell::Shift;
use crate::cloud::pairs::Pairs;
use crate::runtime::prelude::*;
use crate::runtime::shortage::Shortage;

/// The pairs that are sorted and then measured, unless one row has more.
const BATCH_PAIRS: usize = 1 << 10;
/// The most pairs of a task, which cannot be cancelled.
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
    first: Shared<MaybeUninit<i64>>,
    second: Shared<MaybeUninit<i64>>,
    distance: Shared<MaybeUninit<f64>>,
    /// Empty with no cell. The shifts then stay zero, and pages that are never written cost nothing.
    shift: Shared<MaybeUninit<Shift>>,
}

pub fn measure(
    images: &Images<'_>,
    partners: &Partners,
    workers: Workers,
) -> Result<Pairs, Shortage> {
    let starts = &partners.offsets[..partners.places.len()];
    let len = partners.entries(0..starts.len()).end;
    let mut pairs = Pairs::with_room(len, images.is_periodic())?;
    let columns = Columns {
        first: Shared::new(pairs.first.spare_capacity_mut()),
        second: Shared::new(pairs.second.spare_capacity_mut()),
        distance: Shared::new(pairs.distance.spare_capacity_mut()),
        shift: Shared::new(pairs.shift.spare_capacity_mut()),
    };
    // Tasks that run at once are far apart, or their threads would clear the same new huge pages.
    let (task_len, lanes) =
        ((len / 16).clamp(BATCH_PAIRS, MAX_TASK_PAIRS), workers.threads.count());
    let lane_tasks = len.div_ceil(task_len * lanes);
    workers.each(lanes * lane_tasks, 1, |turn| {
        let task = turn.start % lanes * lane_tasks + turn.start / lanes;
        let entries = len.min(task * task_len)..len.min((task + 1) * task_len);
        let row_at = |entry: usize| starts.partition_point(|&start| start < entry as u64);
        let (mut rows, mut batch) = (row_at(entries.start)..row_at(entries.end), Batch::default());
        dispatch!(workers.simd.level, simd => while !rows.is_empty() {
            let taken = batch.take(simd, partners, rows.clone());
            // SAFETY: a task has the rows that start among its entries.
            unsafe { batch.measure(simd, images, partners.entries(taken.clone()), &columns) };
            rows.start = taken.end;
        });
    });
    // SAFETY: every entry is in a row, and every row has been written.
    unsafe {
        pairs.first.set_len(len);
        pairs.second.set_len(len);
        pairs.distance.set_len(len);
        pairs.shift.set_len(len);
    }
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
        let (mut row, mut end) = (rows.start, 0);
        while row < rows.end && end < BATCH_PAIRS {
            prefetch_line(partners.from((row + AHEAD[0]).min(rows.end - 1)).as_ptr());
            let len = partners.entries(row..row + 1).len();
            if self.ranks.len() < end + len + AHEAD[1] + 8 * PADDING {
                let room = 2 * BATCH_PAIRS + len;
                self.rows.resize(room, 0);
                self.ranks.resize(room, 0);
            }
            let (rows, ranks) = (&mut self.rows[end..], &mut self.ranks[end..]);
            let (own, each) = ((partners.from(row), len), (row as u32, rows));
            match len.div_ceil(S::u32s::LEN) {
                0..=2 => network_sort::<S, 2>(simd, own, ranks, each),
                3..=4 => network_sort::<S, 4>(simd, own, ranks, each),
                5..=8 => network_sort::<S, 8>(simd, own, ranks, each),
                _ => {
                    ranks[..len].copy_from_slice(&own.0[..len]);
                    ranks[..len].sort_unstable();
                    each.1[..len].fill(row as u32);
                }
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
        let (len, has_shifts, ruler) = (entries.len(), images.is_periodic(), images.ruler());
        // SAFETY: the caller has the entries to itself.
        let (first, second, distance, shift) = unsafe {
            let (Columns { first, second, distance, shift }, own) = (columns, || entries.clone());
            (
                first.part(own()),
                second.part(own()),
                distance.part(own()),
                shift.part(if has_shifts { own() } else { 0..0 }),
            )
        };
        let (second, distance) = (&mut second[..len], &mut distance[..len]);
        let (rows, ranks, ahead) =
            (&self.rows[..len], &self.ranks[..len], &self.ranks[AHEAD[1]..][..len]);
        for at in 0..len {
            ruler.prefetch(ahead[at]);
            // SAFETY: these are the rows and the ranks of the partners.
            let (distance_sq, index, found) = unsafe { ruler.measure(rows[at], ranks[at]) };
            second[at].write(index.into());
            distance[at].write(distance_sq);
            if let Some(shift) = shift.get_mut(at) {
                shift.write(found);
            }
        }
        first.iter_mut().zip(rows).for_each(|(first, &row)| _ = first.write(row.into()));
        // SAFETY: they have just been written.
        let distance =
            unsafe { std::slice::from_raw_parts_mut(distance.as_mut_ptr().cast::<f64>(), len) };
        let mut vectors = distance.chunks_exact_mut(S::f64s::LEN);
        for lanes in &mut vectors {
            S::f64s::from_slice(simd, lanes).sqrt().store_slice(lanes);
        }
        vectors.into_remainder().iter_mut().for_each(|square| *square = square.sqrt());
    }
}
