//! A ray in float32, and its tests against the boxes of a node and the triangles of a leaf.

use fearless_simd::prelude::*;
use fearless_simd::{f32x8, mask32x8};

use crate::bvh::mesh::local::{LEVEL, UNBOUNDED};
use crate::bvh::ray::MARGIN;
use crate::bvh::ray::{Leaf, Node};
use crate::geometry::Vec3;

/// A ray in the BVH's float32 space, with conservative tests against boxes and triangles.
pub struct LocalRay {
    /// The distance beyond which nothing matters.
    pub t_max: f32,
    start: [f32; 3],
    margin: f32,
    /// The reciprocal of the direction.
    inverse: [f32; 3],
    /// The distances to where the ray passes zero on each axis, at the earliest and at the latest.
    earliest: [f32; 3],
    latest: [f32; 3],
    /// The coordinate axes, with the one nearest to the direction last.
    axes: [usize; 3],
    /// The slopes against that axis.
    shear: [f32; 2],
}

impl LocalRay {
    /// `direction` is a unit vector, and `blur` is how far the float64 ray may be from this one.
    #[inline(always)]
    pub fn new(start: Vec3, direction: Vec3, blur: f32) -> Self {
        let (margin, major) = (MARGIN * start.max_abs() as f32 + blur, direction.major_axis());
        let [x, y, z] = direction.cycled(major).to_f32();
        let (start, direction) = (start.to_f32(), direction.to_f32());
        let (mut inverse, mut earliest, mut latest) = ([0.0; 3], [0.0; 3], [0.0; 3]);
        for axis in 0..3 {
            inverse[axis] = direction[axis].abs().max(LEVEL).recip().copysign(direction[axis]);
            let (passes, error) = (-start[axis] * inverse[axis], margin * inverse[axis].abs());
            (earliest[axis], latest[axis]) = (passes - error, passes + error);
        }
        let axes = [(major + 1) % 3, (major + 2) % 3, major];
        let shear = [x / z, y / z];
        Self { t_max: UNBOUNDED, start, margin, inverse, earliest, latest, axes, shear }
    }

    /// A ray that meets nothing.
    #[inline(always)]
    pub fn spent() -> Self {
        Self { t_max: f32::NEG_INFINITY, ..Self::new(Vec3::ZERO, Vec3::AXES[2], 0.0) }
    }

    /// The slab test: a lower bound on each box's entry distance, and the boxes that the ray may
    /// enter before `t_max`.
    #[inline(always)]
    pub fn enter<S: Simd>(&self, simd: S, node: &Node) -> (f32x8<S>, mask32x8<S>) {
        let (mut entry, mut exit) = (f32x8::splat(simd, 0.0), f32x8::splat(simd, self.t_max));
        for axis in 0..3 {
            let (sides, backwards) = (&node.sides[axis], self.inverse[axis].is_sign_negative());
            let near = f32x8::load_array_ref(simd, &sides[usize::from(backwards)]);
            let far = f32x8::load_array_ref(simd, &sides[usize::from(!backwards)]);
            entry = entry.max(near.mul_add(self.inverse[axis], self.earliest[axis]));
            exit = exit.min(far.mul_add(self.inverse[axis], self.latest[axis]));
        }
        (entry, entry.simd_le(exit))
    }

    /// The faces of a leaf that the ray may hit before `t_max`, as `geometry::Ray::hit` with
    /// margins.
    #[inline(always)]
    pub fn meet<S: Simd>(&self, simd: S, leaf: &Leaf) -> u32 {
        let zero = f32x8::splat(simd, 0.0);
        let ([i, j, k], mut x, mut y, mut z, mut reach) =
            (self.axes, [zero; 3], [zero; 3], [zero; 3], zero);
        for (corner, columns) in leaf.corners.iter().enumerate() {
            let depth = f32x8::load_array_ref(simd, &columns[k]) - self.start[k];
            x[corner] = depth
                .mul_add(-self.shear[0], f32x8::load_array_ref(simd, &columns[i]) - self.start[i]);
            y[corner] = depth
                .mul_add(-self.shear[1], f32x8::load_array_ref(simd, &columns[j]) - self.start[j]);
            z[corner] = depth * self.inverse[k];
            reach = reach.max(x[corner].abs().max(y[corner].abs()));
        }
        let u = x[1].mul_sub(y[2], y[1] * x[2]);
        let v = x[2].mul_sub(y[0], y[2] * x[0]);
        let w = x[0].mul_sub(y[1], y[0] * x[1]);
        // Four coordinates of at most `reach`, each off by `margin`, and the products' rounding.
        let margin = self.margin + leaf.margin;
        let error = (reach + margin) * (5.0 * margin);
        let covers = u.min(v).min(w).simd_ge(-error) | u.max(v).max(w).simd_le(error);
        let ahead = z[0].max(z[1]).max(z[2]).simd_ge(-2.0 * margin);
        let in_time = z[0].min(z[1]).min(z[2]).simd_le(self.t_max + 2.0 * margin);
        (covers & ahead & in_time).to_bitmask() as u32 & leaf.used
    }
}
