//! Triangle-triangle distance: the definition of every clearance.
//!
//! Each candidate is the distance between a point of one triangle and a point of the other, so bad
//! conditioning, as of parallel edges or coplanar faces, cannot make it too small. The error is a
//! few roundings of (distance + longest edge).

use super::{Bounds, FACE, Triangle, Vec3};

/// A gap below this share of the two longest edges is lost in rounding, and counts as contact. So
/// no edge slips between two faces, and coplanar faces that overlap touch.
pub const TOUCHING_SHARE: f64 = 16.0 * f64::EPSILON;

/// Where two triangles are nearest. A `side` is 0 for the first triangle and 1 for the second.
#[derive(Clone, Copy)]
enum Place {
    /// At a corner of one, and this feature of the other.
    Corner { side: usize, corner: usize, feature: u32 },
    /// Where an edge of one passes through the other.
    Piercing { side: usize, edge: usize, share: f64 },
    /// Within an edge of each.
    Edges { edges: [usize; 2], shares: [f64; 2] },
}

/// Two triangles, in the same coordinates.
#[derive(Clone, Copy)]
pub struct TrianglePair<'a>(pub [&'a Triangle; 2]);

#[inline(always)]
fn edge_of(triangle: &Triangle, edge: usize) -> (Vec3, Vec3) {
    let start = triangle.corners[edge];
    (start, triangle.corners[(edge + 1) % 3] - start)
}

#[inline(always)]
fn longest_edge(triangle: &Triangle) -> f64 {
    let [a, b, c] = triangle.corners;
    Vec3::new((b - a).length_sq(), (c - b).length_sq(), (a - c).length_sq()).max_abs().sqrt()
}

/// The share of an edge of `own` at which it passes through `other`, if it does.
#[inline(always)]
fn piercing(own: &Triangle, edge: usize, other: &Triangle) -> Option<f64> {
    let origin = other.corners[0];
    let (start, end) = (own.corners[edge] - origin, own.corners[(edge + 1) % 3] - origin);
    let (from, to) = (start.dot(other.normal), end.dot(other.normal));
    if !((from > 0.0 && to < 0.0) || (from < 0.0 && to > 0.0)) {
        return None;
    }
    let share = from / (from - to);
    // In map coordinates the point itself would be rounded off the edge.
    let shifted = Triangle { corners: other.corners.map(|at| at - origin), normal: other.normal };
    (shifted.closest(start + (end - start) * share).feature == FACE).then_some(share)
}

/// The squared distance between two edges and its shares of them, unless it is at an end.
#[inline(always)]
fn between_edges(own: (Vec3, Vec3), other: (Vec3, Vec3)) -> Option<(f64, [f64; 2])> {
    let (offset, normal) = (other.0 - own.0, own.1.cross(other.1));
    let (along, normal_sq) = (offset.cross(other.1).dot(normal), normal.length_sq());
    if !(along > 0.0 && along < normal_sq) {
        return None;
    }
    let share = along / normal_sq;
    let point = own.1 * share - offset;
    let other_share = point.dot(other.1) / other.1.length_sq();
    (other_share > 0.0 && other_share < 1.0)
        .then(|| ((point - other.1 * other_share).length_sq(), [share, other_share]))
}

impl TrianglePair<'_> {
    #[inline(always)]
    fn nearest(self) -> (f64, Place) {
        let mut best = (f64::INFINITY, Place::Corner { side: 0, corner: 0, feature: 0 });
        for side in 0..2 {
            let (own, other) = (self.0[side], self.0[1 - side]);
            for corner in 0..3 {
                if let Some(share) = piercing(own, corner, other) {
                    return (0.0, Place::Piercing { side, edge: corner, share });
                }
                let closest = other.closest(own.corners[corner]);
                if closest.distance < best.0 {
                    let feature = closest.feature;
                    best = (closest.distance, Place::Corner { side, corner, feature });
                }
            }
        }
        for own in 0..3 {
            for other in 0..3 {
                let found = between_edges(edge_of(self.0[0], own), edge_of(self.0[1], other));
                if let Some((distance_sq, shares)) = found
                    && distance_sq.sqrt() < best.0
                {
                    best = (distance_sq.sqrt(), Place::Edges { edges: [own, other], shares });
                }
            }
        }
        best
    }

    /// The least distance between their points: zero if they touch or cross.
    ///
    /// It is never less than the gap between their boxes, as that is rounded. So boxes bound it with
    /// no margin, and a search can skip the ties between two parallel walls.
    pub fn distance(self) -> f64 {
        let [own, other] = self.0;
        let distance = self.nearest().0;
        let touches = distance <= TOUCHING_SHARE * (longest_edge(own) + longest_edge(other));
        let gap = Bounds::around(own.corners).gap_sq(Bounds::around(other.corners)).sqrt();
        if touches || gap > distance { gap } else { distance }
    }

    /// A point of each at that distance.
    pub fn points(self) -> [Vec3; 2] {
        let on_edge = |side: usize, edge: usize, share: f64| {
            let (start, along) = edge_of(self.0[side], edge);
            start + along * share
        };
        match self.nearest().1 {
            Place::Corner { side, corner, feature } => {
                let mut points = [self.0[side].corners[corner]; 2];
                points[1 - side] = self.0[1 - side].closest_point(points[side], feature).0;
                points
            }
            Place::Piercing { side, edge, share } => [on_edge(side, edge, share); 2],
            Place::Edges { edges, shares } => {
                [0, 1].map(|side| on_edge(side, edges[side], shares[side]))
            }
        }
    }
}
