//! SIMD versions of the operations of [`Vec3`] and [`Triangle`], with the same roundings.

use std::f64::consts::PI;

use fearless_simd::prelude::*;
use fearless_simd::{f64x8, mask64x8};

use super::{Closest, FACE, FIRST_EDGE, SHORTEST_LENGTH, STRETCH, Triangle, Vec3};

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
pub fn load<S: Simd>(simd: S, [x, y, z]: &[[f64; LANES]; 3]) -> Vectors<S> {
    [f64x8::load_array_ref(simd, x), f64x8::load_array_ref(simd, y), f64x8::load_array_ref(simd, z)]
}

/// The sum of the lanes, in the order of a GPU's shuffles.
#[inline(always)]
pub fn total<S: Simd>(lanes: f64x8<S>) -> f64 {
    let [a, b, c, d, e, f, g, h] = lanes.to_array();
    ((a + e) + (c + g)) + ((b + f) + (d + h))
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

/// For each corner, its angle in each lane's triangle.
#[inline(always)]
pub fn angles<S: Simd>(simd: S, triangles: [&Triangle; LANES]) -> [[f64; LANES]; 3] {
    let corner = |i: usize| move |lane: usize| triangles[lane].corners[i];
    let [a, b, c] = [gather(simd, corner(0)), gather(simd, corner(1)), gather(simd, corner(2))];
    let normal = gather(simd, |lane| triangles[lane].normal);
    let twice_area = dot(cross(minus(b, a), minus(c, a)), normal).abs();
    let at_a = angle(twice_area, dot(minus(b, a), minus(c, a)));
    let at_b = angle(twice_area, dot(minus(c, b), minus(a, b)));
    [at_a.to_array(), at_b.to_array(), (-at_a + PI - at_b).to_array()]
}

/// The normal of [`Triangle::new`], operation for operation.
#[inline(always)]
pub fn normal<S: Simd>(corners: [Vectors<S>; 3]) -> Vectors<S> {
    let [a, b, c] = longest_edge_first(corners);
    let base = minus(b, a);
    let (base_sq, product) = (dot(base, base), cross(base, minus(c, a)));
    let normal = minus(product, scaled(base, dot(product, base) / base_sq));
    unit_or_zero(normal, base_sq * (8.0 * f64::EPSILON))
}

/// `atan2` for a `y` of zero or more. A library's has branches that cannot be predicted.
/// This halves the angle three times, and sums the series for what is left.
#[inline(always)]
fn angle<S: Simd>(y: f64x8<S>, x: f64x8<S>) -> f64x8<S> {
    let (mut run, y_sq) = (x.abs(), y * y);
    for _ in 0..3 {
        run += (run * run + y_sq).sqrt();
    }
    let slope = y / run.max(f64::MIN_POSITIVE);
    let mut sum = f64x8::splat(y.simd, 0.0);
    for n in (0..11u8).rev() {
        sum = -(sum * (slope * slope)) + f64::from(2 * n + 1).recip();
    }
    let acute = slope * 8.0 * sum;
    x.simd_lt(0.0).select(-acute + PI, acute)
}

/// [`Triangle::closest`] for a triangle and a point in each lane, operation for operation.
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

#[cfg(test)]
mod tests {
    use fearless_simd::Level;

    use super::*;
    use crate::geometry::Vec3;

    #[test]
    fn packs_have_the_normals_of_triangles_and_the_angles_of_atan2() {
        for step in 0..=1000 {
            let (y, x) = (f64::from(step) * 1e-3 * PI).sin_cos();
            let corners: [[Vec3; 3]; LANES] = std::array::from_fn(|lane| {
                let size = [0.0, 1e-90, 1e-9, 0.3, 1.0, 2.0, 7.0, 1e60][lane];
                [Vec3::ZERO, Vec3::new(0.6, 0.0, 0.8) * size, Vec3::new(0.6 * x, y, 0.8 * x) * size]
            });
            let triangles = corners.map(Triangle::new);
            let (normals, [at_a, ..]) = dispatch!(Level::new(), simd => {
                let corners = [0, 1, 2].map(|i| gather(simd, |lane| corners[lane][i]));
                (normal(corners).map(|axis| axis.to_array()), angles(simd, triangles.each_ref()))
            });
            for (lane, triangle) in triangles.into_iter().enumerate() {
                assert_eq!(normals.map(|axis| axis[lane]), triangle.normal.to_array());
                assert!(lane < 2 || (at_a[lane] - y.abs().atan2(x)).abs() < 2e-15);
            }
            assert_eq!(at_a[0], 0.0);
        }
    }
}
