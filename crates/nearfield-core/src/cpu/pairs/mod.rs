//! All the pairs within a radius, by a cell list: a count pass, and then a fill pass.
//!
//! [`images`] lists each point with its periodic images near the tile, in the order of a row of the
//! result, so an image's rank in that list is all that a row is sorted by. [`grid`] bins them, and
//! proposes candidates by whole numbers. Float64 decides.

mod grid;
mod images;

use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use fearless_simd::prelude::*;

use super::SimdLevel;
use crate::backend::{DeviceError, DeviceResult};
use crate::cloud::largest_square;
use crate::cloud::pairs::{Pairs, refuse_by_samples};
use crate::cloud::tiling::Tiling;
use crate::geometry::Vec3;
use crate::runtime::limits::has_room;
use crate::runtime::memory::prefetch_line;
use crate::runtime::prelude::*;
use crate::runtime::shortage::{self, Shortage};
use grid::{Grid, PADDING};
use images::{Images, NOT_HOME};

/// The slots of a task: few enough that a small cloud has some for a thread that comes late.
const TASK_SLOTS: Range<usize> = 128..2048;
/// The candidates that a task should have at most, as it cannot be cancelled.
const TASK_CANDIDATES: usize = 1 << 24;
/// Longer rows are sorted by comparisons.
const MAX_RANKED: usize = 256;
/// Smaller results stay in the cache.
const MIN_PREFETCHED_PAIRS: usize = 1 << 16;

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

    #[inline(always)]
    fn prefetch(&self, range: Range<usize>) {
        let lines = range.clone().step_by(64 / size_of::<T>()).take(8);
        lines.chain([range.end]).for_each(|at| prefetch_line(self.0.wrapping_add(at)));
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
        let count_every = |stride| Ok::<_, Shortage>(search.count_every(stride));
        refuse_by_samples(search.grid.len(), is_full, count_every, |bytes| Ok(has_room(bytes)))?;
        search.fill(&search.offsets(points.len()))
    };
    shortage::catch(find).and_then(|found| found).map_err(DeviceError::from)
}

struct Search<'a> {
    images: Images<'a>,
    grid: Grid,
    limit_sq: f64,
    is_full: bool,
    workers: Workers,
}

impl Search<'_> {
    fn task_slots(&self) -> usize {
        let fair = (self.grid.len() / 256).clamp(TASK_SLOTS.start, TASK_SLOTS.end);
        fair.min(TASK_CANDIDATES / self.grid.most_candidates().max(1)).max(1)
    }

    /// Lists the ranks of the images that the point in a slot is paired with, in any order.
    /// If their number is `known`, as many candidates need no test.
    #[inline(always)]
    fn partners<'a, S: Simd>(
        &self,
        simd: S,
        (slot, is_full): (usize, bool),
        known: Option<usize>,
        ranks: &'a mut Vec<u32>,
    ) -> (&'a mut [u32], usize) {
        let mut len = self.grid.list(simd, slot, is_full, ranks);
        if known != Some(len) {
            let own = self.images.query(self.grid.rank(slot));
            let candidates = std::mem::take(&mut len);
            for at in 0..candidates {
                ranks[len] = ranks[at];
                len += usize::from(self.images.measure(&own, ranks[at]).0 <= self.limit_sq);
            }
        }
        (ranks, len)
    }

    #[inline(always)]
    fn count<S: Simd>(&self, simd: S, slot: usize, is_full: bool, ranks: &mut Vec<u32>) -> u64 {
        let sure = self.grid.count(simd, slot, is_full);
        (match sure {
            Some(count) => count,
            None => self.partners(simd, (slot, is_full), None, ranks).1,
        }) as u64
    }

    /// Has `take` add up what it finds for every so many slots that hold a point itself.
    fn each_count(&self, stride: usize, is_full: bool, take: &(dyn Fn(&[(u32, u64)]) + Sync)) {
        self.workers.each(self.grid.len().div_ceil(stride), self.task_slots(), |numbers| {
            let (mut ranks, mut counts) = (Vec::new(), Vec::with_capacity(numbers.len()));
            dispatch!(self.workers.simd.level, simd => for number in numbers {
                let slot = number * stride;
                if self.grid.row(slot) != NOT_HOME {
                    counts.push((self.grid.row(slot), self.count(simd, slot, is_full, &mut ranks)));
                }
            });
            take(&counts);
        });
    }

    fn count_every(&self, stride: usize) -> u64 {
        let total = AtomicU64::new(0);
        let sum = |counts: &[(u32, u64)]| counts.iter().map(|count| count.1).sum();
        self.each_count(stride, true, &|counts| _ = total.fetch_add(sum(counts), Relaxed));
        total.into_inner()
    }

    /// Where the row of each of `len` points starts, and then where the last one ends.
    fn offsets(&self, len: usize) -> Vec<u64> {
        let lengths = large_zeroed::<AtomicU64>(len + 1);
        self.each_count(1, self.is_full, &|counts| {
            counts.iter().for_each(|&(row, count)| lengths[row as usize].store(count, Relaxed));
        });
        let mut end = 0;
        let start = |length: AtomicU64| {
            let start = end;
            end += length.into_inner();
            start
        };
        lengths.into_iter().map(start).collect()
    }

    fn fill(&self, offsets: &[u64]) -> Result<Pairs, Shortage> {
        let mut pairs = Pairs::zeroed(offsets[offsets.len() - 1] as usize)?;
        let entries = |row: u32| offsets[row as usize] as usize..offsets[row as usize + 1] as usize;
        let is_large = pairs.len() >= MIN_PREFETCHED_PAIRS;
        let (first, second) = (Shared::new(&mut pairs.first), Shared::new(&mut pairs.second));
        let (distance, shift) = (Shared::new(&mut pairs.distance), Shared::new(&mut pairs.shift));
        let is_periodic = self.images.is_periodic();
        if is_large {
            // Rows are then written all over, and threads would clear the same new pages at once.
            self.workers.each(pairs.len(), 1 << 18, |part| {
                // SAFETY: each part comes up once.
                unsafe {
                    let mut row = offsets.partition_point(|&start| start <= part.start as u64) - 1;
                    let mut at = part.start;
                    while at < part.end {
                        let end = part.end.min(offsets[row + 1] as usize);
                        first.part(at..end).fill(row as i64);
                        (at, row) = (end, row + 1);
                    }
                    for at in part.step_by(256) {
                        second.part(at..at + 1)[0] = -1;
                        distance.part(at..at + 1)[0] = -1.0;
                        shift.part(at..at + usize::from(is_periodic)).fill([1; 3]);
                    }
                }
            });
        }
        self.workers.each(self.grid.len(), self.task_slots(), |slots| {
            let (mut ranks, mut sorted) = (Vec::new(), [0; MAX_RANKED + PADDING]);
            let mut homes = Vec::with_capacity(slots.len());
            homes.extend(slots.map(|slot| (slot, self.grid.row(slot))).filter(|own| own.1 != NOT_HOME));
            dispatch!(self.workers.simd.level, simd => for (at, &(slot, row)) in homes.iter().enumerate() {
                if is_large && let Some(&(_, next)) = homes.get(at + 2) {
                    prefetch_line(&offsets[homes[(at + 8).min(homes.len() - 1)].1 as usize]);
                    second.prefetch(entries(next));
                    distance.prefetch(entries(next));
                    if is_periodic {
                        shift.prefetch(entries(next));
                    }
                }
                let entries = entries(row);
                if entries.is_empty() {
                    continue;
                }
                let (ranks, len) =
                    self.partners(simd, (slot, self.is_full), Some(entries.len()), &mut ranks);
                let own = self.images.query(self.grid.rank(slot));
                // SAFETY: a point is at home in one slot, and rows do not overlap.
                let (first, second, distance, shift) = unsafe {
                    let at = || entries.clone();
                    (first.part(at()), second.part(at()), distance.part(at()), shift.part(at()))
                };
                if !is_large {
                    first.fill(row.into());
                }
                let columns = second.iter_mut().zip(distance).zip(shift);
                for (((second, distance), shift), &rank) in columns.zip(sort(simd, ranks, len, &mut sorted)) {
                    let (distance_sq, index, found) = self.images.measure(&own, rank);
                    (*second, *distance) = (index.into(), distance_sq.sqrt());
                    // Pages that are never written cost nothing.
                    if is_periodic {
                        *shift = found;
                    }
                }
            });
        });
        Ok(pairs)
    }
}

/// Sorts the first `len` of some distinct ranks, which have [`PADDING`] after them. A short list is
/// sorted by counting the ranks below each, which has no branch on their values.
#[inline(always)]
fn sort<'a, S: Simd>(
    simd: S,
    ranks: &'a mut [u32],
    len: usize,
    sorted: &'a mut [u32; MAX_RANKED + PADDING],
) -> &'a [u32] {
    if len > MAX_RANKED {
        ranks[..len].sort_unstable();
        return &ranks[..len];
    }
    // The lanes past the end then all go to the place after the last.
    ranks[len..][..PADDING].fill(u32::MAX);
    for first in (0..len).step_by(S::u32s::LEN) {
        let own = &ranks[first..][..S::u32s::LEN];
        let (lanes, mut places) = (S::u32s::from_slice(simd, own), S::u32s::splat(simd, 0));
        for &other in &ranks[..len] {
            places = lanes.simd_gt(other).select(places + 1, places);
        }
        for (&place, &rank) in places.as_slice().iter().zip(own) {
            sorted[place as usize] = rank;
        }
    }
    &sorted[..len]
}

impl Tiling {
    /// As [`pairs`].
    pub fn pairs(
        &self,
        points: &[Vec3],
        wanted: (f64, bool),
        threads: Threads,
        simd: SimdLevel,
    ) -> DeviceResult<Pairs> {
        pairs(points, self, wanted, threads, simd)
    }
}
