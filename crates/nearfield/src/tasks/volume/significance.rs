//! Decides where the ground has risen or sunk, and sums the volumes there.
//!
//! A threshold on single cells would cut the rims off heaps and miss a thin layer. So cells are
//! tested first alone and then in ever wider windows, each of which averages the cells that are
//! still open. A significant window grows into its neighbours for as long as they lean its way,
//! and then by a margin. Within such a region every difference counts as it is, so the noise cancels.

use std::ops::AddAssign;

use nearfield_core::runtime::cancel::checkpoint;

use super::differences::Differences;
use super::noise::Noise;

/// The standard deviations of a 95% interval.
const Z_95: f64 = 1.96;
/// Noise reaches about sqrt(2 ln n) standard deviations in one of n windows. A window is
/// significant at so many more, and at no fewer than [`MIN_SEED`].
const SEED_MARGIN: f64 = 1.0;
const MIN_SEED: f64 = 4.0;
/// The standard deviations at which a window joins a significant neighbour.
const GROWTH: f64 = 2.5;

/// What has happened to a cell.
#[derive(Clone, Copy, PartialEq)]
pub enum Trend {
    Level,
    Fill,
    Cut,
}

/// Sums over places that are still open.
#[derive(Clone, Copy, Default)]
struct Window {
    count: f64,
    difference: f64,
    /// Of the sum of the differences.
    variance: f64,
    curvature_error: f64,
    step_error: f64,
}

impl AddAssign for Window {
    fn add_assign(&mut self, other: Self) {
        self.count += other.count;
        self.difference += other.difference;
        self.variance += other.variance;
        self.curvature_error += other.curvature_error;
        self.step_error += other.step_error;
    }
}

impl Window {
    /// The standard deviations by which it exceeds what no average removes, with its sign.
    fn score(&self, floor: f64) -> f32 {
        let bias = floor * self.count + self.curvature_error.abs() + self.step_error;
        let excess = self.difference.abs() - bias;
        if excess > 0.0 {
            (excess / self.variance.sqrt()).copysign(self.difference) as f32
        } else {
            0.0
        }
    }
}

/// The trend of each cell. A difference of up to `rounding` is none.
pub fn trends(
    differences: &Differences,
    noises: &[Noise],
    registration_error: f64,
    rounding: f64,
) -> Vec<Trend> {
    let Differences { grid, cells, place_area } = differences;
    let floor = Z_95 * registration_error + rounding;
    let mut trends = vec![Trend::Level; cells.len()];
    let levels = grid.columns.max(grid.rows).ilog2() + 1;
    for (level, reach) in [(0, 0)].into_iter().chain((0..levels).map(|level| (level, 1))) {
        checkpoint();
        let blocks = grid.coarsened(level);
        let mut sums = vec![Window::default(); blocks.cells()];
        for (at, block) in
            grid.blocks(level).enumerate().filter(|own| trends[own.0] == Trend::Level)
        {
            let (cell, count) = (&cells[at], f64::from(cells[at].count));
            sums[block] += Window {
                count,
                difference: cell.difference,
                variance: f64::from(noises[at].at_rest) * count / place_area,
                curvature_error: cell.curvature_error.into(),
                step_error: cell.step_error.into(),
            };
        }
        let score = |block: usize| {
            let mut window = Window::default();
            if sums[block].count > 0.0 {
                blocks.around(block, reach).for_each(|other| window += sums[other]);
            }
            window.score(floor)
        };
        let scores = Vec::from_iter((0..blocks.cells()).map(score));
        let tests = sums.iter().filter(|block| block.count > 0.0).count().max(1) as f64;
        let seed = ((2.0 * libm::log(tests)).sqrt() + SEED_MARGIN).max(MIN_SEED);

        let trend = |block: usize| if scores[block] > 0.0 { Trend::Fill } else { Trend::Cut };
        let exceeds = |block: usize, limit: f64| f64::from(scores[block].abs()) > limit;
        let mut region = Vec::from_iter((0..blocks.cells()).filter(|&block| exceeds(block, seed)));
        let mut found = vec![Trend::Level; blocks.cells()];
        region.iter().for_each(|&block| found[block] = trend(block));
        let mut next = 0;
        while let Some(&block) = region.get(next) {
            for other in blocks.around(block, 1) {
                if found[other] == Trend::Level
                    && exceeds(other, GROWTH)
                    && trend(other) == trend(block)
                {
                    found[other] = trend(other);
                    region.push(other);
                }
            }
            next += 1;
        }
        for block in region {
            for other in blocks.around(block, 1) {
                if found[other] == Trend::Level {
                    found[other] = trend(block);
                }
            }
        }
        for (own, block) in trends.iter_mut().zip(grid.blocks(level)) {
            if *own == Trend::Level {
                *own = found[block];
            }
        }
    }
    trends
}

/// The volumes and the areas within the polygon.
pub struct Totals {
    pub fill: f64,
    pub cut: f64,
    pub uncertainty: f64,
    pub area: f64,
    pub fill_area: f64,
    pub cut_area: f64,
}

pub fn totals(
    differences: &Differences,
    noises: &[Noise],
    trends: &[Trend],
    registration_error: f64,
) -> Totals {
    let Differences { cells, place_area, .. } = differences;
    let mut sums = [Window::default(); 3];
    for ((cell, noise), &trend) in cells.iter().zip(noises).zip(trends) {
        let count = f64::from(cell.count_inside);
        let share = count / f64::from(cell.count.max(1));
        sums[trend as usize] += Window {
            count,
            difference: cell.difference_inside,
            variance: f64::from(noise.with_edges) * count / place_area,
            curvature_error: share * f64::from(cell.curvature_error),
            step_error: share * f64::from(cell.step_error),
        };
    }
    let [level, fill, cut] = sums;
    // Change that is too slight to be found may lie anywhere, so the noise of all the ground counts.
    let noise = Z_95 * (level.variance + fill.variance + cut.variance).sqrt();
    let bias = |own: Window| {
        Z_95 * registration_error * own.count + own.curvature_error.abs() + own.step_error
    };
    Totals {
        fill: (fill.difference * place_area).max(0.0) + 0.0,
        cut: (-cut.difference * place_area).max(0.0) + 0.0,
        uncertainty: (noise + bias(fill) + bias(cut)) * place_area,
        area: (level.count + fill.count + cut.count) * place_area,
        fill_area: fill.count * place_area,
        cut_area: cut.count * place_area,
    }
}
