//! Reduces a sample of a surface to evenly spread points with normals.

use std::collections::BTreeMap;

use nearfield_core::cloud::probe::Probe;
use nearfield_core::geometry::{Spread, Vec3};

use crate::{CloudIndex, Error, IndexOptions};

/// Small pieces of a surface. Their normals point to either side.
#[derive(Default)]
pub struct Patches {
    pub centres: Vec<Vec3>,
    pub normals: Vec<Vec3>,
}

/// The centroids of the cells of a grid that hold more than a few stray points.
fn centroids(points: &[Vec3], cell: f64) -> Vec<Vec3> {
    let mut cells = BTreeMap::<[i32; 3], (Vec3, f64)>::new();
    for &point in points {
        let (sum, count) =
            cells.entry((point / cell).to_array().map(|at| at.floor() as i32)).or_default();
        (*sum, *count) = (*sum + point, *count + 1.0);
    }
    // The count of the cell that a point is in, in the mean.
    let usual = cells.values().map(|cell| cell.1 * cell.1).sum::<f64>() / points.len() as f64;
    let least = (usual / 8.0).min(4.0);
    cells.into_values().filter(|cell| cell.1 >= least).map(|(sum, count)| sum / count).collect()
}

/// The cell that gives about `count` patches, from a first guess.
pub fn cell_for(points: &[Vec3], count: usize, guess: f64) -> f64 {
    let points = &points[..points.len().min(12 * count)];
    let count = count.min(points.len().div_ceil(3)) as f64;
    (0..4).fold(guess, |cell, _| cell * (centroids(points, cell).len() as f64 / count).sqrt())
}

impl Patches {
    /// Of points around the origin.
    pub fn new(points: &[Vec3], cell: f64, options: IndexOptions) -> Result<Self, Error> {
        let centres = centroids(points, cell);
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
