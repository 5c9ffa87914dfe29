//! The brute-force reference, which defines the answers: every query against every face or point.

use std::sync::Arc;

use fearless_simd::Fallback;
use rayon::iter::FromParallelIterator;

use super::{
    DeviceResult, FacingSearch, Found, NO_FACE, NeighborBackend, RayBackend, Search, SumBackend,
    SurfaceBackend, is_inside,
};
use crate::cloud::probe::{BALL_SUMS, CYLINDER_SUMS, Probe, sum_terms};
use crate::cloud::{Queries, Table, distance_sq};
use crate::geometry::{Points, Ray, Vec3, crossing};
use crate::mesh::{Goal, Need, Question, SOLIDS, Surface, Weight, Winding};
use crate::runtime::prelude::*;

/// Answers each of `len` rows on the threads.
fn each_row<T: Send, C: FromParallelIterator<T> + Send>(
    threads: Threads,
    len: usize,
    answer: impl Fn(usize) -> T + Send + Sync,
) -> DeviceResult<C> {
    threads.run(|| (0..len).into_par_iter().with_checkpoints().map(answer).collect())
}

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
    ) -> DeviceResult<Found> {
        let row = |i| Some(points.at(i)).filter(|p| p.is_finite()).and_then(|p| answer(i, p));
        let (distance, face) =
            each_row(self.threads, points.len(), |i| row(i).unwrap_or((f64::NAN, NO_FACE)))?;
        Ok(Found { distance, face })
    }
}

impl SurfaceBackend for BruteForce {
    fn nearest(&self, points: Points<'_>, search: Search) -> DeviceResult<Found> {
        self.surface.prepare(Need::Signs(search.sign), self.threads)?;
        let found = self.each(points, |_, point| self.nearest_to(point, search))?;
        Ok(if search.faces { found } else { Found { face: Vec::new(), ..found } })
    }

    fn nearest_facing(
        &self,
        points: Points<'_>,
        normals: Points<'_>,
        search: FacingSearch,
    ) -> DeviceResult<Found> {
        self.surface.prepare(Need::Fronts, self.threads)?;
        let (triangles, fronts) = (&self.surface.triangles, self.surface.fronts());
        self.each(points, |row, point| {
            let direction = FacingSearch::direction(normals.at(row))?;
            let faces = triangles.iter().zip(&fronts.normals).zip(0..);
            let facing = faces.filter(|((_, front), _)| front.dot(direction) > search.min_cosine);
            let per_face = facing.map(|((triangle, _), face)| (triangle.closest(point), face));
            let (closest, face) = per_face.min_by(|a, b| a.0.distance.total_cmp(&b.0.distance))?;
            let distance = fronts.signed(face, &triangles[face as usize], point, closest);
            (closest.distance <= search.max_distance).then_some((distance, face))
        })
    }
}

impl RayBackend for BruteForce {
    fn winding_number(&self, points: Points<'_>, tolerance: f64) -> DeviceResult<Vec<f64>> {
        let question = Question::number(&self.surface, tolerance, self.threads)?;
        let number = |point| {
            let crossings = self.crossings(question.weights(), SOLIDS, point);
            question.answer(Fallback::new(), point, crossings)
        };
        Ok(self.each(points, |_, point| Some((number(point), NO_FACE)))?.distance)
    }

    fn contains(&self, points: Points<'_>) -> DeviceResult<Vec<bool>> {
        self.surface.prepare(Need::Interior, self.threads)?;
        let number = |point| self.winding_at(self.surface.interior(), SOLIDS, point);
        let numbers = self.each(points, |_, point| Some((number(point), NO_FACE)))?.distance;
        Ok(numbers.into_iter().map(is_inside).collect())
    }

    fn raycast(&self, origins: Points<'_>, directions: Points<'_>) -> DeviceResult<Found> {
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
    ) -> DeviceResult<Vec<[f64; N]>> {
        let sums = |row| {
            let centre = centres.at(row);
            let finite = self.points.iter().filter(|point| point.is_finite() && centre.is_finite());
            sum_terms(finite.filter_map(|&point| terms(row, point - centre)))
        };
        each_row(self.threads, centres.len(), sums)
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
    fn distance_sums(&self, queries: Queries<'_>, k: usize) -> DeviceResult<Vec<f64>> {
        let sum = |row| {
            let mut found = self.within(queries, row, f64::INFINITY);
            found.sort_unstable_by_key(|entry| entry.0.to_bits());
            found.iter().take(k).fold(0.0, |sum, entry| sum + entry.0)
        };
        each_row(self.threads, queries.len(self.points.len()), sum)
    }

    fn ball_sums(&self, centres: Points<'_>, probe: Probe) -> DeviceResult<Vec<[f64; BALL_SUMS]>> {
        self.sums(centres, |_, offset| probe.ball_terms(offset))
    }

    fn cylinder_sums(
        &self,
        centres: Points<'_>,
        axes: Points<'_>,
        probe: Probe,
    ) -> DeviceResult<Vec<[f64; CYLINDER_SUMS]>> {
        self.sums(centres, |row, offset| probe.cylinder_terms(offset, axes.at(row)))
    }
}

impl NeighborBackend for BruteCloud {
    fn count(&self, queries: Queries<'_>, radius: f64) -> DeviceResult<Vec<u64>> {
        let count = |row| self.within(queries, row, radius).len() as u64;
        each_row(self.threads, queries.len(self.points.len()), count)
    }

    fn fill(&self, queries: Queries<'_>, radius: f64, table: &mut Table<'_>) -> DeviceResult<()> {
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
        each_row(self.threads, queries.len(self.points.len()), fill_row)
    }

    fn points(&self) -> DeviceResult<Vec<Vec3>> {
        Ok(self.points.clone())
    }

    fn finite(&self) -> usize {
        self.points.iter().filter(|point| point.is_finite()).count()
    }

    fn memory_bytes(&self) -> usize {
        size_of_val(self.points.as_slice())
    }
}
