//! Thins points to one in each cell of a grid, which evens out a scan's density.

use foldhash::{HashMap, HashMapExt, HashSet, HashSetExt};
use nearfield_core::runtime::cancel::{Checkpoints, checkpoint, polled};
use nearfield_core::runtime::parallel::*;

use crate::base::random::scrambled;
use crate::base::{Bounds, Vec3, memory};

/// The most voxels that are counted to choose a cell. A surface's count at any other cell follows.
const MAX_COUNTED: usize = 2048;

/// A number for a point's voxel. Two voxels share one only by a chance of 2^-64.
#[inline]
pub fn key(point: Vec3, per_unit: f64) -> u64 {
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

/// For each of some rows, the first of them in its voxel.
pub fn firsts(points: &[Vec3], rows: &[u32], cell: f64) -> Vec<u32> {
    let per_unit = 1.0 / cell;
    let mut firsts = HashMap::new();
    let first = |&row: &u32| *firsts.entry(key(points[row as usize], per_unit)).or_insert(row);
    polled(rows.iter()).map(first).collect()
}

/// The points of a voxel.
#[derive(Clone, Copy)]
pub struct Voxel {
    pub mean: Vec3,
    pub count: f64,
    /// That of the first.
    pub row: u32,
}

/// The voxels of the finite points. It runs on the current thread pool.
pub fn means(points: &[Vec3], cell: f64) -> Vec<Voxel> {
    // Each group of keys is summed by one thread, in the order of the rows.
    const GROUPS: usize = 64;
    const PART: usize = 1 << 15;
    memory::require_for(points.len(), 2 * size_of::<u32>(), "voxels");
    let per_unit = 1.0 / cell;
    let key = |row: u32| key(points[row as usize], per_unit);
    let group_of = |point: Vec3| {
        // Voxels that lie together share a group, so that it reads whole lines of the cache.
        (self::key(point, per_unit / 16.0) >> 32) as usize % GROUPS
    };
    let of_part = |(part, points): (usize, &[Vec3])| {
        let mut groups = vec![Vec::new(); GROUPS];
        for (&point, row) in points.iter().zip((part * PART) as u32..) {
            if point.is_finite() {
                groups[group_of(point)].push(row);
            }
        }
        groups
    };
    let parts: Vec<_> =
        points.par_chunks(PART).enumerate().with_checkpoints().map(of_part).collect();
    let of_group = |group: usize| {
        let (mut numbers, mut voxels) = (HashMap::new(), Vec::<Voxel>::new());
        for rows in parts.iter().map(|groups| &groups[group]) {
            checkpoint();
            for &row in rows {
                let number = *numbers.entry(key(row)).or_insert(voxels.len() as u32);
                match voxels.get_mut(number as usize) {
                    Some(Voxel { mean, count, row: first }) => {
                        *mean = *mean + (points[row as usize] - points[*first as usize]);
                        *count += 1.0;
                    }
                    None => memory::push(&mut voxels, Voxel { mean: Vec3::ZERO, count: 1.0, row }),
                }
            }
        }
        for Voxel { mean, count, row } in &mut voxels {
            *mean = points[*row as usize] + *mean / *count;
        }
        voxels
    };
    let groups: Vec<_> = (0..GROUPS).into_par_iter().with_max_len(1).map(of_group).collect();
    memory::require_for(groups.iter().map(Vec::len).sum(), size_of::<Voxel>(), "voxels");
    groups.concat()
}

/// The mean of the finite points in each voxel, in the order of their first. It runs on the current
/// thread pool.
pub fn centroids(points: &[Vec3], cell: f64) -> Vec<Vec3> {
    let mut voxels = means(points, cell);
    voxels.par_sort_unstable_by_key(|voxel| voxel.row);
    voxels.into_iter().map(|voxel| voxel.mean).collect()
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
