//! Ray casts and winding numbers for batches, on the ray BVH.
//!
//! Oriented boxes pay for distances, but make rays about twice as slow as a narrower SAH BVH of
//! axis-aligned boxes. The ray BVH is built on first use.

mod traversal;

use fearless_simd::Simd;

use super::batch::Run;
use crate::backend::NO_FACE;
use crate::backend::rays::{HitCollector, HitList, Rays};
use crate::bvh::mesh::local::FARTHEST;
use crate::bvh::ray::RayBvh;
use crate::geometry::{Ray, Vec3, crossing};
use crate::mesh::{Question, SOLIDS, Surface};
use crate::runtime::cancel::checkpoint;
use crate::runtime::shortage::push;
use traversal::{LocalRay, traverse};

/// The rays whose candidates for all hits are held at once.
const LISTED_RAYS: usize = 128;

/// A ray of a run.
struct Cast {
    at: usize,
    ray: Ray,
    /// The distance along the ray at which its [`LocalRay`] starts.
    skipped: f64,
    /// How far the float64 test's own rounding may move a hit, in local units.
    blur: f32,
    /// From beyond float32's range the BVH can tell no face from another.
    is_in_range: bool,
}

/// The rays of a run that have a direction, and their twins in the BVH's space.
#[inline(always)]
fn aim(surface: &Surface, run: &Run<'_>, rays: Rays<'_>) -> (Vec<Cast>, Vec<LocalRay>) {
    let space = surface.space;
    let centre = surface.bounds.centre();
    let directions: Vec<_> = run.rows.iter().map(|&row| rays.directions.at(row)).collect();
    let mut casts = Vec::with_capacity(directions.len());
    let mut local = Vec::with_capacity(directions.len());
    for (at, (&origin, direction)) in run.points.iter().zip(directions).enumerate() {
        if let Some(ray) = Ray::new(origin, direction) {
            casts.push(Cast { at, ray, skipped: 0.0, blur: 0.0, is_in_range: true });
        }
    }
    for cast in &mut casts {
        // Margins grow with the distance of the ray's start, so it stays near the mesh.
        let (position, direction) = (space.position(cast.ray.origin), cast.ray.direction);
        let middle = (centre - cast.ray.origin).dot(direction);
        let start = rays.min_distance.min(middle + surface.diagonal);
        cast.skipped = start.max(middle - surface.diagonal).max(0.0);
        cast.blur = (64.0 * f64::EPSILON * position.max_abs()) as f32;
        cast.is_in_range = position.max_abs() <= 0.5 * FARTHEST;
        local.push(if cast.is_in_range {
            LocalRay::new(position + direction * (cast.skipped * space.scale), direction, cast.blur)
        } else {
            LocalRay::spent()
        });
    }
    (casts, local)
}

/// Calls `visit` with the number of a ray and each face that it may hit. That may lower `t_max`.
#[inline(always)]
fn follow<S: Simd>(
    simd: S,
    (surface, bvh): (&Surface, &RayBvh),
    (casts, local): (&[Cast], &mut [LocalRay]),
    mut visit: impl FnMut(usize, u32, &mut f32),
) {
    for (ray, _) in casts.iter().enumerate().filter(|(_, cast)| !cast.is_in_range) {
        (0..surface.triangles.len() as u32).for_each(|face| visit(ray, face, &mut 0.0));
    }
    traverse(simd, (bvh, &surface.triangles), local, visit);
}

/// Finds the first face that each ray of a run hits; of equals, the lowest.
#[inline(always)]
pub fn first_hits<S: Simd>(
    simd: S,
    surface: &Surface,
    bvh: &RayBvh,
    run: &Run<'_>,
    rays: Rays<'_>,
) {
    let (casts, mut local) = aim(surface, run, rays);
    let mut first = vec![(f64::INFINITY, NO_FACE); casts.len()];
    follow(
        simd,
        (surface, bvh),
        (&casts, &mut local),
        #[inline(always)]
        |ray, face, t_max| {
            let (cast, best) = (&casts[ray], &mut first[ray]);
            if let Some(hit) = rays.hit(&cast.ray, surface, face)
                && hit < *best
            {
                *best = hit;
            }
            *t_max = surface.space.bound((best.0 - cast.skipped).max(0.0)) + cast.blur;
        },
    );
    for (cast, (distance, face)) in casts.iter().zip(first) {
        if face != NO_FACE {
            run.found(cast.at, distance, face);
        }
    }
}

/// Gives the `collector` all the hits of each ray of a run.
#[inline(always)]
pub fn all_hits<S: Simd>(
    simd: S,
    surface: &Surface,
    bvh: &RayBvh,
    run: &Run<'_>,
    rays: Rays<'_>,
    collector: &HitCollector,
) {
    let (casts, mut local) = aim(surface, run, rays);
    let mut candidates = vec![Vec::new(); casts.len().min(LISTED_RAYS)];
    for (casts, local) in casts.chunks(LISTED_RAYS).zip(local.chunks_mut(LISTED_RAYS)) {
        follow(
            simd,
            (surface, bvh),
            (casts, local),
            #[inline(always)]
            |ray, face, _| {
                checkpoint();
                if let Some(hit) = rays.hit(&casts[ray].ray, surface, face) {
                    push(&mut candidates[ray], hit);
                }
            },
        );
        let mut list = HitList::default();
        for (cast, own) in casts.iter().zip(&mut candidates) {
            list.push_row(surface, (run.rows[cast.at], &cast.ray), own);
            own.clear();
        }
        collector.add(list);
    }
}

/// The winding number at each point of a run: the crossings along +z, and what the boundary adds.
#[inline(always)]
pub fn winding_numbers<S: Simd>(
    simd: S,
    surface: &Surface,
    bvh: &RayBvh,
    run: &Run<'_>,
    question: Question<'_>,
) {
    let upward = |start| LocalRay::new(start, Vec3::AXES[2], 0.0);
    let starts = run.points.iter().map(|&point| surface.upward_start(point));
    let mut local: Vec<_> = starts.map(|start| start.map_or(LocalRay::spent(), upward)).collect();
    let mut crossings = vec![0; local.len()];
    let weights = question.weights();
    traverse(
        simd,
        (bvh, &surface.triangles),
        &mut local,
        #[inline(always)]
        |at, face, _| {
            let sign = crossing(&surface.triangles[face as usize].corners, run.points[at]);
            crossings[at] += weights[face as usize].count_in(SOLIDS) * sign;
        },
    );
    for (at, (&point, crossings)) in run.points.iter().zip(crossings).enumerate() {
        run.found(at, question.answer(simd, point, crossings), NO_FACE);
    }
}
