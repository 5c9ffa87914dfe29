//! All the pairs within a radius, by a cell list: one pass lists each point's partners, and the
//! next measures them into its row.
//!
//! [`images`] lists each point with its periodic images near the tile, in the order of a row of the
//! result, so an image's rank in that list is all that a row is sorted by. [`grid`] bins them, and
//! proposes candidates by whole numbers. Float64 decides.

mod grid;
mod images;
mod network;
mod rows;

use std::ops::Range;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use fearless_simd::prelude::*;

use super::SimdLevel;
use crate::backend::{DeviceError, DeviceResult};
use crate::cloud::largest_square;
use crate::cloud::pairs::{Pairs, refuse_by_samples};
use crate::cloud::tiling::Tiling;
use crate::geometry::Vec3;
use crate::runtime::limits::has_room;
use crate::runtime::prelude::*;
use crate::runtime::shortage::{self, Shortage};
use grid::{Grid, Home, PADDING};
use images::Images;
use rows::Partners;

/// The points of a task: few enough that a small cloud has some for a thread that comes late.
const TASK_HOMES: Range<usize> = 64..2048;
/// The candidates that a task should have at most, as it cannot be cancelled.
const TASK_CANDIDATES: usize = 1 << 24;
/// Fewer pairs are soon listed, whether they fit or not.
const MIN_SAMPLED_CANDIDATES: usize = 1 << 27;

/// The items of a task, if each of `len` takes a few nanoseconds.
fn light_task_len(len: usize) -> usize {
    if len < 1 << 12 { 1 << 12 } else { (len / 16).clamp(1 << 9, 1 << 14) }
}

/// An array of which each task writes parts of its own.
#[derive(Clone, Copy)]
struct Shared<T>(*mut T, usize);

// SAFETY: `part` leaves it to callers to keep the threads apart.
unsafe impl<T: Send> Sync for Shared<T> {}

impl<T> Shared<T> {
    fn new(values: &mut [T]) -> Self {
        Self(values.as_mut_ptr(), values.len())
    }

    /// # Safety
    /// The array must be alive, and nothing else may use this part for as long as the result lives.
    #[inline(always)]
    unsafe fn part<'a>(&self, range: Range<usize>) -> &'a mut [T] {
        assert!(range.start <= range.end && range.end <= self.1);
        // SAFETY: the range is within the array, and the caller answers for the rest.
        unsafe { std::slice::from_raw_parts_mut(self.0.add(range.start), range.len()) }
    }
}

/// The threads and the instruction set of a call.
#[derive(Clone, Copy)]
struct Workers {
    threads: Threads,
    simd: SimdLevel,
}

impl Workers {
    /// Shares out `0..len`. The calling thread starts at once, as a small cloud is done before a
    /// pool would have woken.
    fn each(self, len: usize, task_len: usize, work: impl Fn(Range<usize>) + Sync) {
        let task = |number: usize| work(number * task_len..len.min((number + 1) * task_len));
        let outcome = self.threads.with_helpers(len.div_ceil(task_len), &task);
        outcome.unwrap_or_else(|shortage| shortage.raise());
    }
}

/// The pairs of `points` within `radius`: each once, unless `is_full`.
pub fn pairs(
    points: &[Vec3],
    tiling: &Tiling,
    (radius, is_full): (f64, bool),
    threads: Threads,
    simd: SimdLevel,
) -> DeviceResult<Pairs> {
    let workers = Workers { threads, simd };
    let find = || {
        let reach = radius + tiling.cell.margin(2.0 * tiling.magnitude, radius.min(1e300));
        let images = Images::new(points, tiling, reach, workers)?;
        if images.len() == 0 {
            return Ok(Pairs::default());
        }
        let grid = Grid::new(&images, (radius, reach), workers);
        let search = Search { images, grid, limit_sq: largest_square(radius), is_full, workers };
        let homes = search.grid.homes.len();
        if homes.saturating_mul(search.grid.most_candidates()) >= MIN_SAMPLED_CANDIDATES {
            let count_every = |stride| Ok::<_, Shortage>(search.count_every(stride));
            refuse_by_samples(homes, is_full, count_every, |bytes| Ok(has_room(bytes)))?;
        }
        let partners = search.list(points.len());
        rows::measure(&search.images, &partners, workers)
    };
    shortage::catch(find).and_then(|found| found).map_err(DeviceError::from)
}

/// Looks at a task's number, its points with their numbers of partners, and the list of those.
type TakeList<'a> = &'a (dyn Fn(usize, &[(u32, u64)], Vec<u32>) + Sync);

struct Search<'a> {
    images: Images<'a>,
    grid: Grid,
    limit_sq: f64,
    is_full: bool,
    workers: Workers,
}

impl Search<'_> {
    fn task_len(&self) -> usize {
        let fair = (self.grid.homes.len() / 256).clamp(TASK_HOMES.start, TASK_HOMES.end);
        fair.min(TASK_CANDIDATES / self.grid.most_candidates()).max(1)
    }

    /// Writes the ranks of a point's partners to a list from `start` on, in any order, and counts
    /// them. The list grows to have [`PADDING`] after them.
    #[inline(always)]
    fn partners<S: Simd>(
        &self,
        simd: S,
        home: Home,
        is_full: bool,
        list: &mut Vec<u32>,
        start: usize,
    ) -> usize {
        let (len, is_sure) = self.grid.list(simd, home, is_full, list, start);
        if is_sure {
            return len;
        }
        let (ranks, mut kept) = (&mut list[start..], 0);
        for at in 0..len {
            ranks[kept] = ranks[at];
            // SAFETY: the grid has given both.
            let (distance_sq, ..) = unsafe { self.images.ruler().measure(home.row, ranks[at]) };
            kept += usize::from(distance_sq <= self.limit_sq);
        }
        kept
    }

    /// A `stride` above one takes a sample, both ways, whose partners are not kept.
    fn each_list(&self, stride: usize, take: TakeList<'_>) {
        let (task_len, is_sample) = (self.task_len(), stride > 1);
        // The latest list tells how much room the next will need.
        let latest = AtomicU64::new(16 * task_len as u64);
        self.workers.each(self.grid.homes.len().div_ceil(stride), task_len, |numbers| {
            let (task, mut counts) = (numbers.start / task_len, Vec::with_capacity(numbers.len()));
            let (mut list, mut end) =
                (large_zeroed(latest.load(Relaxed) as usize + 32 * PADDING), 0);
            dispatch!(self.workers.simd.level, simd => for number in numbers {
                let home = self.grid.homes[number * stride];
                let count = self.partners(simd, home, self.is_full || is_sample, &mut list, end);
                counts.push((home.row, count as u64));
                end += if is_sample { 0 } else { count };
            });
            latest.store((end + end / 8) as u64, Relaxed);
            list.truncate(end + PADDING);
            take(task, &counts, list);
        });
    }

    fn count_every(&self, stride: usize) -> u64 {
        let total = AtomicU64::new(0);
        let sum = |counts: &[(u32, u64)]| counts.iter().map(|count| count.1).sum();
        self.each_list(stride, &|_, counts, _| _ = total.fetch_add(sum(counts), Relaxed));
        total.into_inner()
    }

    /// The partners of each of `len` points.
    fn list(&self, len: usize) -> Partners {
        let (mut offsets, mut places) = (large_zeroed::<u64>(len + 1), large_zeroed(len));
        let lists = vec![OnceLock::new(); self.grid.homes.len().div_ceil(self.task_len())];
        let shared = (Shared::new(&mut offsets[1..]), Shared::new(&mut places));
        self.each_list(1, &|task, counts, list| {
            let mut start = 0;
            for &(row, count) in counts {
                let own = || row as usize..row as usize + 1;
                // SAFETY: a point has one home.
                unsafe {
                    (shared.0.part(own())[0], shared.1.part(own())[0]) =
                        (count, [task as u32, start])
                };
                start += count as u32;
            }
            lists[task].get_or_init(|| list);
        });
        (0..len).for_each(|row| offsets[row + 1] += offsets[row]);
        let lists = lists.into_iter().map(|list| list.into_inner().unwrap_or_default()).collect();
        Partners { offsets, places, lists }
    }
}
