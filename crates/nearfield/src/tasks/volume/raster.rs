//! The differences in the cells that the user gets.

use std::ops::AddAssign;

use super::grid::Grid;
use super::lattice::Lattice;
use super::surface::Surface;
use crate::base::{Error, Threads};
use crate::files::Polygon;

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

    /// 1 for significant change and 0 for none, with NaN for no data.
    pub fn marks(&self) -> Vec<f32> {
        let mark =
            |(value, &is): (&f32, &bool)| if value.is_nan() { f32::NAN } else { f32::from(is) };
        self.values.iter().zip(&self.significant).map(mark).collect()
    }
}
