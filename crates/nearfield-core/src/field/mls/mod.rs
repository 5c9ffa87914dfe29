//! Integral moving least squares (MLS): the mean distance to the faces' planes, each face weighted
//! by the integral of the inverse cube of the distance over it.
//!
//! Sums run in [`LANES`] lanes in a fixed order, which mls.cu repeats with a thread a lane.

mod bvh;
mod cluster;
mod exact;

use std::ops::RangeInclusive;

pub use bvh::{MAX_WAITING, PACK_LINK, TRIES};
pub use cluster::{EDGE_ON, Group, SQUARE_ROUNDING};
pub use exact::Pack;

use super::mesh::ROUNDING;
use super::{
    Descriptor, DistanceField, Field, Interval, Region, at_centres, bound_by_batch, where_finite,
};
use crate::backend::DeviceError;
use crate::geometry::Triangle;
use crate::mesh::sign::SignMethod;

/// The faces of a pack, and the clusters of a group.
pub const LANES: usize = crate::geometry::lanes::LANES;

/// One number for each lane.
type Column = [f64; LANES];

/// The field of a mesh's faces that have an area.
pub struct MlsField {
    /// Gives the sign, and the gap to the faces.
    pub distance: DistanceField,
    /// The faces.
    pub packs: Vec<Pack>,
    /// The BVH over them, with its root last. Empty for the exact sum.
    pub groups: Vec<Group>,
    /// The largest relative error; zero for the exact sum.
    pub tolerance: f64,
}

impl MlsField {
    /// `None` if no face has an area. `tolerance` is below 1.
    pub fn new(distance: DistanceField, tolerance: f64) -> Option<Self> {
        let all = distance.surface.triangles.iter().copied();
        let mut faces: Vec<Triangle> = all.filter(|face| !face.is_degenerate()).collect();
        let mut field = Self { distance, packs: Vec::new(), groups: Vec::new(), tolerance };
        if tolerance > 0.0 && faces.len() > LANES {
            field.build_bvh(&mut faces);
        } else {
            field.packs = faces.chunks(LANES).map(Pack::new).collect();
        }
        (!faces.is_empty()).then_some(field)
    }

    /// See [`Descriptor::cost`].
    pub fn cost(&self) -> f64 {
        let exact = self.packs.len() as f64 / 10.0;
        1.0 + if self.groups.is_empty() { exact } else { exact.min(20.0 / self.tolerance.sqrt()) }
    }
}

impl Field for MlsField {
    fn evaluate(&self, points: &[[f64; 3]], values: &mut [f64]) {
        where_finite(points, values, |points, values| {
            dispatch!(self.distance.simd.level, simd => if self.groups.is_empty() {
                exact::sum_each(simd, &self.packs, points, values);
            } else {
                for (value, &point) in values.iter_mut().zip(points) {
                    *value = self.approximate(simd, point);
                }
            });
        });
        if self.distance.sign != SignMethod::Unsigned {
            let mut distances = vec![0.0; points.len()];
            self.distance.evaluate(points, &mut distances);
            let inside = values.iter_mut().zip(distances).filter(|(_, distance)| *distance < 0.0);
            inside.for_each(|(value, _)| *value = -*value);
        }
    }

    fn bound(&self, region: Region) -> Option<RangeInclusive<f64>> {
        bound_by_batch(self, region)
    }

    fn extent(&self) -> Option<Region> {
        self.distance.extent()
    }

    /// A step of r, from a point at d from the faces, changes each plane's distance by at most r,
    /// and the ratio of two weights by a factor of at most ((d + r) / (d - r))^3.
    fn bounds(&self, regions: &[Region], ranges: &mut [Interval]) -> Result<(), DeviceError> {
        let error = (1.0 + self.tolerance + ROUNDING) / (1.0 - self.tolerance);
        for ((&region, range), distance) in
            regions.iter().zip(ranges).zip(at_centres(&self.distance, regions))
        {
            let (gap, reach) = (distance.abs(), self.distance.reach(region, distance));
            let farthest = (gap + reach + self.distance.surface.diagonal) * error;
            let mut magnitudes = Interval::new(0.0, farthest);
            // Any nearer, the range would not repay the value.
            if gap > 2.0 * reach {
                let value = at_centres(self, &[region])[0];
                let factor = ((gap + reach) / (gap - reach)).powi(3) * error;
                let (low, high) = (value.abs() - reach * error, value.abs() + reach * error);
                magnitudes = Interval::new(low.max(0.0) / factor, (high * factor).min(farthest));
            }
            *range = self.distance.signed(region, distance, magnitudes);
        }
        Ok(())
    }

    fn descriptor(&self) -> Descriptor<'_> {
        Descriptor::Mls(self)
    }
}
