//! The brute-force reference, which defines the answers: every query against every face or point.

use std::sync::Arc;

use fearless_simd::Fallback;

use super::{
    DeviceError, Found, NO_FACE, NeighborBackend, RayBackend, Search, SumBackend, SurfaceBackend,
    is_inside,
};
use crate::cloud::probe::{BALL_SUMS, CYLINDER_SUMS, Probe, sum_terms};
use crate::cloud::{Queries, Table, distance_sq};
use crate::geometry::points::Points;
use crate::geometry::{Ray, Vec3, crossing};
use crate::mesh::surface::{Need, Surface};
use crate::mesh::winding::{Goal, Question, SOLIDS, Weight, Winding};
use crate::runtime::cancel::Checkpoints;
use crate::runtime::parallel::*;
use crate::runtime::threads::Threads;

/// A back end with no BVH and no float32.
pub struct BruteForce {
    /// The mesh.
    pub surface: Arc<Surface>,
    /// The threads that share the queries.
    pub threads: Threads,
}

impl BruteForce {
    fn crossings(&self, weights: &[Weight], group: u32, point: Vec3) -> i32 {
        let faces = self.surface.triangles.iter().zip(weights);
        faces.map(|(face, weight)| weight.count_in(group) * crossing(&face.corners, point)).sum()
    }

    /// A group's winding number, with no patch left to a bound.
    fn winding_at(&self, winding: &Winding, group: u32, point: Vec3) -> f64 {
        let crossings = self.crossings(&winding.weights, group, point);
        winding.number(Fallback::new(), group, point, crossings, Goal::Within(0.0))
    }

    fn nearest_to(&self, point: Vec3, search: Search) -> Option<(f64, u32)> {
        let per_face = self.surface.triangles.iter().map(|face| face.closest(point)).zip(0..);
        // Of equal elements, `min_by` keeps the first.
        let (closest, face) = per_face.min_by(|a, b| a.0.distance.total_cmp(&b.0.distance))?;
        (closest.distance <= search.max_distance).then(|| {
            let number = |winding: &Winding, group, _| self.winding_at(winding, group, point);
            let signer = self.surface.signer(search.sign);
            let negative = signer.is_negative(&self.surface, point, (face, closest), number);
            (if negative { -closest.distance } else { closest.distance }, face)
        })
    }

    fn first_hit(&self, ray: Ray) -> Option<(f64, u32)> {
        let faces = self.surface.triangles.iter().zip(0..);
        let hits = faces.filter_map(|(face, id)| Some((ray.hit(&face.corners)?.0, id)));
        hits.min_by(|a, b| a.0.total_cmp(&b.0))
    }

    fn each(
        &self,
        points: Points<'_>,
        answer: impl Fn(usize, Vec3) -> Option<(f64, u32)> + Sync,
    ) -> Result<Found, DeviceError> {
        let row = |i| Some(points.at(i)).filter(|p| p.is_finite()).and_then(|p| answer(i, p));
        let rows = (0..points.len())
            .into_par_iter()
            .with_checkpoints()
            .map(|i| row(i).unwrap_or((f64::NAN, NO_FACE)));
        let (distance, face) = self.threads.run(|| rows.unzip())?;
        Ok(Found { distance, face })
    }
}

impl SurfaceBackend for BruteForce {
    fn nearest(&self, points: Points<'_>, search: Search) -> Result<Found, DeviceError> {
        self.surface.prepare(Need::Signs(search.sign), self.threads)?;
        let found = self.each(points, |_, point| self.nearest_to(point, search))?;
        Ok(if search.faces { found } else { Found { face: Vec::new(), ..found } })
    }
}

impl RayBackend for BruteForce {
    fn winding_number(&self, points: Points<'_>, tolerance: f64) -> Result<Vec<f64>, DeviceError> {
        let question = Question::number(&self.surface, tolerance, self.threads)?;
        let number = |point| {
            question.answer(
                Fallback::new(),
                point,
                self.crossings(question.weights(), SOLIDS, point),
            )
        };
        Ok(self.each(points, |_, point| Some((number(point), NO_FACE)))?.distance)
    }

    fn contains(&self, points: Points<'_>) -> Result<Vec<bool>, DeviceError> {
        self.surface.prepare(Need::Interior, self.threads)?;
        let number = |point| self.winding_at(self.surface.interior(), SOLIDS, point);
        let numbers = self.each(points, |_, point| Some((number(point), NO_FACE)))?.distance;
        Ok(numbers.into_iter().map(is_inside).collect())
    }

    fn raycast(&self, origins: Points<'_>, directions: Points<'_>) -> Result<Found, DeviceError> {
        self.each(origins, |i, origin| self.first_hit(Ray::new(origin, directions.at(i))?))
    }
}

/// A back end for a cloud with no BVH and no float32.
pub struct BruteCloud {
    /// The cloud.
    pub points: Vec<Vec3>,
    /// The threads that share the queries.
    pub threads: Threads,
}

impl BruteCloud {
    /// Keeps a copy of the points.
    pub fn new(points: Points<'_>, threads: Threads) -> Self {
        Self { points: (0..points.len()).map(|index| points.at(index)).collect(), threads }
    }

    fn sums<const N: usize>(
        &self,
        centres: Points<'_>,
        terms: impl Fn(usize, Vec3) -> Option<[f64; N]> + Sync,
    ) -> Result<Vec<[f64; N]>, DeviceError> {
        let sums = |row| {
            let centre = centres.at(row);
            let finite = self.points.iter().filter(|point| point.is_finite() && centre.is_finite());
            sum_terms(finite.filter_map(|&point| terms(row, point - centre)))
        };
        self.threads
            .run(|| (0..centres.len()).into_par_iter().with_checkpoints().map(sums).collect())
    }

    /// The distance and the index of each point within `radius` of a row's query.
    fn within(&self, queries: Queries<'_>, row: usize, radius: f64) -> Vec<(f64, u32)> {
        let query = match queries {
            Queries::Given(points) => points.at(row),
            Queries::Own { .. } => self.points[row],
        };
        (self.points.iter().zip(0..))
            .filter(|(point, _)| query.is_finite() && point.is_finite())
            .filter(|&(_, index)| !(queries.excludes_self() && index as usize == row))
            .map(|(&point, index)| (distance_sq(query, point).sqrt(), index))
            .filter(|&(distance, _)| distance <= radius)
            .collect()
    }
}

impl SumBackend for BruteCloud {
    fn distance_sums(&self, queries: Queries<'_>, k: usize) -> Result<Vec<f64>, DeviceError> {
        let sum = |row| {
            let mut found = self.within(queries, row, f64::INFINITY);
            found.sort_unstable_by_key(|entry| entry.0.to_bits());
            found.iter().take(k).fold(0.0, |sum, entry| sum + entry.0)
        };
        self.threads.run(|| {
            (0..queries.len(self.points.len()))
                .into_par_iter()
                .with_checkpoints()
                .map(sum)
                .collect()
        })
    }

    fn ball_sums(
        &self,
        centres: Points<'_>,
        probe: Probe,
    ) -> Result<Vec<[f64; BALL_SUMS]>, DeviceError> {
        self.sums(centres, |_, offset| probe.ball_terms(offset))
    }

    fn cylinder_sums(
        &self,
        centres: Points<'_>,
        axes: Points<'_>,
        probe: Probe,
    ) -> Result<Vec<[f64; CYLINDER_SUMS]>, DeviceError> {
        self.sums(centres, |row, offset| probe.cylinder_terms(offset, axes.at(row)))
    }
}

impl NeighborBackend for BruteCloud {
    fn count(&self, queries: Queries<'_>, radius: f64) -> Result<Vec<u64>, DeviceError> {
        let rows = (0..queries.len(self.points.len())).into_par_iter().with_checkpoints();
        self.threads
            .run(|| rows.map(|row| self.within(queries, row, radius).len() as u64).collect())
    }

    fn fill(
        &self,
        queries: Queries<'_>,
        radius: f64,
        table: &mut Table<'_>,
    ) -> Result<(), DeviceError> {
        let table = &*table;
        let fill_row = |row| {
            let mut found = self.within(queries, row, radius);
            let wanted = table.rows.entries(row).len();
            let order = |&(distance, index): &(f64, u32)| (distance.to_bits(), index);
            if wanted < found.len() {
                found.select_nth_unstable_by_key(wanted, order);
                found.truncate(wanted);
            }
            found.sort_unstable_by_key(order);
            // SAFETY: each row comes up once.
            unsafe { table.row(row) }.fill(found.into_iter());
        };
        self.threads.run(|| {
            (0..queries.len(self.points.len()))
                .into_par_iter()
                .with_checkpoints()
                .for_each(fill_row)
        })
    }

    fn points(&self) -> Result<Vec<Vec3>, DeviceError> {
        Ok(self.points.clone())
    }

    fn finite(&self) -> usize {
        self.points.iter().filter(|point| point.is_finite()).count()
    }

    fn memory_bytes(&self) -> usize {
        size_of_val(self.points.as_slice())
    }
}
