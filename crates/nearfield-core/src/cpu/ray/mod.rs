//! Ray casts and winding numbers for batches, on the ray BVH.
//!
//! Oriented boxes pay for distances, but make rays about twice as slow as a narrower SAH BVH of
//! axis-aligned boxes. The ray BVH is built on first use.

mod traversal;

use fearless_simd::Simd;

use super::batch::Run;
use crate::backend::NO_FACE;
use crate::bvh::mesh::local::FARTHEST;
use crate::bvh::ray::RayBvh;
use crate::geometry::{Ray, Vec3, crossing};
use crate::mesh::{Question, SOLIDS, Surface};
use traversal::{LocalRay, traverse};

/// A ray of a run, with its nearest hit so far.
struct Cast {
    at: usize,
    ray: Ray,
    /// The distance along the ray at which its [`LocalRay`] starts.
    skipped: f64,
    /// How far the float64 test's own rounding may move a hit, in local units.
    blur: f32,
    best: (f64, u32),
}

impl Cast {
    #[inline(always)]
    fn offer(&mut self, surface: &Surface, face: u32) {
        if let Some((distance, _)) = self.ray.hit(&surface.triangles[face as usize].corners)
            && (distance, face) < self.best
        {
            self.best = (distance, face);
        }
    }
}

/// Finds the first face that each ray of a run hits; of equals, the lowest.
#[inline(always)]
pub fn first_hits<S: Simd>(
    simd: S,
    surface: &Surface,
    bvh: &RayBvh,
    run: &Run<'_>,
    directions: &[Vec3],
) {
    let space = surface.space;
    let centre = surface.bounds.centre();
    let (mut casts, mut local) =
        (Vec::with_capacity(directions.len()), Vec::with_capacity(directions.len()));
    for (at, (&origin, &direction)) in run.points.iter().zip(directions).enumerate() {
        if let Some(ray) = Ray::new(origin, direction) {
            casts.push(Cast { at, ray, skipped: 0.0, blur: 0.0, best: (f64::INFINITY, NO_FACE) });
        }
    }
    for cast in &mut casts {
        // Margins grow with the distance of the ray's start, so a far one is moved up to the mesh.
        let (position, direction) = (space.position(cast.ray.origin), cast.ray.direction);
        cast.skipped = ((centre - cast.ray.origin).dot(direction) - surface.diagonal).max(0.0);
        cast.blur = (64.0 * f64::EPSILON * position.max_abs()) as f32;
        if position.max_abs() <= 0.5 * FARTHEST {
            let start = position + direction * (cast.skipped * space.scale);
            local.push(LocalRay::new(start, direction, cast.blur));
        } else {
            // From beyond float32's range the BVH can tell no face from another.
            (0..surface.triangles.len() as u32).for_each(|face| cast.offer(surface, face));
            local.push(LocalRay::spent());
        }
    }
    traverse(
        simd,
        (bvh, &surface.triangles),
        &mut local,
        #[inline(always)]
        |ray, face, t_max| {
            let cast = &mut casts[ray];
            cast.offer(surface, face);
            *t_max = space.bound((cast.best.0 - cast.skipped).max(0.0)) + cast.blur;
        },
    );
    for &Cast { at, best: (distance, face), .. } in
        casts.iter().filter(|cast| cast.best.1 != NO_FACE)
    {
        run.found(at, distance, face);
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
