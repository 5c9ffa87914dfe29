//! Winding numbers and ray casts on the GPU.

use std::ops::Range;

use nearfield_core::backend::arrays::DeviceRays;
use nearfield_core::backend::rays::{HitRows, Rays, admit_hits};
use nearfield_core::backend::{Found, RayBackend};
use nearfield_core::geometry::Vec3;
use nearfield_core::geometry::points::Points;
use nearfield_core::runtime::memory::large_zeroed;

use crate::Cuda;
use crate::constants::TEAM;
use crate::driver::{Current, DeviceBuffer, Result, fitting_chunks, gather, run, upload};
use crate::kernels::SurfaceView;
use crate::kernels::rays::Rays as RaysView;

/// A question about winding numbers, with all that it needs on the GPU.
#[derive(Clone, Copy)]
pub struct WindingTask {
    pub(super) view: SurfaceView,
    pub(super) tolerance: f64,
}

impl WindingTask {
    /// Finds the winding numbers of points that are on the GPU.
    pub fn of(self, current: &Current, points: &DeviceBuffer<Vec3>) -> Result<DeviceBuffer<f64>> {
        let numbers = DeviceBuffer::pooled(current, points.len)?;
        let count = points.len;
        // SAFETY: both arrays have `count` rows.
        unsafe {
            run!(current, rays::winding_numbers, count * TEAM;
                self.view, points.address, count as u32, self.tolerance, numbers.address)
        }?;
        Ok(numbers)
    }
}

/// Finds whether points that are on the GPU are inside, for a view from `DeviceSurface::for_interior`.
pub fn flag_inside(
    current: &Current,
    view: SurfaceView,
    points: &DeviceBuffer<Vec3>,
    inside: &DeviceBuffer<u8>,
) -> Result<()> {
    assert_eq!(points.len, inside.len);
    // SAFETY: both arrays have as many rows.
    unsafe {
        run!(current, rays::flag_inside, points.len * TEAM;
            view, points.address, points.len as u32, inside.address)
    }
}

impl Cuda {
    pub(crate) fn numbers(&self, tolerance: f64) -> Result<WindingTask> {
        Ok(WindingTask { view: self.surface.for_numbers(tolerance)?, tolerance })
    }

    /// Finds the distances and the faces at which rays that are on the GPU first hit.
    pub(super) fn cast(
        &self,
        current: &Current,
        rays: &RayChunk,
        distance: &DeviceBuffer<f64>,
    ) -> Result<DeviceBuffer<u32>> {
        let face = DeviceBuffer::pooled(current, distance.len)?;
        assert_eq!(rays.origins.len, distance.len);
        // SAFETY: all arrays have as many rows.
        unsafe {
            run!(current, rays::first_hits, distance.len * TEAM;
                self.surface.geometry.view, rays.view(), distance.address, face.address)
        }?;
        Ok(face)
    }
}

/// Some rays on the GPU.
pub(super) struct RayChunk {
    pub origins: DeviceBuffer<Vec3>,
    pub directions: DeviceBuffer<Vec3>,
    min_distance: f64,
}

impl RayChunk {
    pub fn upload(current: &Current, rays: Rays<'_>) -> Result<Self> {
        let origins = upload(current, rays.origins)?;
        let directions = upload(current, rays.directions)?;
        Ok(Self { origins, directions, min_distance: rays.min_distance })
    }

    pub fn gather(current: &Current, rays: DeviceRays<'_>, rows: Range<usize>) -> Result<Self> {
        let origins = gather(current, rays.origins, rows.clone())?;
        let directions = gather(current, rays.directions, rows)?;
        Ok(Self { origins, directions, min_distance: rays.min_distance })
    }

    /// The same rays in memory of their own.
    pub fn copied(self, current: &Current) -> Result<Self> {
        let copy = |rows: &DeviceBuffer<Vec3>| {
            let copy = DeviceBuffer::pooled(current, rows.len)?;
            copy.copy_from(current, rows).map(|()| copy)
        };
        Ok(Self { origins: copy(&self.origins)?, directions: copy(&self.directions)?, ..self })
    }

    pub fn view(&self) -> RaysView {
        assert_eq!(self.origins.len, self.directions.len);
        RaysView {
            origins: self.origins.address,
            directions: self.directions.address,
            min_distance: self.min_distance,
            count: self.origins.len as u32,
            padding: 0,
        }
    }
}

impl RayBackend for Cuda {
    fn winding_number(&self, points: Points<'_>, tolerance: f64) -> Result<Vec<f64>> {
        let task = self.numbers(tolerance)?;
        self.gpu.work(self.threads, |current| {
            let mut numbers = large_zeroed(points.len());
            fitting_chunks(self.gpu, points.len(), self.chunk_len, |rows| {
                let points = upload(current, points.slice(rows.clone()))?;
                task.of(current, &points)?.download(current, &mut numbers[rows])
            })?;
            Ok(numbers)
        })
    }

    fn contains(&self, points: Points<'_>) -> Result<Vec<bool>> {
        let view = self.surface.for_interior()?;
        self.gpu.work(self.threads, |current| {
            let mut flags = large_zeroed::<u8>(points.len());
            // A few points take far longer than the rest, and each launch waits for them.
            fitting_chunks(self.gpu, points.len(), self.long_chunk_len(), |rows| {
                let points = upload(current, points.slice(rows.clone()))?;
                let inside = DeviceBuffer::pooled(current, points.len)?;
                flag_inside(current, view, &points, &inside)?;
                inside.download(current, &mut flags[rows])
            })?;
            Ok(flags.into_iter().map(|flag| flag != 0).collect())
        })
    }

    fn first_hits(&self, rays: Rays<'_>) -> Result<Found> {
        self.gpu.work(self.threads, |current| {
            let len = rays.origins.len();
            let mut found = Found { distance: large_zeroed(len), face: large_zeroed(len) };
            fitting_chunks(self.gpu, len, self.chunk_len, |rows| {
                let rays = RayChunk::upload(current, rays.slice(rows.clone()))?;
                let distance = DeviceBuffer::<f64>::pooled(current, rows.len())?;
                let face = self.cast(current, &rays, &distance)?;
                distance.download(current, &mut found.distance[rows.clone()])?;
                face.download(current, &mut found.face[rows])
            })?;
            Ok(found)
        })
    }

    fn all_hits(&self, rays: Rays<'_>) -> Result<HitRows> {
        self.gpu.work(self.threads, |current| {
            let upload = |rows| RayChunk::upload(current, rays.slice(rows));
            let admit = |hits| Ok(admit_hits(hits)?);
            self.list_hits(current, rays.origins.len(), upload, admit)?.download(current)
        })
    }
}
