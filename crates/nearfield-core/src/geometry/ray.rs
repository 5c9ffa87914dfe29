//! Watertight ray-triangle tests, after Woop, Benthin and Wald (2013).
//!
//! Corners are projected along the ray one by one, so faces that share a corner see it at the same
//! place. The side of each projected edge is then exact, and no ray can pass between two faces.

use super::Vec3;

/// Twice the signed area of (origin, a, b) in the xy plane. By Kahan's method its relative error
/// is two roundings, so its sign is exact.
#[inline(always)]
fn edge_area(a: Vec3, b: Vec3) -> f64 {
    let product = a.y * b.x;
    a.x.mul_add(b.y, -product) + (-a.y).mul_add(b.x, product)
}

/// The sign of an edge's `area` once the origin is moved by (e, e^2), for an infinitesimal e.
#[inline(always)]
fn edge_side(area: f64, a: Vec3, b: Vec3) -> i32 {
    let tie_break = if a.y != b.y { a.y - b.y } else { b.x - a.x };
    let value = if area != 0.0 { area } else { tie_break };
    i32::from(value > 0.0) - i32::from(value < 0.0)
}

/// How the ray from `point` along +z crosses a triangle: 1 from back to front, -1 from front to
/// back, or 0. A ray through an edge or a vertex counts for just one of the faces there.
#[inline(always)]
pub fn crossing(corners: &[Vec3; 3], point: Vec3) -> i32 {
    let (a, b, c) = (corners[0] - point, corners[1] - point, corners[2] - point);
    let (u, v, w) = (edge_area(b, c), edge_area(c, a), edge_area(a, b));
    let side = edge_side(u, b, c);
    let covers = (side == edge_side(v, c, a)) & (side == edge_side(w, a, b));
    let above = (u * a.z + v * b.z + w * c.z) * f64::from(side) > 0.0;
    if covers & above { side } else { 0 }
}

/// A half-line.
#[derive(Clone, Copy, Debug)]
pub struct Ray {
    /// Where it starts.
    pub origin: Vec3,
    /// Its unit direction.
    pub direction: Vec3,
    /// The coordinate axis that is nearest to the direction.
    major: usize,
    /// The slopes against that axis, and the length of the ray for one unit along it.
    shear: Vec3,
}

impl Ray {
    /// `None` if a number is not finite, or if the direction is zero.
    #[inline(always)]
    pub fn new(origin: Vec3, direction: Vec3) -> Option<Self> {
        let major = direction.major_axis();
        let Vec3 { x, y, z } = direction.cycled(major);
        let (x_slope, y_slope) = (x / z, y / z);
        let length = (x_slope * x_slope + y_slope * y_slope + 1.0).sqrt().copysign(z);
        let shear = Vec3::new(x_slope, y_slope, length);
        let direction = (Vec3::new(x_slope, y_slope, 1.0) * length.recip()).cycled((4 - major) % 3);
        let is_finite = origin.is_finite() & z.is_finite() & length.is_finite();
        is_finite.then_some(Self { origin, direction, major, shear })
    }

    #[inline(always)]
    fn project(&self, corner: Vec3) -> Vec3 {
        let Vec3 { x, y, z } = (corner - self.origin).cycled(self.major);
        Vec3::new(x - self.shear.x * z, y - self.shear.y * z, self.shear.z * z)
    }

    /// Whether the ray still meets a triangle that it hits, once it is moved infinitesimally aside
    /// into the `first` that it hits: towards its first corner, then its second, then its third.
    /// So it passes through no edge or vertex, and crosses a closed surface an even number of times.
    pub fn crosses(&self, corners: &[Vec3; 3], first: &[Vec3; 3]) -> bool {
        let [a, b, c] = corners.map(|corner| self.project(corner));
        let side = |from: Vec3, to: Vec3| {
            let mut side = edge_area(from, to);
            for &corner in first {
                if side == 0.0 {
                    // The ray is between the two ends, so these terms never differ in sign.
                    let towards = self.project(corner);
                    side = edge_area(to, towards) + edge_area(towards, from);
                }
            }
            side > 0.0
        };
        let sides = [side(b, c), side(c, a), side(a, b)];
        sides == [sides[0]; 3]
    }

    /// The distance to a triangle, from either side and edges included, and the barycentric
    /// coordinates of the hit. A ray in the triangle's plane misses it.
    #[inline(always)]
    pub fn hit(&self, [a, b, c]: &[Vec3; 3]) -> Option<(f64, [f64; 3])> {
        let (a, b, c) = (self.project(*a), self.project(*b), self.project(*c));
        let (u, v, w) = (edge_area(b, c), edge_area(c, a), edge_area(a, b));
        let covers = (u >= 0.0) & (v >= 0.0) & (w >= 0.0) | (u <= 0.0) & (v <= 0.0) & (w <= 0.0);
        let area = u + v + w;
        let distance = (u * a.z + v * b.z + w * c.z) / area;
        // `abs` only clears the sign of a zero.
        (covers & (distance >= 0.0))
            .then(|| (distance.abs(), [(u / area).abs(), (v / area).abs(), (w / area).abs()]))
    }
}
