//! CUDA's capabilities.

use std::sync::Arc;

use nearfield_core::backend::arrays::{
    CloudArrayBackend, DevicePoints, FieldArrayBackend, MeshArrayBackend,
};
use nearfield_core::backend::histogram::{FineBins, TileSums};
use nearfield_core::backend::icp::Fit;
use nearfield_core::backend::{FieldBackend, NeighborBackend, RayBackend, SurfaceBackend};
use nearfield_core::field::Field;
use nearfield_core::field::grid::Lattice;
use nearfield_core::field::marching_cubes::Contour;
use nearfield_core::geometry::Vec3;
use nearfield_core::mesh::surface::Surface;
use nearfield_core::picture::View;
use nearfield_core::picture::splat::BallSize;
use nearfield_core::runtime::threads::Threads;
pub use nearfield_cuda::UserField;
use nearfield_cuda::{
    Cuda as CudaMesh, CudaBalls, CudaCloud, CudaField, CudaTarget, DeviceGrid, Gpu, GpuInfo,
};

use super::Device;
use super::capabilities::{
    Backend, Cloud, Evaluator, Histogram, MarchingCubes, Mesh, Outcome, Pairing, Site, Splats,
};
use super::cost_model::{Costs, Workload};
use crate::base::{Error, Points};

pub struct Cuda;

impl Backend for Cuda {
    fn device(&self) -> Device {
        Device::Cuda
    }

    fn list(&self) -> Outcome<Vec<Result<String, String>>> {
        let describe = |(number, gpu): (usize, GpuInfo)| {
            gpu.check().map_err(|error| error.message)?;
            let gigabytes = gpu.memory_bytes as f64 / 1e9;
            let (major, minor) = gpu.capability;
            let text =
                format!("{}, {gigabytes:.0} GB, compute capability {major}.{minor}", gpu.name);
            if number == 0 {
                Ok(text)
            } else {
                Err(format!("{text}; choose it with CUDA_VISIBLE_DEVICES"))
            }
        };
        Ok(nearfield_cuda::gpus()?.into_iter().enumerate().map(describe).collect())
    }

    fn open(&self) -> Outcome<()> {
        Gpu::open().map(drop)
    }

    fn start_seconds(&self) -> f64 {
        if Gpu::is_open() { 0.0 } else { 0.5 }
    }

    fn costs(&self, workload: Workload, _: Threads) -> Option<Costs> {
        let (query, upload) = match workload {
            Workload::Mesh { faces } => (2e-9, 0.5e-3 + faces as f64 * 11e-9),
            Workload::Cloud { points } => (3e-9, 0.3e-3 + points as f64 * 3e-9),
            Workload::Field => (4e-9, 30e-3),
        };
        Some(Costs { query, call: 100e-6, byte: 0.1e-9, upload })
    }

    fn mesh(&self, surface: &Arc<Surface>, site: Site, _: bool) -> Outcome<Box<dyn Mesh>> {
        Ok(Box::new(CudaMesh::on(Gpu::numbered(site.gpu)?, surface, site.threads)?))
    }

    fn cloud(&self, points: Points<'_>, site: Site, _: bool) -> Outcome<Box<dyn Cloud>> {
        Ok(Box::new(CudaCloud::on(Gpu::numbered(site.gpu)?, points, site.threads)?))
    }

    fn cloud_from_arrays(
        &self,
        points: DevicePoints<'_>,
        threads: Threads,
    ) -> Outcome<Box<dyn Cloud>> {
        Ok(Box::new(CudaCloud::from_arrays(points, threads)?))
    }

    fn stream(&self, gpu: usize) -> Outcome<usize> {
        Gpu::numbered(gpu)?.stream_handle()
    }

    fn field(&self, field: &Arc<dyn Field>, site: Site) -> Outcome<Box<dyn Evaluator>> {
        Ok(Box::new(CudaField::on(Gpu::numbered(site.gpu)?, &**field, site.threads)?))
    }

    fn marching_cubes(&self) -> Outcome<&dyn MarchingCubes> {
        Ok(self)
    }

    fn splats(&self, points: &Arc<Vec<[f64; 3]>>, threads: Threads) -> Outcome<Box<dyn Splats>> {
        Ok(Box::new(CudaBalls::new(points, threads)?))
    }

    fn histogram(&self) -> Outcome<&dyn Histogram> {
        Ok(self)
    }
}

impl Mesh for CudaMesh {
    fn device(&self) -> Device {
        Device::Cuda
    }

    fn rays(&self) -> &dyn RayBackend {
        self
    }

    fn closest(&self) -> Outcome<&dyn SurfaceBackend> {
        Ok(self)
    }

    fn pairing(&self) -> Outcome<Box<dyn Pairing + '_>> {
        Ok(Box::new(CudaTarget::mesh(self)))
    }

    fn arrays(&self) -> Outcome<&dyn MeshArrayBackend> {
        Ok(self)
    }
}

impl Cloud for CudaCloud {
    fn device(&self) -> Device {
        Device::Cuda
    }

    fn neighbors(&self) -> Outcome<&dyn NeighborBackend> {
        Ok(self)
    }

    fn pairing<'a>(
        &'a self,
        _: &[Vec3],
        normals: &[Vec3],
        _: Threads,
    ) -> Outcome<Box<dyn Pairing + 'a>> {
        Ok(Box::new(CudaTarget::cloud(self, normals)?))
    }

    fn arrays(&self) -> Outcome<&dyn CloudArrayBackend> {
        Ok(self)
    }
}

impl Evaluator for CudaField {
    fn device(&self) -> Device {
        Device::Cuda
    }

    fn values(&self) -> &dyn FieldBackend {
        self
    }

    fn arrays(&self) -> Outcome<&dyn FieldArrayBackend> {
        Ok(self)
    }
}

impl Pairing for CudaTarget<'_> {
    fn fit<'a>(&'a self, points: &'a [Vec3]) -> Outcome<Box<dyn Fit + 'a>> {
        Ok(Box::new(CudaTarget::fit(self, points)?))
    }
}

impl MarchingCubes for Cuda {
    fn extract(
        &self,
        lattice: Lattice,
        values: &[f64],
        level: f64,
        cap: bool,
        threads: Threads,
    ) -> Result<Contour, Error> {
        Ok(DeviceGrid::new(lattice, values, threads)?.contour(level, cap)?)
    }
}

impl Splats for CudaBalls {
    fn device(&self) -> Device {
        Device::Cuda
    }

    fn draw(&self, view: &View, size: BallSize, _: Threads) -> Outcome<Vec<u64>> {
        self.splat(view, size)
    }
}

impl Histogram for Cuda {
    fn of_tiles(
        &self,
        values: &[f64],
        limits: [f64; 2],
        bins: &mut FineBins,
        threads: Threads,
    ) -> Outcome<Vec<TileSums>> {
        let (sums, found) = nearfield_cuda::histogram(values, limits, threads)?;
        bins.merge(&found);
        Ok(sums)
    }
}
