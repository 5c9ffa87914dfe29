//! A cell list of images, in whole numbers.
//!
//! Bins are as wide as the reach, and a quarter as long, so the candidates of a point are nine runs
//! of slots. A bin's place in the table is linear in its coordinates, modulo the table's length. For
//! a compact cloud that is a dense grid. For a surface, or a cloud with far outliers, it is a hash
//! that keeps runs together, and the table stays as small as the cloud.

use std::ops::Range;

use bytemuck::Zeroable;
use fearless_simd::prelude::*;

use super::images::{Images, NOT_HOME};
use super::{Shared, Workers, light_task_len};
use crate::cloud::cell::UNDERFLOW_LENGTH;
use crate::geometry::Vec3;
use crate::runtime::cancel::poll;
use crate::runtime::prelude::*;
use crate::runtime::shortage::grow;

/// The lanes of the widest vector, which may be read or written past the end of a list.
pub const PADDING: usize = 16;
/// A bin is two to the power of so many units wide.
const WIDTH_BITS: u32 = 16;
/// It is two to the power of so many times as wide as it is long.
const SLICE_BITS: u32 = 2;
/// The bins of a run.
const RUN_BINS: u64 = 2 * (1 << SLICE_BITS) + 1;
/// What whole numbers and float32 can add to a distance, in units.
const UNIT_MARGIN: f64 = 3.0;
/// Larger coordinates would be rounded by more than a fraction of a unit, so they are taken modulo
/// this. It is a multiple of the periods of the units and of any table, so neighbours stay together.
const PERIOD_UNITS: f64 = (1u64 << 47) as f64;
/// Narrower bins would only make that remainder slow, as for a radius of zero.
const MIN_WIDTH: f64 = 1e-40;
/// More than the parts of nine runs.
const QUEUE: usize = 16;
pub const LANE_NUMBERS: [u32; PADDING] = [0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15];

/// A point's own image in the tile.
#[derive(Clone, Copy, Zeroable)]
pub struct Home {
    slot: u32,
    bin: u32,
    /// The point's index.
    pub row: u32,
}

#[derive(Clone, Copy, Zeroable)]
struct Binned {
    units: [i32; 3],
    bin: u32,
    row: u32,
}

pub struct Grid {
    /// By slot: the coordinates in units, modulo 2^32, and the rank. They have [`PADDING`].
    units: [Vec<i32>; 3],
    ranks: Vec<u32>,
    /// Of each finite point, by slot.
    pub homes: Vec<Home>,
    /// The first slot of each bin, and then the end.
    starts: Vec<u32>,
    /// From a bin to the first of each run, modulo the table's length.
    runs: [u32; 9],
    /// A candidate within the first of these squares is a pair, and one beyond the second is none.
    limits_sq: [f32; 2],
    fullest_bin: usize,
}

/// Turns places into units and bins.
struct Frame {
    origin: Vec3,
    scale: f64,
    /// The bin of the origin, and from one bin to the next along x and y.
    strides: [u64; 3],
    /// A power of two, unless the grid is dense.
    bins: usize,
    mask: u64,
    /// Whether no difference of units wraps around.
    is_faithful: bool,
}

impl Frame {
    fn new(images: &Images<'_>, reach: f64) -> Self {
        let len = images.len();
        let bounds = images.bounds;
        let scale = (f64::from(1 << WIDTH_BITS) - UNIT_MARGIN) / reach.max(MIN_WIDTH);
        let is_faithful = bounds.size().max_abs() * scale < f64::from(1 << 30);
        let origin = if is_faithful { bounds.min } else { Vec3::ZERO };

        let [x, y, z] = (bounds.size() * (scale / f64::from(1 << WIDTH_BITS))).to_array();
        let sides = [x + 3.0, y + 3.0, (z + 2.0) * f64::from(1 << SLICE_BITS) + 1.0].map(f64::ceil);
        let dense = sides.iter().product::<f64>();
        let hashed = (4 * len).clamp(1 << 10, 1 << 31).next_power_of_two();
        if is_faithful && dense <= 1.5 * hashed as f64 {
            let (along_x, along_y) = ((sides[1] * sides[2]) as u64, sides[2] as u64);
            let strides = [along_x + along_y + RUN_BINS / 2, along_x, along_y];
            return Self {
                origin,
                scale,
                strides,
                bins: dense as usize,
                mask: u64::MAX,
                is_faithful,
            };
        }
        // The powers of the plastic number spread a plane's bins evenly, and keep the runs apart.
        let [along_x, along_y] = [0.754_877_666_246_692_7, 0.569_840_290_998_053_2]
            .map(|share: f64| (share * hashed as f64) as u64 | 1);
        let strides = [0, along_x, along_y];
        Self { origin, scale, strides, bins: hashed, mask: hashed as u64 - 1, is_faithful }
    }

    #[inline(always)]
    fn units(&self, at: f64) -> i64 {
        let mut units = at * self.scale;
        if units.abs() > PERIOD_UNITS {
            units = at % (PERIOD_UNITS / self.scale) * self.scale;
        }
        // SAFETY: no place or scale is NaN or infinite, so this is within about a period of zero.
        unsafe { units.floor().to_int_unchecked() }
    }

    #[inline(always)]
    fn bin(&self, place: Vec3, row: u32) -> Binned {
        let Vec3 { x, y, z } = place - self.origin;
        let [x, y, z] = [self.units(x), self.units(y), self.units(z)];
        let along = |at: i64, stride: u64| ((at >> WIDTH_BITS) as u64).wrapping_mul(stride);
        let [first, along_x, along_y] = self.strides;
        let column = along(x, along_x).wrapping_add(along(y, along_y)).wrapping_add(first);
        let bin = column.wrapping_add((z >> (WIDTH_BITS - SLICE_BITS)) as u64) & self.mask;
        Binned { units: [x as i32, y as i32, z as i32], bin: bin as u32, row }
    }
}

/// `0..len` in parts, between which the calling thread may be cancelled.
fn polled_parts(len: usize) -> impl Iterator<Item = Range<usize>> {
    const PART: usize = 1 << 20;
    (0..len).step_by(PART).map(move |start| start..len.min(start + PART)).inspect(|_| poll())
}

impl Grid {
    /// For the pairs within `radius`, whose images are within `reach` as they are placed.
    pub fn new(images: &Images<'_>, (radius, reach): (f64, f64), workers: Workers) -> Self {
        let len = images.len();
        let task_len = light_task_len(len);
        let frame = Frame::new(images, reach);
        let mut binned = large_zeroed::<Binned>(len);
        let shared = Shared::new(&mut binned);
        workers.each(len, task_len, |ranks| {
            // SAFETY: each part comes up once.
            let own = unsafe { shared.part(ranks.clone()) };
            dispatch!(workers.simd.level, _ => for (at, own) in own.iter_mut().enumerate() {
                let (place, row) = images.place(ranks.start + at);
                *own = frame.bin(place, row);
            });
        });

        // A counting sort, after which each bin's start is back in its place.
        let mut starts = large_zeroed::<u32>(frame.bins + 1);
        for part in polled_parts(len) {
            binned[part].iter().for_each(|image| starts[image.bin as usize] += 1);
        }
        let (mut end, mut fullest_bin) = (0, 0);
        for start in &mut starts {
            fullest_bin = fullest_bin.max(*start as usize);
            end += *start;
            *start = end;
        }
        let mut ranks = large_zeroed(len + PADDING);
        for part in polled_parts(len) {
            for rank in part {
                let start = &mut starts[binned[rank].bin as usize];
                *start -= 1;
                ranks[*start as usize] = rank as u32;
            }
        }

        let mut units = [(); 3].map(|()| large_zeroed(len + PADDING));
        let columns = units.each_mut().map(|column| Shared::new(column));
        // Each task's homes start where its slots do, until they are moved together.
        let mut homes = large_zeroed::<Home>(len);
        let mut ends = vec![0; len.div_ceil(task_len)];
        let (shared, shared_ends) = (Shared::new(&mut homes), Shared::new(&mut ends));
        workers.each(len, task_len, |slots| {
            let (part, task) = (|| slots.clone(), slots.start / task_len);
            // SAFETY: each part comes up once.
            let ([x, y, z], homes, end) = unsafe {
                let units =
                    [columns[0].part(part()), columns[1].part(part()), columns[2].part(part())];
                (units, shared.part(part()), shared_ends.part(task..task + 1))
            };
            let mut found = 0;
            for (at, &rank) in ranks[part()].iter().enumerate() {
                let Binned { units, bin, row } = binned[rank as usize];
                [x[at], y[at], z[at]] = units;
                homes[found] = Home { slot: (slots.start + at) as u32, bin, row };
                found += usize::from(row != NOT_HOME);
            }
            end[0] = slots.start + found;
        });
        let mut kept = 0;
        for (start, end) in (0..len).step_by(task_len).zip(ends) {
            homes.copy_within(start..end, kept);
            kept += end - start;
        }
        homes.truncate(kept);

        let run = |number: usize| {
            let [x, y] = [number as i64 / 3 - 1, number as i64 % 3 - 1];
            let offset = x * frame.strides[1] as i64 + y * frame.strides[2] as i64;
            (offset - RUN_BINS as i64 / 2).rem_euclid(frame.bins as i64) as u32
        };
        let limits = match radius.is_finite() {
            true => [
                (2.0 * radius - reach) * frame.scale - UNIT_MARGIN,
                reach * frame.scale + UNIT_MARGIN,
            ],
            false => [UNIT_MARGIN; 2],
        };
        let is_sure = frame.is_faithful && limits[0] > 0.0 && radius > UNDERFLOW_LENGTH;
        let [inner_sq, outer_sq] = limits.map(|limit| (limit * limit) as f32);
        let limits_sq = [if is_sure { inner_sq } else { -1.0 }, outer_sq];
        Self { units, ranks, homes, starts, runs: std::array::from_fn(run), limits_sq, fullest_bin }
    }

    /// A bound on the candidates of one point.
    pub fn most_candidates(&self) -> usize {
        self.ranks.len().min(9 * RUN_BINS as usize * self.fullest_bin)
    }

    /// Writes the ranks of a point's candidates to a `list` from `start` on: all others if `is_full`,
    /// and else those of a higher rank. Gives their number, and whether all are surely within the
    /// radius. The list grows to have [`PADDING`] after them.
    #[inline(always)]
    pub fn list<S: Simd>(
        &self,
        simd: S,
        home: Home,
        is_full: bool,
        list: &mut Vec<u32>,
        start: usize,
    ) -> (usize, bool) {
        let (lanes, slot, [x, y, z]) = (S::u32s::LEN as u32, home.slot as usize, &self.units);
        let next = self.ranks[slot] + 1;
        let mut scan = Scan::<S> {
            columns: ([x, y, z], &self.ranks),
            own: [
                S::i32s::splat(simd, x[slot]),
                S::i32s::splat(simd, y[slot]),
                S::i32s::splat(simd, z[slot]),
            ],
            next: S::u32s::splat(simd, next),
            wanted: S::u32s::splat(simd, if is_full { u32::MAX } else { u32::MAX - next }),
            outer_sq: S::f32s::splat(simd, self.limits_sq[1]),
            farthest_sq: S::f32s::splat(simd, -1.0),
            end: start,
        };
        // Most runs fit in a vector. The rest of each goes to the back of a queue, so that only the
        // last vector of all mispredicts.
        let (mut queue, mut queued, mut left) = ([[0u32; 2]; QUEUE], 0, 0);
        let (starts, bins) = (self.starts.as_slice(), self.starts.len() - 1);
        let room = with_room(list, start + (self.runs.len() + 1) * PADDING);
        for &run in &self.runs {
            let from = home.bin as usize + run as usize;
            let from = from.min(from.wrapping_sub(bins));
            let mut to = from + RUN_BINS as usize;
            // A run of a hashed table may go on at its start.
            if to > bins {
                let end = starts[to - bins];
                (queue[queued % QUEUE], queued, left, to) =
                    ([0, end], queued + 1, left + end as usize, bins);
            }
            // SAFETY: a bin and a run are each below the number of bins. No start is beyond the
            // slots, and the list has room for a vector of each run.
            let (first, end) = unsafe {
                let (first, end) = (*starts.get_unchecked(from), *starts.get_unchecked(to));
                scan.take(simd, first, end, room);
                (first, end)
            };
            queue[queued % QUEUE] = [first + lanes, end];
            (queued, left) =
                (queued + usize::from(first + lanes < end), left + (end - first) as usize);
        }
        let (room, mut taken) = (with_room(list, start + left + PADDING), 0);
        while taken < queued {
            let [first, end] = queue[taken % QUEUE];
            queue[queued % QUEUE] = [first + lanes, end];
            (taken, queued) = (taken + 1, queued + usize::from(first + lanes < end));
            // SAFETY: the run is within the slots, and the list has room for all of every run.
            unsafe { scan.take(simd, first, end, room) };
        }
        (scan.end - start, !scan.farthest_sq.simd_gt(self.limits_sq[0]).any_true())
    }
}

#[inline(always)]
fn with_room(list: &mut Vec<u32>, len: usize) -> &mut [u32] {
    if list.len() < len {
        let more = len + len / 2 - list.len();
        grow(list, more).unwrap_or_else(|shortage| shortage.raise());
        list.resize(list.len() + more, 0);
    }
    list
}

/// One point's search through its runs.
struct Scan<'a, S: Simd> {
    columns: ([&'a [i32]; 3], &'a [u32]),
    own: [S::i32s; 3],
    /// The rank after its own, and how many from there on are wanted. The difference wraps around.
    next: S::u32s,
    wanted: S::u32s,
    outer_sq: S::f32s,
    /// Of the candidates in each lane.
    farthest_sq: S::f32s,
    /// That of the list.
    end: usize,
}

impl<S: Simd> Scan<'_, S> {
    /// Lists the candidates in the vector of slots from `first` on, of those before `end`.
    ///
    /// # Safety
    /// `first` must be at most the number of slots, and the list have room for a vector more.
    #[inline(always)]
    unsafe fn take(&mut self, simd: S, first: u32, end: u32, list: &mut [u32]) {
        let (lanes, ([x, y, z], ranks)) = (S::u32s::LEN, self.columns);
        let slots = || first as usize..first as usize + lanes;
        // SAFETY: the columns have padding, and the caller answers for the rest.
        let ([x, y, z], ranks, room) = unsafe {
            let units =
                [x.get_unchecked(slots()), y.get_unchecked(slots()), z.get_unchecked(slots())];
            (
                units,
                ranks.get_unchecked(slots()),
                list.get_unchecked_mut(self.end..self.end + lanes),
            )
        };
        let x: S::f32s = (S::i32s::from_slice(simd, x) - self.own[0]).to_float();
        let y: S::f32s = (S::i32s::from_slice(simd, y) - self.own[1]).to_float();
        let z: S::f32s = (S::i32s::from_slice(simd, z) - self.own[2]).to_float();
        let (distance_sq, ranks) =
            (z.mul_add(z, y.mul_add(y, x * x)), S::u32s::from_slice(simd, ranks));
        let is_in_run = S::u32s::from_slice(simd, &LANE_NUMBERS[..lanes]).simd_lt(end - first);
        let is_near = is_in_run
            & (ranks - self.next).simd_lt(self.wanted)
            & distance_sq.simd_le(self.outer_sq);
        self.farthest_sq = is_near.select(self.farthest_sq.max(distance_sq), self.farthest_sq);
        ranks.compress(is_near).store_slice(room);
        self.end += is_near.to_bitmask().count_ones() as usize;
    }
}
