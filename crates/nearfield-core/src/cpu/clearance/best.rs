//! The nearest two faces so far.

use crate::backend::clearance::FacePair;
use crate::geometry::triangle_pair::TrianglePair;
use crate::geometry::{Triangle, Vec3};

/// The error of a gap and of a distance together, as a share of the lengths that they are made of.
const GAP_BLUR: f64 = 1e-13;

#[derive(Clone, Copy)]
pub struct Best {
    pub pair: FacePair,
    /// The unit vector between their nearest points, or zero. It separates most of their rivals by
    /// more, even the slivers of a fan, whose float32 bounds are weak.
    way: Vec3,
}

impl Best {
    pub const NONE: Self = Self { pair: FacePair::NONE, way: Vec3::ZERO };

    /// Measures two faces if they may be nearer. The corners of the second have been moved.
    #[inline]
    pub fn offer(&mut self, faces: [u32; 2], own: &Triangle, moved: [Vec3; 3]) {
        let (mut reach, mut start, mut size) = (0.0, f64::INFINITY, 0.0);
        for (&corner, other) in own.corners.iter().zip(moved) {
            let (corner, other) = (corner - own.corners[0], other - own.corners[0]);
            reach = corner.dot(self.way).max(reach);
            start = other.dot(self.way).min(start);
            size += corner.max_abs() + other.max_abs();
        }
        if start - reach - GAP_BLUR * size > self.pair.distance {
            return;
        }
        let triangles = TrianglePair([own, &Triangle::new(moved)]);
        let distance = triangles.distance();
        if distance < self.pair.distance {
            let [point, other_point] = triangles.points();
            self.way = (other_point - point).unit_or_zero();
        }
        self.pair = self.pair.min(FacePair { distance, faces });
    }
}
