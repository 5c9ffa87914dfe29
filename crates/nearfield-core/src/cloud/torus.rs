//! The minimum-image metric of a periodic box, as SciPy's k-d tree has it.
//!
//! Both points lie in the box, so their offset on an axis is the shorter of `|a - b|` and
//! `period - |a - b|`. A point is thus found at most once, however large the radius.

use super::largest_square;
use crate::geometry::{Bounds, Vec3};

/// The period of an open axis. An infinite one would turn unused lanes into NaN.
const OPEN: f64 = f64::MAX;

/// A box from the origin, whose opposite faces are joined on some axes.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Torus {
    pub(crate) periods: [f64; 3],
}

impl Torus {
    /// Plain Euclidean space.
    pub const OPEN: Self = Self { periods: [OPEN; 3] };

    /// An axis of length zero is open.
    pub fn new(lengths: [f64; 3]) -> Self {
        Self { periods: lengths.map(|length| if length > 0.0 { length } else { OPEN }) }
    }

    /// Whether a finite point lies in the box. Its upper faces are not part of it.
    #[inline(always)]
    pub fn contains(&self, point: Vec3) -> bool {
        let fits = |value: f64, period: f64| (period == OPEN) | (0.0 <= value) & (value < period);
        let [x, y, z] = self.periods;
        fits(point.x, x) & fits(point.y, y) & fits(point.z, z)
    }

    /// The image of a point that lies in the box.
    #[inline]
    pub fn wrap(&self, point: Vec3) -> Vec3 {
        let mut point = point.to_array();
        for (value, period) in point.iter_mut().zip(self.periods) {
            let inside = 0.0..period;
            if period != OPEN && !inside.contains(value) {
                // The first has SciPy's bits. Rounding can put either on the upper face.
                let images =
                    [*value - (*value / period).floor() * period, value.rem_euclid(period)];
                *value = images.into_iter().find(|image| inside.contains(image)).unwrap_or(0.0);
            }
        }
        point.into()
    }

    /// The squared distance between two points of the box. The SIMD code repeats these operations.
    #[inline(always)]
    pub fn distance_sq(&self, query: Vec3, point: Vec3) -> f64 {
        let shorter = |direct: f64, period: f64| {
            let across = period - direct.abs();
            if across < direct.abs() { across } else { direct.abs() }
        };
        let (offset, [x, y, z]) = (point - query, self.periods);
        Vec3::new(shorter(offset.x, x), shorter(offset.y, y), shorter(offset.z, z)).length_sq()
    }

    /// Whether a ball around some point of `bounds` may reach across a face. If not, the open
    /// metric finds the same points at the same distances.
    #[inline(always)]
    pub fn is_crossed(&self, bounds: Bounds, limit_sq: f64) -> bool {
        let (min, max) = (bounds.min.to_array(), bounds.max.to_array());
        (0..3).any(|axis| {
            let period = self.periods[axis];
            let gap = period - (period - min[axis]).max(max[axis]);
            period != OPEN && gap * gap <= limit_sq
        })
    }

    /// For a row of an open kNN search within the root of `limit_sq`: `None` if it is also the row
    /// by minimum image within `limit_sq` itself, or else a square beyond which that has no point.
    #[inline(always)]
    pub fn unsettled(&self, query: Vec3, distances: &[f64], limit_sq: f64) -> Option<f64> {
        let radius = limit_sq.sqrt();
        // The open distance is never the shorter, so the row's last one is a bound.
        let reach = distances.last()?.min(radius).next_up();
        let reach_sq = (reach * reach + f64::MIN_POSITIVE).min(f64::MAX);
        let may_exceed =
            limit_sq < f64::MAX && distances.contains(&radius) && largest_square(radius) > limit_sq;
        (may_exceed || self.is_crossed(Bounds { min: query, max: query }, reach_sq))
            .then_some(reach_sq)
    }

    /// Appends the images of a query whose balls reach the box. Returns a radius within which open
    /// searches from them find all the points that are within `limit_sq` of the query.
    pub fn images(&self, query: Vec3, limit_sq: f64, images: &mut Vec<Vec3>) -> f64 {
        if limit_sq < 0.0 {
            return 0.0;
        }
        let periodic = || Vec3::AXES.into_iter().zip(self.periods).filter(|axis| axis.1 != OPEN);
        let longest = periodic().fold(0.0, |longest: f64, (_, period)| longest.max(period));
        let radius = (limit_sq + f64::MIN_POSITIVE).sqrt();
        let radius = radius + 8.0 * f64::EPSILON * (radius + longest);
        let first = images.len();
        images.push(query);
        for (axis, period) in periodic() {
            let (along, unshifted) = (query.dot(axis), first..images.len());
            for (gap, shift) in [(along, period), (period - along, -period)] {
                for at in unshifted.clone().filter(|_| gap <= radius) {
                    images.push(images[at] + axis * shift);
                }
            }
        }
        radius
    }
}
