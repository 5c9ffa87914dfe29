//! Finds the planes and the angles of several faces at once.

use std::f64::consts::PI;

use fearless_simd::f64x8;
use fearless_simd::prelude::*;

use super::Triangle;
use super::lanes::{
    LANES, Vectors, cross, dot, gather, longest_edge_first, minus, scaled, unit_or_zero,
};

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
