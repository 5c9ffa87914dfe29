//! Memory on the card, and page-locked memory on the host for copies that overlap with kernels.

use std::marker::PhantomData;
use std::mem::MaybeUninit;

use bytemuck::Pod;
use cudarc::driver::{DriverError, result, sys};
use nearfield_core::backend::DeviceError;

use crate::card::{Current, Stream, failed, release};

fn megabytes(bytes: usize) -> usize {
    bytes.div_ceil(1_000_000)
}

/// The freed bytes that the pool keeps. Asking the driver for them again costs more than a build.
const KEPT_BYTES: u64 = 1 << 30;

/// A pool of our own on the first card, if it offers pools.
pub fn create_pool(_: &Current) -> Option<sys::CUmemoryPool> {
    // SAFETY: all zeros are valid for these properties but for the two kinds, which are set before
    // the driver reads them. The pointers are to live values.
    unsafe {
        let (mut properties, mut pool) =
            (MaybeUninit::<sys::CUmemPoolProps>::zeroed(), std::ptr::null_mut());
        let fields = properties.as_mut_ptr();
        (&raw mut (*fields).allocType)
            .write(sys::CUmemAllocationType::CU_MEM_ALLOCATION_TYPE_PINNED);
        (&raw mut (*fields).location.type_)
            .write(sys::CUmemLocationType::CU_MEM_LOCATION_TYPE_DEVICE);
        sys::cuMemPoolCreate(&mut pool, fields).result().ok()?;
        let (threshold, mut bytes) =
            (sys::CUmemPool_attribute::CU_MEMPOOL_ATTR_RELEASE_THRESHOLD, KEPT_BYTES);
        sys::cuMemPoolSetAttribute(pool, threshold, (&raw mut bytes).cast())
            .result()
            .ok()
            .map(|()| pool)
    }
}

/// An array on the card. It is not freed before the work that is queued on it is done.
pub struct DeviceBuffer<T> {
    pub(crate) address: sys::CUdeviceptr,
    pub(crate) len: usize,
    is_pooled: bool,
    element: PhantomData<T>,
}

impl<T: Pod> DeviceBuffer<T> {
    /// Room for `len` values, not initialised.
    pub fn new(_: &Current, len: usize) -> Result<Self, DeviceError> {
        // SAFETY: the memory is only ever read as plain data.
        Self::allocate(len, false, |bytes| unsafe { result::malloc_sync(bytes) })
    }

    /// As [`DeviceBuffer::new`] and far faster, but only for work on the card's shared stream.
    pub(crate) fn pooled(current: &Current, len: usize) -> Result<Self, DeviceError> {
        let Some(pool) = current.pool() else { return Self::new(current, len) };
        Self::allocate(len, true, |bytes| {
            let mut address = 0;
            // SAFETY: as in `new`; the pool and the stream live for good.
            unsafe { sys::cuMemAllocFromPoolAsync(&mut address, bytes, pool, current.stream().0) }
                .result()
                .map(|()| address)
        })
    }

    fn allocate(
        len: usize,
        is_pooled: bool,
        ask: impl FnOnce(usize) -> Result<sys::CUdeviceptr, DriverError>,
    ) -> Result<Self, DeviceError> {
        let bytes = len.max(1).saturating_mul(size_of::<T>());
        let address = ask(bytes).map_err(|error| {
            failed(&format!("allocate {} MB on the card", megabytes(bytes)))(error)
        })?;
        Ok(Self { address, len, is_pooled, element: PhantomData })
    }

    pub(crate) fn address_of(&self, index: usize) -> sys::CUdeviceptr {
        self.address + (index * size_of::<T>()) as u64
    }

    pub(crate) fn bytes(&self) -> usize {
        self.len * size_of::<T>()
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
        self.set_bytes(stream, len, 0)
    }

    /// Queues setting every byte of the first `len` values.
    pub(crate) fn set_bytes(
        &self,
        stream: &Stream,
        len: usize,
        byte: u8,
    ) -> Result<(), DeviceError> {
        assert!(len <= self.len);
        // SAFETY: the range is within the buffer.
        unsafe { result::memset_d8_async(self.address, byte, len * size_of::<T>(), stream.0) }
            .map_err(failed("clear memory"))
    }
}

impl<T> Drop for DeviceBuffer<T> {
    fn drop(&mut self) {
        // SAFETY: the address goes back the way that it came, and is not used again.
        release(|current| unsafe {
            if self.is_pooled {
                result::free_async(self.address, current.stream().0)
            } else {
                result::free_sync(self.address)
            }
        });
    }
}

/// A page-locked array on the host. Freeing it waits for the copies that are queued.
pub struct Pinned<T> {
    pub start: *mut T,
    len: usize,
}

// SAFETY: this owns the host memory, like a `Box`.
unsafe impl<T: Send> Send for Pinned<T> {}

impl<T: Pod> Pinned<T> {
    pub fn new(_: &Current, len: usize) -> Result<Self, DeviceError> {
        let bytes = len.max(1) * size_of::<T>();
        // SAFETY: the memory is initialised below, before any slice of it is made.
        let start = unsafe { result::malloc_host(bytes, 0) }
            .map_err(failed(&format!("lock {} MB of host memory", megabytes(bytes))))?;
        // SAFETY: the allocation has this many bytes.
        unsafe { start.cast::<u8>().write_bytes(0, bytes) };
        Ok(Self { start: start.cast(), len })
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
        release(|_| unsafe { result::free_host(self.start.cast()) });
    }
}

/// An array on the card, with a page-locked twin on the host.
pub struct Mirrored<T> {
    pub device: DeviceBuffer<T>,
    pub pinned: Pinned<T>,
}

impl<T: Pod> Mirrored<T> {
    pub fn new(current: &Current, len: usize) -> Result<Self, DeviceError> {
        Ok(Self { device: DeviceBuffer::new(current, len)?, pinned: Pinned::new(current, len)? })
    }

    /// Queues copying the first `len` values to the card.
    pub fn send(&self, stream: &Stream, len: usize) -> Result<(), DeviceError> {
        assert!(len <= self.device.len);
        let (host, bytes) = (self.pinned.start.cast(), len * size_of::<T>());
        // SAFETY: both arrays are long enough, and freeing either waits for the copy.
        unsafe { sys::cuMemcpyHtoDAsync_v2(self.device.address, host, bytes, stream.0) }
            .result()
            .map_err(failed("copy to the card"))
    }

    /// Queues copying the first `len` values from the card.
    pub fn fetch(&self, stream: &Stream, len: usize) -> Result<(), DeviceError> {
        assert!(len <= self.device.len);
        let (host, bytes) = (self.pinned.start.cast(), len * size_of::<T>());
        // SAFETY: as in `send`.
        unsafe { sys::cuMemcpyDtoHAsync_v2(host, self.device.address, bytes, stream.0) }
            .result()
            .map_err(failed("copy from the card"))
    }
}
