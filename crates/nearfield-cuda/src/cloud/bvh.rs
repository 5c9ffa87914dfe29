//! The BVH over a cloud, built and kept on the GPU.

use std::ops::Range;

use nearfield_core::backend::DeviceError;
use nearfield_core::geometry::Vec3;

use super::order::SortedPoints;
use crate::driver::gpu::Current;
use crate::driver::memory::DeviceBuffer;
use crate::driver::module::launch;
use crate::kernels::Bounds;
use crate::kernels::build::{Level, Unsort};
use crate::kernels::knn::BvhView;

pub struct Bvh {
    pub sorted: SortedPoints,
    pub view: BvhView,
    levels: Vec<DeviceBuffer<Bounds>>,
}

impl Bvh {
    pub fn new(current: &Current, points: &DeviceBuffer<Vec3>) -> Result<Self, DeviceError> {
        let sorted = SortedPoints::new(current, points)?;
        let mut levels = Vec::<DeviceBuffer<Bounds>>::new();
        let mut count = sorted.finite;
        while levels.is_empty() || count > 32 {
            let boxes =
                DeviceBuffer::pooled(current, count.div_ceil(32).max(1).next_multiple_of(32))?;
            let level = Level {
                points: if levels.is_empty() { sorted.points.address } else { 0 },
                children: levels.last().map_or(0, |below| below.address),
                boxes: boxes.address,
                count: count as u32,
                box_count: boxes.len as u32,
            };
            // SAFETY: the level below has `count` children.
            unsafe { launch!(current, build::bound_level, 32 * boxes.len; level) }?;
            levels.push(boxes);
            count = count.div_ceil(32);
        }
        let view = BvhView {
            points: sorted.points.address,
            levels: std::array::from_fn(|level| levels.get(level).map_or(0, |boxes| boxes.address)),
            top: levels.len() as u32 - 1,
            finite: sorted.finite as u32,
        };
        Ok(Self { sorted, view, levels })
    }

    /// The points with these indices. A non-finite one is at infinity.
    pub fn points(
        &self,
        current: &Current,
        indices: Range<usize>,
    ) -> Result<DeviceBuffer<Vec3>, DeviceError> {
        let points = DeviceBuffer::pooled(current, indices.len())?;
        let unsort = Unsort {
            sorted: self.sorted.points.address,
            points: points.address,
            len: self.sorted.len as u32,
            first: indices.start as u32,
            count: indices.len() as u32,
            padding: 0,
        };
        // SAFETY: the arrays have `len` and `count` points.
        unsafe { launch!(current, build::unsort_points, self.sorted.len; unsort) }?;
        Ok(points)
    }

    pub fn memory_bytes(&self) -> usize {
        self.sorted.points.bytes() + self.levels.iter().map(DeviceBuffer::bytes).sum::<usize>()
    }
}
