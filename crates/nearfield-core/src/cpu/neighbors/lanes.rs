//! Distances for several lanes at once, in either precision.

use fearless_simd::prelude::*;

use super::tree::Columns;

/// The squared length. Nothing is fused, so in float64 it is that of `cloud::distance_sq`.
#[inline(always)]
pub fn length_sq<S: Simd, V: SimdFloat<S>>([x, y, z]: [V; 3]) -> V {
    x * x + y * y + z * z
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
