//! The near field: the exact terms of faces.

use bytemuck::{Pod, Zeroable};
use fearless_simd::f64x8;
use fearless_simd::prelude::*;

use super::{Column, LANES};
use crate::geometry::elementary::upper_angle;
use crate::geometry::lanes::{Vectors, dot, load, total};
use crate::geometry::{Triangle, Vec3};

/// The packs that all the points of a block take in turn, while they stay in the cache.
const PACKS_PER_TILE: usize = 32;

/// A face in each lane. An unused lane has no area, and all its corners on one of the mesh's.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, align(64))]
pub struct Pack {
    corners: [[Column; 3]; 3],
    normal: [Column; 3],
    twice_area: Column,
}

/// From the position in each lane to `point`.
#[inline(always)]
pub fn towards<S: Simd>(simd: S, positions: &[Column; 3], point: Vec3) -> Vectors<S> {
    let [x, y, z] = load(simd, positions);
    [-x + point.x, -y + point.y, -z + point.z]
}

/// The two sums whose quotient is the field.
#[derive(Clone, Copy)]
pub struct Sums<S: Simd> {
    /// Of the solid angles' magnitudes.
    pub angle: f64x8<S>,
    /// Of the weights. Infinite on a face.
    pub weight: f64x8<S>,
}

impl<S: Simd> Sums<S> {
    #[inline(always)]
    pub fn zero(simd: S) -> Self {
        Self { angle: f64x8::splat(simd, 0.0), weight: f64x8::splat(simd, 0.0) }
    }

    #[inline(always)]
    pub fn add(&mut self, simd: S, pack: &Pack, point: Vec3) {
        let a = towards(simd, &pack.corners[0], point);
        let b = towards(simd, &pack.corners[1], point);
        let c = towards(simd, &pack.corners[2], point);
        let (to_a, to_b, to_c) = (dot(a, a).sqrt(), dot(b, b).sqrt(), dot(c, c).sqrt());
        let spread = to_a * to_b * to_c + dot(a, b) * to_c + dot(b, c) * to_a + dot(c, a) * to_b;
        let height = dot(load(simd, &pack.normal), a).abs();
        let twice_area = f64x8::load_array_ref(simd, &pack.twice_area);
        let (zero, volume) = (f64x8::splat(simd, 0.0), twice_area * height);
        let in_plane = volume.simd_eq(0.0);
        let angle = in_plane.select(zero, upper_angle(volume, spread));
        let weight = in_plane.select(twice_area, angle) / in_plane.select(spread, height);
        let weight = (in_plane & spread.simd_le(0.0)).select(zero + f64::INFINITY, weight);
        (self.angle, self.weight) = (self.angle + angle * 2.0, self.weight + weight * 2.0);
    }
}

impl Pack {
    /// One to [`LANES`] faces.
    pub(super) fn new(faces: &[Triangle]) -> Self {
        let mut pack = Self::zeroed();
        let unused = Triangle::new([faces[0].corners[0]; 3]);
        for lane in 0..LANES {
            let face = faces.get(lane).unwrap_or(&unused);
            for (columns, vector) in pack.corners.iter_mut().zip(face.corners) {
                [columns[0][lane], columns[1][lane], columns[2][lane]] = vector.to_array();
            }
            let [x, y, z] = &mut pack.normal;
            [x[lane], y[lane], z[lane]] = face.normal.to_array();
            pack.twice_area[lane] = 2.0 * face.area();
        }
        pack
    }
}

/// Writes the unsigned field at each point.
#[inline(always)]
pub fn sum_each<S: Simd>(simd: S, packs: &[Pack], points: &[Vec3], values: &mut [f64]) {
    let mut sums = vec![Sums::zero(simd); points.len()];
    for tile in packs.chunks(PACKS_PER_TILE) {
        for (sums, &point) in sums.iter_mut().zip(points) {
            for pack in tile {
                sums.add(simd, pack, point);
            }
        }
    }
    for (value, sums) in values.iter_mut().zip(sums) {
        *value = total(sums.angle) / total(sums.weight);
    }
}

#[cfg(test)]
mod tests {
    use fearless_simd::Level;

    use super::*;

    #[test]
    fn the_weight_is_continuous_through_the_plane() {
        let corners = [Vec3::ZERO, Vec3::AXES[0], Vec3::AXES[1]];
        let pack = Pack::new(&[Triangle::new(corners)]);
        dispatch!(Level::new(), simd => for height in [0.0, 1e-12, -1e-9] {
            let mut sums = Sums::zero(simd);
            sums.add(simd, &pack, Vec3::new(1.2, 0.9, height));
            assert!((total(sums.weight) - 0.454620241554).abs() < 1e-12, "{height}");
        });
    }
}
