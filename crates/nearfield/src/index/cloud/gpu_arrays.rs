//! Cloud queries for device arrays, which check their arguments as those for host arrays do.

use nearfield_core::backend::arrays::CloudArrayBackend;

use super::{Cell, CloudIndex, Radius, check_k, check_len, lattice_of};
use crate::device::arrays::{
    ArrayError, CountedPairs, CountedRows, DevicePoints, DeviceQueries, DeviceSlice, DeviceStream,
    NearestArrays,
};
use crate::device::{IndexOptions, PlacedCloud};
use crate::index::CloudDistanceOptions;

#[doc(hidden)]
impl CloudIndex {
    /// Builds the index on the points' GPU, whichever device the options name.
    pub fn from_gpu(
        points: DevicePoints,
        cell: Option<Cell>,
        options: IndexOptions,
    ) -> Result<Self, ArrayError> {
        check_len(points.rows())?;
        Ok(Self::from_placed(PlacedCloud::from_arrays(points, lattice_of(cell), options)?, cell))
    }

    pub fn nearest_on_gpu(
        &self,
        queries: DeviceQueries,
        k: usize,
        radius: Radius<'_>,
        out: NearestArrays,
        shift: Option<DeviceSlice<i32>>,
    ) -> Result<(), ArrayError> {
        let radius = radius.check(self.rows_of(queries))?;
        Ok(self.on_gpu(queries.stream().gpu)?.nearest(queries, check_k(k)?, radius, out, shift)?)
    }

    pub fn count_within_on_gpu(
        &self,
        queries: DeviceQueries,
        radius: Radius<'_>,
        out: DeviceSlice<i64>,
    ) -> Result<(), ArrayError> {
        let radius = radius.check(self.rows_of(queries))?;
        self.check_countable(radius)?;
        Ok(self.on_gpu(queries.stream().gpu)?.count_within(queries, radius, out)?)
    }

    pub fn within_on_gpu(
        &self,
        queries: DeviceQueries,
        radius: Radius<'_>,
    ) -> Result<Box<dyn CountedRows + '_>, ArrayError> {
        let radius = radius.check(self.rows_of(queries))?;
        self.check_countable(radius)?;
        Ok(self.on_gpu(queries.stream().gpu)?.within(queries, radius)?)
    }

    pub fn pairs_on_gpu(
        &self,
        stream: DeviceStream,
        radius: f64,
        full: bool,
    ) -> Result<Box<dyn CountedPairs + '_>, ArrayError> {
        self.check_pairs(radius, full)?;
        Ok(self.on_gpu(stream.gpu)?.pairs(stream, radius, full)?)
    }

    fn rows_of(&self, queries: DeviceQueries) -> usize {
        match queries {
            DeviceQueries::Given(points) => points.rows(),
            DeviceQueries::Own { .. } => self.len(),
        }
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
