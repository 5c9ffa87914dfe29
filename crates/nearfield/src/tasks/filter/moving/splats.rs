//! What a station saw of a merged cloud, whose points do not say which station they are from.
//!
//! Most of them were hidden from it, behind surfaces that may be sparser than they are. So each point
//! covers a cell as wide as its own spacing, in a pyramid of depth buffers on a cube map.

use foldhash::HashMap;
use nearfield_core::runtime::cancel::polled;
use nearfield_core::runtime::parallel::*;

use super::super::outliers::mean_distances;
use super::Sighting;
use crate::base::{Error, Threads, Vec3, memory, progress};
use crate::device::IndexOptions;
use crate::index::CloudIndex;
use crate::scan::distinct::keep_distinct;

/// The mean distance to so many neighbours is a little more than a surface's spacing.
const NEIGHBORS: usize = 8;
/// A cell of level n is 2^-n of a face's half-width. The coarsest, of 3.6 degrees, bounds what a stray hides.
const LEVELS: std::ops::Range<usize> = 4..20;

/// The distinct points of a cloud, each with its spacing.
pub struct Discs {
    points: Vec<Vec3>,
    spacings: Vec<f64>,
    threads: Threads,
}

impl Discs {
    pub fn new(all: &[Vec3], options: IndexOptions) -> Result<Self, Error> {
        let mut points = memory::rows(all.len(), 1)?;
        points.extend(all.iter().filter(|point| point.is_finite()));
        keep_distinct(&mut points, options.pool())?;
        if points.len() <= NEIGHBORS {
            points.clear();
            return Ok(Self { points, spacings: Vec::new(), threads: options.pool() });
        }
        let index = CloudIndex::with_options(Vec3::as_rows(&points), options)?;
        let spacings = progress::uncounted(|| mean_distances(&index, NEIGHBORS))?;
        Ok(Self { points, spacings, threads: options.pool() })
    }
}

/// A face of the cube, and a cell on it.
type Cell = (u8, [i32; 2]);

/// A direction's face of the cube, and its place there from -1 to 1.
fn project(ray: Vec3) -> (u8, [f64; 2]) {
    let axis = ray.major_axis();
    let Vec3 { x, y, z } = ray.cycled(axis);
    (2 * axis as u8 + u8::from(z < 0.0), [x / z, y / z])
}

fn cell_of((face, place): (u8, [f64; 2]), level: usize) -> Cell {
    let cells = 1 << level;
    (face, place.map(|at| ((at * f64::from(cells)).floor() as i32).clamp(-cells, cells - 1)))
}

pub struct Splats {
    /// The least range in each cell, for the levels that have any.
    levels: Vec<(usize, HashMap<Cell, f32>)>,
    threads: Threads,
}

impl Splats {
    pub fn new(discs: &Discs, place: Vec3) -> Result<Self, Error> {
        memory::require_for(discs.points.len(), 48, "points");
        let mut rows = vec![Vec::new(); LEVELS.end];
        for (row, (&point, spacing)) in polled(discs.points.iter().zip(&discs.spacings).enumerate())
        {
            let depth = (point - place).max_abs();
            if depth > 0.0 {
                let level = ((depth / spacing) as u64).max(1).ilog2() as usize;
                rows[level.clamp(LEVELS.start, LEVELS.end - 1)].push(row as u32);
            }
        }
        let mut levels = Vec::<(usize, HashMap<Cell, f32>)>::new();
        for (level, rows) in rows.into_iter().enumerate().filter(|(_, rows)| !rows.is_empty()) {
            progress::report()?;
            let mut cells = HashMap::default();
            for ray in polled(rows.into_iter()).map(|row| discs.points[row as usize] - place) {
                let (spot, range) = (project(ray), ray.length() as f32);
                let hides = |(level, cells): &(usize, HashMap<Cell, f32>)| {
                    cells.get(&cell_of(spot, *level)).is_some_and(|&nearer| nearer <= range)
                };
                if !levels.iter().rev().any(hides) {
                    let least = cells.entry(cell_of(spot, level)).or_insert(range);
                    *least = range.min(*least);
                }
            }
            levels.push((level, cells));
        }
        Ok(Self { levels, threads: discs.threads })
    }

    /// From the four cells around each direction on every level, of which some must be covered.
    pub fn look(&self, directions: &[Vec3]) -> Result<Vec<Option<Sighting>>, Error> {
        let sighting = |&direction: &Vec3| {
            let (face, [x, y]) = project(direction);
            let mut range = f32::INFINITY;
            let mut is_covered = [false; 4];
            let mut miss = f64::INFINITY;
            for (level, cells) in &self.levels {
                let half = 0.5 / f64::from(1 << level);
                let corners = [[-half, -half], [-half, half], [half, -half], [half, half]];
                for ([u, v], is_covered) in corners.into_iter().zip(&mut is_covered) {
                    if let Some(&own) = cells.get(&cell_of((face, [x + u, y + v]), *level)) {
                        (range, miss, *is_covered) = (range.min(own), half / 2.0, true);
                    }
                }
            }
            let is_covered = is_covered.into_iter().filter(|&corner| corner).count() >= 3;
            is_covered.then_some(Sighting { range: range.into(), miss })
        };
        Ok(self.threads.run(|| directions.par_iter().with_min_len(256).map(sighting).collect())?)
    }
}
