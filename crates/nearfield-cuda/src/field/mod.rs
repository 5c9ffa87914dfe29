//! Fields on the GPU. Each maps an array of points to an array of values there, so grids and rays
//! work on any of them, and no kernel is compiled for a pair of the two.

pub(crate) mod marching_cubes;
mod mls;
mod node;
pub(crate) mod point_mls;
mod user;

use nearfield_core::backend::FieldBackend;
use nearfield_core::backend::arrays::{DevicePoints, DeviceSlice, FieldArrayBackend};
use nearfield_core::field::Field;
use nearfield_core::field::grid::{BRICK, Lattice, SIDE};
use nearfield_core::geometry::Vec3;
use nearfield_core::geometry::points::Points;
use nearfield_core::picture::trace::{Hit, TracePlan};
use nearfield_core::runtime::memory::large_zeroed;
use nearfield_core::runtime::threads::Threads;

use crate::driver::{
    Current, DeviceBuffer, Gpu, Output, Result, fitting_chunks, in_chunks, launch, upload,
};
use crate::kernels::field::BricksView;
use crate::picture::trace;

pub use node::FieldNode;
pub use user::UserField;

/// Evaluates a field on a CUDA GPU.
pub struct CudaField {
    /// The most bricks that are evaluated at once. Points go in chunks of the same size.
    pub chunk_bricks: usize,
    /// The GPU that holds the field.
    pub gpu: &'static Gpu,
    root: FieldNode,
    threads: Threads,
}

impl CudaField {
    /// Starts CUDA if need be, and copies what a field is made of to the first GPU.
    pub fn new(field: &dyn Field, threads: Threads) -> Result<Self> {
        Self::on(Gpu::open()?, field, threads)
    }

    /// The same on any GPU.
    pub fn on(gpu: &'static Gpu, field: &dyn Field, threads: Threads) -> Result<Self> {
        let root =
            gpu.work(threads, |current| FieldNode::new(current, field.descriptor(), threads))?;
        Ok(Self { chunk_bricks: 1 << 15, gpu, root, threads })
    }

    fn finite_values(
        &self,
        current: &Current,
        points: &DeviceBuffer<Vec3>,
    ) -> Result<DeviceBuffer<f64>> {
        let found = self.root.evaluate(current, points, true)?;
        // SAFETY: both arrays are this long.
        unsafe {
            launch!(current, field::drop_non_finite, points.len;
                points.address, points.len as u32, found.address)
        }?;
        Ok(found)
    }

    fn brick_values(
        &self,
        current: &Current,
        lattice: &Lattice,
        bricks: BricksView,
    ) -> Result<DeviceBuffer<f64>> {
        let points = DeviceBuffer::<Vec3>::pooled(current, bricks.count as usize * BRICK)?;
        // SAFETY: there is a point for each sample.
        unsafe {
            launch!(current, field::brick_points, points.len; *lattice, bricks, points.address)
        }?;
        self.root.evaluate(current, &points, false)
    }

    /// Queues `len` values of a grid, in whole planes from the `first` on.
    pub fn planes_on_gpu(
        &self,
        current: &Current,
        lattice: &Lattice,
        first: u32,
        len: usize,
    ) -> Result<DeviceBuffer<f64>> {
        let planes = DeviceBuffer::pooled(current, len)?;
        let end = first + (len / lattice.plane_len()) as u32;
        assert!(
            first.is_multiple_of(SIDE) && (end.is_multiple_of(SIDE) || end == lattice.shape[0])
        );
        let per_slab = u64::from(lattice.bricks()[1]) * u64::from(lattice.bricks()[2]);
        let [start, end] = [first, end].map(|plane| u64::from(plane.div_ceil(SIDE)) * per_slab);
        fitting_chunks(self.gpu, (end - start) as usize, self.chunk_bricks, |part| {
            let count = part.len() as u32;
            let bricks =
                BricksView { list: 0, first: start + part.start as u64, count, padding: 0 };
            let values = self.brick_values(current, lattice, bricks)?;
            // SAFETY: the bricks lie within the planes.
            unsafe {
                launch!(current, field::place_bricks, values.len;
                    *lattice, bricks, values.address, first, planes.address)
            }
        })?;
        Ok(planes)
    }
}

impl FieldBackend for CudaField {
    fn values(&self, points: Points<'_>) -> Result<Vec<f64>> {
        self.gpu.work(self.threads, |current| {
            let mut values = large_zeroed(points.len());
            fitting_chunks(self.gpu, points.len(), self.chunk_bricks * BRICK, |rows| {
                let points = upload(current, points.slice(rows.clone()))?;
                self.finite_values(current, &points)?.download(current, &mut values[rows])
            })?;
            Ok(values)
        })
    }

    fn bricks(&self, lattice: &Lattice, bricks: &[[u32; 3]]) -> Result<Vec<f64>> {
        self.gpu.work(self.threads, |current| {
            let mut values = large_zeroed(bricks.len() * BRICK);
            fitting_chunks(self.gpu, bricks.len(), self.chunk_bricks, |part| {
                let values = &mut values[part.start * BRICK..part.end * BRICK];
                let list = DeviceBuffer::copy_of(current, &bricks[part])?;
                let view =
                    BricksView { list: list.address, first: 0, count: list.len as u32, padding: 0 };
                self.brick_values(current, lattice, view)?.download(current, values)
            })?;
            Ok(values)
        })
    }

    fn planes(&self, lattice: &Lattice, first: u32, values: &mut [f64]) -> Result<()> {
        self.gpu.work(self.threads, |current| {
            let len = values.len();
            let slab_len = SIDE as usize * lattice.plane_len();
            let slabs = len.div_ceil(slab_len);
            fitting_chunks(self.gpu, slabs, slabs, |part| {
                let first = first + part.start as u32 * SIDE;
                let values = &mut values[part.start * slab_len..len.min(part.end * slab_len)];
                self.planes_on_gpu(current, lattice, first, values.len())?.download(current, values)
            })
        })
    }

    fn trace(&self, plan: &TracePlan) -> Result<Vec<Hit>> {
        self.gpu.work(self.threads, |current| trace(current, &self.root, plan)?.to_vec(current))
    }
}

impl FieldArrayBackend for CudaField {
    fn values(&self, points: DevicePoints, cost: f64, out: DeviceSlice<f64>) -> Result<()> {
        let values = Output::<f64>::new(self.gpu, out, points.rows(), 1)?;
        let chunk_len = ((self.chunk_bricks * BRICK) as f64 / cost.max(1.0)) as usize;
        in_chunks(self.gpu, points, chunk_len.max(BRICK), |current, points, rows| {
            values.part(rows).copy_from(current, &self.finite_values(current, points)?)
        })
    }
}
