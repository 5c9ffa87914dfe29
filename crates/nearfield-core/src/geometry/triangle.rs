//! Point-triangle distance and closest point: the definition of every distance in nearfield.
//!
//! The error is a few roundings of (distance + longest edge) for any triangle, however thin. An
//! edge or a vertex gives the same bits whichever face it is reached through, so shared features
//! tie exactly.

use bytemuck::{Pod, Zeroable};

use super::{Bounds, Vec3};

/// Features 0 to 2 are the corners. Feature `FIRST_EDGE + i` is the edge that leaves corner `i`.
pub const FIRST_EDGE: u32 = 3;
/// The feature that stands for the interior.
pub const FACE: u32 = 6;
/// A shorter edge counts as a point: the fourth power of its length would underflow.
pub const SHORTEST_LENGTH: f64 = 1e-75;
/// The factor that lengthens an edge by as much as rounding can move a point level with its end.
pub const STRETCH: f64 = 1.0 + 8.0 * f64::EPSILON;

/// Three corners and their plane, in two cache lines.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C, align(32))]
pub struct Triangle {
    /// The corners, in the order of the input.
    pub corners: [Vec3; 3],
    /// The unit vector along (b - a) x (c - a); zero if the width is lost in rounding.
    pub normal: Vec3,
}

/// The closest feature of a triangle to a point, and its distance.
#[derive(Clone, Copy, Debug)]
pub struct Closest {
    /// The unsigned distance.
    pub distance: f64,
    /// The corner, edge or interior that holds the closest point.
    pub feature: u32,
}

/// A point relative to the midpoint of an edge, so that swapping the ends changes no rounding.
#[derive(Clone, Copy)]
struct EdgeView {
    /// Twice the position along the edge, times its length: the ends are at -+`length_sq`.
    along: f64,
    /// Twice the normal of the triangle that the edge forms with the point, times its area.
    across: Vec3,
    length_sq: f64,
}

impl EdgeView {
    #[inline(always)]
    fn new(start: Vec3, end: Vec3, point: Vec3) -> Self {
        let (edge, from_middle) = (end - start, (point - start) + (point - end));
        Self {
            along: from_middle.dot(edge),
            across: edge.cross(from_middle),
            length_sq: edge.length_sq(),
        }
    }

    /// Whether the point lies between the two ends, once the edge is stretched about its middle.
    #[inline(always)]
    fn spans(self, stretch: f64) -> bool {
        (self.along.abs() < self.length_sq * stretch)
            & (self.length_sq > SHORTEST_LENGTH * SHORTEST_LENGTH)
    }
}

impl Triangle {
    /// Finds the plane of three corners.
    #[inline]
    pub fn new(corners: [Vec3; 3]) -> Self {
        let [a, b, c] = Self::longest_edge_first(&corners);
        let (base, base_sq) = (b - a, (b - a).length_sq());
        let product = base.cross(c - a);
        // Rounding tilts a sliver's normal. A tilt about the base only moves the apex by a
        // rounding, but a tilt towards it would move the whole plane, so that part is removed.
        let normal = product - base * (product.dot(base) / base_sq);
        let has_width = normal.length() > 8.0 * f64::EPSILON * base_sq;
        Self { corners, normal: if has_width { normal.unit_or_zero() } else { Vec3::ZERO } }
    }

    /// The same cycle of corners, starting with the two ends of the longest edge.
    #[inline(always)]
    pub fn longest_edge_first(corners: &[Vec3; 3]) -> [Vec3; 3] {
        let first = Self::longest_edge(corners);
        [corners[first], corners[(first + 1) % 3], corners[(first + 2) % 3]]
    }

    /// The corner that the longest edge leaves.
    #[inline(always)]
    pub fn longest_edge(&[a, b, c]: &[Vec3; 3]) -> usize {
        Vec3::new((b - a).length_sq(), (c - b).length_sq(), (a - c).length_sq()).major_axis()
    }

    /// Whether the triangle has no area, and so no normal.
    #[inline(always)]
    pub fn is_degenerate(&self) -> bool {
        self.normal == Vec3::ZERO
    }

    /// The centre of its box, which unlike the centroid keeps both halves of a long quad together.
    #[inline(always)]
    pub fn middle(&self) -> Vec3 {
        Bounds::around(self.corners).centre()
    }

    /// The area.
    #[inline]
    pub fn area(&self) -> f64 {
        let [a, b, c] = self.corners;
        0.5 * (b - a).cross(c - a).dot(self.normal).abs()
    }

    /// The height over the longest edge, and that edge's length.
    #[inline]
    pub fn width_and_length(&self) -> (f64, f64) {
        let [a, b, c] = self.corners;
        let length = (b - a).length_sq().max((c - b).length_sq()).max((a - c).length_sq()).sqrt();
        (2.0 * self.area() / length.max(SHORTEST_LENGTH), length)
    }

    /// The point with these barycentric weights on the second and the third corner.
    #[inline]
    pub fn at(&self, second: f64, third: f64) -> Vec3 {
        let [a, b, c] = self.corners;
        a + ((b - a) * second + (c - a) * third)
    }

    #[inline(always)]
    fn views(&self, point: Vec3) -> [EdgeView; 3] {
        let [a, b, c] = self.corners;
        [EdgeView::new(a, b, point), EdgeView::new(b, c, point), EdgeView::new(c, a, point)]
    }

    /// The distance to `point`, and the feature that is closest.
    #[inline(always)]
    pub fn closest(&self, point: Vec3) -> Closest {
        let views = self.views(point);
        let (mut within, mut spanned) = (true, 0);
        for view in views {
            within &= view.across.dot(self.normal) > 0.0;
            spanned += u32::from(view.spans(STRETCH));
        }
        // At least two edges span any interior point. Asking for that stops rounding from extending
        // the interior far beyond the tip of a sliver. Under an obtuse corner two of them barely
        // do.
        if within & (spanned >= 2) {
            let height = (point - self.corners[0]).dot(self.normal);
            return Closest { distance: height.abs(), feature: FACE };
        }
        let (mut min_sq, mut feature) = (f64::INFINITY, 0);
        for (i, view) in views.into_iter().enumerate() {
            let corner = if view.along > 0.0 { (i + 1) % 3 } else { i };
            let (distance_sq, nearest) = if view.spans(1.0) {
                (view.across.length_sq() / (4.0 * view.length_sq), FIRST_EDGE + i as u32)
            } else {
                ((point - self.corners[corner]).length_sq(), corner as u32)
            };
            if distance_sq < min_sq {
                (min_sq, feature) = (distance_sq, nearest);
            }
        }
        Closest { distance: min_sq.sqrt(), feature }
    }

    /// A vector from somewhere on a feature to `point`, up to a positive factor.
    #[inline(always)]
    pub fn offset(&self, point: Vec3, feature: u32) -> Vec3 {
        const ENDS: [[usize; 2]; 7] = [[0, 0], [1, 1], [2, 2], [0, 1], [1, 2], [2, 0], [0, 0]];
        let [start, end] = ENDS[feature as usize];
        (point - self.corners[start]) + (point - self.corners[end])
    }

    /// The closest point and its barycentric coordinates, given the feature of its [`Closest`].
    pub fn closest_point(&self, point: Vec3, feature: u32) -> (Vec3, [f64; 3]) {
        let (start, end) = (feature as usize % 3, (feature as usize + 1) % 3);
        let mut weights = [0.0; 3];
        if feature < FIRST_EDGE {
            weights[start] = 1.0;
            (self.corners[start], weights)
        } else if feature < FACE {
            let (from, to) = (self.corners[start], self.corners[end]);
            let share = ((point - from).dot(to - from) / (to - from).length_sq()).clamp(0.0, 1.0);
            (weights[start], weights[end]) = (1.0 - share, share);
            (from + (to - from) * share, weights)
        } else {
            let [c, a, b] = self.views(point).map(|view| view.across.dot(self.normal));
            let height = (point - self.corners[0]).dot(self.normal);
            (point - self.normal * height, [a, b, c].map(|area| area / (a + b + c)))
        }
    }
}
