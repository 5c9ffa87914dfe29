//! Every query against every face.

use std::sync::Arc;

use fearless_simd::Fallback;

use super::each_row;
use crate::backend::rays::{HitCollector, HitList, HitRows, Rays};
use crate::backend::{
    DeviceResult, FacingSearch, Found, NO_FACE, RayBackend, Search, SurfaceBackend, is_inside,
};
use crate::geometry::{Points, Ray, Vec3, crossing};
use crate::mesh::{Goal, Need, Question, SOLIDS, Surface, Weight, Winding};
use crate::runtime::prelude::*;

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

    fn hits(&self, rays: Rays<'_>, ray: Ray) -> impl Iterator<Item = (f64, u32)> {
        let faces = 0..self.surface.triangles.len() as u32;
        faces.filter_map(move |face| rays.hit(&ray, &self.surface, face))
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

    fn first_hits(&self, rays: Rays<'_>) -> DeviceResult<Found> {
        self.each(rays.origins, |row, _| {
            self.hits(rays, rays.at(row)?).min_by(|a, b| a.0.total_cmp(&b.0))
        })
    }

    fn all_hits(&self, rays: Rays<'_>) -> DeviceResult<HitRows> {
        let collector = HitCollector::default();
        each_row::<_, ()>(self.threads, rays.origins.len(), |row| {
            let Some(ray) = rays.at(row) else { return };
            let mut list = HitList::default();
            list.push_row(&self.surface, (row, &ray), &mut Vec::from_iter(self.hits(rays, ray)));
            collector.add(list);
        })?;
        Ok(self.threads.run(|| collector.into_rows(rays.origins.len()))??)
    }
}
