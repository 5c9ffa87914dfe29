//! Orders a batch along a Morton curve, so that consecutive queries walk the same part of a tree.

use rayon::prelude::*;

use crate::geometry::{Bounds, Vec3};
use crate::points::Points;

/// The bits of a cell number on each axis.
pub const AXIS_BITS: u32 = 10;
/// The leading bits of a code, by which one counting pass forms buckets that fit in a cache.
const BUCKET_BITS: u32 = 9;
const INNER_BITS: u32 = 3 * AXIS_BITS - BUCKET_BITS;

/// A grid of cubes over the bulk of a batch. Outliers fall into its outer cells.
#[derive(Clone, Copy, Debug)]
pub struct Grid {
    /// The lowest corner.
    pub origin: Vec3,
    /// Cells in one unit of the input.
    pub scale: f64,
}

impl Grid {
    /// The share of points, at each end of an axis, that does not count as the bulk.
    pub const OUTLIERS: f64 = 0.02;

    /// The grid over a box and a little beyond.
    pub fn over(bulk: Bounds) -> Self {
        let scale = f64::from(1 << AXIS_BITS) / (1.4 * bulk.size().max_abs());
        Self { origin: bulk.min - bulk.size() * 0.2, scale }
    }

    /// The grid for a batch, or `None` if most points already follow a near one, as in a scan.
    pub fn unless_ordered(points: Points<'_>) -> Option<Self> {
        let bulk = Bounds::trimmed(&points.sample(256), Self::OUTLIERS);
        let near = bulk.size().max_abs() / 32.0;
        let steps = (1..points.len()).step_by((points.len() / 128) | 1);
        let is_jump = |&i: &usize| (points.at(i) - points.at(i - 1)).max_abs() > near;
        (4 * steps.clone().filter(is_jump).count() > steps.count()).then(|| Self::over(bulk))
    }

    #[inline(always)]
    fn code(&self, point: Vec3) -> u32 {
        let [x, y, z] = ((point - self.origin) * self.scale).to_array();
        spread(x) | spread(y) << 1 | spread(z) << 2
    }

    /// The indices of fewer than 2^32 points, in the order of their cells.
    pub fn order(&self, points: Points<'_>) -> Vec<u32> {
        // Each task sorts its own share into buckets; then each bucket is gathered and sorted.
        let share = points.len().div_ceil(2 * rayon::current_num_threads());
        let shares: Vec<Buckets> = ((0..points.len()).into_par_iter().step_by(share))
            .map(|start| {
                let indices = start..points.len().min(start + share);
                let entries: Vec<_> =
                    indices.map(|i| (self.code(points.at(i)), i as u32)).collect();
                Buckets::new(&entries, INNER_BITS, BUCKET_BITS)
            })
            .collect();

        let mut order = vec![0; points.len()];
        let mut rest = order.as_mut_slice();
        let size = |bucket| shares.iter().map(|share| share.get(bucket).len()).sum::<usize>();
        let targets: Vec<_> = (0..1 << BUCKET_BITS)
            .filter_map(|bucket| Some((bucket, rest.split_off_mut(..size(bucket))?)))
            .filter(|(_, target)| !target.is_empty())
            .collect();
        targets.into_par_iter().for_each(|(bucket, target)| {
            let mut entries: Vec<_> = shares.iter().flat_map(|s| s.get(bucket)).copied().collect();
            for shift in [0, INNER_BITS / 3, 2 * INNER_BITS / 3] {
                entries = Buckets::new(&entries, shift, INNER_BITS / 3).entries;
            }
            target.iter_mut().zip(entries).for_each(|(slot, (_, index))| *slot = index);
        });
        order
    }
}

/// A cell number with two zero bits after each of its bits. NaN falls into cell zero.
#[inline(always)]
fn spread(position: f64) -> u32 {
    let mut bits = (position as u32).min((1 << AXIS_BITS) - 1);
    bits = (bits | bits << 16) & 0x0300_00ff;
    bits = (bits | bits << 8) & 0x0300_f00f;
    bits = (bits | bits << 4) & 0x030c_30c3;
    (bits | bits << 2) & 0x0924_9249
}

/// Pairs of a code and an index, stably sorted by one digit of the code.
struct Buckets {
    entries: Vec<(u32, u32)>,
    ends: Vec<u32>,
}

impl Buckets {
    fn new(unsorted: &[(u32, u32)], shift: u32, bits: u32) -> Self {
        let digit = |code: u32| (code >> shift) as usize & ((1 << bits) - 1);
        let mut ends = vec![0u32; 1 << bits];
        unsorted.iter().for_each(|&(code, _)| ends[digit(code)] += 1);
        let mut total = 0;
        for count in &mut ends {
            (*count, total) = (total, total + *count);
        }
        let mut entries = vec![(0, 0); unsorted.len()];
        for &entry in unsorted {
            let cursor = &mut ends[digit(entry.0)];
            entries[*cursor as usize] = entry;
            *cursor += 1;
        }
        Self { entries, ends }
    }

    fn get(&self, bucket: usize) -> &[(u32, u32)] {
        let start = bucket.checked_sub(1).map_or(0, |previous| self.ends[previous]);
        &self.entries[start as usize..self.ends[bucket] as usize]
    }
}
