//! Points of a cloud around their own centre, so that map coordinates cost no digits.

use nearfield_core::bvh::order::Order;
use nearfield_core::geometry::{Bounds, Vec3};

use super::patches::{cell_for, cells};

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
        let size = crate::base::median(lengths.filter(|&length| length > 0.0));
        Self { points, centre, size: size.unwrap_or(0.0) }
    }

    /// Up to `count` of the points, sorted so that neighbours are searched together.
    pub fn some(&self, count: usize) -> Vec<Vec3> {
        sorted(&self.points[..count.min(self.points.len())])
    }

    /// About as many, but spread evenly over the surface and without the strays. A scan is densest at
    /// the scanner, where the floor and the mount look alike from every station.
    pub fn spread(&self, count: usize) -> Vec<Vec3> {
        if self.points.len() <= count {
            return self.some(count);
        }
        let points = &self.points[..self.points.len().min(16 * count)];
        let cell = cell_for(points, count / 3, self.size);
        let mut ranked: Vec<_> =
            cells(points, cell).flat_map(|own| own.into_iter().enumerate()).collect();
        ranked.sort_by_key(|&(rank, _)| rank);
        // Whole ranks, as the cells come in their order in space.
        let last = ranked.get(count).map_or(usize::MAX, |&(rank, _)| rank.max(1));
        ranked.retain(|&(rank, _)| rank < last);
        sorted(&ranked.into_iter().map(|(_, point)| point).collect::<Vec<_>>())
    }
}

fn sorted(points: &[Vec3]) -> Vec<Vec3> {
    let order = Order::new(Vec3::as_rows(points).into(), None);
    order.indices.iter().map(|&index| points[index as usize]).collect()
}
