//! Mesh queries for device arrays, which check their arguments as those for host arrays do.

use super::{MeshIndex, ray_count, winding_tolerance};
use crate::device::arrays::{ArrayError, ClosestArrays, DevicePoints, DeviceSlice, HitArrays};
use crate::index::DistanceOptions;

#[doc(hidden)]
impl MeshIndex {
    pub fn distance_on_gpu(
        &self,
        points: DevicePoints,
        options: DistanceOptions,
        out: DeviceSlice<f64>,
    ) -> Result<(), ArrayError> {
        let search = self.search(options, false)?;
        Ok(self.placed.on_gpu(points.gpu())?.arrays()?.distance(points, search, out)?)
    }

    pub fn closest_on_gpu(
        &self,
        points: DevicePoints,
        options: DistanceOptions,
        out: ClosestArrays,
    ) -> Result<(), ArrayError> {
        let search = self.search(options, true)?;
        Ok(self.placed.on_gpu(points.gpu())?.arrays()?.closest(points, search, out)?)
    }

    pub fn winding_number_on_gpu(
        &self,
        points: DevicePoints,
        tolerance: Option<f64>,
        out: DeviceSlice<f64>,
    ) -> Result<(), ArrayError> {
        let tolerance = winding_tolerance(tolerance)?;
        Ok(self.placed.on_gpu(points.gpu())?.arrays()?.winding_number(points, tolerance, out)?)
    }

    pub fn contains_on_gpu(
        &self,
        points: DevicePoints,
        out: DeviceSlice<bool>,
    ) -> Result<(), ArrayError> {
        Ok(self.placed.on_gpu(points.gpu())?.arrays()?.contains(points, out)?)
    }

    pub fn raycast_on_gpu(
        &self,
        origins: DevicePoints,
        directions: DevicePoints,
        out: HitArrays,
    ) -> Result<(), ArrayError> {
        let count = ray_count(origins.rows(), directions.rows())?;
        let mesh = self.placed.on_gpu(origins.gpu())?.arrays()?;
        Ok(mesh.raycast(origins.repeat(count), directions.repeat(count), out)?)
    }
}
