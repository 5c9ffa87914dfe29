//! What the searches of a single query measure by.

use fearless_simd::prelude::*;

use super::lanes::{difference, length_sq, to_box};
use crate::cloud::distance_sq;
use crate::geometry::Vec3;

/// The squared distances from a query. That to a box is never more than that to a point within.
pub trait Metric: Copy {
    /// Whether a distance errs by only a few roundings of itself.
    const HAS_RELATIVE_ERROR: bool;

    fn to_point(self, query: Vec3, point: Vec3) -> f64;

    fn to_points<S: Simd, V: SimdFloat<S, Element = f64>>(
        self,
        simd: S,
        query: [V; 3],
        points: [V; 3],
    ) -> V;

    fn to_boxes<S: Simd, V: SimdFloat<S, Element = f64>>(
        self,
        simd: S,
        query: [V; 3],
        boxes: [[V; 3]; 2],
    ) -> V;
}

#[derive(Clone, Copy)]
pub struct Euclidean;

impl Metric for Euclidean {
    const HAS_RELATIVE_ERROR: bool = true;

    #[inline(always)]
    fn to_point(self, query: Vec3, point: Vec3) -> f64 {
        distance_sq(query, point)
    }

    #[inline(always)]
    fn to_points<S: Simd, V: SimdFloat<S>>(self, _: S, query: [V; 3], points: [V; 3]) -> V {
        length_sq(difference(points, query))
    }

    #[inline(always)]
    fn to_boxes<S: Simd, V: SimdFloat<S>>(self, _: S, query: [V; 3], [min, max]: [[V; 3]; 2]) -> V {
        length_sq(to_box(query, min, max))
    }
}
