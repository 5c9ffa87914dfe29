//! Winding numbers and ray casts on the card.

use std::ops::Range;

use nearfield_core::backend::{DeviceError, Found, RayBackend};
use nearfield_core::geometry::Vec3;
use nearfield_core::memory::large_zeroed;
use nearfield_core::points::Points;

use crate::Cuda;
use crate::card::Current;
use crate::constants::TEAM;
use crate::memory::DeviceBuffer;
use crate::module::launch;
use crate::transfer::upload;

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

    fn chunks(&self, len: usize) -> impl Iterator<Item = Range<usize>> {
        (0..len).step_by(self.chunk_len).map(move |start| start..len.min(start + self.chunk_len))
    }
}

impl RayBackend for Cuda {
    fn winding_number(&self, points: Points<'_>) -> Result<Vec<f64>, DeviceError> {
        self.card.work(self.threads, |current| {
            let mut numbers = large_zeroed(points.len());
            for rows in self.chunks(points.len()) {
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
            for rows in self.chunks(len) {
                let (count, part) = (rows.len(), |all: Points<'_>| upload(current, all.slice(rows.clone())));
                let (origins, directions) = (part(origins)?, part(directions)?);
                let distance = DeviceBuffer::<f64>::pooled(current, count)?;
                let face = DeviceBuffer::<u32>::pooled(current, count)?;
                // SAFETY: these are the kernel's parameters, and all arrays have `count` rows.
                unsafe {
                    launch!(current, RAYS, c"first_hits", count * TEAM; self.surface.view,
                        origins.address, directions.address, count as u32, distance.address, face.address)
                }?;
                distance.download(current, &mut found.distance[rows.clone()])?;
                face.download(current, &mut found.face[rows])?;
            }
            Ok(found)
        })
    }
}
