//! [`Vec3`]'s operations for a vector in each SIMD lane, with the same roundings.

use fearless_simd::f64x8;
use fearless_simd::prelude::*;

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
