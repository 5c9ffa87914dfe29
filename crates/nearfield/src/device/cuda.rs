//! CUDA's capabilities.

use std::sync::Arc;

use nearfield_core::backend::icp::Fit;
pub use nearfield_cuda::UserField;
use nearfield_cuda::{
    Cuda as CudaMesh, CudaBalls, CudaBatches, CudaCloud, CudaField, CudaTarget, DeviceGrid, Gpu,
    GpuInfo,
};

use super::capabilities::*;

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

    fn is_absent(&self) -> bool {
        nearfield_cuda::is_absent()
    }

    fn start_seconds(&self, _: Workload) -> f64 {
        if Gpu::is_open() { 0.0 } else { 0.5 }
    }

    fn costs(&self, workload: Workload, _: Threads) -> Option<Costs> {
        let (query, upload) = match workload {
            Workload::Mesh { faces } => (2e-9, 0.5e-3 + faces as f64 * 4e-9),
            Workload::Cloud { points } => (3e-9, 0.3e-3 + points as f64 * 3e-9),
            Workload::Field => (4e-9, 30e-3),
        };
        Some(Costs { query, call: 100e-6, byte: 0.1e-9, upload })
    }

    fn mesh(
        &self,
        surface: &Arc<Surface>,
        earlier: Option<&RefitState>,
        site: Site,
        _: bool,
    ) -> Outcome<Box<dyn Mesh>> {
        Ok(Box::new(CudaMesh::on(Gpu::numbered(site.gpu)?, surface, earlier, site.threads)?))
    }

    fn mesh_from_arrays(
        &self,
        mesh: DeviceMeshes,
        threads: Threads,
    ) -> Result<Box<dyn Mesh>, BatchError> {
        Ok(Box::new(CudaMesh::from_arrays(mesh, None, threads)?))
    }

    fn cloud(&self, points: Points<'_>, site: Site, _: bool) -> Outcome<Box<dyn Cloud>> {
        Ok(Box::new(CudaCloud::on(Gpu::numbered(site.gpu)?, points, site.threads)?))
    }

    fn periodic_cloud(
        &self,
        points: Points<'_>,
        cell: Cell,
        site: Site,
    ) -> Outcome<Box<dyn Cloud>> {
        Ok(Box::new(CudaCloud::in_cell(Gpu::numbered(site.gpu)?, points, cell, site.threads)?))
    }

    fn cloud_from_arrays(
        &self,
        points: DevicePoints,
        cell: Cell,
        threads: Threads,
    ) -> Outcome<Box<dyn Cloud>> {
        Ok(Box::new(CudaCloud::from_arrays(points, cell, threads)?))
    }

    fn stream(&self, gpu: usize) -> Outcome<usize> {
        Ok(Gpu::numbered(gpu)?.stream_handle())
    }

    fn batches(&self, stream: DeviceStream, threads: Threads) -> Outcome<Box<dyn BatchBackend>> {
        Ok(Box::new(CudaBatches { stream, threads }))
    }

    fn keep_with_graph(&self, stream: DeviceStream, owner: Box<dyn Any + Send>) -> Outcome<()> {
        Gpu::numbered(stream.gpu)?.enter_on(stream.handle)?.keep_with_graph(owner)
    }

    fn field(&self, field: &Arc<dyn Field>, site: Site) -> Outcome<Box<dyn Evaluator>> {
        Ok(Box::new(CudaField::on(Gpu::numbered(site.gpu)?, &**field, site.threads)?))
    }

    fn marching_cubes(&self) -> Outcome<MarchingCubes> {
        Ok(|lattice, values, level, cap, threads| {
            Ok(DeviceGrid::new(lattice, values, threads)?.contour(level, cap)?)
        })
    }

    fn point_mls(&self) -> Outcome<SamplePointMls> {
        Ok(nearfield_cuda::sample_point_mls)
    }

    fn splats(&self, points: &Arc<Vec<[f64; 3]>>, threads: Threads) -> Outcome<Splats> {
        let balls = CudaBalls::new(points, threads)?;
        Ok(Box::new(move |view, size, _| balls.splat(view, size)))
    }

    fn histogram(&self) -> Outcome<Histogram> {
        Ok(|values, limits, bins, threads| {
            let (sums, found) = nearfield_cuda::histogram(values, limits, threads)?;
            bins.merge(&found);
            Ok(sums)
        })
    }
}

impl Mesh for CudaMesh {
    fn clearance(&self) -> Option<&dyn ClearanceBackend> {
        Some(self)
    }

    fn pairing(&self) -> Option<AnyPairing<'_>> {
        Some(Box::new(CudaTarget::mesh(self)))
    }

    fn arrays(&self) -> Outcome<&dyn MeshArrayBackend> {
        Ok(self)
    }

    fn refit_state(&self) -> Option<RefitState> {
        Some(self.refit_state())
    }

    fn moved(&self, vertices: DevicePoints) -> Result<Box<dyn Mesh>, BatchError> {
        Ok(Box::new(self.moved(vertices)?))
    }
}

impl Cloud for CudaCloud {
    fn images(&self) -> Option<&dyn ImageBackend> {
        Some(self)
    }

    fn farthest(&self) -> Outcome<Option<&dyn FarthestBackend>> {
        Ok(Some(self))
    }

    fn neighbors(&self) -> Outcome<&dyn NeighborBackend> {
        Ok(self)
    }

    fn pairing(&self, _: &[Vec3], normals: &[Vec3], _: Threads) -> Outcome<AnyPairing<'_>> {
        Ok(Box::new(CudaTarget::cloud(self, normals)?))
    }

    fn arrays(&self) -> Outcome<&dyn CloudArrayBackend> {
        Ok(self)
    }
}

impl Evaluator for CudaField {
    fn arrays(&self) -> Outcome<&dyn FieldArrayBackend> {
        Ok(self)
    }
}

impl Pairing for CudaTarget<'_> {
    fn fit<'a>(&'a self, points: &'a [Vec3]) -> Outcome<Box<dyn Fit + 'a>> {
        Ok(Box::new(CudaTarget::fit(self, points)?))
    }
}
