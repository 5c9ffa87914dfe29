//! Estimates the noise from the differences themselves, so ground that is rough but unchanged has none.
//!
//! Cells are merged into blocks as wide as the local spacing, whose errors are nearly independent.
//! Immerkær's filter ("Fast noise variance estimation", 1996) removes the shape of the change from
//! their means, and the median of what is left over a few hundred blocks ignores its edges.
//!
//! Relief of a few blocks passes that filter too. So the estimate is held to what could arise
//! without change: the noise of each epoch's own points, and the relief that both epochs have.

use nearfield_core::runtime::parallel::*;

use super::differences::{Cell, Differences};
use super::grid::Grid;
use super::scatter::{MEDIAN_MAGNITUDE, Probe, typical};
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
/// The probes that an epoch's local figures need.
const MIN_PROBES: usize = 24;
/// The bounds on the variance are so many times what the epochs show, so that they only cut off relief.
const NOISE_MARGIN: f64 = 2.5;
const SHARED_MARGIN: f64 = 16.0;
const PLACE_MARGIN: f64 = 3.0;
/// The filter may find so many times the variance of the noise in an epoch that has no relief.
const NO_RELIEF: f64 = 4.0;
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
    /// That of the difference at a single place, where nothing has changed.
    pub at_place: f32,
}

/// What an epoch's own measurements say.
#[derive(Clone, Copy)]
pub struct Witness<'a> {
    probes: &'a [Probe],
    /// The typical figures of all of it.
    usual: [f64; 3],
    is_exact: bool,
}

impl<'a> Witness<'a> {
    pub fn new(probes: &'a [Probe], is_exact: bool) -> Self {
        let unknown = if is_exact { 0.0 } else { f64::INFINITY };
        Self { probes, usual: typical(probes.iter()).unwrap_or([unknown; 3]), is_exact }
    }

    /// For each tile, the squares of its typical figures.
    fn variances(self, tiles: Grid) -> impl Fn(usize) -> [f64; 3] + Sync {
        let mut by_tile = vec![Vec::new(); tiles.cells()];
        for probe in self.probes {
            let tile = tiles.cell_at(probe.place);
            if tiles.rect_of(tile).grown(tiles.cell).contains(probe.place) {
                by_tile[tile].push(probe);
            }
        }
        move |tile| {
            let mut near = [1, 2, 4].into_iter().map(|reach| {
                Vec::from_iter(tiles.around(tile, reach).flat_map(|own| &by_tile[own]).copied())
            });
            let enough = near.find(|near| near.len() >= MIN_PROBES);
            let found = enough.and_then(|near| typical(near.iter().copied()));
            found.unwrap_or(self.usual).map(|own| own * own)
        }
    }
}

/// The noise of each cell. Call it on a pool.
pub fn estimate(differences: &Differences, epochs: [Witness<'_>; 2]) -> Vec<Noise> {
    let grid = differences.grid;
    let widest = differences.area().sqrt() / MIN_BLOCKS;
    let mut found: Vec<Option<Noise>> = vec![None; grid.cells()];
    for level in 0.. {
        let is_last = grid.coarsened(level + 1).cell > widest;
        let noises = Blocks::new(differences, level).noises(is_last, epochs);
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
        .map(|own| {
            own.unwrap_or(Noise { at_rest: usual, with_edges: usual, at_place: f32::INFINITY })
        })
        .collect()
}

/// The figures of one tile.
#[derive(Clone, Copy, Default)]
struct Estimate {
    /// The standard deviation that the filter finds in the differences, and in the smoother epoch.
    change: f64,
    shared: f64,
    /// Sums of the probes' squares over the epochs that are not exact, and over both.
    deviation: f64,
    noise: f64,
    roughness: f64,
    all_roughness: f64,
    /// The lesser of the two, which the smoother epoch shows without any relief.
    least_noise: f64,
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
    fn noises(&self, is_last: bool, epochs: [Witness<'_>; 2]) -> Vec<Option<Noise>> {
        let Self { grid, spacings, .. } = self;
        let is_due = |block: usize| is_last || spacings[block] <= 1.001;
        let tiles = grid.coarsened(TILE);
        let mut is_needed = vec![false; tiles.cells()];
        grid.blocks(TILE).enumerate().for_each(|(block, tile)| is_needed[tile] |= is_due(block));
        if !is_needed.contains(&true) {
            return vec![None; grid.cells()];
        }
        let responses: Vec<[f32; 2]> =
            (0..grid.cells()).into_par_iter().map(|at| self.response(at)).collect();
        // What the filter keeps of the standard deviation.
        let kept = |block: usize| {
            (1.0 + SMOOTHING * self.weight(block) * self.weight(block)).sqrt().recip()
        };
        let variances = epochs.map(|epoch| epoch.variances(tiles));
        let estimate = |tile: usize| {
            let middle = |at: usize, count: usize| ((at << TILE) + (1 << TILE) / 2).min(count - 1);
            let row = middle(tile / tiles.columns, grid.rows);
            let centre = row * grid.columns + middle(tile % tiles.columns, grid.columns);
            let around = grid.around(centre, 3 << (TILE - 1));
            let mut blocks =
                Vec::from_iter(around.filter(|&own| is_due(own) && !responses[own][0].is_nan()));
            let is_alike = |&block: &usize| spacings[block] >= ALIKE;
            if blocks.iter().filter(|block| is_alike(block)).count() >= MIN_ALIKE {
                blocks.retain(is_alike);
            }
            // Of the difference, or of the first epoch and a share of the difference.
            let deviation = |[of_change, of_before]: [f32; 2]| {
                let sizes = blocks.iter().map(|&own| {
                    let response = of_change * responses[own][0] + of_before * responses[own][1];
                    f64::from(response.abs()) / (self.weight(own) * kept(own))
                });
                let size = median(sizes).filter(|_| blocks.len() >= MIN_RESPONSES)?;
                Some(size / MEDIAN_MAGNITUDE * (1.0 + CAUTION / (blocks.len() as f64).sqrt()))
            };
            let mut estimate = Estimate {
                change: deviation([1.0, 0.0])?,
                shared: deviation([0.0, 1.0])?.min(deviation([1.0, 1.0])?),
                least_noise: f64::INFINITY,
                ..Estimate::default()
            };
            for (epoch, variances) in epochs.iter().zip(&variances) {
                let [deviation, noise, roughness] = variances(tile);
                estimate.all_roughness += roughness;
                estimate.least_noise = estimate.least_noise.min(noise);
                if !epoch.is_exact {
                    estimate.deviation += deviation;
                    estimate.noise += noise;
                    estimate.roughness += roughness;
                }
            }
            Some(estimate)
        };
        let estimates: Vec<_> = (0..tiles.cells())
            .into_par_iter()
            .map(|tile| is_needed[tile].then(|| estimate(tile)).flatten())
            .collect();
        let noise = |block: usize| {
            let [row, column] = [block / grid.columns, block % grid.columns].map(|at| at >> TILE);
            let estimate = estimates[row * tiles.columns + column].filter(|_| is_due(block))?;
            let deviation = estimate.change * self.weight(block);
            let is_measured = spacings[block] > 0.0;
            let step = if is_measured { self.shared_step(block, STEP * deviation) } else { 0.0 };
            // An error spreads over its spacing, if that is wider than even the widest block.
            let side = grid.cell * spacings[block].max(1.0);
            let variance = |deviation: f64| side * side * deviation * deviation;
            let spacing_sq = (grid.cell * spacings[block]) * (grid.cell * spacings[block]);
            let rough = |roughness: f64| match roughness > 0.0 {
                true => {
                    (NOISE_MARGIN * spacing_sq * roughness).max(self.roughnesses_sq[block].into())
                }
                false => 0.0,
            };
            let shared = (variance(estimate.shared * self.weight(block))
                - NO_RELIEF * spacing_sq * estimate.least_noise)
                .max(0.0);
            let shared = (SHARED_MARGIN * shared).min(rough(estimate.roughness));
            let bound = NOISE_MARGIN * spacing_sq * estimate.noise + shared;
            let at_place = estimate.deviation
                + PLACE_MARGIN * shared / spacing_sq.max(f64::MIN_POSITIVE)
                + step * step;
            let at_rest = variance(deviation).min(bound) + variance(STEP_SHARE * step);
            let changed = variance(deviation).min(rough(estimate.all_roughness));
            let response = f64::from(responses[block][0]) / kept(block);
            let edge = if response.abs() > EDGE * deviation { response * response } else { 0.0 };
            // An edge is no error if a mesh, a raster or a dense cloud resolves it.
            let unresolved = f64::from(self.roughnesses_sq[block]) + edge * self.place_area;
            let with_edges =
                at_rest.max(changed).max(EDGE_VARIANCE * unresolved.min(side * side * edge));
            Some(Noise {
                at_rest: at_rest as f32,
                with_edges: with_edges as f32,
                at_place: at_place as f32,
            })
        };
        (0..grid.cells()).into_par_iter().map(noise).collect()
    }

    /// Immerkær's filter, which keeps the variance of independent values, of both means. NaN at a border.
    fn response(&self, block: usize) -> [f32; 2] {
        let columns = self.grid.columns;
        let [row, column] = [block / columns, block % columns];
        if row == 0 || column == 0 || row + 1 == self.grid.rows || column + 1 == columns {
            return [f32::NAN; 2];
        }
        [0, 1].map(|part| {
            let mean = |at: usize| self.means[at][part];
            let across = |at: usize| mean(at - 1) - 2.0 * mean(at) + mean(at + 1);
            ((across(block - columns) - 2.0 * across(block) + across(block + columns)) / 6.0) as f32
        })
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
