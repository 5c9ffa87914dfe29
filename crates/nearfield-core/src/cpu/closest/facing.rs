//! The nearest face among those that face as the query does.

use fearless_simd::f32x16;
use fearless_simd::prelude::*;

use super::decision::Best;
use crate::backend::{FacingSearch, NO_FACE};
use crate::bvh::mesh::{Block, GROWTH, LocalPoint};
use crate::cpu::scores;
use crate::cpu::traversal::{Visitor, lanes, traverse};
use crate::geometry::Vec3;
use crate::mesh::Surface;

/// The visitor of one query.
struct Facing<'a> {
    surface: &'a Surface,
    fronts: &'a [Vec3],
    point: Vec3,
    local: LocalPoint,
    direction: Vec3,
    min_cosine: f64,
    /// In local units, no less than the distance to the nearest face that counts.
    upper: f32,
    best: Best,
}

impl Facing<'_> {
    #[inline(always)]
    fn offer(&mut self, face: u32) {
        if self.fronts[face as usize].dot(self.direction) > self.min_cosine {
            let closest = self.surface.triangles[face as usize].closest(self.point);
            self.upper = self.upper.min(self.surface.space.bound(closest.distance));
            self.best.consider(face, closest);
        }
    }
}

impl<S: Simd> Visitor<S> for Facing<'_> {
    #[inline(always)]
    fn score(&self, simd: S, node: &Block) -> f32x16<S> {
        scores::box_distance_sq(simd, node, &self.local)
    }

    #[inline(always)]
    fn cutoff(&self) -> f32 {
        (self.upper * GROWTH).powi(2)
    }

    #[inline(always)]
    fn visit(&mut self, simd: S, _: u32, leaf: &Block) {
        let distance_sq = scores::triangle_distance_sq(simd, leaf, &self.local);
        let cutoff = |upper: f32| (upper * GROWTH + leaf.slack).powi(2);
        for lane in lanes(distance_sq, cutoff(self.upper)) {
            if distance_sq[lane] <= cutoff(self.upper) {
                self.offer(leaf.links[lane]);
            }
        }
    }
}

/// The signed distance and the face for a finite point, if one is within reach.
#[inline(always)]
pub fn nearest_facing<S: Simd>(
    simd: S,
    surface: &Surface,
    point: Vec3,
    normal: Vec3,
    search: FacingSearch,
) -> Option<(f64, u32)> {
    let fronts = surface.fronts();
    let local = LocalPoint::new(surface.space.position(point));
    let mut facing = Facing {
        surface,
        fronts: &fronts.normals,
        point,
        local: local.unwrap_or(LocalPoint::ORIGIN),
        direction: FacingSearch::direction(normal)?,
        min_cosine: search.min_cosine,
        upper: surface.space.bound(search.max_distance),
        best: Best::NONE,
    };
    match local {
        Some(_) => traverse(simd, surface.bvh(), &mut facing),
        None => (0..surface.triangles.len() as u32).for_each(|face| facing.offer(face)),
    }
    let (face, closest) = (facing.best.face(), facing.best.closest());
    (face != NO_FACE && closest.distance <= search.max_distance)
        .then(|| (fronts.signed(face, &surface.triangles[face as usize], point, closest), face))
}
