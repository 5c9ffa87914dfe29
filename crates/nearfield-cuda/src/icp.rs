//! Steps of ICP on the GPU. The points stay there, and only bins and products come back.

use nearfield_core::backend::Search;
use nearfield_core::backend::histogram::FineBins;
use nearfield_core::backend::icp::{Counts, FIT_COLUMNS, FIT_GROUP, FIT_TILE, Fit, Pair, Products};
use nearfield_core::geometry::{Motion, Vec3};
use nearfield_core::mesh::sign::SignMethod;
use nearfield_core::runtime::threads::Threads;

use crate::driver::{Current, DeviceBuffer, Gpu, Result, launch};
use crate::histogram::DeviceHistogram;
use crate::kernels::icp::PairsView;
use crate::{Cuda, CudaCloud};

enum Shape<'a> {
    Mesh(&'a Cuda),
    Cloud { cloud: &'a CudaCloud, points: DeviceBuffer<Vec3>, normals: DeviceBuffer<Vec3> },
}

/// What points are paired with, on the GPU.
pub struct CudaTarget<'a> {
    shape: Shape<'a>,
    gpu: &'static Gpu,
    threads: Threads,
}

impl<'a> CudaTarget<'a> {
    /// A mesh.
    pub fn mesh(mesh: &'a Cuda) -> Self {
        Self { shape: Shape::Mesh(mesh), gpu: mesh.gpu, threads: mesh.threads }
    }

    /// A cloud, with a normal for each of its points.
    pub fn cloud(cloud: &'a CudaCloud, normals: &[Vec3]) -> Result<Self> {
        let &CudaCloud { gpu, threads, .. } = cloud;
        let shape = gpu.work(threads, |current| {
            let points = cloud.points_on_gpu(current)?;
            assert_eq!(points.len, normals.len());
            Ok(Shape::Cloud { cloud, points, normals: DeviceBuffer::copy_of(current, normals)? })
        })?;
        Ok(Self { shape, gpu, threads })
    }

    /// Copies from 1 to 2^26 points to the GPU.
    pub fn fit(&self, points: &[Vec3]) -> Result<impl Fit + use<'_>> {
        self.gpu.work(self.threads, |current| {
            Ok(CudaFit {
                target: self,
                motion: Motion::IDENTITY,
                points: DeviceBuffer::copy_of(current, points)?,
                moved: DeviceBuffer::pooled(current, points.len())?,
                normals: DeviceBuffer::pooled(current, points.len())?,
                residuals: DeviceBuffer::pooled(current, points.len())?,
                magnitudes: DeviceBuffer::pooled(current, points.len())?,
                distances: DeviceBuffer::pooled(current, points.len())?,
            })
        })
    }
}

struct CudaFit<'a> {
    target: &'a CudaTarget<'a>,
    motion: Motion,
    points: DeviceBuffer<Vec3>,
    moved: DeviceBuffer<Vec3>,
    normals: DeviceBuffer<Vec3>,
    residuals: DeviceBuffer<f64>,
    magnitudes: DeviceBuffer<f64>,
    distances: DeviceBuffer<f64>,
}

impl CudaFit<'_> {
    fn view(&self) -> PairsView {
        PairsView {
            points: self.points.address,
            moved: self.moved.address,
            normals: self.normals.address,
            residuals: self.residuals.address,
            magnitudes: self.magnitudes.address,
            distances: self.distances.address,
            motion: self.motion,
            count: self.points.len as u64,
        }
    }

    fn find_pairs(&mut self, current: &Current, max_distance: f64) -> Result<()> {
        let count = self.points.len;
        // SAFETY: all its arrays have `count` rows.
        unsafe { launch!(current, icp::move_points, count; self.view()) }?;
        match &self.target.shape {
            Shape::Mesh(mesh) => {
                let task = mesh.task(
                    Search { sign: SignMethod::Unsigned, max_distance, faces: true },
                    count,
                )?;
                let view = mesh.surface.for_normals()?;
                let faces = DeviceBuffer::pooled(current, count)?;
                self.distances = task.nearest(current, &self.moved, Some(&faces), false)?;
                // SAFETY: as above, and the faces are this mesh's.
                unsafe {
                    launch!(current, icp::pair_with_faces, count;
                        self.view(), view, faces.address)
                }
            }
            Shape::Cloud { cloud, points, normals } => {
                let found = cloud.nearest_point(current, &self.moved, max_distance)?;
                self.distances = found.distance;
                // SAFETY: as above, and both arrays have a row for each index.
                unsafe {
                    launch!(current, icp::pair_with_points, count;
                        self.view(), points.address, normals.address, found.index.address)
                }
            }
        }
    }
}

impl Fit for CudaFit<'_> {
    fn pair(&mut self, motion: Motion, max_distance: f64) -> Result<[Counts; 2]> {
        self.motion = motion;
        self.target.gpu.work(self.target.threads, |current| {
            self.find_pairs(current, max_distance)?;
            let mut both = <[FineBins; 2]>::default();
            for (bins, values) in both.iter_mut().zip([&self.magnitudes, &self.distances]) {
                DeviceHistogram::new(current, values, [0.0; 2])?.collect(current, bins)?;
            }
            Ok(both.map(|bins| bins.counts().collect()))
        })
    }

    fn products(&self, [residual, distance]: [f64; 2]) -> Result<Products> {
        self.target.gpu.work(self.target.threads, |current| {
            let count = self.points.len;
            let mut all = DeviceBuffer::<Products>::pooled(current, count.div_ceil(FIT_TILE))?;
            // SAFETY: each block has its product.
            unsafe {
                launch!(current, icp::multiply_tiles, all.len => FIT_TILE;
                    self.view(), residual, distance, all.address)
            }?;
            while all.len > 1 {
                let sums = DeviceBuffer::pooled(current, all.len.div_ceil(FIT_GROUP))?;
                // SAFETY: each group has its sum.
                unsafe {
                    launch!(current, icp::add_products, sums.len * FIT_COLUMNS * FIT_COLUMNS;
                        all.address, all.len as u32, sums.address)
                }?;
                all = sums;
            }
            Ok(all.to_vec(current)?[0])
        })
    }

    fn pairs(&self) -> Result<Vec<Pair>> {
        self.target.gpu.work(self.target.threads, |current| {
            let rows = self.normals.to_vec(current)?.into_iter();
            let rows =
                rows.zip(self.residuals.to_vec(current)?).zip(self.distances.to_vec(current)?);
            Ok(rows
                .map(|((normal, residual), distance)| Pair { normal, residual, distance })
                .collect())
        })
    }
}
