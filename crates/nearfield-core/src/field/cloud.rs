//! The distance to the nearest point of a cloud, as a field.

use std::ops::RangeInclusive;
use std::sync::Arc;

use super::mesh::ROUNDING;
use super::{Descriptor, Field, Interval, Region, at_centres, bound_by_batch, where_finite};
use crate::backend::DeviceError;
use crate::cpu::CpuCloud;

/// The distance to a cloud.
#[derive(Clone)]
pub struct CloudField {
    /// The points.
    pub cloud: Arc<CpuCloud>,
    extent: Region,
}

impl CloudField {
    /// `None` if the cloud has no finite point.
    pub fn new(cloud: Arc<CpuCloud>) -> Option<Self> {
        Some(Self { extent: cloud.bounds()?.into(), cloud })
    }
}

impl Field for CloudField {
    fn evaluate(&self, points: &[[f64; 3]], values: &mut [f64]) {
        where_finite(points, values, |points, values| {
            self.cloud.nearest_distances(points, 1, values)
        });
    }

    fn bound(&self, region: Region) -> Option<RangeInclusive<f64>> {
        bound_by_batch(self, region)
    }

    fn extent(&self) -> Option<Region> {
        Some(self.extent)
    }

    fn bounds(&self, regions: &[Region], ranges: &mut [Interval]) -> Result<(), DeviceError> {
        for ((region, range), distance) in regions.iter().zip(ranges).zip(at_centres(self, regions))
        {
            let reach = region.radius() + ROUNDING * (distance + region.radius());
            *range = Interval::around([distance]).padded(reach).abs();
        }
        Ok(())
    }

    fn descriptor(&self) -> Descriptor<'_> {
        Descriptor::Cloud(self)
    }
}
