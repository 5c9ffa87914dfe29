//! The differences in the cells that the user gets.

use std::ops::AddAssign;

use nearfield_io::Staged;
use nearfield_io::raster::{Band, RasterLayout, RasterWriter};

use super::grid::Grid;
use super::lattice::Lattice;
use super::surface::Surface;
use crate::base::{Error, FileError, Threads};
use crate::files::{Crs, Polygon, Unit};

#[derive(Clone, Copy, Default)]
struct Sums {
    difference: f64,
    count: u32,
    significant: u32,
}

impl AddAssign for Sums {
    fn add_assign(&mut self, other: Self) {
        self.difference += other.difference;
        self.count += other.count;
        self.significant += other.significant;
    }
}

pub struct DifferenceRaster {
    pub grid: Grid,
    /// The mean of after less before, or NaN for a cell that is mostly unmeasured.
    pub values: Vec<f32>,
    /// Whether most of a cell counts as cut or fill.
    pub significant: Vec<bool>,
}

impl DifferenceRaster {
    pub fn sample(
        surfaces: &[Surface; 2],
        lattice: &Lattice,
        polygon: Option<&Polygon>,
        is_significant: impl Fn([f64; 2]) -> bool + Sync,
        threads: Threads,
    ) -> Result<Self, Error> {
        let sums = lattice.sum(surfaces, threads, |sums: &mut Sums, place, [before, after]| {
            let difference = after.height - before.height;
            if difference.is_finite() && polygon.is_none_or(|polygon| polygon.contains(place)) {
                *sums += Sums { difference, count: 1, significant: is_significant(place).into() };
            }
        })?;
        // The fullest cell is the measure, since a cell may be wider than all the ground.
        let least = sums.iter().map(|own| own.count).max().unwrap_or(0).div_ceil(2).max(1);
        let mean = |own: &Sums| match own.count >= least {
            true => (own.difference / f64::from(own.count)) as f32,
            false => f32::NAN,
        };
        let is_marked = |own: &Sums| own.count >= least && 2 * own.significant >= own.count;
        Ok(Self {
            grid: lattice.grid,
            values: sums.iter().map(mean).collect(),
            significant: sums.iter().map(is_marked).collect(),
        })
    }

    /// Writes the values, and a second band with 1 for significant change and 0 for none.
    pub fn stage(
        self,
        writer: RasterWriter,
        crs: Option<&Crs>,
        unit: Option<Unit>,
    ) -> Result<Staged, FileError> {
        let Self { grid: Grid { north_west, cell, columns, rows }, values, significant } = self;
        let mark = |(value, is): (&f32, bool)| if value.is_nan() { f32::NAN } else { is.into() };
        let marks = values.iter().zip(significant).map(mark).collect();
        let bands = [
            Band { name: "after less before".into(), unit, values },
            Band { name: "significant change".into(), unit: None, values: marks },
        ];
        writer.stage(&RasterLayout::north_up(north_west, cell, columns, rows), crs, &bands)
    }
}
