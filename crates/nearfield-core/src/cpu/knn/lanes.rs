//! SIMD distances to the points and boxes of a cloud's BVH, in either precision.

use fearless_simd::prelude::*;
use fearless_simd::{f32x16, mask32x16};

use crate::bvh::cloud::{Columns, WIDTH};
use crate::geometry::Vec3;

/// The first lane of each vector that a packet fills, and a bit for each of that vector's lanes.
#[inline(always)]
pub fn parts<S: Simd>() -> impl Iterator<Item = (usize, u32)> {
    let len = S::f32s::LEN;
    (0..WIDTH).step_by(len).map(move |first| (first, !(u32::MAX << len) << first))
}

/// The squared length. Nothing is fused, so in float64 it is that of `cloud::distance_sq`.
#[inline(always)]
pub fn length_sq<S: Simd, V: SimdFloat<S>>([x, y, z]: [V; 3]) -> V {
    x * x + y * y + z * z
}

/// The same in float32, where the margins allow for fusing.
#[inline(always)]
pub fn rough_length_sq<S: Simd, V: SimdFloat<S>>([x, y, z]: [V; 3]) -> V {
    z.mul_add(z, y.mul_add(y, x * x))
}

/// The lanes of a block that are within the cut-off of one query, in float32.
#[inline(always)]
pub fn points_within<S: Simd>(
    simd: S,
    points: &Columns<f32>,
    queries: &Columns<f32>,
    query: usize,
    cutoff: u32,
) -> mask32x16<S> {
    let offset = difference(load(simd, points, 0), broadcast(simd, queries, query));
    rough_length_sq::<S, f32x16<S>>(offset).simd_le(f32::from_bits(cutoff))
}

/// Forces columns that were just stored to be loaded again: a broadcast is far cheaper from memory.
#[inline(always)]
pub fn in_memory(columns: &Columns<f32>) -> &Columns<f32> {
    std::hint::black_box(columns)
}

/// The offset between two boxes, which is never longer than that between points within them.
#[inline(always)]
pub fn between_boxes<S: Simd, V: SimdFloat<S>>(a: [[V; 3]; 2], b: [[V; 3]; 2], zero: V) -> [V; 3] {
    let ([a, b, c], [x, y, z]) = (difference(b[0], a[1]), difference(a[0], b[1]));
    [a.max(x).max(zero), b.max(y).max(zero), c.max(z).max(zero)]
}

/// Positions as seen from an anchor, in float32.
#[inline(always)]
pub fn relative<S: Simd>(simd: S, columns: &Columns<f64>, anchor: Vec3, local: &mut Columns<f32>) {
    let (half, anchor) = (S::f64s::LEN, anchor.to_array());
    for axis in 0..3 {
        for first in (0..WIDTH).step_by(2 * half) {
            let low = S::f64s::from_slice(simd, &columns[axis][first..first + half]);
            let high = S::f64s::from_slice(simd, &columns[axis][first + half..first + 2 * half]);
            (low - anchor[axis])
                .narrow(high - anchor[axis])
                .store_slice(&mut local[axis][first..first + 2 * half]);
        }
    }
}

#[inline(always)]
pub fn difference<S: Simd, V: SimdFloat<S>>(a: [V; 3], b: [V; 3]) -> [V; 3] {
    [a[0] - b[0], a[1] - b[1], a[2] - b[2]]
}

/// The offset from a point to a box. Rounding keeps order, so it is never longer than the offset
/// to a point within.
#[inline(always)]
pub fn to_box<S: Simd, V: SimdFloat<S>>(point: [V; 3], min: [V; 3], max: [V; 3]) -> [V; 3] {
    let nearest = [
        point[0].min(max[0]).max(min[0]),
        point[1].min(max[1]).max(min[1]),
        point[2].min(max[2]).max(min[2]),
    ];
    difference(nearest, point)
}

#[inline(always)]
pub fn splat<S: Simd, V: SimdFloat<S>>(simd: S, [x, y, z]: [V::Element; 3]) -> [V; 3] {
    [V::splat(simd, x), V::splat(simd, y), V::splat(simd, z)]
}

/// One lane of a block, in every lane.
#[inline(always)]
pub fn broadcast<S: Simd, V: SimdFloat<S>>(
    simd: S,
    [x, y, z]: &Columns<V::Element>,
    lane: usize,
) -> [V; 3] {
    splat(simd, [x[lane], y[lane], z[lane]])
}

/// The lanes of a block from `first` on.
#[inline(always)]
pub fn load<S: Simd, V: SimdFloat<S>>(
    simd: S,
    [x, y, z]: &Columns<V::Element>,
    first: usize,
) -> [V; 3] {
    let lanes = first..first + V::LEN;
    [
        V::from_slice(simd, &x[lanes.clone()]),
        V::from_slice(simd, &y[lanes.clone()]),
        V::from_slice(simd, &z[lanes]),
    ]
}
