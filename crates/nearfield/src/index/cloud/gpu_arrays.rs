//! Cloud queries for device arrays, which check their arguments as those for host arrays do.

use nearfield_core::backend::arrays::CloudArrayBackend;

use super::{CloudIndex, check_k, check_len, check_radius};
use crate::device::arrays::{
    ArrayError, CountedRows, DevicePoints, DeviceQueries, DeviceSlice, DeviceStream, NearestArrays,
};
use crate::device::{IndexOptions, PlacedCloud};
use crate::index::CloudDistanceOptions;

#[doc(hidden)]
impl CloudIndex {
    /// Builds the index on the points' GPU, whichever device the options name.
    pub fn from_gpu(points: DevicePoints, options: IndexOptions) -> Result<Self, ArrayError> {
        check_len(points.rows())?;
        Ok(Self::from_placed(PlacedCloud::from_arrays(points, options)?))
    }

    pub fn nearest_on_gpu(
        &self,
        queries: DeviceQueries,
        k: usize,
        radius: Option<f64>,
        out: NearestArrays,
    ) -> Result<(), ArrayError> {
        let radius = check_radius(radius.unwrap_or(f64::INFINITY))?;
        Ok(self.on_gpu(queries.stream().gpu)?.nearest(queries, check_k(k)?, radius, out)?)
    }

    pub fn count_within_on_gpu(
        &self,
        queries: DeviceQueries,
        radius: f64,
        out: DeviceSlice<i64>,
    ) -> Result<(), ArrayError> {
        Ok(self.on_gpu(queries.stream().gpu)?.count_within(queries, check_radius(radius)?, out)?)
    }

    pub fn within_on_gpu(
        &self,
        queries: DeviceQueries,
        radius: f64,
    ) -> Result<Box<dyn CountedRows + '_>, ArrayError> {
        Ok(self.on_gpu(queries.stream().gpu)?.within(queries, check_radius(radius)?)?)
    }

    pub fn distance_on_gpu(
        &self,
        points: DevicePoints,
        options: CloudDistanceOptions,
        out: DeviceSlice<f64>,
    ) -> Result<(), ArrayError> {
        let CloudDistanceOptions { max_distance, plane } = options.check()?;
        let plane = plane.map(|k| self.clamped_k(k));
        let limit = max_distance.unwrap_or(f64::INFINITY);
        Ok(self.on_gpu(points.gpu())?.distance(points, plane, limit, out)?)
    }

    pub fn points_on_gpu(
        &self,
        stream: DeviceStream,
        out: DeviceSlice<f64>,
    ) -> Result<(), ArrayError> {
        Ok(self.on_gpu(stream.gpu)?.copy_points(stream, out)?)
    }

    pub(crate) fn on_gpu(&self, gpu: usize) -> Result<&dyn CloudArrayBackend, ArrayError> {
        Ok(self.placed.placement.on_gpu(gpu)?.arrays()?)
    }
}
