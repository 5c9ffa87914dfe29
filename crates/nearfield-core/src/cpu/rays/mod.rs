//! Batches of rays, on a tree of their own.
//!
//! Oriented boxes pay for distances, but make rays two to three times slower than a narrower tree
//! of axis-aligned boxes that is split by surface area. That one is built on first use.
//!
//! With u = 2^-24, let a ray start at s and meet a face at v, in local space and by largest
//! coordinate. Rounding s, v and the direction, and the three or four operations of a box test or a
//! projection, move the meeting by less than `12u (s + v)`. Each side adds its share of
//! [`MARGIN`]: boxes and leaves when they are built, and a ray when it starts.

mod build;
mod walk;

use fearless_simd::Simd;

pub use build::RayTree;
pub use walk::Stack;

use crate::backend::NO_FACE;
use crate::geometry::{Ray, Vec3, crossing};
use crate::surface::Surface;
use crate::tree::local::{FARTHEST, UNBOUNDED};
use walk::{LocalRay, walk};

const MARGIN: f32 = 8.0 * f32::EPSILON;

/// The distance to the first face that a ray hits, and that face; of equals, the lowest.
#[inline(always)]
pub fn first_hit<S: Simd>(
    simd: S,
    surface: &Surface,
    (tree, stack): (&RayTree, &mut Stack),
    ray: &Ray,
) -> Option<(f64, u32)> {
    // Margins grow with the distance of the ray's start, so a far one is moved up to the mesh.
    let (space, centre) = (surface.tree.space, surface.bounds.centre());
    let skipped = ((centre - ray.origin).dot(ray.direction) - surface.diagonal).max(0.0);
    let position = space.position(ray.origin);
    let start = position + ray.direction * (skipped * space.scale);
    // The float64 test itself rounds in proportion to the whole distance.
    let blur = (64.0 * f64::EPSILON * position.max_abs()) as f32;

    let mut best = (f64::INFINITY, NO_FACE);
    let local = LocalRay::new(start, ray.direction, blur);
    if position.max_abs() > 0.5 * FARTHEST {
        (0..surface.faces.len() as u32).for_each(|face| offer(surface, ray, face, &mut best));
    } else {
        walk(
            simd,
            tree,
            stack,
            &local,
            #[inline(always)]
            |face| {
                offer(surface, ray, face, &mut best);
                space.bound((best.0 - skipped).max(0.0)) + blur
            },
        );
    }
    (best.1 != NO_FACE).then_some(best)
}

#[inline(always)]
fn offer(surface: &Surface, ray: &Ray, face: u32, best: &mut (f64, u32)) {
    if let Some((distance, _)) = ray.hit(&surface.faces[face as usize].triangle.corners)
        && (distance, face) < *best
    {
        *best = (distance, face);
    }
}

/// The generalized winding number at a usable point.
#[inline(always)]
pub fn winding_number<S: Simd>(
    simd: S,
    surface: &Surface,
    (tree, stack): (&RayTree, &mut Stack),
    point: Vec3,
) -> f64 {
    let mut crossings = 0;
    if let Some(start) = surface.upward_start(point) {
        walk(
            simd,
            tree,
            stack,
            &LocalRay::new(start, Vec3::AXES[2], 0.0),
            #[inline(always)]
            |face| {
                let face = &surface.faces[face as usize];
                crossings += face.weight * crossing(&face.triangle.corners, point);
                UNBOUNDED
            },
        );
    }
    surface.rim.winding_number(simd, point, crossings)
}
