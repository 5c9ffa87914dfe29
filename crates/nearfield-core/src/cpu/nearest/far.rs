//! The search for a query far outside the mesh, such as a lost return at the origin of a map.
//!
//! A float32 distance errs in proportion to itself, so from far away it rules out no face. Here the
//! distance D to each block's anchor is taken in float64 instead. With n the direction from there to
//! the query, no point x of the block is nearer than `D - n . (x - anchor)`. That second term is as
//! small as the block, and so is its float32 error, which the block's slack covers.

use fearless_simd::{Simd, f32x16};

use super::decision::Best;
use crate::cpu::scores::{self, Shape};
use crate::cpu::walk::{Stack, Visitor, lanes, walk};
use crate::geometry::Vec3;
use crate::surface::Surface;
use crate::tree::Block;

/// A query is far beyond this many diagonals of the mesh's box.
const DIAGONALS: f64 = 16.0;

/// Scores are local distances less `base`, so that they stay within a few diagonals.
struct Far<'a> {
    surface: &'a Surface,
    point: Vec3,
    position: Vec3,
    base: f64,
    margin: f64,
    least: f64,
    best: Best,
}

impl Far<'_> {
    fn offer(&mut self, face: u32) {
        let foot = self.surface.faces[face as usize].triangle.foot(self.point);
        self.least = self.least.min(foot.distance);
        self.best.consider(face, foot);
    }

    #[inline(always)]
    fn lower_bounds<S: Simd>(&self, simd: S, block: &Block, shape: Shape) -> f32x16<S> {
        let offset = self.position - block.anchor.into();
        let distance = offset.length();
        let start = (distance - self.base) as f32 - block.slack;
        scores::less_reach(simd, block, shape, (offset / distance).to_f32(), start)
    }
}

impl<S: Simd> Visitor<S> for Far<'_> {
    #[inline(always)]
    fn score(&self, simd: S, node: &Block) -> f32x16<S> {
        self.lower_bounds(simd, node, Shape::Box)
    }

    #[inline(always)]
    fn cutoff(&self) -> f32 {
        let least = self.least * self.surface.space.scale;
        ((least - self.base + self.margin) as f32).clamp(0.0, f32::MAX)
    }

    #[inline(always)]
    fn visit(&mut self, simd: S, _: u32, leaf: &Block) {
        let cutoff = Visitor::<S>::cutoff(self);
        for lane in lanes(self.lower_bounds(simd, leaf, Shape::Triangle), cutoff) {
            self.offer(leaf.links[lane]);
        }
    }
}

/// Whether a point is for this search.
#[inline(always)]
pub fn is_far(surface: &Surface, point: Vec3) -> bool {
    (point - surface.bounds.centre()).max_abs() > DIAGONALS * surface.diagonal
}

/// The nearest face of a far point, unless that is beyond `max_distance`.
#[inline(never)]
pub fn nearest<S: Simd>(simd: S, surface: &Surface, point: Vec3, max_distance: f64) -> Best {
    let (space, distance) = (surface.space, (point - surface.bounds.centre()).length());
    let rounding = 32.0 * f64::EPSILON * distance;
    if distance - surface.diagonal - rounding > max_distance {
        return Best::NONE;
    }
    let margin = rounding + 16.0 * f64::from(f32::EPSILON) * surface.diagonal;
    let (base, margin) = ((distance - surface.diagonal) * space.scale, margin * space.scale);
    let position = space.position(point);
    let mut far =
        Far { surface, point, position, base, margin, least: max_distance, best: Best::NONE };
    if rounding > surface.diagonal {
        // Even float64 can hardly tell one face from another.
        (0..surface.faces.len() as u32).for_each(|face| far.offer(face));
        return far.best;
    }
    simd.vectorize(
        #[inline(always)]
        || walk(simd, surface.tree(), &mut Stack::new(), &mut far),
    );
    far.best
}
