//! [`Triangle::foot`] for a triangle and a point in each lane, operation for operation.

use fearless_simd::f64x8;
use fearless_simd::prelude::*;

use crate::geometry::lanes::{LANES, Vectors, cross, dot, gather, minus, plus};
use crate::geometry::{Closest, FACE, FIRST_EDGE, SHORTEST_LENGTH, STRETCH, Triangle, Vec3};

#[inline(always)]
pub fn closest_in_lanes<S: Simd>(
    simd: S,
    triangles: [&Triangle; LANES],
    points: [&Vec3; LANES],
) -> [Closest; LANES] {
    let (zero, point) = (f64x8::splat(simd, 0.0), gather(simd, |lane| *points[lane]));
    let normal = gather(simd, |lane| triangles[lane].normal);
    let corners: [Vectors<S>; 3] = [
        gather(simd, |lane| triangles[lane].corners[0]),
        gather(simd, |lane| triangles[lane].corners[1]),
        gather(simd, |lane| triangles[lane].corners[2]),
    ];
    let from = [minus(point, corners[0]), minus(point, corners[1]), minus(point, corners[2])];
    let from_sq = [dot(from[0], from[0]), dot(from[1], from[1]), dot(from[2], from[2])];

    let (mut within, mut spanned) = (zero.simd_eq(0.0), zero);
    let (mut min_sq, mut feature) = (zero + f64::INFINITY, zero);
    for (start, end) in [(0, 1), (1, 2), (2, 0)] {
        let (edge, from_middle) =
            (minus(corners[end], corners[start]), plus(from[start], from[end]));
        let (along, across) = (dot(from_middle, edge), cross(edge, from_middle));
        let length_sq = dot(edge, edge);
        let has_length = length_sq.simd_gt(SHORTEST_LENGTH * SHORTEST_LENGTH);
        let spans = along.abs().simd_lt(length_sq) & has_length;
        let nearly_spans = along.abs().simd_lt(length_sq * STRETCH) & has_length;
        within &= dot(across, normal).simd_gt(0.0);
        spanned = nearly_spans.select(spanned + 1.0, spanned);

        let (is_past, to_edge_sq) = (along.simd_gt(0.0), dot(across, across) / (length_sq * 4.0));
        let distance_sq = spans.select(to_edge_sq, is_past.select(from_sq[end], from_sq[start]));
        let corner = is_past.select(zero + end as f64, zero + start as f64);
        let nearest = spans.select(zero + f64::from(FIRST_EDGE + start as u32), corner);
        let is_nearer = distance_sq.simd_lt(min_sq);
        min_sq = is_nearer.select(distance_sq, min_sq);
        feature = is_nearer.select(nearest, feature);
    }
    let is_over = within & spanned.simd_ge(2.0);
    let distance = is_over.select(dot(from[0], normal).abs(), min_sq.sqrt()).to_array();
    let feature = is_over.select(zero + f64::from(FACE), feature).to_array();
    std::array::from_fn(|lane| Closest { distance: distance[lane], feature: feature[lane] as u32 })
}
