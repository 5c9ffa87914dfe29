//! [`Vec3`]'s operations for a vector in each SIMD lane, with the same roundings.

use fearless_simd::prelude::*;
use fearless_simd::{f64x8, mask64x8};

use super::Vec3;

/// The number of lanes.
pub const LANES: usize = 8;

/// A vector in each lane.
pub type Vectors<S> = [f64x8<S>; 3];

#[inline(always)]
pub fn gather<S: Simd>(simd: S, vector: impl Fn(usize) -> Vec3) -> Vectors<S> {
    let [mut x, mut y, mut z] = [[0.0; LANES]; 3];
    for lane in 0..LANES {
        [x[lane], y[lane], z[lane]] = vector(lane).to_array();
    }
    [f64x8::load_array(simd, x), f64x8::load_array(simd, y), f64x8::load_array(simd, z)]
}

#[inline(always)]
pub fn plus<S: Simd>(a: Vectors<S>, b: Vectors<S>) -> Vectors<S> {
    [a[0] + b[0], a[1] + b[1], a[2] + b[2]]
}

#[inline(always)]
pub fn minus<S: Simd>(a: Vectors<S>, b: Vectors<S>) -> Vectors<S> {
    [a[0] - b[0], a[1] - b[1], a[2] - b[2]]
}

#[inline(always)]
pub fn dot<S: Simd>(a: Vectors<S>, b: Vectors<S>) -> f64x8<S> {
    a[0] * b[0] + a[1] * b[1] + a[2] * b[2]
}

#[inline(always)]
pub fn cross<S: Simd>(a: Vectors<S>, b: Vectors<S>) -> Vectors<S> {
    [a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]]
}

#[inline(always)]
pub fn scaled<S: Simd>(a: Vectors<S>, factor: f64x8<S>) -> Vectors<S> {
    [a[0] * factor, a[1] * factor, a[2] * factor]
}

#[inline(always)]
pub fn splat<S: Simd>(simd: S, Vec3 { x, y, z }: Vec3) -> Vectors<S> {
    [f64x8::splat(simd, x), f64x8::splat(simd, y), f64x8::splat(simd, z)]
}

#[inline(always)]
pub fn select<S: Simd>(first: mask64x8<S>, a: Vectors<S>, b: Vectors<S>) -> Vectors<S> {
    [first.select(a[0], b[0]), first.select(a[1], b[1]), first.select(a[2], b[2])]
}

/// As [`Vec3::unit_or_zero`], and also zero unless it is longer than `negligible`.
#[inline(always)]
pub fn unit_or_zero<S: Simd>(a: Vectors<S>, negligible: f64x8<S>) -> Vectors<S> {
    let (length_sq, zero) = (dot(a, a), splat(negligible.simd, Vec3::ZERO));
    let length = length_sq.sqrt();
    let has_length = length.simd_gt(negligible) & length_sq.simd_ge(f64::MIN_POSITIVE);
    select(has_length, [a[0] / length, a[1] / length, a[2] / length], zero)
}

/// As `Triangle::longest_edge_first`.
#[inline(always)]
pub fn longest_edge_first<S: Simd>([a, b, c]: [Vectors<S>; 3]) -> [Vectors<S>; 3] {
    let (from_a, from_b, from_c) = (minus(b, a), minus(c, b), minus(a, c));
    let (from_a, from_b, from_c) = (dot(from_a, from_a), dot(from_b, from_b), dot(from_c, from_c));
    let (is_later, is_last) =
        (from_a.simd_lt(from_b) | from_a.simd_lt(from_c), from_b.simd_lt(from_c));
    [
        select(is_later, select(is_last, c, b), a),
        select(is_later, select(is_last, a, c), b),
        select(is_later, select(is_last, b, a), c),
    ]
}
