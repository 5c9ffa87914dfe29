//! A cell list of images, in whole numbers.
//!
//! Bins are as wide as the reach, and a quarter as long, so the candidates of a point are nine runs
//! of slots. A bin's place in the table is linear in its coordinates, modulo the table's length. For
//! a compact cloud that is a dense grid. For a surface, or a cloud with far outliers, it is a hash
//! that keeps runs together, and the table stays as small as the cloud.

use bytemuck::Zeroable;
use fearless_simd::prelude::*;

use super::images::{Images, TASK_POINTS};
use super::{Shared, Workers};
use crate::cloud::cell::UNDERFLOW_LENGTH;
use crate::geometry::{Bounds, Vec3};
use crate::runtime::cancel::polled;
use crate::runtime::prelude::*;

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
/// Larger coordinates would be rounded by more than a fraction of a unit. They are clamped, which
/// brings no points farther apart.
const MAX_UNITS: f64 = (1u64 << 49) as f64;
/// The points from which the bulk of a cloud is judged.
const BULK_SAMPLES: usize = 64;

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
    /// By slot: the bin, and the row of a point that is at home.
    places: Vec<[u32; 2]>,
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
    /// Whether no coordinate is clamped, and no difference overflows.
    is_faithful: bool,
}

impl Frame {
    fn new(images: &Images<'_>, reach: f64, workers: Workers) -> Self {
        let len = images.len();
        let all = std::sync::Mutex::new(Bounds::EMPTY);
        workers.each(len, TASK_POINTS, |ranks| {
            let own = Bounds::around(images.places(ranks).map(|place| place.0));
            let mut all = all.lock().unwrap_or_else(std::sync::PoisonError::into_inner);
            *all = all.union(own);
        });
        let bounds = all.into_inner().unwrap_or_else(std::sync::PoisonError::into_inner);
        let mut scale = (f64::from(1 << WIDTH_BITS) - UNIT_MARGIN) / reach;
        let is_faithful = bounds.size().max_abs() * scale < f64::from(1 << 30);
        let mut origin = bounds.min;
        if !is_faithful {
            let sample = |rank| images.places(rank..rank + 1).map(|place| place.0);
            let sample: Vec<_> =
                (0..len).step_by(len.div_ceil(BULK_SAMPLES)).flat_map(sample).collect();
            let bulk = Bounds::trimmed(&sample, 0.25);
            // Bins that are wider than the reach serve too, where units would not span the cloud.
            (origin, scale) = (bulk.centre(), scale.min(MAX_UNITS / 64.0 / bulk.size().max_abs()));
        }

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
    fn bin(&self, place: Vec3, row: u32) -> Binned {
        let Vec3 { x, y, z } = (place - self.origin) * self.scale;
        // SAFETY: the value is clamped, and no place or scale is NaN or infinite.
        let whole =
            |at: f64| unsafe { at.clamp(-MAX_UNITS, MAX_UNITS).floor().to_int_unchecked::<i64>() };
        let [x, y, z] = [whole(x), whole(y), whole(z)];
        let along = |at: i64, stride: u64| ((at >> WIDTH_BITS) as u64).wrapping_mul(stride);
        let [first, along_x, along_y] = self.strides;
        let column = along(x, along_x).wrapping_add(along(y, along_y)).wrapping_add(first);
        let bin = column.wrapping_add((z >> (WIDTH_BITS - SLICE_BITS)) as u64) & self.mask;
        Binned { units: [x as i32, y as i32, z as i32], bin: bin as u32, row }
    }
}

impl Grid {
    /// For the pairs within `radius`, whose images are within `reach` as they are placed.
    pub fn new(images: &Images<'_>, (radius, reach): (f64, f64), workers: Workers) -> Self {
        let len = images.len();
        let frame = Frame::new(images, reach, workers);
        let mut binned = large_zeroed::<Binned>(len);
        let shared = Shared::new(&mut binned);
        workers.each(len, TASK_POINTS, |ranks| {
            // SAFETY: each part comes up once.
            let own = unsafe { shared.part(ranks.clone()) };
            dispatch!(workers.simd.level, _ => for (own, (place, row)) in own.iter_mut().zip(images.places(ranks)) {
                *own = frame.bin(place, row);
            });
        });

        // A counting sort, after which each bin's start is back in its place.
        let mut starts = large_zeroed::<u32>(frame.bins + 1);
        polled(binned.iter()).for_each(|image| starts[image.bin as usize] += 1);
        let (mut end, mut fullest_bin) = (0, 0);
        for start in &mut starts {
            fullest_bin = fullest_bin.max(*start as usize);
            end += *start;
            *start = end;
        }
        let mut ranks = large_zeroed(len + PADDING);
        for (rank, image) in polled(binned.iter().enumerate().rev()) {
            starts[image.bin as usize] -= 1;
            ranks[starts[image.bin as usize] as usize] = rank as u32;
        }

        let mut units = [(); 3].map(|()| large_zeroed(len + PADDING));
        let mut places = large_zeroed(len);
        let (columns, shared) =
            (units.each_mut().map(|column| Shared::new(column)), Shared::new(&mut places));
        workers.each(len, TASK_POINTS, |slots| {
            // SAFETY: each part comes up once.
            let ([x, y, z], places) = unsafe {
                (
                    columns.each_ref().map(|column| column.part(slots.clone())),
                    shared.part(slots.clone()),
                )
            };
            for (at, &rank) in ranks[slots].iter().enumerate() {
                let Binned { units, bin, row } = binned[rank as usize];
                ([x[at], y[at], z[at]], places[at]) = (units, [bin, row]);
            }
        });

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
        Self {
            units,
            ranks,
            places,
            starts,
            runs: std::array::from_fn(run),
            limits_sq,
            fullest_bin,
        }
    }

    /// The number of slots.
    pub fn len(&self) -> usize {
        self.places.len()
    }

    /// A bound on the candidates of one point.
    pub fn most_candidates(&self) -> usize {
        self.len().min(9 * RUN_BINS as usize * self.fullest_bin)
    }

    #[inline(always)]
    pub fn rank(&self, slot: usize) -> u32 {
        self.ranks[slot]
    }

    #[inline(always)]
    pub fn row(&self, slot: usize) -> u32 {
        self.places[slot][1]
    }

    /// Has `take` look at the squared distances and the ranks of a slot's candidates, and at which of
    /// them count: all others if `is_full`, and else those of a higher rank.
    #[inline(always)]
    fn scan<S: Simd>(
        &self,
        simd: S,
        slot: usize,
        is_full: bool,
        mut take: impl FnMut(S::f32s, S::u32s, S::mask32s),
    ) {
        let lanes = S::u32s::LEN;
        let [x, y, z] = &self.units;
        let own = [
            S::i32s::splat(simd, x[slot]),
            S::i32s::splat(simd, y[slot]),
            S::i32s::splat(simd, z[slot]),
        ];
        // The ranks after its own come first, as the difference wraps around.
        let next = self.ranks[slot] + 1;
        let wanted = if is_full { u32::MAX } else { u32::MAX - next };
        let numbers = S::u32s::from_fn(simd, |lane| lane as u32);
        let (bin, bins) = (self.places[slot][0] as usize, self.starts.len() - 1);
        for &run in &self.runs {
            let from = bin + run as usize;
            let from = if from >= bins { from - bins } else { from };
            let mut to = from + RUN_BINS as usize;
            let (mut first, mut end) =
                (self.starts[from] as usize, self.starts[to.min(bins)] as usize);
            loop {
                // SAFETY: `first` is at most the number of slots, after which there is padding.
                let ([x, y, z], ranks) = unsafe {
                    let lanes = || first..first + lanes;
                    let units = [
                        x.get_unchecked(lanes()),
                        y.get_unchecked(lanes()),
                        z.get_unchecked(lanes()),
                    ];
                    (units, S::u32s::from_slice(simd, self.ranks.get_unchecked(lanes())))
                };
                let x: S::f32s = (S::i32s::from_slice(simd, x) - own[0]).to_float();
                let y: S::f32s = (S::i32s::from_slice(simd, y) - own[1]).to_float();
                let z: S::f32s = (S::i32s::from_slice(simd, z) - own[2]).to_float();
                let counts = numbers.simd_lt((end - first) as u32) & (ranks - next).simd_lt(wanted);
                take(z.mul_add(z, y.mul_add(y, x * x)), ranks, counts);
                first += lanes;
                if first >= end {
                    if to <= bins {
                        break;
                    }
                    // A run of a hashed table may go on at its start.
                    to -= bins;
                    (first, end) = (0, self.starts[to] as usize);
                }
            }
        }
    }

    /// The number of a slot's pairs, unless a candidate is too near the radius to tell.
    #[inline(always)]
    pub fn count<S: Simd>(&self, simd: S, slot: usize, is_full: bool) -> Option<usize> {
        let mut counts = [0; 2];
        self.scan(
            simd,
            slot,
            is_full,
            #[inline(always)]
            |distance_sq, _, wanted| {
                for (count, limit_sq) in counts.iter_mut().zip(self.limits_sq) {
                    *count +=
                        (distance_sq.simd_le(limit_sq) & wanted).to_bitmask().count_ones() as usize;
                }
            },
        );
        (counts[0] == counts[1]).then_some(counts[0])
    }

    /// Puts the ranks of a slot's candidates at the start of a list, with [`PADDING`] after them, and
    /// counts them.
    #[inline(always)]
    pub fn list<S: Simd>(&self, simd: S, slot: usize, is_full: bool, list: &mut Vec<u32>) -> usize {
        loop {
            let (mut len, room) = (0, list.len().max(16 * PADDING));
            list.resize(room, 0);
            let last = room - PADDING;
            let list_start = list.as_mut_slice();
            self.scan(
                simd,
                slot,
                is_full,
                #[inline(always)]
                |distance_sq, ranks, wanted| {
                    let is_near = distance_sq.simd_le(self.limits_sq[1]) & wanted;
                    ranks
                        .compress(is_near)
                        .store_slice(&mut list_start[len.min(last)..][..S::u32s::LEN]);
                    len += is_near.to_bitmask().count_ones() as usize;
                },
            );
            if len <= last {
                return len;
            }
            *list = large_zeroed(2 * len + PADDING);
        }
    }
}
