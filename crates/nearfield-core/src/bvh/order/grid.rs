//! One grid of cubes, whose cells put points in a rough order.

use rayon::prelude::*;

use super::{hilbert, radix};
use crate::geometry::points::Points;
use crate::geometry::{Bounds, LARGEST_COORDINATE, Vec3};
use crate::runtime::memory::collect_large;

/// A grid of cubes. A point beyond it falls into an outer cell.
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
    /// The bits of a cell number on each axis.
    pub const AXIS_BITS: u32 = hilbert::LEVELS;

    const LAST_CELL: u64 = (1 << Self::AXIS_BITS) - 1;

    /// The grid whose first and last cells are centred on the ends of a box.
    pub fn around(bounds: Bounds) -> Self {
        Self { origin: bounds.min, scale: Self::LAST_CELL as f64 / bounds.size().max_abs() }
    }

    /// The grid over a box and a little beyond.
    pub fn over(bulk: Bounds) -> Self {
        let margin = bulk.size() * 0.2;
        Self::around(Bounds { min: bulk.min - margin, max: bulk.max + margin })
    }

    /// The grid for a batch, or `None` if most points already follow a near one, as in a scan.
    pub fn unless_ordered(points: Points<'_>) -> Option<Self> {
        let bulk = Bounds::trimmed(&points.sample(256), Self::OUTLIERS);
        let near = bulk.size().max_abs() / 32.0;
        let steps = (1..points.len()).step_by((points.len() / 128) | 1);
        let is_jump = |&i: &usize| (points.at(i) - points.at(i - 1)).max_abs() > near;
        (4 * steps.clone().filter(is_jump).count() > steps.count()).then(|| Self::over(bulk))
    }

    /// The Hilbert code of a point's cell. Non-finite points come after all cells.
    #[cold]
    #[inline(never)]
    fn code(&self, point: Vec3) -> u32 {
        let cell = |position: f64| ((position + 0.5) as u64).min(Self::LAST_CELL) as usize;
        let cell = ((point - self.origin) * self.scale).to_array().map(cell);
        if point.is_finite() { hilbert::place(cell) << 1 } else { u32::MAX }
    }

    /// The code of the point with each index.
    pub(super) fn codes(&self, points: Points<'_>, indices: &[u32], codes: &mut [u32]) {
        // Added to a number, this leaves the nearest integer in the last bits, faster than a cast.
        const SHIFT: f64 = (3u64 << 51) as f64;
        // A point within the grid needs no more checks, unless the grid leaves the finite range.
        let reach = self.origin.max_abs() + 2.0 * Self::LAST_CELL as f64 / self.scale;
        let cells = if reach <= LARGEST_COORDINATE { Self::LAST_CELL + 1 } else { 0 };
        let code = |point: Vec3| {
            let cell = ((point - self.origin) * self.scale).to_array();
            let [x, y, z] = cell.map(|position| (position + SHIFT).to_bits() ^ SHIFT.to_bits());
            (x | y | z < cells).then(|| hilbert::place([x as usize, y as usize, z as usize]) << 1)
        };
        let pairs = codes.iter_mut().zip(indices.iter().map(|&index| index as usize));
        let again = |index| self.code(points.at(index));
        match points.as_rows() {
            Some(rows) => {
                pairs.for_each(|(slot, at)| *slot = code(rows[at]).unwrap_or_else(|| again(at)))
            }
            None => pairs
                .for_each(|(slot, at)| *slot = code(points.at(at)).unwrap_or_else(|| again(at))),
        }
    }

    /// The indices of fewer than 2^32 points, in the order of their cells.
    pub fn order(&self, points: Points<'_>) -> Vec<u32> {
        let mut indices = collect_large((0..points.len() as u32).into_par_iter());
        radix::sort(
            &mut indices,
            &|indices, codes| self.codes(points, indices, codes),
            usize::MAX,
            &|_, _| (),
        );
        indices
    }
}
