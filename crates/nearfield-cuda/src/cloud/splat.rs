//! Draws the points of a cloud as balls on the GPU.

use nearfield_core::picture::View;
use nearfield_core::picture::splat::BallSize;
use nearfield_core::runtime::threads::Threads;

use crate::driver::{DeviceBuffer, Gpu, Result, launch};

/// Fewer than 2^32 points, on the GPU.
pub struct CudaBalls {
    points: DeviceBuffer<[f64; 3]>,
    threads: Threads,
}

impl CudaBalls {
    /// Starts CUDA if need be, and copies the points.
    pub fn new(points: &[[f64; 3]], threads: Threads) -> Result<Self> {
        let points =
            Gpu::open()?.work(threads, |current| DeviceBuffer::copy_of(current, points))?;
        Ok(Self { points, threads })
    }

    /// The smallest key of each pixel, as `nearfield_core::picture::splat` finds it.
    pub fn splat(&self, view: &View, size: BallSize) -> Result<Vec<u64>> {
        Gpu::open()?.work(self.threads, |current| {
            let keys = DeviceBuffer::pooled(current, view.pixels())?;
            let count = self.points.len;
            keys.set_bytes(current.stream(), keys.len, u8::MAX)?;
            // SAFETY: there is a key for each pixel.
            unsafe {
                launch!(current, picture::splat, count; *view, size, self.points.address, count as u32, keys.address)
            }?;
            keys.to_vec(current)
        })
    }
}
