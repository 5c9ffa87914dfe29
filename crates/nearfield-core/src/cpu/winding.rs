//! The winding number of one point, by the tree that every index has. It signs distances.

use fearless_simd::{Simd, f32x16};

use super::scores::{self, Shape};
use super::walk::{Stack, Visitor, lanes, walk};
use crate::geometry::{Vec3, crossing};
use crate::surface::Surface;
use crate::tree::Block;
use crate::tree::local::LocalPoint;

struct Crossings<'a> {
    surface: &'a Surface,
    point: Vec3,
    start: LocalPoint,
    sum: i32,
}

impl<S: Simd> Visitor<S> for Crossings<'_> {
    #[inline(always)]
    fn score(&self, simd: S, node: &Block) -> f32x16<S> {
        scores::above(simd, node, Shape::Box, &self.start)
    }

    #[inline(always)]
    fn cutoff(&self) -> f32 {
        0.0
    }

    #[inline(always)]
    fn visit(&mut self, simd: S, _: u32, leaf: &Block) {
        for lane in lanes(scores::above(simd, leaf, Shape::Triangle, &self.start), 0.0) {
            let face = &self.surface.faces[leaf.links[lane] as usize];
            self.sum += face.weight * crossing(&face.triangle.corners, self.point);
        }
    }
}

/// The generalized winding number at a usable point.
#[inline(never)]
pub fn winding_number<S: Simd>(simd: S, surface: &Surface, point: Vec3) -> f64 {
    let start = surface.upward_start(point).and_then(LocalPoint::new);
    let crossings = start.map_or(0, |start| {
        let mut crossings = Crossings { surface, point, start, sum: 0 };
        simd.vectorize(
            #[inline(always)]
            || walk(simd, surface.tree(), &mut Stack::new(), &mut crossings),
        );
        crossings.sum
    });
    surface.rim.winding_number(simd, point, crossings)
}
