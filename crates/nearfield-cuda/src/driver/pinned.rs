//! Page-locked memory on the host, for copies that overlap with kernels.

use bytemuck::Pod;
use cudarc::driver::{result, sys};
use nearfield_core::backend::DeviceError;

use super::gpu::{Current, Gpu, failed};
use super::memory::{DeviceBuffer, megabytes};
use super::stream::Stream;

/// A page-locked array on the host. Freeing it waits for the copies that are queued.
pub struct Pinned<T> {
    pub start: *mut T,
    len: usize,
    gpu: &'static Gpu,
}

// SAFETY: this owns the host memory, like a `Box`.
unsafe impl<T: Send> Send for Pinned<T> {}

impl<T: Pod> Pinned<T> {
    pub fn new(current: &Current, len: usize) -> Result<Self, DeviceError> {
        let bytes = len.max(1) * size_of::<T>();
        // SAFETY: the memory is initialised below, before any slice of it is made.
        let start = unsafe { result::malloc_host(bytes, 0) }
            .map_err(failed(&format!("lock {} MB of host memory", megabytes(bytes))))?;
        // SAFETY: the allocation has this many bytes.
        unsafe { start.cast::<u8>().write_bytes(0, bytes) };
        Ok(Self { start: start.cast(), len, gpu: current.gpu })
    }

    /// The values.
    ///
    /// # Safety
    /// No queued copy of this array may be unfinished.
    pub unsafe fn host(&mut self) -> &mut [T] {
        // SAFETY: the allocation is aligned, initialised and this long, and nothing else uses it.
        unsafe { std::slice::from_raw_parts_mut(self.start, self.len) }
    }
}

impl<T> Drop for Pinned<T> {
    fn drop(&mut self) {
        // SAFETY: the pointer came from `malloc_host`, and is not used again.
        self.gpu.release(|_| unsafe { result::free_host(self.start.cast()) });
    }
}

/// An array on the GPU, with a page-locked twin on the host.
pub struct Mirrored<T> {
    pub device: DeviceBuffer<T>,
    pub pinned: Pinned<T>,
}

impl<T: Pod> Mirrored<T> {
    pub fn new(current: &Current, len: usize) -> Result<Self, DeviceError> {
        Ok(Self { device: DeviceBuffer::new(current, len)?, pinned: Pinned::new(current, len)? })
    }

    /// Queues copying the first `len` values to the GPU.
    pub fn send(&self, stream: &Stream, len: usize) -> Result<(), DeviceError> {
        assert!(len <= self.device.len);
        let (host, bytes) = (self.pinned.start.cast(), len * size_of::<T>());
        // SAFETY: both arrays are long enough, and freeing either waits for the copy.
        unsafe { sys::cuMemcpyHtoDAsync_v2(self.device.address, host, bytes, stream.0) }
            .result()
            .map_err(failed("copy to the GPU"))
    }

    /// Queues copying the first `len` values from the GPU.
    pub fn fetch(&self, stream: &Stream, len: usize) -> Result<(), DeviceError> {
        assert!(len <= self.device.len);
        let (host, bytes) = (self.pinned.start.cast(), len * size_of::<T>());
        // SAFETY: as in `send`.
        unsafe { sys::cuMemcpyDtoHAsync_v2(host, self.device.address, bytes, stream.0) }
            .result()
            .map_err(failed("copy from the GPU"))
    }
}
