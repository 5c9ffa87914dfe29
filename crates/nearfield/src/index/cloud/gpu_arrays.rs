//! The queries on a cloud for [`crate::device::arrays`]. Each fills the columns of its twin's result, in order.

use nearfield_core::geometry::Vec3;
use nearfield_core::runtime::threads::Threads;
use nearfield_cuda::CudaCloud;

use super::{CloudIndex, check_k, check_len, check_radius};
use crate::base::Error;
use crate::device::IndexOptions;
use crate::device::arrays::{CountedRows, Gpu, GpuBytes, GpuPoints, GpuQueries};
use crate::device::cloud::Engine;
use crate::index::{CloudDistanceOptions, NormalOptions, Orientation};

#[doc(hidden)]
impl CloudIndex {
    /// Builds the index on the points' GPU, whichever device the options name.
    pub fn from_gpu(points: GpuPoints<'_>, options: IndexOptions) -> Result<Self, Error> {
        let len = check_len(points.len())?;
        let cloud = CudaCloud::from_arrays(points, Threads(options.threads))?;
        Ok(Self::with_engine(Engine::Cuda(cloud), len, options))
    }

    pub fn nearest_on_gpu(
        &self,
        (gpu, queries): (&'static Gpu, GpuQueries<'_>),
        k: usize,
        radius: Option<f64>,
        columns: [GpuBytes<'_>; 3],
    ) -> Result<(), Error> {
        let (k, radius) = (check_k(k)?, check_radius(radius.unwrap_or(f64::INFINITY))?);
        Ok(self.on(gpu)?.nearest_arrays(queries, k, radius, columns)?)
    }

    pub fn count_within_on_gpu(
        &self,
        (gpu, queries): (&'static Gpu, GpuQueries<'_>),
        radius: f64,
        [counts]: [GpuBytes<'_>; 1],
    ) -> Result<(), Error> {
        Ok(self.on(gpu)?.count_arrays(queries, check_radius(radius)?, counts)?)
    }

    /// The first half of `within`.
    pub fn count_rows_on_gpu(
        &self,
        (gpu, queries): (&'static Gpu, GpuQueries<'_>),
        radius: f64,
    ) -> Result<CountedRows, Error> {
        Ok(self.on(gpu)?.count_rows_arrays(queries, check_radius(radius)?)?)
    }

    /// The second half, on the same index.
    pub fn within_on_gpu(
        &self,
        counted: &CountedRows,
        columns: [GpuBytes<'_>; 3],
    ) -> Result<(), Error> {
        Ok(self.on(counted.gpu)?.within_arrays(counted, columns)?)
    }

    pub fn normals_on_gpu(
        &self,
        (gpu, queries): (&'static Gpu, GpuQueries<'_>),
        options: NormalOptions,
        [normals]: [GpuBytes<'_>; 1],
    ) -> Result<(), Error> {
        let NormalOptions { k, radius, orientation } = options.check()?;
        let side = match orientation {
            Orientation::Axis(axis) => (Vec3::from(axis) / Vec3::from(axis).max_abs(), false),
            Orientation::Viewpoint(point) => (point.into(), true),
        };
        let search = (self.useful_k(k), radius.unwrap_or(f64::INFINITY));
        Ok(self.on(gpu)?.normals_arrays(queries, search, side, normals)?)
    }

    pub fn distance_on_gpu(
        &self,
        points: GpuPoints<'_>,
        options: CloudDistanceOptions,
        [distance]: [GpuBytes<'_>; 1],
    ) -> Result<(), Error> {
        let CloudDistanceOptions { max_distance, plane } = options.check()?;
        let (cloud, limit) = (self.on(points.gpu)?, max_distance.unwrap_or(f64::INFINITY));
        Ok(match plane {
            None => cloud.distance_arrays(points, limit, distance),
            Some(k) => cloud.plane_distance_arrays(points, self.useful_k(k), limit, distance),
        }?)
    }

    fn on(&self, gpu: &'static Gpu) -> Result<&CudaCloud, Error> {
        let copy =
            || CudaCloud::on(gpu, Vec3::as_rows(&self.backend().points()?).into(), self.threads());
        let replica = || self.replicas.on(gpu, self.options.device, copy);
        self.engine.arrays_on(gpu).map_or_else(replica, Ok)
    }
}
