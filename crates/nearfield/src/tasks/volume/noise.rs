//! Estimates the noise from the differences themselves, so ground that is rough but unchanged has none.
//!
//! Cells are merged into blocks as wide as the local spacing, whose errors are nearly independent.
//! Immerkær's filter ("Fast noise variance estimation", 1996) removes the shape of the change from
//! their means, and the median of what is left over a few hundred blocks ignores its edges.

use nearfield_core::runtime::parallel::*;

use super::differences::{Cell, Differences};
use super::grid::Grid;
use crate::base::median;

/// One estimate serves a tile of 2^`TILE` blocks a side, and draws on the tiles around it too.
const TILE: u32 = 3;
/// The filter's responses that an estimate needs, and that it prefers to have from ground alike.
const MIN_RESPONSES: usize = 24;
const MIN_ALIKE: usize = 48;
/// Ground is alike if its spacing is at least this share of the block.
const ALIKE: f64 = 0.35;
/// A design has no spacing, and counts as this share of the block.
const MIN_SPACING: f64 = 0.05;
/// An estimate from n responses is raised by this over sqrt(n), for its own error.
const CAUTION: f64 = 1.5;
/// The ground must be so many blocks wide.
const MIN_BLOCKS: f64 = 10.0;
/// The median of the magnitude of a standard normal value.
const MEDIAN_MAGNITUDE: f64 = 0.6745;
/// Interpolation smooths away some of the noise that the filter looks for. The variance is low by
/// the factor 1 + this x (spacing / block)^2, as measured on simulated scans.
const SMOOTHING: f64 = 1.6;
/// A response of more standard deviations comes from an edge.
const EDGE: f64 = 3.0;
/// The variance at an edge exceeds its estimate by this factor, as measured on simulated walls.
const EDGE_VARIANCE: f64 = 2.0;
/// Second differences that swing by more standard deviations come from a step.
const STEP: f64 = 4.0;
/// The standard deviation beside a step that both epochs have, as a share of that swing.
const STEP_SHARE: f64 = 0.7;

/// The variance of a volume for each unit of its area.
#[derive(Clone, Copy, Default)]
pub struct Noise {
    /// Where nothing has changed.
    pub at_rest: f32,
    /// With that of placing the edges of a change between the points.
    pub with_edges: f32,
}

/// The noise of each cell. Call it on a pool.
pub fn estimate(differences: &Differences) -> Vec<Noise> {
    let grid = differences.grid;
    let widest = differences.area().sqrt() / MIN_BLOCKS;
    let mut found: Vec<Option<Noise>> = vec![None; grid.cells()];
    for level in 0.. {
        let is_last = grid.coarsened(level + 1).cell > widest;
        let noises = Blocks::new(differences, level).noises(is_last);
        for (own, block) in found.iter_mut().zip(grid.blocks(level)) {
            *own = own.or(noises[block]);
        }
        let is_open = |(own, cell): (&Option<Noise>, &Cell)| own.is_none() && cell.count > 0;
        if is_last || !found.iter().zip(&differences.cells).any(is_open) {
            break;
        }
    }
    // Scraps of ground that are too narrow for the filter get the noise of the rest.
    let usual = median(found.iter().flatten().map(|noise| noise.at_rest.into()));
    let usual = usual.unwrap_or(0.0) as f32;
    found
        .into_iter()
        .map(|own| own.unwrap_or(Noise { at_rest: usual, with_edges: usual }))
        .collect()
}

struct Blocks {
    grid: Grid,
    /// The mean difference and the mean height before, or NaN for a block that is mostly empty.
    means: Vec<[f64; 2]>,
    /// The mean spacing in and around each block, as a share of its side.
    spacings: Vec<f64>,
    /// The mean of the squared roughness.
    roughnesses_sq: Vec<f32>,
    clutters: Vec<[f32; 2]>,
    place_area: f64,
}

impl Blocks {
    fn new(differences: &Differences, level: u32) -> Self {
        let grid = differences.grid.coarsened(level);
        let merged = (level > 0).then(|| differences.blocks(level));
        let sums = merged.as_ref().unwrap_or(&differences.cells);
        let least = 0.75 * grid.cell * grid.cell / differences.place_area;
        let means = sums.iter().map(|block| match f64::from(block.count) {
            count if count >= least => [block.difference / count, block.before / count],
            _ => [f64::NAN; 2],
        });
        let spacing = |block: usize| {
            let add = |(sum, count), own: usize| (sum + sums[own].spacing, count + sums[own].count);
            let (sum, count) = grid.around(block, 1).fold((0.0, 0), add);
            f64::from(sum) / f64::from(count) / grid.cell
        };
        let spacings = (0..grid.cells()).into_par_iter().map(spacing).collect();
        let roughnesses_sq = sums.iter().map(|own| own.roughness_sq / own.count as f32).collect();
        let clutters = sums.iter().map(|own| own.clutter).collect();
        let place_area = differences.place_area;
        Self { grid, means: means.collect(), spacings, roughnesses_sq, clutters, place_area }
    }

    /// The standard deviation of a block's mean, but for a factor that is the same all around. It
    /// grows with the spacing, as a block then averages fewer points.
    fn weight(&self, block: usize) -> f64 {
        self.spacings[block].clamp(MIN_SPACING, 1.0)
    }

    /// The noise of the blocks that are as wide as their spacing, or of all if these are the widest.
    fn noises(&self, is_last: bool) -> Vec<Option<Noise>> {
        let Self { grid, spacings, .. } = self;
        let is_due = |block: usize| is_last || spacings[block] <= 1.001;
        let tiles = grid.coarsened(TILE);
        let mut is_needed = vec![false; tiles.cells()];
        grid.blocks(TILE).enumerate().for_each(|(block, tile)| is_needed[tile] |= is_due(block));
        if !is_needed.contains(&true) {
            return vec![None; grid.cells()];
        }
        let responses: Vec<f64> =
            (0..grid.cells()).into_par_iter().map(|at| self.response(at)).collect();
        // What the filter keeps of the standard deviation.
        let kept = |block: usize| {
            (1.0 + SMOOTHING * self.weight(block) * self.weight(block)).sqrt().recip()
        };
        let estimate = |tile: usize| {
            let middle = |at: usize, count: usize| ((at << TILE) + (1 << TILE) / 2).min(count - 1);
            let row = middle(tile / tiles.columns, grid.rows);
            let centre = row * grid.columns + middle(tile % tiles.columns, grid.columns);
            let around = grid.around(centre, 3 << (TILE - 1));
            let mut blocks =
                Vec::from_iter(around.filter(|&own| is_due(own) && !responses[own].is_nan()));
            let is_alike = |&block: &usize| spacings[block] >= ALIKE;
            if blocks.iter().filter(|block| is_alike(block)).count() >= MIN_ALIKE {
                blocks.retain(is_alike);
            }
            let sizes =
                blocks.iter().map(|&own| responses[own].abs() / (self.weight(own) * kept(own)));
            let size = median(sizes).filter(|_| blocks.len() >= MIN_RESPONSES)?;
            Some(size / MEDIAN_MAGNITUDE * (1.0 + CAUTION / (blocks.len() as f64).sqrt()))
        };
        let estimates: Vec<_> = (0..tiles.cells())
            .into_par_iter()
            .map(|tile| is_needed[tile].then(|| estimate(tile)).flatten())
            .collect();
        let noise = |block: usize| {
            let [row, column] = [block / grid.columns, block % grid.columns].map(|at| at >> TILE);
            let estimate = estimates[row * tiles.columns + column].filter(|_| is_due(block))?;
            let deviation = estimate * self.weight(block);
            let is_measured = spacings[block] > 0.0;
            let step = if is_measured { self.shared_step(block, STEP * deviation) } else { 0.0 };
            // An error spreads over its spacing, if that is wider than even the widest block.
            let side = grid.cell * spacings[block].max(1.0);
            let at_rest =
                side * side * (deviation * deviation + STEP_SHARE * STEP_SHARE * step * step);
            let response = responses[block] / kept(block);
            let edge = if response.abs() > EDGE * deviation { response * response } else { 0.0 };
            // An edge is no error if a mesh, a raster or a dense cloud resolves it.
            let unresolved = f64::from(self.roughnesses_sq[block]) + edge * self.place_area;
            let with_edges = at_rest.max(EDGE_VARIANCE * unresolved.min(side * side * edge));
            Some(Noise { at_rest: at_rest as f32, with_edges: with_edges as f32 })
        };
        (0..grid.cells()).into_par_iter().map(noise).collect()
    }

    /// Immerkær's filter, which keeps the variance of independent values. NaN at a border.
    fn response(&self, block: usize) -> f64 {
        let columns = self.grid.columns;
        let [row, column] = [block / columns, block % columns];
        if row == 0 || column == 0 || row + 1 == self.grid.rows || column + 1 == columns {
            return f64::NAN;
        }
        let across =
            |at: usize| self.means[at - 1][0] - 2.0 * self.means[at][0] + self.means[at + 1][0];
        (across(block - columns) - 2.0 * across(block) + across(block + columns)) / 6.0
    }

    /// By how much the second differences near a block swing beyond `floor` in both epochs and in
    /// their difference. That is a wall or a tree which has stayed, and which each epoch hit elsewhere.
    /// One epoch's points on it may all have been removed as outliers.
    fn shared_step(&self, block: usize, floor: f64) -> f64 {
        let Grid { columns, rows, .. } = self.grid;
        // For each axis, the least and the greatest of the change, the first epoch and the second.
        let mut ranges = [[[f64::NAN; 2]; 3]; 2];
        let mut clutter = [0.0f32; 2];
        for at in self.grid.around(block, 1) {
            clutter = [clutter[0].max(self.clutters[at][0]), clutter[1].max(self.clutters[at][1])];
            let axes = [(at % columns, columns, 1), (at / columns, rows, columns)];
            for (&(place, count, stride), ranges) in axes.iter().zip(&mut ranges) {
                if place > 0 && place + 1 < count {
                    let (low, own, high) =
                        (self.means[at - stride], self.means[at], self.means[at + stride]);
                    let change = low[0] - 2.0 * own[0] + high[0];
                    let before = low[1] - 2.0 * own[1] + high[1];
                    for (range, &value) in ranges.iter_mut().zip(&[change, before, before + change])
                    {
                        *range = [range[0].min(value), range[1].max(value)];
                    }
                }
            }
        }
        let swing = |part: usize| {
            let halves = ranges.iter().map(|own| 0.5 * (own[part][1] - own[part][0]));
            halves.fold(0.0, f64::max)
        };
        let [before, after] = [swing(1).max(clutter[0].into()), swing(2).max(clutter[1].into())];
        (swing(0).min(before).min(after) - floor).max(0.0)
    }
}
