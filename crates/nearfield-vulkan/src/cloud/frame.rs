//! The float32 space of one structure, and the margins that make a rejection in it safe.
//!
//! A shift and a scale by a power of two bring the queries, and all that they may find, within 1 of
//! the origin. Rounding a coordinate to float32 then errs by 2^-25, and so an offset by 2^-23 in
//! length. Vulkan lets a difference, a product or a sum round either way, by u = 2^-23 of it, and
//! lets numbers below 2^-126 become zero. Five such steps make a key, so its root is within
//! `4u d + 2^-22` of the true distance d. The float64 distance errs some 10^8 times less, but for
//! the squares that underflow there.
//!
//! Vulkan does not bound the error of a box test. Boxes are widened by [`BLUR`], which is 16 units
//! in the last place of the largest coordinate.

use nearfield_core::geometry::{Bounds, Vec3};

use crate::structure::Space;

/// Twice `4u`, which leaves room for rounding a cut-off.
const SHARE: f64 = 1.0 / (1 << 20) as f64;
const SLACK: f64 = 1.0 / (1 << 22) as f64;
const BLUR: f64 = 1.0 / (1 << 20) as f64;
/// More than a float64 distance can lose to underflow.
pub const UNDERFLOW: f64 = 1e-161;

#[derive(Clone, Copy)]
pub struct Frame {
    space: Space,
}

/// The largest true distance that float32 or float64 may round to `radius` or less.
fn reach(radius: f64) -> f64 {
    radius * (1.0 + SHARE) + UNDERFLOW
}

impl Frame {
    /// For the queries in a box, none of which searches beyond `radius`.
    pub fn new(queries: Bounds, radius: f64) -> Self {
        Self { space: Space::around(queries, |extent| extent + reach(radius)) }
    }

    pub fn position(&self, point: Vec3) -> [f32; 3] {
        self.space.position(point).to_f32()
    }

    /// A key that no point within `radius` exceeds.
    pub fn cutoff(&self, radius: f64) -> f32 {
        (reach(radius) * self.space.scale + SLACK).powi(2) as f32
    }

    /// A distance that every point with this key, or a larger one, exceeds.
    pub fn distance_below(&self, key: f32) -> f64 {
        (f64::from(key).sqrt() * (1.0 - SHARE) - SLACK) / self.space.scale - UNDERFLOW
    }

    /// The half-width of a box that holds every query which has its point within `radius`.
    pub fn width(&self, radius: f64) -> f32 {
        (reach(radius) * self.space.scale + BLUR) as f32
    }

    /// How far from its point a query may be in that box, in the input's units.
    pub fn blurred(&self, radius: f64) -> f64 {
        reach(radius) + 2.0 * BLUR / self.space.scale
    }
}

#[cfg(test)]
mod tests {
    use nearfield_core::cloud::distance_sq;

    use super::*;

    /// The key with every step rounded up, which is the worst that a GPU may do.
    fn key(query: [f32; 3], point: [f32; 3]) -> f32 {
        let round = |exact: f64| match exact as f32 {
            near if f64::from(near) < exact => near.next_up(),
            near => near,
        };
        (0..3).fold(0.0, |sum, axis| {
            let offset = f64::from(round((f64::from(point[axis]) - f64::from(query[axis])).abs()));
            round(f64::from(sum) + f64::from(round(offset * offset)))
        })
    }

    #[test]
    fn the_margins_hold_however_a_gpu_rounds() {
        let spread =
            |n: u32| Vec3::from([0.618, 0.414, 0.732].map(|step| f64::from(n) * step % 1.0));
        for (size, shift) in [(1.0, 0.0), (1e3, 5.4e6), (1e-160, 0.0), (1e70, -1e72)] {
            let corner = Vec3::from([shift; 3]);
            let queries = Bounds { min: corner, max: corner + Vec3::from([size; 3]) };
            for n in 0..20_000 {
                let query = corner + spread(n) * size;
                let point = query + spread(7 * n + 1) * (size * 0.5f64.powi(n as i32 % 30));
                let distance = distance_sq(query, point).sqrt();
                let frame = Frame::new(queries, distance);
                let [from, to] = [query, point].map(|at| frame.position(at));
                assert!(key(from, to) <= frame.cutoff(distance));
                assert!(frame.distance_below(key(from, to)) < distance);
                assert!((0..3).all(|axis| (from[axis] - to[axis]).abs() < frame.width(distance)));
            }
        }
    }
}
