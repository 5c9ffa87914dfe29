//! Thins points to one in each cell of a grid, which evens out a scan's density.

use foldhash::HashSet;
use nearfield_core::runtime::cancel::polled;

use crate::base::random::scrambled;
use crate::base::{Bounds, Vec3};

/// The most voxels that are counted to choose a cell. A surface's count at any other cell follows.
const MAX_COUNTED: usize = 4096;

/// The first row in each voxel.
pub fn thin(points: &[Vec3], rows: impl Iterator<Item = u32>, cell: f64) -> Vec<u32> {
    let per_unit = 1.0 / cell;
    let mut seen = HashSet::default();
    let mut last = None;
    let is_new = |&row: &u32| {
        let at = (points[row as usize] * per_unit).to_array().map(|at| at.floor() as i64 as u64);
        let key = scrambled(scrambled(scrambled(at[0]) ^ at[1]) ^ at[2]);
        last.replace(key) != Some(key) && seen.insert(key)
    };
    polled(rows).filter(is_new).collect()
}

/// Up to `count` of the points, from all over them and in step with no scan line.
pub fn scattered(points: &[Vec3], count: usize) -> Vec<Vec3> {
    let (len, count) = (points.len(), count.min(points.len()));
    let pick = |at: usize| {
        let [first, end] = [at, at + 1].map(|at| at * len / count);
        points[first + (scrambled(at as u64) >> 32) as usize % (end - first)]
    };
    (0..count).map(pick).collect()
}

/// The number of voxels that hold a point.
pub fn occupied(points: &[Vec3], cell: f64) -> usize {
    thin(points, 0..points.len() as u32, cell).len()
}

/// About the cell at which finite points on a surface fill `count` voxels.
pub fn cell_for(points: &[Vec3], count: usize) -> f64 {
    let counted = count.min(MAX_COUNTED).min(points.len() / 3).max(1);
    let some = scattered(points, 3 * counted);
    let size = Bounds::trimmed(&scattered(&some, 512), 0.05).size().length();
    let mut cell = if size > 0.0 { size / (counted as f64).sqrt() } else { 1.0 };
    for _ in 0..8 {
        let ratio = occupied(&some, cell) as f64 / counted as f64;
        cell *= ratio.sqrt().max(0.25);
        if (0.85..1.15).contains(&ratio) {
            break;
        }
    }
    cell * (counted as f64 / count as f64).sqrt()
}
