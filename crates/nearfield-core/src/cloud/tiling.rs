//! How a cloud lies in its periodic cell. kernels/cloud/cell.cuh is the twin.
//!
//! A search runs over one tile of the cloud, once for each step that brings it near the query. The
//! tile is the cloud as it was given if that is about one cell large, wherever it is. Otherwise the
//! points are wrapped into one cell. Either way it only proposes images, within a margin.

use bytemuck::{Pod, Zeroable};

use super::cell::{Cell, Shift, StepBox, whole};
use crate::backend::DeviceResult;
use crate::geometry::{Bounds, Points, Vec3};
use crate::runtime::prelude::*;

/// The widest tile, in cells, that is not wrapped: particles drift a little between two wrappings.
const MAX_TILE: f64 = 1.25;

/// The box around the fractions of some finite points, and their largest coordinate.
#[derive(Clone, Copy)]
#[allow(missing_docs)]
pub struct Extent {
    pub fractions: Bounds,
    pub magnitude: f64,
}

impl Extent {
    /// Of those of the points that are finite.
    #[inline(always)]
    pub fn of(cell: &Cell, points: &[Vec3]) -> Self {
        let mut extent = Self { fractions: Bounds::EMPTY, magnitude: 0.0 };
        let mut around = Bounds::EMPTY;
        for &point in points.iter().filter(|point| point.is_finite()) {
            let at = cell.fractions(point);
            extent.fractions = extent.fractions.union(Bounds { min: at, max: at });
            around = around.union(Bounds { min: point, max: point });
        }
        if around != Bounds::EMPTY {
            extent.magnitude = around.min.max_abs().max(around.max.max_abs());
        }
        extent
    }
}

#[inline(always)]
fn steps_home(fraction: f64, half_size: f64) -> i32 {
    std::hint::select_unpredictable(fraction.abs() > half_size, whole(fraction), 0)
}

/// A cell, and the tile of a cloud in it.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct Tiling {
    /// The cell.
    pub cell: Cell,
    /// The middle of the tile, in fractions.
    pub centre: Vec3,
    /// Half of its size, in fractions.
    pub half_size: Vec3,
    /// The largest coordinate of the cloud.
    pub magnitude: f64,
    /// 1 if the tile differs from the cloud as it was given.
    pub is_wrapped: u64,
}

impl Tiling {
    /// The tiling of a cloud with no cell.
    pub const OPEN: Self = Self {
        cell: Cell::OPEN,
        centre: Vec3::ZERO,
        half_size: Vec3::ZERO,
        magnitude: 0.0,
        is_wrapped: 0,
    };

    /// For a cloud of this extent.
    pub fn new(cell: Cell, Extent { fractions, magnitude }: Extent) -> Self {
        if fractions == Bounds::EMPTY {
            return Self { cell, ..Self::OPEN };
        }
        let centre = fractions.centre();
        let [below, above] = [centre - fractions.min, fractions.max - centre].map(Vec3::to_array);
        let half = [0, 1, 2].map(|axis| below[axis].max(above[axis]));
        let is_wrapped = Vec3::from(half).max_abs() > MAX_TILE / 2.0;
        let half_size = half.map(|half| if is_wrapped { half.min(0.5) } else { half }).into();
        Self { cell, centre, half_size, magnitude, is_wrapped: is_wrapped.into() }
    }

    /// Whether the tile differs from the cloud as it was given.
    #[inline(always)]
    pub fn is_wrapped(&self) -> bool {
        self.is_wrapped != 0
    }

    /// The steps from the tile to a finite point.
    #[inline(always)]
    pub fn steps_to(&self, point: Vec3) -> Shift {
        let Vec3 { x, y, z } = self.cell.fractions(point) - self.centre;
        let half = self.half_size;
        [steps_home(x, half.x), steps_home(y, half.y), steps_home(z, half.z)]
    }

    /// The same as a shift.
    #[inline(always)]
    pub fn shift_to(&self, point: Vec3) -> Shift {
        self.cell.shift(self.steps_to(point))
    }

    /// About where a point's image in the tile is. One that is not finite stays so.
    #[inline(always)]
    pub fn wrap(&self, point: Vec3) -> Vec3 {
        if point.is_finite() { point - self.cell.translation(self.shift_to(point)) } else { point }
    }

    /// The same for many.
    pub fn wrap_all(&self, points: Points<'_>, threads: Threads) -> DeviceResult<Vec<Vec3>> {
        /// Fewer points are wrapped before the threads would have woken.
        const MIN_SHARED_POINTS: usize = 1 << 13;
        let wrap = |row| self.wrap(points.at(row));
        if points.len() < MIN_SHARED_POINTS {
            return Ok((0..points.len()).map(wrap).collect());
        }
        threads
            .run(|| collect_large((0..points.len()).into_par_iter().with_checkpoints().map(wrap)))
    }

    /// What rounding can add to a distance of up to `bound` from a query.
    #[inline(always)]
    pub fn margin(&self, query: Vec3, bound: f64) -> f64 {
        self.cell.margin(self.magnitude + query.max_abs(), bound)
    }

    /// The steps that could bring a point of the tile within `reach` of a query.
    #[inline(always)]
    pub fn steps_near(&self, query: Vec3, reach: f64) -> StepBox {
        let at = self.cell.fractions(query) - self.centre;
        self.cell.steps_into(Bounds { min: at - self.half_size, max: at + self.half_size }, reach)
    }

    /// The steps that could lead to one of a query's nearest images, if those are within `bound`.
    #[inline(always)]
    pub fn steps_of_nearest(&self, query: Vec3, nearest: &NearestImages, bound: f64) -> StepBox {
        // The tile's distances may be too short by one margin, and too long by another.
        let margins = 2.0 * self.margin(query, bound);
        let widest = self.cell.reach_aside(nearest.aside, bound);
        let mut reach = [widest + margins; 3];
        for ShortAxes { has, aside, slant } in &nearest.short {
            let along = self.cell.reach_aside(aside + slant * (widest + margins), bound) + margins;
            for axis in 0..3 {
                reach[axis] = if has[axis] && along < reach[axis] { along } else { reach[axis] };
            }
        }
        let at = self.cell.fractions(query) - self.centre;
        self.cell.steps_along(Bounds { min: at - self.half_size, max: at + self.half_size }, reach)
    }
}

/// Where the `k` nearest images of any one point can be from a query. In the vacuum of a long cell
/// that is far less along its short axes than their distance.
#[derive(Default)]
pub struct NearestImages {
    /// How many they are.
    pub k: usize,
    /// Their reach along all the periodic axes.
    aside: f64,
    /// The shortest axis, and the two shortest.
    short: [ShortAxes; 2],
}

#[derive(Default)]
struct ShortAxes {
    /// Which axes they are; none if they are not shorter than another.
    has: [bool; 3],
    /// The reach within their span.
    aside: f64,
    /// What each length of the reach across it adds to that, as the other vectors lean.
    slant: f64,
}

impl NearestImages {
    /// For a periodic cell.
    pub fn new(cell: &Cell, k: usize) -> Self {
        let sum = |axes: u32| cell.lengths[..axes as usize].iter().sum::<f64>();
        let aside = |axes: u32| sum(axes) / 2.0 + cell.spread(k, axes);
        let short = |axes: u32| {
            let [longest, next] = [axes - 1, axes].map(|at| cell.lengths[at as usize]);
            let is_short = |shift| next > longest && cell.translation(shift).length() <= longest;
            let has = cell.steps.map(is_short);
            // A reduced vector leans over the others by less than their lengths.
            let others = (0..3).filter(|&axis| !has[axis]).map(|axis| cell.dual_lengths[axis]);
            ShortAxes { has, aside: aside(axes), slant: sum(axes) * others.sum::<f64>() }
        };
        Self { k, aside: aside(cell.axes), short: [1, 2].map(short) }
    }
}
