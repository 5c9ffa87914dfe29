//! The moments of a cluster of triangles, from which its expansion and its bound follow.

use std::f64::consts::PI;

use fearless_simd::f64x8;
use fearless_simd::prelude::*;

use super::patches::{Node, Pack, load, total};
use crate::geometry::lanes::{LANES, Vectors, cross, dot, minus, plus, scaled, splat};
use crate::geometry::{Bounds, Vec3};

/// The area of some triangles and its moments, about a point near them.
#[derive(Clone, Copy)]
pub struct Moments {
    origin: Vec3,
    area: f64,
    /// The integrals of the position, and of its square.
    first: Vec3,
    second: f64,
    /// The integral of the normal, and of its product with each coordinate.
    normal: Vec3,
    normal_by_axis: [Vec3; 3],
}

/// The numbers of [`Moments`], but for the origin.
const TERMS: usize = 17;

#[inline(always)]
fn other_half<S: Simd>([x, y, z]: Vectors<S>) -> Vectors<S> {
    const HALF: usize = LANES / 2;
    [
        x.rotate_elements_left::<HALF>(),
        y.rotate_elements_left::<HALF>(),
        z.rotate_elements_left::<HALF>(),
    ]
}

#[inline(always)]
fn add_triangles<S: Simd>(sums: &mut [f64x8<S>; TERMS], [a, b, c]: [Vectors<S>; 3]) {
    let (sum, half) = (plus(plus(a, b), c), f64x8::splat(a[0].token(), 0.5));
    let normal = scaled(cross(minus(b, a), minus(c, a)), half);
    let area = dot(normal, normal).sqrt();
    sums[0] += area;
    sums[1] += area * (dot(a, a) + dot(b, b) + dot(c, c) + dot(sum, sum)) * (1.0 / 12.0);
    for axis in 0..3 {
        let centroid = sum[axis] * (1.0 / 3.0);
        sums[2 + axis] += centroid * area;
        sums[5 + axis] += normal[axis];
        for (i, normal) in normal.into_iter().enumerate() {
            sums[8 + 3 * axis + i] += normal * centroid;
        }
    }
}

impl Moments {
    /// Those of a pack's triangles, with the box around them. If it `is_paired`, they are those of
    /// the bands between each triangle of its first half and the reversed one of its second.
    #[inline(always)]
    pub fn of<S: Simd>(simd: S, pack: &Pack, origin: Vec3, is_paired: bool) -> (Bounds, Self) {
        let corners = [load(simd, &pack[0]), load(simd, &pack[1]), load(simd, &pack[2])];
        let (mut min, mut max) = ([0.0; 3], [0.0; 3]);
        for axis in 0..3 {
            let [a, b, c] = [corners[0][axis], corners[1][axis], corners[2][axis]];
            (min[axis], max[axis]) = (a.min(b).min(c).reduce_min(), a.max(b).max(c).reduce_max());
        }
        let at = splat(simd, origin);
        let [a, b, c] = [minus(corners[0], at), minus(corners[1], at), minus(corners[2], at)];
        let mut sums = [f64x8::splat(simd, 0.0); TERMS];
        if is_paired {
            // Each edge and a corner of its partner, which runs the other way, span half a band.
            for (from, to, across) in [(a, b, c), (b, c, b), (c, a, a)] {
                add_triangles(&mut sums, [from, to, other_half(across)]);
            }
        } else {
            add_triangles(&mut sums, [a, b, c]);
        }
        let mut terms = [0.0; TERMS];
        for (term, sum) in terms.iter_mut().zip(sums) {
            *term = total(sum);
        }
        let vector = |first: usize| Vec3::new(terms[first], terms[first + 1], terms[first + 2]);
        let moments = Self {
            origin,
            area: terms[0],
            second: terms[1],
            first: vector(2),
            normal: vector(5),
            normal_by_axis: [vector(8), vector(11), vector(14)],
        };
        (Bounds { min: min.into(), max: max.into() }, moments)
    }

    fn moved_to(self, origin: Vec3) -> Self {
        let shift = self.origin - origin;
        let by_axis =
            |axis: usize| self.normal_by_axis[axis] + self.normal * shift.to_array()[axis];
        Self {
            origin,
            first: self.first + shift * self.area,
            second: self.second + 2.0 * shift.dot(self.first) + shift.length_sq() * self.area,
            normal_by_axis: [0, 1, 2].map(by_axis),
            ..self
        }
    }

    pub fn add(&mut self, other: Self) {
        let other = other.moved_to(self.origin);
        self.area += other.area;
        self.first = self.first + other.first;
        self.second += other.second;
        self.normal = self.normal + other.normal;
        for (sum, term) in self.normal_by_axis.iter_mut().zip(other.normal_by_axis) {
            *sum = *sum + term;
        }
    }

    /// Writes all of a cluster but its box and its link.
    pub fn store(self, node: &mut Node, lane: usize) {
        let per_area = if self.area >= f64::MIN_POSITIVE { self.area.recip() } else { 0.0 };
        let centred = self.moved_to(self.origin + self.first * per_area);
        let scale = 0.25 / PI;
        let [x, y, z] = centred.normal_by_axis;
        let trace = x.x + y.y + z.z;
        let diagonal = [x.x, y.y, z.z].map(|term| trace - 3.0 * term);
        let mixed = [x.y + y.x, y.z + z.y, z.x + x.z].map(|term| -3.0 * term);
        node.area[lane] = self.area * scale;
        // The second term covers what the move to the centroid has cancelled.
        node.spread[lane] = 3.0 * (centred.second.max(0.0) + 1e-12 * self.second) * per_area;
        for axis in 0..3 {
            node.centre[axis][lane] = centred.origin.to_array()[axis];
            node.dipole[axis][lane] = centred.normal.to_array()[axis] * scale;
            node.quadrupole[axis][lane] = diagonal[axis] * scale;
            node.quadrupole[3 + axis][lane] = mixed[axis] * scale;
        }
    }
}
