//! Winding numbers and ray casts on the card.

use nearfield_core::backend::{DeviceError, Found, RayBackend};
use nearfield_core::geometry::Vec3;
use nearfield_core::memory::large_zeroed;
use nearfield_core::points::Points;

use crate::Cuda;
use crate::card::Current;
use crate::constants::TEAM;
use crate::memory::DeviceBuffer;
use crate::module::launch;
use crate::transfer::{chunks, upload};

impl Cuda {
    /// Queues the winding numbers of points that are on the card.
    pub(crate) fn winding_numbers(
        &self,
        current: &Current,
        points: &DeviceBuffer<Vec3>,
    ) -> Result<DeviceBuffer<f64>, DeviceError> {
        let (numbers, count) = (DeviceBuffer::pooled(current, points.len)?, points.len);
        // SAFETY: these are the kernel's parameters, and both arrays have `count` rows.
        unsafe {
            launch!(current, RAYS, c"winding_numbers", count * TEAM;
                self.surface.view, points.address, count as u32, numbers.address)
        }?;
        Ok(numbers)
    }

    /// Queues the distances and the faces at which rays that are on the card first hit.
    pub(crate) fn first_hits(
        &self,
        current: &Current,
        [origins, directions]: [&DeviceBuffer<Vec3>; 2],
        distance: &DeviceBuffer<f64>,
    ) -> Result<DeviceBuffer<u32>, DeviceError> {
        let (face, count) = (DeviceBuffer::pooled(current, distance.len)?, distance.len);
        assert!(origins.len == count && directions.len == count);
        // SAFETY: these are the kernel's parameters, and all arrays have `count` rows.
        unsafe {
            launch!(current, RAYS, c"first_hits", count * TEAM; self.surface.view,
                origins.address, directions.address, count as u32, distance.address, face.address)
        }?;
        Ok(face)
    }
}

impl RayBackend for Cuda {
    fn winding_number(&self, points: Points<'_>) -> Result<Vec<f64>, DeviceError> {
        self.card.work(self.threads, |current| {
            let mut numbers = large_zeroed(points.len());
            for rows in chunks(points.len(), self.chunk_len) {
                let points = upload(current, points.slice(rows.clone()))?;
                self.winding_numbers(current, &points)?.download(current, &mut numbers[rows])?;
            }
            Ok(numbers)
        })
    }

    fn raycast(&self, origins: Points<'_>, directions: Points<'_>) -> Result<Found, DeviceError> {
        self.card.work(self.threads, |current| {
            let len = origins.len();
            let mut found = Found { distance: large_zeroed(len), face: large_zeroed(len) };
            for rows in chunks(len, self.chunk_len) {
                let (count, part) =
                    (rows.len(), |all: Points<'_>| upload(current, all.slice(rows.clone())));
                let (origins, directions) = (part(origins)?, part(directions)?);
                let distance = DeviceBuffer::<f64>::pooled(current, count)?;
                let face = self.first_hits(current, [&origins, &directions], &distance)?;
                distance.download(current, &mut found.distance[rows.clone()])?;
                face.download(current, &mut found.face[rows])?;
            }
            Ok(found)
        })
    }
}
