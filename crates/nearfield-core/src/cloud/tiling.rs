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
fn steps_home(fraction: f64, home: f64) -> i32 {
    std::hint::select_unpredictable(fraction.abs() > home, whole(fraction), 0)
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
    /// A point that is more fractions from the centre is wrapped.
    pub home: f64,
}

impl Tiling {
    /// The tiling of a cloud with no cell.
    pub const OPEN: Self = Self {
        cell: Cell::OPEN,
        centre: Vec3::ZERO,
        half_size: Vec3::ZERO,
        magnitude: 0.0,
        home: MAX_TILE / 2.0,
    };

    /// For a cloud of this extent.
    pub fn new(cell: Cell, Extent { fractions, magnitude }: Extent) -> Self {
        if fractions == Bounds::EMPTY {
            return Self { cell, ..Self::OPEN };
        }
        let centre = fractions.centre();
        let [below, above] = [centre - fractions.min, fractions.max - centre].map(Vec3::to_array);
        let half = [0, 1, 2].map(|axis| below[axis].max(above[axis]));
        let home = if Vec3::from(half).max_abs() <= MAX_TILE / 2.0 { MAX_TILE / 2.0 } else { 0.5 };
        Self { cell, centre, half_size: half.map(|half| half.min(home)).into(), magnitude, home }
    }

    /// Whether the tile differs from the cloud as it was given.
    #[inline(always)]
    pub fn is_wrapped(&self) -> bool {
        self.home == 0.5
    }

    /// The steps from the tile to a finite point.
    #[inline(always)]
    pub fn steps_to(&self, point: Vec3) -> Shift {
        let Vec3 { x, y, z } = self.cell.fractions(point) - self.centre;
        [steps_home(x, self.home), steps_home(y, self.home), steps_home(z, self.home)]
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

    /// The `k` nearest images of any point are within this of a query, along the periodic axes.
    pub fn aside(&self, k: usize) -> f64 {
        self.cell.lengths.iter().sum::<f64>() / 2.0 + self.cell.spread(k)
    }
}
