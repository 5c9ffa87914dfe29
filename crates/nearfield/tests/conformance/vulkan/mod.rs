//! What only the ray-tracing back end has: methods, limits, and a driver that may fail.

mod faults;
mod limits;

use fastrand::Rng;

use crate::shapes::{Point, uniform};

modules!(faults, limits);

/// Points in a cube of this half-width around `centre`.
fn blob(rng: &mut Rng, len: usize, size: f64, centre: Point) -> Vec<Point> {
    (0..len).map(|_| (uniform(rng) * size + centre.into()).to_array()).collect()
}
