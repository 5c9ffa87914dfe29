//! Decides where the ground has risen or sunk, and sums the volumes there.
//!
//! A threshold on single cells would cut the rims off heaps and miss a thin layer. So cells are
//! tested first alone and then in ever wider windows, each of which averages the cells that are
//! still open. A significant window grows into its neighbours for as long as they lean its way,
//! and then by a margin. Within such a region every difference counts as it is, so the noise cancels.

use std::ops::AddAssign;

use nearfield_core::runtime::cancel::checkpoint;
use nearfield_core::runtime::parallel::*;

use super::differences::Differences;
use super::grid::Grid;
use super::noise::Noise;

/// The standard deviations of a 95% interval.
const Z_95: f64 = 1.96;
/// Noise reaches about sqrt(2 ln n) standard deviations in one of n windows. A window is
/// significant at so many more, and at no fewer than [`MIN_SEED`].
const SEED_MARGIN: f64 = 1.0;
const MIN_SEED: f64 = 4.0;
/// The standard deviations at which a window joins a significant neighbour.
const GROWTH: f32 = 2.5;
/// Those at which it is the rim of a region that narrower windows have found. A rim is
/// narrow, so there must be so many blocks.
const RIM: f64 = 3.2;
const MIN_RIM_BLOCKS: f64 = 500.0;
/// Those at which a ring joins its region. It is so wide, as a share of the region.
const RING: f32 = 0.8;
const RING_WIDTH: f64 = 0.1;
const MAX_RINGS: usize = 5;
/// Ground undulates if this share of its windows lean up by so many standard deviations, and as
/// many lean down. Noise does so in one of 44. It is judged in 3 by 3 tiles of 2^`TILE` blocks a side.
const LEANING: f32 = 2.0;
const MIN_LEANING: f64 = 0.14;
const TILE: u32 = 3;
const MIN_TILE_BLOCKS: f64 = 300.0;
/// Level ground holds change that was not found if its variance is so many times that of its noise.
const EXCESS: f64 = 1.6;

/// What has happened to a cell.
#[derive(Clone, Copy, PartialEq)]
pub enum Trend {
    Level,
    Fill,
    Cut,
}

impl Trend {
    fn of(score: f32) -> Self {
        if score > 0.0 { Self::Fill } else { Self::Cut }
    }
}

/// Sums over some places.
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
    fn of(differences: &Differences, noises: &[Noise], at: usize) -> Self {
        let (cell, count) = (&differences.cells[at], f64::from(differences.cells[at].count));
        Self {
            count,
            difference: cell.difference,
            variance: f64::from(noises[at].at_rest) * count / differences.place_area,
            curvature_error: cell.curvature_error.into(),
            step_error: cell.step_error.into(),
        }
    }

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

/// The trend of each cell. A difference of up to `rounding` is none. Call it on a pool.
pub fn trends(
    differences: &Differences,
    noises: &[Noise],
    registration_error: f64,
    rounding: f64,
) -> Vec<Trend> {
    let Differences { grid, cells, .. } = differences;
    let floor = Z_95 * registration_error + rounding;
    let window_of = |at: usize| Window::of(differences, noises, at);
    let mut trends = vec![Trend::Level; cells.len()];
    let levels = grid.columns.max(grid.rows).ilog2() + 1;
    // A window is a block of cells, and but for the first the eight blocks around it too.
    let windows = (0..levels).map(|level| (level, 1, false));
    // Relief that is finer than the sparser epoch cancels in them, so single cells come again last.
    for (level, reach, is_last) in [(0, 0, false)].into_iter().chain(windows).chain([(0, 0, true)])
    {
        checkpoint();
        let blocks = grid.coarsened(level);
        let mut open = vec![Window::default(); blocks.cells()];
        let mut holds = vec![[false; 3]; blocks.cells()];
        for (at, block) in grid.blocks(level).enumerate() {
            holds[block][trends[at] as usize] = true;
            if trends[at] == Trend::Level {
                open[block] += window_of(at);
            }
        }
        let score = |block: usize| {
            let mut window = Window::default();
            if open[block].count > 0.0 {
                blocks.around(block, reach).for_each(|other| window += open[other]);
            }
            if is_last {
                window.variance = f64::from(noises[block].at_place) * window.count * window.count;
            }
            window.score(floor)
        };
        let scores: Vec<f32> = (0..blocks.cells()).into_par_iter().map(score).collect();
        let tests = open.iter().filter(|block| block.count > 0.0).count().max(1) as f64;
        let seed = ((2.0 * libm::log(tests)).sqrt() + SEED_MARGIN).max(MIN_SEED);
        let tiles = blocks.coarsened(TILE);
        let mut leanings = vec![[0.0; 3]; tiles.cells()];
        for (block, tile) in blocks.blocks(TILE).enumerate().filter(|own| open[own.0].count > 0.0) {
            let leans = scores[block].abs() > LEANING;
            leanings[tile][if leans { Trend::of(scores[block]) } else { Trend::Level } as usize] +=
                1.0;
        }
        let undulates = Vec::from_iter((0..tiles.cells()).map(|tile| {
            let [level, up, down] = sum_around(&leanings, tiles, tile);
            up.min(down) > MIN_LEANING * (level + up + down).max(MIN_TILE_BLOCKS)
        }));
        let is_seed = |&(block, tile): &(usize, usize)| {
            let (size, trend) = (f64::from(scores[block].abs()), Trend::of(scores[block]));
            if is_last {
                return size > LEANING.into() && undulates[tile];
            }
            size > seed
                || size > LEANING.into() && undulates[tile]
                || size > RIM
                    && tests >= MIN_RIM_BLOCKS
                    && blocks.around(block, 1).any(|other| holds[other][trend as usize])
        };
        let seeds = blocks.blocks(TILE).enumerate().filter(is_seed).map(|(block, _)| block);
        let found = grow(seeds.collect(), &scores, blocks);
        for (own, block) in trends.iter_mut().zip(grid.blocks(level)) {
            if *own == Trend::Level {
                *own = found[block];
            }
        }
    }
    add_rings(&mut trends, *grid, window_of, floor);
    settle_borders(&mut trends, *grid, window_of);
    trends
}

fn sum_around<const N: usize>(sums: &[[f64; N]], tiles: Grid, tile: usize) -> [f64; N] {
    std::array::from_fn(|part| tiles.around(tile, 1).map(|own| sums[own][part]).sum())
}

/// Moves the borders between fill and cut to where the sign changes. A margin that reaches over it
/// would take from both.
fn settle_borders(trends: &mut [Trend], grid: Grid, window_of: impl Fn(usize) -> Window) {
    let leaning = |cell: usize| {
        let mut window = window_of(cell);
        if window.difference.abs() < window.variance.sqrt() {
            grid.around(cell, 1).for_each(|other| window += window_of(other));
        }
        (window.difference.abs() > window.variance.sqrt())
            .then(|| Trend::of(window.difference as f32))
    };
    let mut queue = Vec::from_iter((0..trends.len()).filter(|&cell| trends[cell] != Trend::Level));
    spread(&mut queue, 0, grid, |cell, other| {
        let is_opposed = trends[other] != Trend::Level && trends[other] != trends[cell];
        let turns = is_opposed && leaning(other) == Some(trends[cell]);
        if turns {
            trends[other] = trends[cell];
        }
        turns
    });
}

/// The fill or the cut, whichever is more, that the level ground holds beyond its noise. It is too
/// weak to be told from the noise at any one place, or within the registration error.
fn overlooked(differences: &Differences, noises: &[Noise], trends: &[Trend]) -> f64 {
    let Differences { grid, cells, place_area } = differences;
    let at_level = |level: u32| {
        checkpoint();
        let blocks = grid.coarsened(level);
        // The difference, its variance, and the difference over the places that count.
        let mut sums = vec![[0.0; 3]; blocks.cells()];
        for (at, block) in
            grid.blocks(level).enumerate().filter(|own| trends[own.0] == Trend::Level)
        {
            let Window { difference, variance, count, .. } = Window::of(differences, noises, at);
            // The mean of a block varies no more than a single place.
            let most =
                f64::from(noises[at].at_place) * count * count * (1u64 << (2 * level)) as f64;
            let variance = variance.min(most);
            let more = [difference, variance, cells[at].difference_inside];
            sums[block] = std::array::from_fn(|part| sums[block][part] + more[part]);
        }
        let tiles = blocks.coarsened(TILE);
        let mut powers = vec![[0.0; 2]; tiles.cells()];
        let mut volumes = vec![[0.0; 2]; tiles.cells()];
        for (&[difference, variance, inside], tile) in sums.iter().zip(blocks.blocks(TILE)) {
            if difference != 0.0 {
                // One wild block must not speak for its tile.
                let score_sq = (difference * difference / variance).min(MIN_SEED * MIN_SEED);
                powers[tile] = [powers[tile][0] + 1.0, powers[tile][1] + score_sq];
                volumes[tile][usize::from(inside < 0.0)] += inside.abs();
            }
        }
        let mut found = [0.0; 2];
        for (tile, volumes) in volumes.iter().enumerate() {
            let [count, power] = sum_around(&powers, tiles, tile);
            if power > EXCESS * count + MIN_SEED * (2.0 * count).sqrt() {
                let share = (1.0 - count / power).sqrt();
                found = [0, 1].map(|way| found[way] + share * volumes[way]);
            }
        }
        found[0].max(found[1])
    };
    (0..=grid.columns.max(grid.rows).ilog2()).map(at_level).fold(0.0, f64::max) * place_area
}

/// Widens each region ring by ring while the whole ring leans its way. That finds a rim which is
/// too thin for any square window.
fn add_rings(trends: &mut [Trend], grid: Grid, window_of: impl Fn(usize) -> Window, floor: f64) {
    const NONE: u32 = u32::MAX;
    // For each cell its region, or the nearest one, and its distance from that in cells.
    let mut nearest = vec![(NONE, 0); trends.len()];
    let mut regions = Vec::new();
    let mut queue = Vec::new();
    for first in (0..trends.len()).filter(|&cell| trends[cell] != Trend::Level) {
        if nearest[first].0 == NONE {
            let (start, own) = (queue.len(), (regions.len() as u32, 0));
            nearest[first] = own;
            queue.push(first);
            spread(&mut queue, start, grid, |_, other| {
                let joins = nearest[other].0 == NONE && trends[other] == trends[first];
                if joins {
                    nearest[other] = own;
                }
                joins
            });
            let ring_width = (RING_WIDTH * ((queue.len() - start) as f64).sqrt()).ceil() as u32;
            regions.push((trends[first], ring_width, [Window::default(); MAX_RINGS]));
        }
    }
    let within_regions = queue.len();
    spread(&mut queue, 0, grid, |cell, other| {
        let (region, distance) = nearest[cell];
        let (_, ring_width, rings) = &mut regions[region as usize];
        let ring = rings.get_mut((distance / *ring_width) as usize);
        let Some(ring) = ring.filter(|_| nearest[other].0 == NONE) else { return false };
        *ring += window_of(other);
        nearest[other] = (region, distance + 1);
        true
    });
    let reaches = Vec::from_iter(regions.iter().map(|(trend, ring_width, rings)| {
        let scores = rings.iter().map(|ring| ring.score(floor));
        let leaning = scores.take_while(|&score| score.abs() > RING && Trend::of(score) == *trend);
        leaning.count() as u32 * ring_width
    }));
    for &cell in &queue[within_regions..] {
        let (region, distance) = nearest[cell];
        if distance <= reaches[region as usize] {
            trends[cell] = regions[region as usize].0;
        }
    }
}

/// Searches breadth first from the cells of `queue` after `start`, and appends each neighbour that
/// `admits` takes from a cell.
pub fn spread(
    queue: &mut Vec<usize>,
    start: usize,
    grid: Grid,
    mut admits: impl FnMut(usize, usize) -> bool,
) {
    let mut next = start;
    while let Some(&cell) = queue.get(next) {
        queue.extend(grid.around(cell, 1).filter(|&other| admits(cell, other)));
        next += 1;
    }
}

/// The trend of each block, once some have spread to those that lean their way and then by a margin.
fn grow(mut region: Vec<usize>, scores: &[f32], blocks: Grid) -> Vec<Trend> {
    let mut found = vec![Trend::Level; blocks.cells()];
    region.iter().for_each(|&block| found[block] = Trend::of(scores[block]));
    spread(&mut region, 0, blocks, |block, other| {
        let leans = scores[other].abs() > GROWTH && Trend::of(scores[other]) == found[block];
        let joins = leans && found[other] == Trend::Level;
        if joins {
            found[other] = found[block];
        }
        joins
    });
    for block in region {
        for other in blocks.around(block, 1) {
            if found[other] == Trend::Level {
                found[other] = found[block];
            }
        }
    }
    found
}

/// Sums over the ground that counts, for each trend. Its count is an area, and so on.
#[derive(Default)]
pub struct Totals {
    sums: [Window; 3],
    overlooked: f64,
}

impl Totals {
    pub fn add(&mut self, differences: &Differences, noises: &[Noise], trends: &[Trend]) {
        let Differences { grid, cells, place_area } = differences;
        self.overlooked += overlooked(differences, noises, trends);
        for (at, ((cell, noise), &trend)) in cells.iter().zip(noises).zip(trends).enumerate() {
            // Where fill meets cut within a cell, they must not cancel, unless noise drew that border.
            let fill = f64::from(cell.fill_inside);
            let opposed = if trend == Trend::Fill { fill - cell.difference_inside } else { fill };
            let is_opposed = |other: usize| {
                let Window { difference, variance, .. } = Window::of(differences, noises, other);
                ![Trend::Level, trend].contains(&trends[other])
                    && difference * difference > variance
            };
            if trend != Trend::Level && opposed > 0.0 && grid.around(at, 1).any(is_opposed) {
                self.sums[Trend::Fill as usize].difference += opposed * place_area;
                self.sums[Trend::Cut as usize].difference -= opposed * place_area;
            }
            let area = f64::from(cell.count_inside) * place_area;
            let share = area / f64::from(cell.count.max(1));
            self.sums[trend as usize] += Window {
                count: area,
                difference: cell.difference_inside * place_area,
                variance: f64::from(noise.with_edges) * area,
                curvature_error: share * f64::from(cell.curvature_error),
                step_error: share * f64::from(cell.step_error),
            };
        }
    }

    pub fn area(&self, trend: Trend) -> f64 {
        self.sums[trend as usize].count
    }

    pub fn whole_area(&self) -> f64 {
        self.sums.iter().map(|own| own.count).sum()
    }

    /// The fill and the cut. A polygon may hold only the noise of a margin, which is no volume.
    pub fn volumes(&self) -> [f64; 2] {
        let [_, fill, cut] = self.sums;
        [fill.difference, -cut.difference].map(|volume| if volume > 0.0 { volume } else { 0.0 })
    }

    pub fn uncertainty(&self, registration_error: f64) -> f64 {
        let [level, fill, cut] = self.sums;
        // Change that is too slight to be found may lie anywhere, so all the ground's noise counts.
        let noise = Z_95 * (level.variance + fill.variance + cut.variance).sqrt();
        let bias = |own: Window| {
            Z_95 * registration_error * own.count + own.curvature_error.abs() + own.step_error
        };
        let rest = level.difference.abs();
        let left_out = self.overlooked.max(if rest > noise { rest } else { 0.0 });
        noise + bias(fill) + bias(cut) + left_out
    }
}
