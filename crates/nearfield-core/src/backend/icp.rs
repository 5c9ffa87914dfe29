//! One step of point-to-plane ICP: correspondences, and the sums of its normal equations.
//!
//! `kernels/icp.cu` repeats all of it operation for operation, the order of the sums included.

use bytemuck::{Pod, Zeroable};

use super::histogram::FineBins;
use super::{DeviceResult, FacingSearch, NeighborBackend, Search, SurfaceBackend};
use crate::cloud::{Queries, Rows, Table};
use crate::geometry::{Motion, Vec3};
use crate::mesh::{SignMethod, Surface};
use crate::runtime::prelude::*;

/// The numbers of a pair's row: lever x normal, the normal, the lever, the residual, the distance
/// and 1. The lever is the point after the rotation and before the translation.
pub const FIT_COLUMNS: usize = 12;
/// The rows that are multiplied at once.
pub const FIT_TILE: usize = 256;
/// The products that are added at once.
pub const FIT_GROUP: usize = 32;
/// Fewer pairs are summed before other threads could wake.
const MIN_PARALLEL_PAIRS: usize = 3000;

/// The sum over the pairs of weight x row x row transposed.
pub type Products = [[f64; FIT_COLUMNS]; FIT_COLUMNS];

/// Values with their counts, as [`FineBins::counts`] gives them.
pub type Counts = Vec<(f64, u64)>;

/// A correspondence: the tangent plane at the reference's closest point. With none, all is NaN.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct Pair {
    /// The plane's unit normal.
    pub normal: Vec3,
    /// The signed distance from the plane.
    pub residual: f64,
    /// The distance from the reference.
    pub distance: f64,
}

impl Pair {
    const NONE: Self = {
        let nan = f64::NAN;
        Self { normal: Vec3::new(nan, nan, nan), residual: nan, distance: nan }
    };

    /// Tukey's biweight of the residual, times that of the distance.
    #[inline(always)]
    pub fn weight(&self, [max_residual, max_distance]: [f64; 2]) -> f64 {
        let (a, b) = (self.residual / max_residual, self.distance / max_distance);
        let root = (1.0 - a * a) * (1.0 - b * b);
        if a.abs() < 1.0 && b < 1.0 { root * root } else { 0.0 }
    }
}

/// The moving points of an ICP, kept on a device beside their reference.
pub trait Fit {
    /// Pairs each moved point with the reference, within `max_distance`. Gives the bins of the
    /// residuals' magnitudes, and of the distances.
    fn pair(&mut self, motion: Motion, max_distance: f64) -> DeviceResult<[Counts; 2]>;

    /// The products of the latest pairs, weighted within these limits.
    fn products(&self, limits: [f64; 2]) -> DeviceResult<Products>;

    /// The latest pairs.
    fn pairs(&self) -> DeviceResult<Vec<Pair>>;
}

/// What points are paired with.
#[derive(Clone, Copy)]
pub enum Target<'a> {
    /// A mesh. A point that is nearest to a free edge lies beyond the overlap, and gets no pair.
    Mesh(&'a dyn SurfaceBackend, &'a Surface),
    /// The faces of a mesh whose fronts are within 60 degrees of the normal of each moving point.
    Fronts(&'a dyn SurfaceBackend, &'a Surface, &'a [Vec3]),
    /// A cloud, with its points and their normals. A point with no normal gives no pair.
    Cloud(&'a dyn NeighborBackend, &'a [Vec3], &'a [Vec3]),
}

/// A [`Fit`] that needs only a back end's queries.
pub struct HostFit<'a> {
    target: Target<'a>,
    points: &'a [Vec3],
    threads: Threads,
    motion: Motion,
    pairs: Vec<Pair>,
}

impl<'a> HostFit<'a> {
    /// For at least one point.
    pub fn new(target: Target<'a>, points: &'a [Vec3], threads: Threads) -> Self {
        Self { target, points, threads, motion: Motion::IDENTITY, pairs: Vec::new() }
    }

    fn find(&self, motion: Motion, moved: &[Vec3], max_distance: f64) -> DeviceResult<Vec<Pair>> {
        let queries = Vec3::as_rows(moved).into();
        let rows = moved.par_iter().with_min_len(256);
        match self.target {
            Target::Mesh(backend, surface) => {
                let search = Search { sign: SignMethod::Unsigned, max_distance, faces: true };
                let faces = backend.nearest(queries, search)?.face;
                let normals = surface.normals();
                let pair = |(&point, &face): (&Vec3, &u32)| {
                    let triangle = surface.triangles.get(face as usize)?;
                    let closest = triangle.closest(point);
                    let normal = normals.of_feature(&surface.triangles, face, closest.feature);
                    let residual = 0.5 * normal.dot(triangle.offset(point, closest.feature));
                    (!normals.is_on_boundary(face, closest.feature) && normal.length_sq() > 0.0)
                        .then_some(Pair { normal, residual, distance: closest.distance })
                };
                Ok(rows.zip(&faces).map(|row| pair(row).unwrap_or(Pair::NONE)).collect())
            }
            Target::Fronts(backend, surface, normals) => {
                let turned: Vec<Vec3> = normals.iter().map(|&normal| motion.turn(normal)).collect();
                let search = FacingSearch { min_cosine: 0.5, max_distance };
                let found =
                    backend.nearest_facing(queries, Vec3::as_rows(&turned).into(), search)?;
                let fronts = &surface.fronts().normals;
                let pair = |((&point, &face), distance): ((&Vec3, &u32), &f64)| {
                    let normal = *fronts.get(face as usize)?;
                    let residual = normal.dot(point - surface.triangles[face as usize].corners[0]);
                    Some(Pair { normal, residual, distance: distance.abs() })
                };
                let rows = rows.zip(&found.face).zip(&found.distance);
                Ok(rows.map(|row| pair(row).unwrap_or(Pair::NONE)).collect())
            }
            Target::Cloud(backend, points, normals) => {
                let (mut distances, mut indices) = (vec![0.0; moved.len()], vec![0; moved.len()]);
                let table = &mut Table::new(Rows::Even(1), &mut distances, &mut indices);
                backend.fill(Queries::Given(queries), max_distance, table)?;
                let pair = |((&point, &index), &distance): ((&Vec3, &i64), &f64)| {
                    let normal = *normals.get(index as usize)?;
                    let residual = normal.dot(point - points[index as usize]);
                    (normal.length_sq() > 0.0).then_some(Pair { normal, residual, distance })
                };
                let rows = rows.zip(&indices).zip(&distances);
                Ok(rows.map(|row| pair(row).unwrap_or(Pair::NONE)).collect())
            }
        }
    }

    fn tile(&self, points: &[Vec3], pairs: &[Pair], limits: [f64; 2]) -> Products {
        let mut products = Products::zeroed();
        for (&point, pair) in points.iter().zip(pairs) {
            let weight = pair.weight(limits);
            if weight > 0.0 {
                let lever = self.motion.turn(point);
                let rest = Vec3::new(pair.residual, pair.distance, 1.0);
                let row: [f64; FIT_COLUMNS] =
                    bytemuck::cast([lever.cross(pair.normal), pair.normal, lever, rest]);
                for (sums, left) in products.iter_mut().zip(row.map(|value| weight * value)) {
                    sums.iter_mut().zip(row).for_each(|(sum, right)| *sum += left * right);
                }
            }
        }
        products
    }
}

impl Fit for HostFit<'_> {
    fn pair(&mut self, motion: Motion, max_distance: f64) -> DeviceResult<[Counts; 2]> {
        self.threads.run(|| {
            let moved = self.points.par_iter().with_min_len(4096).map(|&point| motion.apply(point));
            (self.motion, self.pairs) =
                (motion, self.find(motion, &moved.collect::<Vec<_>>(), max_distance)?);
            let counts =
                |value: fn(&Pair) -> f64| FineBins::counts_of(self.pairs.iter().map(value));
            Ok(join(|| counts(|pair| pair.residual.abs()), || counts(|pair| pair.distance)).into())
        })?
    }

    fn products(&self, limits: [f64; 2]) -> DeviceResult<Products> {
        let tile = |(points, pairs)| self.tile(points, pairs, limits);
        let mut all: Vec<Products> = if self.points.len() < MIN_PARALLEL_PAIRS {
            self.points.chunks(FIT_TILE).zip(self.pairs.chunks(FIT_TILE)).map(tile).collect()
        } else {
            let tiles = self.points.par_chunks(FIT_TILE).zip(self.pairs.par_chunks(FIT_TILE));
            self.threads.run(|| tiles.map(tile).collect())?
        };
        let add = |sum: Products, more: &Products| {
            std::array::from_fn(|i| std::array::from_fn(|j| sum[i][j] + more[i][j]))
        };
        while all.len() > 1 {
            all = all
                .chunks(FIT_GROUP)
                .map(|group| group.iter().fold(Products::zeroed(), add))
                .collect();
        }
        Ok(all[0])
    }

    fn pairs(&self) -> DeviceResult<Vec<Pair>> {
        Ok(self.pairs.clone())
    }
}
