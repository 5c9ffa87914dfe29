//! The queries on a mesh for [`crate::device::arrays`]. Each fills the columns of its twin's result, in order.

use nearfield_core::runtime::threads::Threads;
use nearfield_cuda::Cuda;

use super::{MeshIndex, ray_count, winding_tolerance};
use crate::base::Error;
use crate::device::arrays::{Gpu, GpuBytes, GpuPoints};
use crate::index::DistanceOptions;

#[doc(hidden)]
impl MeshIndex {
    pub fn distance_on_gpu(
        &self,
        points: GpuPoints<'_>,
        options: DistanceOptions,
        [distance]: [GpuBytes<'_>; 1],
    ) -> Result<(), Error> {
        let search = self.search(options, false)?;
        Ok(self.on(points.gpu)?.distance_arrays(points, search, distance)?)
    }

    pub fn closest_on_gpu(
        &self,
        points: GpuPoints<'_>,
        options: DistanceOptions,
        columns: [GpuBytes<'_>; 7],
    ) -> Result<(), Error> {
        let search = self.search(options, true)?;
        Ok(self.on(points.gpu)?.closest_arrays(points, search, columns)?)
    }

    pub fn winding_number_on_gpu(
        &self,
        points: GpuPoints<'_>,
        tolerance: Option<f64>,
        [numbers]: [GpuBytes<'_>; 1],
    ) -> Result<(), Error> {
        let tolerance = winding_tolerance(tolerance)?;
        Ok(self.on(points.gpu)?.winding_number_arrays(points, tolerance, numbers)?)
    }

    pub fn contains_on_gpu(
        &self,
        points: GpuPoints<'_>,
        [inside]: [GpuBytes<'_>; 1],
    ) -> Result<(), Error> {
        Ok(self.on(points.gpu)?.contains_arrays(points, inside)?)
    }

    pub fn raycast_on_gpu(
        &self,
        origins: GpuPoints<'_>,
        directions: GpuPoints<'_>,
        columns: [GpuBytes<'_>; 5],
    ) -> Result<(), Error> {
        let count = ray_count(origins.len(), directions.len())?;
        let rays = [origins.repeat(count), directions.repeat(count)];
        Ok(self.on(origins.gpu)?.raycast_arrays(rays, columns)?)
    }

    fn on(&self, gpu: &'static Gpu) -> Result<&Cuda, Error> {
        let copy = || Cuda::on(gpu, &self.surface, Threads(self.options.threads));
        let replica = || self.replicas.on(gpu, self.options.device, copy);
        self.engine.arrays_on(gpu).map_or_else(replica, Ok)
    }
}
