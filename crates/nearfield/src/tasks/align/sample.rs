//! Samples of a cloud around their own centre, so that map coordinates cost no digits.

use std::collections::BTreeMap;

use nearfield_core::bvh::order::Order;
use nearfield_core::geometry::{Bounds, Vec3};

/// The points that decide the centre and the size.
const CENTRE_SAMPLES: usize = 4096;
/// The cells over which points are spread. Finer ones would lose the sparse parts of a scan.
const MAX_CELLS: usize = 700;

pub struct Centred {
    /// Less the centre, and in random order, so that the first ones are a fair sample.
    pub points: Vec<Vec3>,
    pub centre: Vec3,
    /// The median distance of the points from it, leaving out those that lie there.
    pub size: f64,
}

impl Centred {
    /// Of at least one point, in random order. Outliers move neither the centre nor the size.
    pub fn new(mut points: Vec<Vec3>) -> Self {
        let count = points.len().min(CENTRE_SAMPLES);
        let centre = Bounds::trimmed(&points[..count], 0.25).centre();
        points.iter_mut().for_each(|point| *point = *point - centre);
        let lengths = points[..count].iter().map(|point| point.length());
        let size = crate::base::median(lengths.filter(|&length| length > 0.0));
        Self { points, centre, size: size.unwrap_or(0.0) }
    }

    /// Up to `count` of the points, sorted so that neighbours are searched together.
    pub fn some(&self, count: usize) -> Vec<Vec3> {
        sorted(&self.points[..count.min(self.points.len())])
    }

    /// About as many, but spread evenly over the surface and without the outliers. A scan is densest at
    /// the scanner, where the floor and the mount look alike from every station.
    pub fn spread(&self, count: usize) -> Vec<Vec3> {
        if self.points.len() <= count {
            return self.some(count);
        }
        let points = &self.points[..self.points.len().min(16 * count)];
        let cell = cell_for(points, (count / 3).min(MAX_CELLS), self.size);
        let mut ranked: Vec<_> =
            cells(points, cell).flat_map(|own| own.into_iter().enumerate()).collect();
        ranked.sort_by_key(|&(rank, _)| rank);
        // Whole ranks, as the cells come in their order in space.
        let last = ranked.get(count).map_or(usize::MAX, |&(rank, _)| rank.max(1));
        ranked.retain(|&(rank, _)| rank < last);
        sorted(&ranked.into_iter().map(|(_, point)| point).collect::<Vec<_>>())
    }
}

fn sorted(points: &[Vec3]) -> Vec<Vec3> {
    let order = Order::new(Vec3::as_rows(points).into(), None);
    order.indices.iter().map(|&index| points[index as usize]).collect()
}

/// The points of each cell of a grid that holds more than a few outliers.
pub fn cells(points: &[Vec3], cell: f64) -> impl Iterator<Item = Vec<Vec3>> {
    let mut cells = BTreeMap::<[i32; 3], Vec<Vec3>>::new();
    for &point in points {
        cells.entry((point / cell).to_array().map(|at| at.floor() as i32)).or_default().push(point);
    }
    // The mean, over the points, of the count of each one's cell.
    let usual =
        cells.values().map(|own| own.len().pow(2)).sum::<usize>() as f64 / points.len() as f64;
    cells.into_values().filter(move |own| own.len() as f64 >= (usual / 8.0).min(4.0))
}

/// The largest cell that gives about `count` patches, for points of this size. An uneven scan may
/// never give so many, as small cells lose its sparse parts: it gets the cell at which that sets in.
pub fn cell_for(points: &[Vec3], count: usize, size: f64) -> f64 {
    let points = &points[..points.len().min(12 * count)];
    let count = count.min(points.len().div_ceil(3)) as f64;
    let mut cell = 2.0 * size;
    let mut best = (0.0, size);
    while cell > size / 64.0 {
        let found = cells(points, cell).count() as f64;
        let ratio = (found / count).sqrt();
        if ratio > 0.9 {
            return cell * ratio;
        }
        if found * cell > best.0 {
            best = (found * cell, cell);
        }
        cell *= ratio.clamp(0.6, 0.9);
    }
    best.1
}
