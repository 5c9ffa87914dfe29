//! Distances for several lanes at once, in either precision.

use fearless_simd::prelude::*;

use super::tree::{Columns, WIDTH};
use crate::geometry::Vec3;

/// The squared length. Nothing is fused, so in float64 it is that of `cloud::distance_sq`.
#[inline(always)]
pub fn length_sq<S: Simd, V: SimdFloat<S>>([x, y, z]: [V; 3]) -> V {
    x * x + y * y + z * z
}

/// The same in float32, where the margins allow for fusing.
#[inline(always)]
pub fn rough_length_sq<S: Simd>([x, y, z]: [S::f32s; 3]) -> S::f32s {
    z.mul_add(z, y.mul_add(y, x * x))
}

/// The lanes of a block that are within the cut-off of one query, in float32.
#[inline(always)]
pub fn points_within<S: Simd>(
    simd: S,
    points: &Columns<f32>,
    query: [S::f32s; 3],
    cutoff: u32,
) -> u32 {
    let mut lanes = 0;
    for first in (0..WIDTH).step_by(S::f32s::LEN) {
        let distance_sq = rough_length_sq::<S>(difference(load(simd, points, first), query));
        lanes |= (distance_sq.simd_le(f32::from_bits(cutoff)).to_bitmask() as u32) << first;
    }
    lanes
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
