//! Integrates over a grid by sampling both surfaces at the same places.
//!
//! A difference is only ever taken at one place, so slope, a ragged border and a polygon's edge
//! cost no accuracy. The places form a lattice whose rows and columns are shifted by irrational
//! steps: an upright wall along an axis then splits them as it splits the area.

use std::ops::{AddAssign, Range};

use nearfield_core::runtime::parallel::*;

use super::grid::{Grid, Rect};
use super::surface::{Sample, Surface};
use crate::base::{Error, Threads, memory, progress};
use crate::device::Device;

/// The places of one task.
const BAND_LEN: usize = 1 << 15;
/// The tasks between two reports of progress.
const BATCH_LEN: usize = 64;
/// The golden ratio and the square root of two, less one.
const SHIFTS: [f64; 2] = [0.618_033_988_749_894_9, 0.414_213_562_373_095_1];

/// One place in each square of a grid's subdivision.
pub struct Lattice {
    pub grid: Grid,
    /// The places along a cell's side.
    per_side: usize,
    /// The squares that are sampled, counted from the grid's corner.
    pub columns: Range<usize>,
    rows: Range<usize>,
    /// For each of the columns, how far south its places lie in their squares.
    drops: Vec<f64>,
}

impl Lattice {
    /// Samples the part of a grid that is in `rect`, with places at most `pitch` apart.
    pub fn new(grid: Grid, rect: Rect, pitch: f64) -> Self {
        let per_side = ((grid.cell / pitch - 1e-6).ceil() as usize).max(1);
        let span = |from: f64, to: f64, cells: usize| {
            let [from, to] = [from, to].map(|length| length / grid.cell * per_side as f64);
            from as usize..(to.ceil() as usize).min(cells * per_side)
        };
        let [west, north] = grid.north_west;
        let columns = span(rect.min[0] - west, rect.max[0] - west, grid.columns);
        let rows = span(north - rect.max[1], north - rect.min[1], grid.rows);
        let drops = columns.clone().map(|column| shift(column, SHIFTS[1], per_side)).collect();
        Self { grid, per_side, columns, rows, drops }
    }

    pub fn pitch(&self) -> f64 {
        self.grid.cell / self.per_side as f64
    }

    /// The area that one place stands for.
    pub fn area(&self) -> f64 {
        self.pitch() * self.pitch()
    }

    /// A place in squares, east and south of the grid's corner.
    pub fn to_squares(&self, [x, y]: [f64; 2]) -> [f64; 2] {
        let [west, north] = self.grid.north_west;
        [(x - west) / self.pitch(), (north - y) / self.pitch()]
    }

    /// The places of a row in some of the columns, in squares.
    pub fn squares(&self, row: usize, columns: Range<usize>) -> impl Iterator<Item = [f64; 2]> {
        let east = shift(row, SHIFTS[0], self.per_side);
        let drop = |column: usize| self.drops[column - self.columns.start];
        columns.map(move |column| [column as f64 + east, row as f64 + drop(column)])
    }

    /// The places of a row, on the map.
    pub fn places(&self, row: usize) -> impl Iterator<Item = [f64; 2]> {
        let ([west, north], pitch) = (self.grid.north_west, self.pitch());
        let to_map = move |[east, south]: [f64; 2]| [west + east * pitch, north - south * pitch];
        self.squares(row, self.columns.clone()).map(to_map)
    }

    fn band_rows(&self) -> usize {
        BAND_LEN.div_ceil(self.columns.len().max(1))
    }

    /// The number of bands of rows, each of which is one task.
    pub fn bands(&self) -> usize {
        self.rows.len().div_ceil(self.band_rows())
    }

    /// The rows of a band.
    pub fn band(&self, band: usize) -> Range<usize> {
        let first = self.rows.start + band * self.band_rows();
        first..self.rows.end.min(first + self.band_rows())
    }

    /// The bands that have a place between two distances south, in squares.
    pub fn bands_between(&self, from: f64, to: f64) -> Range<usize> {
        let band = |south: f64| (south - self.rows.start as f64) / self.band_rows() as f64;
        band(from) as usize..((band(to) + 1.0) as usize).min(self.bands())
    }

    /// Hands each place to `add`, with its cell's sum and what each surface has there. The sums do
    /// not depend on the threads.
    pub fn sum<T: Copy + Default + AddAssign + Send>(
        &self,
        surfaces: &[Surface; 2],
        threads: Threads,
        add: impl Fn(&mut T, [f64; 2], [&Sample; 2]) + Sync,
    ) -> Result<Vec<T>, Error> {
        let Self { grid, per_side, .. } = *self;
        memory::require_for(grid.cells(), size_of::<T>(), "cells");
        let mut sums = vec![T::default(); grid.cells()];
        if self.columns.is_empty() {
            return Ok(sums);
        }
        let samplers = surfaces.each_ref().map(|surface| surface.sampler(self));
        let cells = Vec::from_iter(self.columns.clone().map(|column| column / per_side));
        let sum_band = |band: usize| {
            let rows = self.band(band);
            let [first, last] = [rows.start, rows.end - 1].map(|row| row / per_side);
            let mut sums = vec![T::default(); (last + 1 - first) * grid.columns];
            let [before, after] = samplers.each_ref().map(|sampler| sampler(band));
            let mut samples = before.iter().zip(&after);
            for row in rows {
                let sums = &mut sums[(row / per_side - first) * grid.columns..];
                for ((place, &cell), pair) in self.places(row).zip(&cells).zip(&mut samples) {
                    add(&mut sums[cell], place, pair.into());
                }
            }
            (first * grid.columns, sums)
        };
        for start in (0..self.bands()).step_by(BATCH_LEN) {
            let end = self.bands().min(start + BATCH_LEN);
            let parts: Vec<_> =
                threads.run(|| (start..end).into_par_iter().map(sum_band).collect())?;
            for (first, part) in parts {
                sums[first..].iter_mut().zip(part).for_each(|(sum, part)| *sum += part);
            }
            progress::advance(0, end as f64 / self.bands() as f64, Device::Cpu as usize);
            progress::report()?;
        }
        Ok(sums)
    }
}

/// A cell's only place is its centre.
fn shift(index: usize, step: f64, per_side: usize) -> f64 {
    if per_side == 1 { 0.5 } else { (0.25 + index as f64 * step).fract() }
}
