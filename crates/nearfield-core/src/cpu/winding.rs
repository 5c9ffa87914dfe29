//! The winding number of one point, by ray crossings in the main BVH. It signs distances.

use fearless_simd::{Simd, f32x16};

use super::scores::{self, Shape};
use super::traversal::{Visitor, lanes, traverse};
use crate::bvh::mesh::{Block, Bvh, LocalPoint};
use crate::geometry::{Vec3, crossing};
use crate::mesh::{Goal, Surface, Weight, Winding};

struct Crossings<'a, F> {
    surface: &'a Surface,
    point: Vec3,
    start: LocalPoint,
    found: F,
}

impl<S: Simd, F: FnMut(u32, i32)> Visitor<S> for Crossings<'_, F> {
    #[inline(always)]
    fn score(&self, simd: S, node: &Block) -> f32x16<S> {
        scores::above(simd, node, Shape::Box, &self.start)
    }

    #[inline(always)]
    fn visit(&mut self, simd: S, _: u32, leaf: &Block) {
        for lane in lanes(scores::above(simd, leaf, Shape::Triangle, &self.start), 0.0) {
            let face = leaf.links[lane];
            match crossing(&self.surface.triangles[face as usize].corners, self.point) {
                0 => {}
                sign => (self.found)(face, sign),
            }
        }
    }
}

/// Calls `found` with each face of the BVH that the +z ray from a finite point crosses, and the sign.
#[inline(never)]
pub fn crossings<S: Simd>(
    simd: S,
    surface: &Surface,
    bvh: &Bvh,
    point: Vec3,
    found: &mut dyn FnMut(u32, i32),
) {
    if let Some(start) = surface.upward_start(point).and_then(LocalPoint::new) {
        let mut crossings = Crossings { surface, point, start, found };
        simd.vectorize(
            #[inline(always)]
            || traverse(simd, bvh, &mut crossings),
        );
    }
}

/// The weighted count of those crossings in a group.
#[inline(always)]
pub fn count_crossings<S: Simd>(
    simd: S,
    surface: &Surface,
    weights: &[Weight],
    group: u32,
    point: Vec3,
) -> i32 {
    let mut sum = 0;
    crossings(simd, surface, surface.bvh(), point, &mut |face, sign| {
        sum += sign * weights[face as usize].count_in(group)
    });
    sum
}

/// A group's winding number at a finite point, as far as the `goal` asks for it.
#[inline(never)]
pub fn winding_number<S: Simd>(
    simd: S,
    surface: &Surface,
    winding: &Winding,
    group: u32,
    point: Vec3,
    goal: Goal,
) -> f64 {
    let crossings = count_crossings(simd, surface, &winding.weights, group, point);
    winding.number(simd, group, point, crossings, goal)
}
