//! Reduces a sample of a surface to evenly spread points with normals.

use std::collections::BTreeMap;

use nearfield_core::cloud::probe::Probe;
use nearfield_core::geometry::{Spread, Vec3};

use crate::base::Error;
use crate::device::IndexOptions;
use crate::index::CloudIndex;

/// Small pieces of a surface. Their normals point to either side.
#[derive(Default)]
pub struct Patches {
    pub centres: Vec<Vec3>,
    pub normals: Vec<Vec3>,
}

/// The points of each cell of a grid that holds more than a few strays.
pub fn cells(points: &[Vec3], cell: f64) -> impl Iterator<Item = Vec<Vec3>> {
    let mut cells = BTreeMap::<[i32; 3], Vec<Vec3>>::new();
    for &point in points {
        cells.entry((point / cell).to_array().map(|at| at.floor() as i32)).or_default().push(point);
    }
    // The count of the cell that a point is in, in the mean.
    let usual =
        cells.values().map(|own| own.len().pow(2)).sum::<usize>() as f64 / points.len() as f64;
    cells.into_values().filter(move |own| own.len() as f64 >= (usual / 8.0).min(4.0))
}

/// The largest cell that gives about `count` patches, for points of this size. An uneven scan may
/// never give so many, as small cells lose its sparse parts: it gets the cell at which that sets in.
pub fn cell_for(points: &[Vec3], count: usize, size: f64) -> f64 {
    let points = &points[..points.len().min(12 * count)];
    let count = count.min(points.len().div_ceil(3)) as f64;
    let (mut cell, mut best) = (2.0 * size, (0.0, size));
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

impl Patches {
    /// Of points around the origin.
    pub fn new(points: &[Vec3], cell: f64, options: IndexOptions) -> Result<Self, Error> {
        let centroid = |own: Vec<Vec3>| {
            own.iter().fold(Vec3::ZERO, |sum, &point| sum + point) / own.len() as f64
        };
        let centres: Vec<Vec3> = cells(points, cell).map(centroid).collect();
        let index = CloudIndex::with_options(Vec3::as_rows(points), options)?;
        let sums =
            index.backend().ball_sums(Vec3::as_rows(&centres).into(), Probe::ball(1.25 * cell))?;
        let mut patches = Self::default();
        for (centre, sums) in centres.into_iter().zip(&sums) {
            if let Some(spread) = Spread::of(sums, 0.0).filter(|spread| spread.planarity > 0.2) {
                patches.centres.push(centre);
                patches.normals.push(spread.normal);
            }
        }
        Ok(patches)
    }

    pub fn len(&self) -> usize {
        self.centres.len()
    }
}
