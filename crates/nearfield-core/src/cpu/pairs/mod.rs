//! All the pairs within a radius, by a cell list: one pass lists each point's partners, and the
//! next measures them into its row.
//!
//! [`images`] lists each point with its periodic images near the tile, in the order of a row of the
//! result, so an image's rank in that list is all that a row is sorted by. [`grid`] bins them, and
//! proposes candidates by whole numbers. Float64 decides.

mod grid;
mod images;

use std::ops::Range;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use fearless_simd::prelude::*;

use super::SimdLevel;
use crate::backend::{DeviceError, DeviceResult};
use crate::cloud::cell::Shift;
use crate::cloud::largest_square;
use crate::cloud::pairs::{Pairs, refuse_by_samples};
use crate::cloud::tiling::Tiling;
use crate::geometry::Vec3;
use crate::runtime::limits::has_room;
use crate::runtime::prelude::*;
use crate::runtime::shortage::{self, Shortage, grow};
use grid::{Grid, Home, PADDING};
use images::Images;

/// The points of a task: few enough that a small cloud has some for a thread that comes late.
const TASK_HOMES: Range<usize> = 64..2048;
/// The candidates that a task should have at most, as it cannot be cancelled.
const TASK_CANDIDATES: usize = 1 << 24;
/// Fewer pairs are soon listed, whether they fit or not.
const MIN_SAMPLED_CANDIDATES: usize = 1 << 27;
/// Longer rows are sorted by comparisons.
const MAX_RANKED: usize = 256;
/// Smaller results stay in the cache.
const MIN_PREFETCHED_PAIRS: usize = 1 << 16;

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

    #[inline(always)]
    fn prefetch(&self, range: Range<usize>) {
        let (first, last) = (
            self.0.wrapping_add(range.start).cast::<u8>(),
            self.0.wrapping_add(range.end).cast::<u8>(),
        );
        for line in 0..5 {
            prefetch_line(first.wrapping_add(64 * line).min(last));
        }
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
        let (offsets, lists) = search.list(points.len());
        search.fill(&offsets, &lists)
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
        let (len, is_sure) = loop {
            let found = self.grid.list(simd, home, is_full, &mut list[start..]);
            let needed = start + found.0 + PADDING;
            if needed <= list.len() {
                break found;
            }
            let more = needed + needed / 2 - list.len();
            grow(list, more).unwrap_or_else(|shortage| shortage.raise());
            list.resize(list.len() + more, 0);
        };
        if is_sure {
            return len;
        }
        let (own, ranks, mut kept) =
            (self.images.query(self.grid.rank(home)), &mut list[start..], 0);
        for at in 0..len {
            ranks[kept] = ranks[at];
            kept += usize::from(self.images.measure(&own, ranks[at]).0 <= self.limit_sq);
        }
        kept
    }

    /// Has `take` look at each task's number, its points with their numbers of partners, and the
    /// list of those. A `stride` above one takes a sample, both ways, whose partners are not kept.
    fn each_list(&self, stride: usize, take: &(dyn Fn(usize, &[(u32, u64)], Vec<u32>) + Sync)) {
        let (task_len, is_sample) = (self.task_len(), stride > 1);
        // The latest list tells how much room the next will need.
        let latest = AtomicU64::new(16 * task_len as u64);
        self.workers.each(self.grid.homes.len().div_ceil(stride), task_len, |numbers| {
            let (task, mut counts) = (numbers.start / task_len, Vec::with_capacity(numbers.len()));
            let (mut list, mut end) = (large_zeroed(latest.load(Relaxed) as usize + PADDING), 0);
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

    /// Where the row of each of `len` points starts, and then where the last one ends; and the
    /// partners that each task has found.
    fn list(&self, len: usize) -> (Vec<u64>, Vec<OnceLock<Vec<u32>>>) {
        let lengths = large_zeroed::<AtomicU64>(len + 1);
        let lists = vec![OnceLock::new(); self.grid.homes.len().div_ceil(self.task_len())];
        self.each_list(1, &|task, counts, list| {
            counts.iter().for_each(|&(row, count)| lengths[row as usize].store(count, Relaxed));
            lists[task].get_or_init(|| list);
        });
        let mut end = 0;
        let start = |length: AtomicU64| {
            let start = end;
            end += length.into_inner();
            start
        };
        (lengths.into_iter().map(start).collect(), lists)
    }

    fn fill(&self, offsets: &[u64], lists: &[OnceLock<Vec<u32>>]) -> Result<Pairs, Shortage> {
        let mut pairs = Pairs::zeroed(offsets[offsets.len() - 1] as usize)?;
        let columns = Columns {
            offsets,
            is_large: pairs.len() >= MIN_PREFETCHED_PAIRS,
            has_shifts: self.images.is_periodic(),
            first: Shared::new(&mut pairs.first),
            second: Shared::new(&mut pairs.second),
            distance: Shared::new(&mut pairs.distance),
            shift: Shared::new(&mut pairs.shift),
        };
        if columns.is_large {
            // SAFETY: each part comes up once.
            self.workers.each(pairs.len(), 1 << 18, |part| unsafe { columns.start(part) });
        }
        let task_len = self.task_len();
        self.workers.each(self.grid.homes.len(), task_len, |numbers| {
            let list = lists[numbers.start / task_len].get().expect("each task has listed");
            let homes = &self.grid.homes[numbers];
            // SAFETY: a point has one home.
            dispatch!(self.workers.simd.level, simd => unsafe { self.measure(simd, homes, list, &columns) });
        });
        Ok(pairs)
    }

    /// Fills the rows of some points, from the list of their partners.
    ///
    /// # Safety
    /// No other thread may use these rows.
    #[inline(always)]
    unsafe fn measure<S: Simd>(
        &self,
        simd: S,
        homes: &[Home],
        mut list: &[u32],
        columns: &Columns<'_>,
    ) {
        let (mut short, mut long) = ([0; MAX_RANKED + 1], Vec::new());
        for (at, &home) in homes.iter().enumerate() {
            let entries = columns.entries(home.row);
            let len = entries.len();
            if columns.is_large {
                columns.prefetch(&homes[at..]);
                list[len..].iter().take(len).for_each(|&rank| self.images.prefetch(rank));
            }
            let ranks = if len <= MAX_RANKED {
                rank_sort(simd, list, len, &mut short)
            } else {
                list[..len].clone_into(&mut long);
                long.sort_unstable();
                &long
            };
            list = &list[len..];
            let own = self.images.query(self.grid.rank(home));
            // SAFETY: the caller has these rows to itself, and rows do not overlap.
            let (first, second, distance, shift) = unsafe {
                let at = || entries.clone();
                let Columns { first, second, distance, shift, .. } = columns;
                (first.part(at()), second.part(at()), distance.part(at()), shift.part(at()))
            };
            for at in 0..len {
                let (distance_sq, index, found) = self.images.measure(&own, ranks[at]);
                (second[at], distance[at]) = (index.into(), distance_sq.sqrt());
                if !columns.is_large {
                    first[at] = home.row.into();
                }
                if columns.has_shifts {
                    shift[at] = found;
                }
            }
        }
    }
}

/// The arrays of a result while they are filled.
struct Columns<'a> {
    offsets: &'a [u64],
    /// Whether they are beyond the cache.
    is_large: bool,
    /// With no cell they stay zero, and pages that are never written cost nothing.
    has_shifts: bool,
    first: Shared<i64>,
    second: Shared<i64>,
    distance: Shared<f64>,
    shift: Shared<Shift>,
}

impl Columns<'_> {
    #[inline(always)]
    fn entries(&self, row: u32) -> Range<usize> {
        self.offsets[row as usize] as usize..self.offsets[row as usize + 1] as usize
    }

    /// Fills `first`, and touches the other pages. Rows are written all over, so threads would
    /// otherwise clear the same new pages at once.
    ///
    /// # Safety
    /// No other thread may use these entries.
    unsafe fn start(&self, part: Range<usize>) {
        let mut row = self.offsets.partition_point(|&start| start <= part.start as u64) - 1;
        let mut at = part.start;
        // SAFETY: the caller has the entries to itself.
        unsafe {
            while at < part.end {
                let end = part.end.min(self.offsets[row + 1] as usize);
                self.first.part(at..end).fill(row as i64);
                (at, row) = (end, row + 1);
            }
            for at in part.step_by(256) {
                self.second.part(at..at + 1).fill(-1);
                self.distance.part(at..at + 1).fill(-1.0);
                self.shift.part(at..at + usize::from(self.has_shifts)).fill([1; 3]);
            }
        }
    }

    /// Asks for the memory of the rows that come soon after the first of these.
    #[inline(always)]
    fn prefetch(&self, homes: &[Home]) {
        let ahead = |by: usize| homes[by.min(homes.len() - 1)].row;
        prefetch_line(&self.offsets[ahead(8) as usize]);
        self.second.prefetch(self.entries(ahead(3)));
        self.distance.prefetch(self.entries(ahead(3)));
        if self.has_shifts {
            self.shift.prefetch(self.entries(ahead(3)));
        }
    }
}

/// Sorts the first `len` of some distinct ranks, which have [`PADDING`] after them, by counting the
/// ranks below each. That has no branch on their values.
#[inline(always)]
fn rank_sort<'a, S: Simd>(
    simd: S,
    ranks: &[u32],
    len: usize,
    sorted: &'a mut [u32; MAX_RANKED + 1],
) -> &'a [u32] {
    let lanes = S::u32s::LEN;
    let numbers = S::u32s::from_slice(simd, &grid::LANE_NUMBERS[..lanes]);
    let mut first = 0;
    while first < len {
        let own = &ranks[first..][..lanes];
        let (held, mut places) = (S::u32s::from_slice(simd, own), S::u32s::splat(simd, 0));
        for &other in &ranks[..len] {
            places = held.simd_gt(other).select(places + 1, places);
        }
        // The lanes past the end all go to a spare place.
        let places = numbers
            .simd_lt((len - first) as u32)
            .select(places, S::u32s::splat(simd, MAX_RANKED as u32));
        for lane in 0..lanes {
            sorted[(places[lane] as usize).min(MAX_RANKED)] = own[lane];
        }
        first += lanes;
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
