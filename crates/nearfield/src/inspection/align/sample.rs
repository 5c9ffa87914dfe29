//! Points of a cloud around their own centre, so that map coordinates cost no digits.

use nearfield_core::geometry::{Bounds, Vec3};
use nearfield_core::order::Order;

/// The points that decide the centre and the size.
const TELLING: usize = 4096;

pub struct Centred {
    /// Less the centre, and in random order, so that the first ones are a fair sample.
    pub points: Vec<Vec3>,
    pub centre: Vec3,
    /// The median distance of the points from it, leaving out those that lie there.
    pub size: f64,
}

impl Centred {
    /// Of at least one point, in random order. Strays move neither the centre nor the size.
    pub fn new(mut points: Vec<Vec3>) -> Self {
        let few = points.len().min(TELLING);
        let centre = Bounds::trimmed(&points[..few], 0.25).centre();
        points.iter_mut().for_each(|point| *point = *point - centre);
        let lengths = points[..few].iter().map(|point| point.length());
        let size = crate::inspection::median(lengths.filter(|&length| length > 0.0));
        Self { points, centre, size: size.unwrap_or(0.0) }
    }

    /// Up to `count` of the points, sorted so that neighbours are searched together.
    pub fn some(&self, count: usize) -> Vec<Vec3> {
        let points = &self.points[..count.min(self.points.len())];
        let order = Order::new(Vec3::as_rows(points).into(), None);
        order.indices.iter().map(|&index| points[index as usize]).collect()
    }
}
