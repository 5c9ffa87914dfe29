//! Wavefront ray marching through a field: all live rays ask for one value, and then step.

use nearfield_core::geometry::Vec3;
use nearfield_core::picture::trace::{Hit, Ray, TILE, TracePlan};

use super::node::FieldNode;
use crate::driver::{Current, DeviceBuffer, Result, launch};
use crate::kernels::picture::{CourseView, WaveView};

struct Wave {
    pixels: DeviceBuffer<u32>,
    points: DeviceBuffer<Vec3>,
    count: DeviceBuffer<u32>,
}

impl Wave {
    fn empty(current: &Current, room: usize) -> Result<Self> {
        let count = DeviceBuffer::pooled(current, 1)?;
        count.clear(current.stream(), 1)?;
        let pixels = DeviceBuffer::pooled(current, room)?;
        let points = DeviceBuffer::pooled(current, room)?;
        Ok(Self { pixels, points, count })
    }

    fn view(&self) -> WaveView {
        let Self { pixels, points, count } = self;
        WaveView { pixels: pixels.address, points: points.address, count: count.address }
    }
}

/// The hit of each pixel, of which there are at most 2^26.
pub fn trace(current: &Current, field: &FieldNode, plan: &TracePlan) -> Result<DeviceBuffer<Hit>> {
    let pixels = plan.target.view.pixels();
    let [across, down] = plan.tiles();
    assert!(pixels <= 1 << 26);
    let depths = DeviceBuffer::copy_of(current, &plan.depths)?;
    let live = DeviceBuffer::copy_of(current, &plan.live)?;
    let view = CourseView {
        target: plan.target,
        depths: depths.address,
        live: live.address,
        depth_count: depths.len as u32,
        tiles_across: across,
        tile_words: plan.tile_words() as u32,
        padding: 0,
    };
    let rays = DeviceBuffer::<Ray>::pooled(current, pixels)?;
    let hits = DeviceBuffer::pooled(current, pixels)?;
    let mut wave = Wave::empty(current, pixels)?;
    let threads = (across * down * TILE * TILE) as usize;
    // SAFETY: each array has room for every pixel.
    unsafe {
        launch!(current, picture::start_rays, threads; view, rays.address, hits.address, wave.view())
    }?;
    loop {
        let count = wave.count.to_vec(current)?[0];
        if count == 0 {
            return Ok(hits);
        }
        wave.points.len = count as usize;
        let values = field.evaluate(current, &wave.points, false)?;
        let next = Wave::empty(current, values.len)?;
        // SAFETY: as above, and no wave is larger than the one before.
        unsafe {
            launch!(current, picture::advance_rays, values.len;
                view, rays.address, hits.address, wave.pixels.address, values.address, count, next.view())
        }?;
        wave = next;
    }
}
