//! Memory on the card, and page-locked memory on the host for copies that overlap with kernels.

use std::marker::PhantomData;

use bytemuck::Pod;
use cudarc::driver::{result, sys};
use nearfield_core::backend::DeviceError;

use crate::card::{Current, Stream, failed, release};

fn megabytes(bytes: usize) -> usize {
    bytes.div_ceil(1_000_000)
}

/// An array on the card. Freeing it waits for the work that is queued there.
pub struct DeviceBuffer<T> {
    pub(crate) address: sys::CUdeviceptr,
    len: usize,
    element: PhantomData<T>,
}

impl<T: Pod> DeviceBuffer<T> {
    /// Room for `len` values, not initialised.
    pub fn new(_: &Current, len: usize) -> Result<Self, DeviceError> {
        let bytes = len.max(1).saturating_mul(size_of::<T>());
        // SAFETY: the memory is only ever read as plain data.
        let address = unsafe { result::malloc_sync(bytes) }
            .map_err(failed(&format!("allocate {} MB on the card", megabytes(bytes))))?;
        Ok(Self { address, len, element: PhantomData })
    }

    /// A copy of `values`, which has arrived when this returns.
    pub fn from_slice(current: &Current, values: &[T]) -> Result<Self, DeviceError> {
        let buffer = Self::new(current, values.len())?;
        if !values.is_empty() {
            // SAFETY: the buffer has room for the values. The copy may return before its last part
            // has landed, and our streams do not wait for it, so it is waited for here.
            unsafe {
                result::memcpy_htod_sync(buffer.address, values)
                    .and_then(|()| result::stream::synchronize(result::stream::null()))
            }
            .map_err(failed("copy to the card"))?;
        }
        Ok(buffer)
    }

    /// Queues setting the first `len` values to zero.
    pub(crate) fn clear(&self, stream: &Stream, len: usize) -> Result<(), DeviceError> {
        assert!(len <= self.len);
        // SAFETY: the range is within the buffer.
        unsafe { result::memset_d8_async(self.address, 0, len * size_of::<T>(), stream.0) }
            .map_err(failed("clear memory"))
    }
}

impl<T> Drop for DeviceBuffer<T> {
    fn drop(&mut self) {
        // SAFETY: the address came from `malloc_sync`, and is not used again.
        release(|| unsafe { result::free_sync(self.address) });
    }
}

/// An array on the card, with a page-locked twin on the host.
pub struct Mirrored<T> {
    pub device: DeviceBuffer<T>,
    host: *mut T,
}

// SAFETY: this owns the host memory, like a `Box`.
unsafe impl<T: Send> Send for Mirrored<T> {}

impl<T: Pod> Mirrored<T> {
    pub fn new(current: &Current, len: usize) -> Result<Self, DeviceError> {
        let (device, bytes) = (DeviceBuffer::new(current, len)?, len.max(1) * size_of::<T>());
        // SAFETY: the memory is initialised below, before any slice of it is made.
        let host = unsafe { result::malloc_host(bytes, 0) }
            .map_err(failed(&format!("lock {} MB of host memory", megabytes(bytes))))?;
        // SAFETY: the allocation has this many bytes.
        unsafe { host.cast::<u8>().write_bytes(0, bytes) };
        Ok(Self { device, host: host.cast() })
    }

    /// The host's twin.
    ///
    /// # Safety
    /// No queued copy of this array may be unfinished.
    pub unsafe fn host(&mut self) -> &mut [T] {
        // SAFETY: the allocation is aligned, initialised and this long, and nothing else uses it.
        unsafe { std::slice::from_raw_parts_mut(self.host, self.device.len) }
    }

    /// Queues copying the first `len` values to the card.
    pub fn send(&self, stream: &Stream, len: usize) -> Result<(), DeviceError> {
        assert!(len <= self.device.len);
        let (host, bytes) = (self.host.cast(), len * size_of::<T>());
        // SAFETY: both arrays are long enough, and freeing either waits for the copy.
        unsafe { sys::cuMemcpyHtoDAsync_v2(self.device.address, host, bytes, stream.0) }
            .result()
            .map_err(failed("copy to the card"))
    }

    /// Queues copying the first `len` values from the card.
    pub fn fetch(&self, stream: &Stream, len: usize) -> Result<(), DeviceError> {
        assert!(len <= self.device.len);
        let (host, bytes) = (self.host.cast(), len * size_of::<T>());
        // SAFETY: as in `send`.
        unsafe { sys::cuMemcpyDtoHAsync_v2(host, self.device.address, bytes, stream.0) }
            .result()
            .map_err(failed("copy from the card"))
    }
}

impl<T> Drop for Mirrored<T> {
    fn drop(&mut self) {
        // SAFETY: the pointer came from `malloc_host`, and is not used again.
        release(|| unsafe { result::free_host(self.host.cast()) });
    }
}
