//! Queries on a mesh whose points and results stay on the GPU.

use nearfield_core::backend::{DeviceError, Search};
use nearfield_core::geometry::Vec3;

use super::rays::flag_inside;
use crate::Cuda;
use crate::driver::arrays::{ArrayRows, GpuBytes, GpuPoints};
use crate::driver::gpu::Gpu;
use crate::driver::memory::DeviceBuffer;
use crate::driver::module::launch;

/// Chunks are this many times those from the host, which are small so that copies overlap.
pub const LONGER: usize = 8;

/// The layout of `Columns` in arrays.cu.
#[repr(C)]
struct Columns([u64; 4]);

/// The distance, point, face, barycentric coordinates and normal of each query.
struct Details<'a> {
    distance: ArrayRows<'a, f64>,
    face: ArrayRows<'a, i64>,
    vectors: [ArrayRows<'a, Vec3>; 3],
}

impl<'a> Details<'a> {
    fn new(gpu: &Gpu, len: usize, arrays: [GpuBytes<'a>; 5]) -> Result<Self, DeviceError> {
        let [distance, point, face, barycentric, normal] = arrays;
        let vector = |array: GpuBytes<'a>| array.rows(gpu, len, 1);
        Ok(Self {
            distance: distance.rows(gpu, len, 1)?,
            face: face.rows(gpu, len, 1)?,
            vectors: [vector(point)?, vector(barycentric)?, vector(normal)?],
        })
    }

    fn starting_at(&self, row: usize) -> Columns {
        let [point, barycentric, normal] = self.vectors.each_ref().map(|rows| rows.address(row));
        Columns([point, self.face.address(row), barycentric, normal])
    }
}

impl Cuda {
    /// Fills a float64 for each point.
    pub fn distance_arrays(
        &self,
        points: GpuPoints<'_>,
        search: Search,
        distance: GpuBytes<'_>,
    ) -> Result<(), DeviceError> {
        let (distance, task) = (distance.rows(self.gpu, points.len(), 1)?, self.task(search)?);
        points.in_chunks(self.gpu, LONGER * self.chunk_len, |current, points, rows| {
            task.nearest_into(current, points, &distance.part(rows), None, true)
        })
    }

    /// Fills the columns of the `nearfield` crate's `Closest`, in their order and types.
    pub fn closest_arrays(
        &self,
        points: GpuPoints<'_>,
        search: Search,
        arrays: [GpuBytes<'_>; 7],
    ) -> Result<(), DeviceError> {
        let ([shared @ .., kind, on_boundary], len) = (arrays, points.len());
        let details = Details::new(self.gpu, len, shared)?;
        let (task, view) = (self.task(search)?, self.surface.with_normals(self.surface.view)?);
        let (kind, on_boundary) =
            (kind.rows::<i8>(self.gpu, len, 1)?, on_boundary.rows::<u8>(self.gpu, len, 1)?);
        points.in_chunks(self.gpu, LONGER * self.chunk_len, |current, points, rows| {
            let (first, faces) = (rows.start, DeviceBuffer::pooled(current, points.len)?);
            let distance = details.distance.part(rows);
            task.nearest_into(current, points, &distance, Some(&faces), true)?;
            // SAFETY: these are the kernel's parameters, and every array has these rows.
            unsafe {
                launch!(current, ARRAYS, c"describe_closest", points.len;
                    view, points.address, faces.address, points.len as u32,
                    details.starting_at(first), kind.address(first), on_boundary.address(first))
            }
        })
    }

    /// Fills a float64 for each point.
    pub fn winding_number_arrays(
        &self,
        points: GpuPoints<'_>,
        tolerance: f64,
        numbers: GpuBytes<'_>,
    ) -> Result<(), DeviceError> {
        let (numbers, task) = (numbers.rows(self.gpu, points.len(), 1)?, self.numbers(tolerance)?);
        points.in_chunks(self.gpu, LONGER * self.chunk_len, |current, points, rows| {
            numbers.part(rows).copy_from(current, &task.of(current, points)?)
        })
    }

    /// Fills a byte for each point.
    pub fn contains_arrays(
        &self,
        points: GpuPoints<'_>,
        inside: GpuBytes<'_>,
    ) -> Result<(), DeviceError> {
        let (inside, view) = (inside.rows::<u8>(self.gpu, points.len(), 1)?, self.interior()?);
        points.in_chunks(self.gpu, LONGER * self.chunk_len, |current, points, rows| {
            flag_inside(current, view, points, &inside.part(rows))
        })
    }

    /// Fills the columns of the `nearfield` crate's `RayHits`. Both lists have the same length.
    pub fn raycast_arrays(
        &self,
        [origins, directions]: [GpuPoints<'_>; 2],
        arrays: [GpuBytes<'_>; 5],
    ) -> Result<(), DeviceError> {
        let details = Details::new(self.gpu, origins.len(), arrays)?;
        let view = self.surface.with_normals(self.surface.view)?;
        origins.in_chunks(self.gpu, LONGER * self.chunk_len, |current, origins, rows| {
            let (first, directions) = (rows.start, directions.rows(current, rows.clone())?);
            let faces =
                self.first_hits(current, [origins, &directions], &details.distance.part(rows))?;
            // SAFETY: these are the kernel's parameters, and every array has these rows.
            unsafe {
                launch!(current, ARRAYS, c"describe_hits", origins.len;
                    view, origins.address, directions.address, faces.address,
                    origins.len as u32, details.starting_at(first))
            }
        })
    }
}
