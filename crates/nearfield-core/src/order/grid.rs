//! One grid of cubes, whose cells put points in a rough order.

use rayon::prelude::*;

use super::{hilbert, radix};
use crate::geometry::{Bounds, Vec3};
use crate::memory::collect_large;
use crate::points::Points;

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

    /// The smallest grid that holds a box.
    pub fn around(bounds: Bounds) -> Self {
        Self {
            origin: bounds.min,
            scale: f64::from(1 << Self::AXIS_BITS) / bounds.size().max_abs(),
        }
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

    /// The leading 31 bits of the place of a point's cell, and then a zero.
    #[inline(always)]
    pub(super) fn code(&self, point: Vec3) -> u32 {
        const LAST: f64 = ((1 << Grid::AXIS_BITS) - 1) as f64;
        // Added to a number, this leaves it in the last bits, which is faster than a cast.
        const SHIFT: f64 = (1u64 << 52) as f64;
        let cell = ((point - self.origin) * self.scale).to_array().map(|position| {
            let position = if position > 0.5 { position - 0.5 } else { 0.0 };
            (if position < LAST { position } else { LAST } + SHIFT).to_bits() as u32
        });
        (hilbert::place(cell) >> (3 * Self::AXIS_BITS - 32)) as u32 & !1
    }

    /// The indices of fewer than 2^32 points, in the order of their cells.
    pub fn order(&self, points: Points<'_>) -> Vec<u32> {
        let mut indices = collect_large((0..points.len() as u32).into_par_iter());
        radix::sort(
            &mut indices,
            |index| self.code(points.at(index as usize)),
            usize::MAX,
            &|_, _| (),
        );
        indices
    }
}
