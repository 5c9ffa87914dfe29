//! The difference between two surfaces, cell by cell.

use std::ops::AddAssign;

use super::grid::Grid;
use super::lattice::Lattice;
use super::surface::Surface;
use crate::base::{Error, Threads};

/// Sums over the places of a cell that both epochs have.
#[derive(Clone, Copy, Default)]
pub struct Cell {
    pub count: u32,
    /// After less before.
    pub difference: f64,
    /// The same two, over the places that count: those in the polygon and in the sheet.
    pub count_inside: u32,
    pub difference_inside: f64,
    /// The part of that which is fill.
    pub fill_inside: f32,
    pub before: f64,
    /// That of the sparser epoch.
    pub spacing: f32,
    pub curvature_error: f32,
    pub step_error: f32,
    pub roughness_sq: f32,
    /// Each epoch's greatest, which is no sum.
    pub clutter: [f32; 2],
}

impl AddAssign for Cell {
    fn add_assign(&mut self, other: Self) {
        self.count += other.count;
        self.difference += other.difference;
        self.count_inside += other.count_inside;
        self.difference_inside += other.difference_inside;
        self.fill_inside += other.fill_inside;
        self.before += other.before;
        self.spacing += other.spacing;
        self.curvature_error += other.curvature_error;
        self.step_error += other.step_error;
        self.roughness_sq += other.roughness_sq;
        self.clutter =
            [self.clutter[0].max(other.clutter[0]), self.clutter[1].max(other.clutter[1])];
    }
}

pub struct Differences {
    pub grid: Grid,
    pub cells: Vec<Cell>,
    /// The area that one place stands for.
    pub place_area: f64,
}

impl Differences {
    pub fn sample(
        surfaces: &[Surface; 2],
        lattice: &Lattice,
        is_inside: impl Fn([f64; 2]) -> bool + Sync,
        threads: Threads,
    ) -> Result<Self, Error> {
        // The distance between a survey's exact points says nothing of a scan's noise.
        let [first, second] = surfaces.each_ref().map(Surface::is_exact);
        let weights = [!first || second, !second || first].map(f32::from);
        let cells = lattice.sum(surfaces, threads, |cell: &mut Cell, place, [before, after]| {
            let difference = after.height - before.height;
            if difference.is_finite() {
                let is_inside = is_inside(place);
                *cell += Cell {
                    count: 1,
                    difference,
                    count_inside: is_inside.into(),
                    difference_inside: if is_inside { difference } else { 0.0 },
                    fill_inside: if is_inside { difference.max(0.0) as f32 } else { 0.0 },
                    before: before.height,
                    spacing: (weights[0] * before.spacing).max(weights[1] * after.spacing),
                    curvature_error: after.curvature_error - before.curvature_error,
                    step_error: before.step_error + after.step_error,
                    clutter: [before.clutter, after.clutter],
                    roughness_sq: before.roughness * before.roughness
                        + after.roughness * after.roughness,
                };
            }
        })?;
        Ok(Self { grid: lattice.grid, cells, place_area: lattice.area() })
    }

    /// The sums of the blocks of 2^`level` cells a side.
    pub fn blocks(&self, level: u32) -> Vec<Cell> {
        let mut blocks = vec![Cell::default(); self.grid.coarsened(level).cells()];
        self.grid.blocks(level).zip(&self.cells).for_each(|(block, &cell)| blocks[block] += cell);
        blocks
    }

    /// The area that both epochs have.
    pub fn area(&self) -> f64 {
        self.cells.iter().map(|cell| f64::from(cell.count)).sum::<f64>() * self.place_area
    }
}
