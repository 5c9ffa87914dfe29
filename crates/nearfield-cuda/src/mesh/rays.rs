//! Winding numbers and ray casts on the GPU.

use nearfield_core::backend::{Found, RayBackend};
use nearfield_core::geometry::Vec3;
use nearfield_core::geometry::points::Points;
use nearfield_core::runtime::memory::large_zeroed;

use crate::Cuda;
use crate::constants::TEAM;
use crate::driver::{Current, DeviceBuffer, Result, fitting_chunks, run, upload};
use crate::kernels::SurfaceView;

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
    pub(crate) fn first_hits(
        &self,
        current: &Current,
        [origins, directions]: [&DeviceBuffer<Vec3>; 2],
        distance: &DeviceBuffer<f64>,
    ) -> Result<DeviceBuffer<u32>> {
        let face = DeviceBuffer::pooled(current, distance.len)?;
        let count = distance.len;
        assert!(origins.len == count && directions.len == count);
        // SAFETY: all arrays have `count` rows.
        unsafe {
            run!(current, rays::first_hits, count * TEAM; self.surface.geometry.view,
                origins.address, directions.address, count as u32, distance.address, face.address)
        }?;
        Ok(face)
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

    fn raycast(&self, origins: Points<'_>, directions: Points<'_>) -> Result<Found> {
        self.gpu.work(self.threads, |current| {
            let len = origins.len();
            let mut found = Found { distance: large_zeroed(len), face: large_zeroed(len) };
            fitting_chunks(self.gpu, len, self.chunk_len, |rows| {
                let part = |all: Points<'_>| upload(current, all.slice(rows.clone()));
                let origins = part(origins)?;
                let directions = part(directions)?;
                let distance = DeviceBuffer::<f64>::pooled(current, rows.len())?;
                let face = self.first_hits(current, [&origins, &directions], &distance)?;
                distance.download(current, &mut found.distance[rows.clone()])?;
                face.download(current, &mut found.face[rows])
            })?;
            Ok(found)
        })
    }
}
