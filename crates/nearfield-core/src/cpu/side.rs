//! Proves that the sign is constant in a ball that no face cuts, for the interval bounds of fields.

use fearless_simd::{Simd, f32x16};

use super::traversal::{Visitor, lanes, traverse};
use super::{scores, winding_number};
use crate::bvh::mesh::{Block, GROWTH, LocalPoint};
use crate::geometry::{FACE, Vec3};
use crate::mesh::Surface;
use crate::mesh::sign::{Normals, Side, Sides, Signer, flag};
use crate::mesh::winding::{Goal, ROUNDING, SOLIDS, Winding};

/// Tests the faces near a point, until one fails.
struct Candidates<F> {
    local: LocalPoint,
    /// In local units.
    reach: f32,
    test: F,
    all_pass: bool,
}

impl<S: Simd, F: FnMut(u32) -> bool> Visitor<S> for Candidates<F> {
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
        !self.all_pass
    }

    #[inline(always)]
    fn visit(&mut self, simd: S, _: u32, leaf: &Block) {
        let distance_sq = scores::triangle_distance_sq(simd, leaf, &self.local);
        let mut near = lanes(distance_sq, (self.reach * GROWTH + leaf.slack).powi(2));
        self.all_pass = near.all(|lane| (self.test)(leaf.links[lane]));
    }
}

/// Whether the BVH's faces within `radius` of a point all pass a test. It may see a few more.
#[inline(always)]
pub fn all_faces_within<S: Simd>(
    simd: S,
    surface: &Surface,
    centre: Vec3,
    radius: f64,
    test: impl FnMut(u32) -> bool,
) -> bool {
    LocalPoint::new(surface.space.position(centre)).is_some_and(|local| {
        let mut candidates =
            Candidates { local, reach: surface.space.bound(radius), test, all_pass: true };
        traverse(simd, surface.bvh(), &mut candidates);
        candidates.all_pass
    })
}

/// A ball, and the signed distance at its centre, whose magnitude exceeds its radius.
#[derive(Clone, Copy)]
pub struct Ball<'a> {
    pub surface: &'a Surface,
    pub centre: Vec3,
    pub radius: f64,
    pub distance: f64,
}

impl Ball<'_> {
    /// Whether it is certain that all its points have the sign of its centre.
    #[inline(always)]
    pub fn keeps_sign<S: Simd>(self, simd: S, signer: Signer<'_>) -> bool {
        let solids = |winding| self.compared(simd, winding, SOLIDS, Goal::Inside);
        match signer {
            Signer::Unsigned => true,
            Signer::Normal(normals) => {
                self.all_candidates(simd, |face| self.face_agrees(normals, face))
            }
            Signer::Winding(winding) if winding.boundary_edges(SOLIDS) == 0 => true,
            Signer::Winding(winding) => solids(winding).is_some(),
            Signer::Sides(normals, sides, winding) => {
                let has_sheets = self.surface.pieces().sheets > 0;
                if !has_sheets && winding.boundary_edges(SOLIDS) == 0 {
                    return true;
                }
                let is_inside =
                    if self.surface.pieces().solids > 0 { solids(winding) } else { Some(false) };
                is_inside.is_some_and(|is_inside| {
                    is_inside || !has_sheets || self.sheets_agree(simd, normals, sides, winding)
                })
            }
        }
    }

    /// Whether a group's winding number is inside, or above the level. `None` unless that is the
    /// same throughout the ball.
    fn compared<S: Simd>(self, simd: S, winding: &Winding, group: u32, goal: Goal) -> Option<bool> {
        const TOLERANCE: f64 = 0.01;
        let number = |goal| winding_number(simd, self.surface, winding, group, self.centre, goal);
        let excess = |number: f64| match goal {
            Goal::Level(level) => number - level,
            _ => number.abs() - 0.5,
        };
        let mut tolerance = TOLERANCE;
        let mut found = excess(number(Goal::Within(tolerance)));
        if found.abs() < 4.0 * tolerance && matches!(goal, Goal::Level(_)) {
            // Far from a sheet its solid angle is small, and so is the error that it can bear.
            tolerance = (0.25 * found.abs()).max(100.0 * ROUNDING);
            found = excess(number(Goal::Within(tolerance)));
        }
        let margin = found.abs() - tolerance;
        let varies =
            || winding.variation(simd, group, (self.centre, self.radius), margin) >= margin;
        (margin > 0.0 && !varies()).then_some(found > 0.0)
    }

    /// Whether the sheets give one sign throughout a ball that is outside the solids.
    #[inline(always)]
    fn sheets_agree<S: Simd>(
        self,
        simd: S,
        normals: &Normals,
        sides: &Sides,
        winding: &Winding,
    ) -> bool {
        let is_negative = self.distance < 0.0;
        let scale = self.surface.space.scale;
        let [nearest, farthest] = [-self.radius, self.radius]
            .map(|step| Side::reach((self.distance.abs() + step) * scale));
        let mut agreed = Vec::new();
        self.all_candidates(simd, |face| {
            let side = sides.faces[face as usize];
            if !side.has(flag::SHEET) {
                return !is_negative;
            }
            let angle = (winding.weights[face as usize].group, side.level());
            if (side.has(flag::RAGGED * flag::ALL_FEATURES) || farthest >= side.sheet_reach)
                && !agreed.contains(&angle)
            {
                if self.compared(simd, winding, angle.0, Goal::Level(angle.1)) != Some(is_negative)
                {
                    return false;
                }
                agreed.push(angle);
            }
            nearest >= side.sheet_reach
                || side.has(flag::RAGGED << FACE)
                || self.face_agrees(normals, face)
        })
    }

    #[inline(always)]
    fn all_candidates<S: Simd>(self, simd: S, test: impl FnMut(u32) -> bool) -> bool {
        let radius = self.distance.abs() + 2.0 * self.radius;
        all_faces_within(simd, self.surface, self.centre, radius, test)
    }

    /// Whether the whole ball is on the centre's side of a face. A pseudonormal is a positive sum of
    /// the normals around its feature, and those faces are candidates too, unless across a crack.
    #[inline(always)]
    fn face_agrees(self, normals: &Normals, face: u32) -> bool {
        let triangles = &self.surface.triangles;
        let first = if normals.sees_across { 0 } else { FACE };
        (first..=FACE).all(|feature| {
            let normal = normals.of_feature(triangles, face, feature);
            let height = 0.5 * normal.dot(triangles[face as usize].offset(self.centre, feature));
            // A face with no area has no normal, which counts as positive.
            if self.distance < 0.0 {
                height < -self.radius
            } else {
                height > self.radius || normal == Vec3::ZERO
            }
        })
    }
}
