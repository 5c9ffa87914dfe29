//! Queries that follow a ray: the first hit, and the count of crossings behind a winding number.

use fearless_simd::{Simd, f32x16};

use super::scores::{self, LocalRay, Shape};
use super::walk::{Stack, Visitor, lanes, walk};
use crate::backend::NO_FACE;
use crate::geometry::{Ray, Vec3, crossing};
use crate::surface::{Face, Surface};
use crate::tree::Block;
use crate::tree::local::{LocalPoint, UNBOUNDED};

/// What is done with each face that a ray may meet.
trait Collector {
    fn meet(&mut self, id: u32, face: &Face);

    /// The distance along the ray beyond which nothing matters.
    fn horizon(&self) -> f64;
}

struct Follow<'a, C> {
    surface: &'a Surface,
    ray: LocalRay,
    /// The distance along the true ray at which the local one starts.
    skipped: f64,
    cutoff: f32,
    collector: &'a mut C,
}

impl<S: Simd, C: Collector> Visitor<S> for Follow<'_, C> {
    #[inline(always)]
    fn score(&self, simd: S, node: &Block) -> f32x16<S> {
        scores::ray_entry(simd, node, Shape::Box, &self.ray)
    }

    #[inline(always)]
    fn cutoff(&self) -> f32 {
        self.cutoff
    }

    #[inline(always)]
    fn visit(&mut self, simd: S, _: u32, leaf: &Block) {
        for lane in lanes(scores::ray_entry(simd, leaf, Shape::Triangle, &self.ray), self.cutoff) {
            let id = leaf.links[lane];
            self.collector.meet(id, &self.surface.faces[id as usize]);
            let ahead = (self.collector.horizon() - self.skipped).max(0.0);
            self.cutoff = self.surface.tree.space.bound(ahead) + self.ray.blur;
        }
    }
}

/// Shows `collector` every face that the ray may meet before its horizon.
#[inline(always)]
fn follow<S: Simd>(
    simd: S,
    surface: &Surface,
    stack: &mut Stack,
    (origin, direction): (Vec3, Vec3),
    collector: &mut impl Collector,
) {
    // Margins grow with the distance from the ray's start, so a far one is moved up to the mesh.
    let space = surface.tree.space;
    let skipped = ((surface.bounds.centre() - origin).dot(direction) - surface.diagonal).max(0.0);
    let position = space.position(origin);
    let start = LocalPoint::new(position + direction * (skipped * space.scale));
    let (Some(_), Some(start)) = (LocalPoint::new(position), start) else {
        return surface.faces.iter().zip(0..).for_each(|(face, id)| collector.meet(id, face));
    };
    let blur = (64.0 * f64::EPSILON * position.max_abs()) as f32;
    let ray = LocalRay { start, direction: direction.to_f32(), blur };
    walk(
        simd,
        &surface.tree,
        stack,
        &mut Follow { surface, ray, skipped, cutoff: UNBOUNDED, collector },
    );
}

struct FirstHit {
    ray: Ray,
    best: (f64, u32),
}

impl Collector for FirstHit {
    #[inline(always)]
    fn meet(&mut self, id: u32, face: &Face) {
        if let Some((distance, _)) = self.ray.hit(&face.triangle.corners)
            && (distance, id) < self.best
        {
            self.best = (distance, id);
        }
    }

    #[inline(always)]
    fn horizon(&self) -> f64 {
        self.best.0
    }
}

/// The distance to the first face that a ray hits, and that face; of equals, the lowest.
#[inline(always)]
pub fn first_hit<S: Simd>(
    simd: S,
    surface: &Surface,
    stack: &mut Stack,
    ray: Ray,
) -> Option<(f64, u32)> {
    let mut hit = FirstHit { ray, best: (f64::INFINITY, NO_FACE) };
    follow(simd, surface, stack, (ray.origin, ray.direction), &mut hit);
    (hit.best.1 != NO_FACE).then_some(hit.best)
}

struct Crossings {
    point: Vec3,
    sum: i32,
}

impl Collector for Crossings {
    #[inline(always)]
    fn meet(&mut self, _: u32, face: &Face) {
        self.sum += face.weight * crossing(&face.triangle.corners, self.point);
    }

    #[inline(always)]
    fn horizon(&self) -> f64 {
        f64::INFINITY
    }
}

/// The signed number of faces straight above a usable point.
#[inline(always)]
pub fn count_crossings<S: Simd>(simd: S, surface: &Surface, point: Vec3) -> i32 {
    let (min, max) = (surface.bounds.min, surface.bounds.max);
    let mut crossings = Crossings { point, sum: 0 };
    if (min.x..=max.x).contains(&point.x) && (min.y..=max.y).contains(&point.y) && point.z <= max.z
    {
        follow(simd, surface, &mut Stack::new(), (point, Vec3::AXES[2]), &mut crossings);
    }
    crossings.sum
}

/// The generalized winding number at a usable point.
#[inline(always)]
pub fn winding_number<S: Simd>(simd: S, surface: &Surface, point: Vec3) -> f64 {
    surface.rim.winding_number(simd, point, count_crossings(simd, surface, point))
}
