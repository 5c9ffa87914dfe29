//! kNN and radius queries on a point cloud: their inputs, results and error bounds.

pub mod margin;
pub mod probe;
mod table;

pub use table::{NO_POINT, Row, Rows, Table};

use crate::geometry::Vec3;
use crate::geometry::points::Points;

/// The most points of a cloud, so that an index fits in 32 bits with room to spare.
pub const MAX_POINTS: usize = (1 << 32) - (1 << 16);

/// The points whose neighbors are wanted.
#[derive(Clone, Copy, Debug)]
pub enum Queries<'a> {
    /// Any points.
    Given(Points<'a>),
    /// Each point of the cloud, in its order.
    Own {
        /// Whether a point leaves itself out of its row. Its duplicates stay.
        exclude_self: bool,
    },
}

impl Queries<'_> {
    /// The number of rows, for a cloud of `own` points.
    pub fn len(&self, own: usize) -> usize {
        match self {
            Self::Given(points) => points.len(),
            Self::Own { .. } => own,
        }
    }

    /// Whether row `i` leaves out point `i`.
    pub fn excludes_self(&self) -> bool {
        matches!(self, Self::Own { exclude_self: true })
    }
}

/// The square of the distance that is returned. Every device repeats these operations.
#[inline(always)]
pub fn distance_sq(query: Vec3, point: Vec3) -> f64 {
    (point - query).length_sq()
}

/// The largest square whose root, as it is rounded, is at most `radius`.
///
/// A radius is judged on the returned distance, and several squares share one root.
#[inline]
pub fn largest_square(radius: f64) -> f64 {
    let mut square = (radius * radius).min(f64::MAX);
    while square.sqrt() > radius {
        square = square.next_down();
    }
    while square < f64::MAX && square.next_up().sqrt() <= radius {
        square = square.next_up();
    }
    square
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_largest_square_is_the_last_within_the_radius() {
        for radius in [0.0, 1e-320, 1e-160, 0.1, 1.0, 3f64.sqrt(), 1e9, 1e154] {
            let square = largest_square(radius);
            assert!(square.sqrt() <= radius && square.next_up().sqrt() > radius, "{radius}");
        }
        assert_eq!(largest_square(f64::INFINITY), f64::MAX);
    }
}
