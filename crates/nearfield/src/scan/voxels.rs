//! Thins points to one in each cell of a grid, which evens out a scan's density.

use foldhash::{HashMap, HashMapExt, HashSet, HashSetExt};
use nearfield_core::runtime::cancel::{Checkpoints, polled};
use nearfield_core::runtime::parallel::*;

use crate::base::random::scrambled;
use crate::base::{Bounds, Vec3, memory};

/// The most voxels that are counted to choose a cell. A surface's count at any other cell follows.
const MAX_COUNTED: usize = 2048;

/// A number for a point's voxel. Two voxels share one only by a chance of 2^-64.
#[inline]
fn key(point: Vec3, per_unit: f64) -> u64 {
    // `floor` would be a call on the oldest x86-64.
    let floor = |at: f64| (at as i64).wrapping_sub(i64::from(at < at as i64 as f64)) as u64;
    let [x, y, z] = (point * per_unit).to_array().map(floor);
    scrambled(x) ^ scrambled(y).rotate_left(21) ^ scrambled(z).rotate_left(42)
}

/// The first row in each voxel.
pub fn thin(points: &[Vec3], rows: impl Iterator<Item = u32>, cell: f64) -> Vec<u32> {
    let per_unit = 1.0 / cell;
    let mut seen = HashSet::with_capacity(MAX_COUNTED);
    polled(rows).filter(|&row| seen.insert(key(points[row as usize], per_unit))).collect()
}

/// The points of a voxel: its key, their number, the first, and the sum of their offsets from it.
#[derive(Clone, Copy)]
struct Sum(u64, f64, Vec3, Vec3);

fn merged(parts: impl Iterator<Item = Sum>, capacity: usize) -> Vec<Sum> {
    memory::require_for(capacity, 2 * size_of::<Sum>(), "voxels");
    let mut numbers = HashMap::with_capacity(capacity);
    let mut sums = Vec::<Sum>::with_capacity(capacity);
    for part @ Sum(key, count, first, offsets) in parts {
        let number = *numbers.entry(key).or_insert(sums.len() as u32);
        match sums.get_mut(number as usize) {
            Some(sum) => {
                (sum.1, sum.3) = (sum.1 + count, sum.3 + offsets + (first - sum.2) * count)
            }
            None => memory::push(&mut sums, part),
        }
    }
    sums
}

/// The mean of the finite points in each voxel. It runs on the current thread pool.
pub fn centroids(points: &[Vec3], cell: f64) -> Vec<Vec3> {
    let per_unit = 1.0 / cell;
    let of_part = |part: &[Vec3]| {
        let finite = part.iter().filter(|point| point.is_finite());
        merged(finite.map(|&point| Sum(key(point, per_unit), 1.0, point, Vec3::ZERO)), 1024)
    };
    let parts: Vec<_> = points.par_chunks(1 << 13).with_checkpoints().map(of_part).collect();
    let len = parts.iter().map(Vec::len).sum();
    let sums = merged(parts.into_iter().flatten(), len);
    sums.into_iter().map(|Sum(_, count, first, offsets)| first + offsets / count).collect()
}

/// Up to `count` of the points, from all over them and in step with no scan line.
pub fn scattered<T: Copy>(points: &[T], count: usize) -> Vec<T> {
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

/// About the cell at which points on a surface fill `count` voxels.
pub fn cell_for(points: &[Vec3], count: usize) -> f64 {
    let counted = count.min(MAX_COUNTED).min(points.len() / 3).max(1);
    let mut some = scattered(points, 3 * counted);
    some.retain(|point| point.is_finite());
    let counted = some.len().div_ceil(3).max(1);
    let size = Bounds::trimmed(&scattered(&some, 512), 0.05).size().length();
    let mut cell = if size.is_normal() { size / (counted as f64).sqrt() } else { 1.0 };
    for _ in 0..8 {
        let ratio = occupied(&some, cell) as f64 / counted as f64;
        cell *= ratio.sqrt().max(0.25);
        if (0.85..1.15).contains(&ratio) {
            break;
        }
    }
    cell * (counted as f64 / count as f64).sqrt()
}
