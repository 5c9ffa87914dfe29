//! Whether a ball lies on one side of all the faces that may be nearest to any of its points.

use fearless_simd::{Simd, f32x16};

use super::scores;
use super::walk::{Stack, Visitor, lanes, walk};
use crate::geometry::Vec3;
use crate::surface::Surface;
use crate::tree::Block;
use crate::tree::local::{GROWTH, LocalPoint};

struct Sides<'a> {
    surface: &'a Surface,
    centre: Vec3,
    local: LocalPoint,
    radius: f64,
    behind: bool,
    /// In local units.
    reach: f32,
    agree: bool,
}

impl<S: Simd> Visitor<S> for Sides<'_> {
    #[inline(always)]
    fn score(&self, simd: S, node: &Block) -> f32x16<S> {
        scores::box_distance_sq(simd, node, &self.local)
    }

    #[inline(always)]
    fn cutoff(&self) -> f32 {
        (self.reach * GROWTH).powi(2)
    }

    #[inline(always)]
    fn skips(&self, _: u32) -> bool {
        !self.agree
    }

    #[inline(always)]
    fn visit(&mut self, simd: S, _: u32, leaf: &Block) {
        let distance_sq = scores::triangle_distance_sq(simd, leaf, &self.local);
        for lane in lanes(distance_sq, (self.reach * GROWTH + leaf.slack).powi(2)) {
            let face = &self.surface.faces[leaf.links[lane] as usize];
            let height = face.normal().dot(self.centre - face.triangle.corners[0]);
            // A face with no area has no normal, which counts as positive.
            self.agree &= match self.behind {
                true => height < -self.radius,
                false => height > self.radius || face.triangle.is_degenerate(),
            };
        }
    }
}

/// Whether pseudonormals give every point within `radius` of `centre` the sign of `distance`, the
/// signed distance there. A pseudonormal is a positive sum of the normals around its feature.
#[inline(always)]
pub fn faces_agree<S: Simd>(
    simd: S,
    surface: &Surface,
    centre: Vec3,
    distance: f64,
    radius: f64,
) -> bool {
    let space = surface.space;
    LocalPoint::new(space.position(centre)).is_some_and(|local| {
        let (reach, behind) = (space.bound(distance.abs() + 2.0 * radius), distance < 0.0);
        let mut sides = Sides { surface, centre, local, radius, behind, reach, agree: true };
        walk(simd, surface.tree(), &mut Stack::new(), &mut sides);
        sides.agree
    })
}
