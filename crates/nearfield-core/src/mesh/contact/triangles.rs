//! The narrow phase: triangle-triangle tests in float64.

use crate::geometry::{Bounds, Triangle, Vec3};

/// A gap below this share of two faces' size counts as contact: rounding could hide it.
pub const CONTACT: f64 = 1e-7;

/// The corners of both relative to the first corner, and the length that rounding could hide.
fn side_by_side(first: &Triangle, second: &Triangle) -> ([[Vec3; 3]; 2], f64) {
    let [p, q] = [first, second].map(|triangle| triangle.corners.map(|at| at - first.corners[0]));
    ([p, q], CONTACT * Bounds::around(p.into_iter().chain(q)).size().max_abs())
}

/// The separating-axis test: whether some axis shows a clear gap between two triangles.
pub fn are_apart(first: &Triangle, second: &Triangle) -> bool {
    let ([p, q], min_gap) = side_by_side(first, second);
    let separates = |axis: Vec3| {
        let [(p_low, p_high), (q_low, q_high)] = [p, q].map(|corners| {
            let [a, b, c] = corners.map(|corner| corner.dot(axis));
            (a.min(b).min(c), a.max(b).max(c))
        });
        let gap = (p_low - q_high).max(q_low - p_high);
        gap > 0.0 && gap > min_gap * axis.length()
    };
    let [p_edges, q_edges] = [p, q].map(|[a, b, c]| [b - a, c - b, a - c]);
    separates(first.normal)
        || separates(second.normal)
        || p_edges.iter().any(|&edge| separates(first.normal.cross(edge)))
        || q_edges.iter().any(|&edge| separates(second.normal.cross(edge)))
        || p_edges.iter().any(|&a| q_edges.iter().any(|&b| separates(a.cross(b))))
}

/// The same for two that share these corners, and may meet there. If they meet anywhere else, the
/// far edge of one meets the other.
pub fn meet_only_at(first: &Triangle, second: &Triangle, corners: [usize; 2]) -> bool {
    let far_edge = |triangle: &Triangle, shared: usize| {
        let [a, b] = [1, 2].map(|step| triangle.corners[(shared + step) % 3]);
        Triangle { corners: [a, b, b], normal: triangle.normal }
    };
    are_apart(second, &far_edge(first, corners[0]))
        && are_apart(first, &far_edge(second, corners[1]))
}

/// Whether each passes clearly through the other. Two that only touch, or lie in one plane, do not.
pub fn cut(first: &Triangle, second: &Triangle) -> bool {
    let ([p, q], tolerance) = side_by_side(first, second);
    let tolerance = tolerance + 8.0 * f64::EPSILON * first.corners[0].max_abs();
    let line = first.normal.cross(second.normal).unit_or_zero();
    // Where along the line of the two planes a triangle passes through the other's plane.
    let passage = |corners: [Vec3; 3], origin: Vec3, normal: Vec3| {
        let heights = corners.map(|corner| (corner - origin).dot(normal));
        if !heights.iter().any(|&height| height > tolerance)
            || heights.iter().all(|&height| height >= -tolerance)
        {
            return None;
        }
        let crossing = [(0, 1), (1, 2), (2, 0)].into_iter();
        let places =
            crossing.filter(|&(a, b)| (heights[a] > 0.0) != (heights[b] > 0.0)).map(|(a, b)| {
                let share = heights[a] / (heights[a] - heights[b]);
                (corners[a] + (corners[b] - corners[a]) * share).dot(line)
            });
        Some(places.fold((f64::INFINITY, f64::NEG_INFINITY), |(low, high), at| {
            (low.min(at), high.max(at))
        }))
    };
    let Some(own) = passage(p, q[0], second.normal) else { return false };
    passage(q, p[0], first.normal)
        .is_some_and(|other| own.1.min(other.1) - own.0.max(other.0) > tolerance)
}
