//! Memory on the GPU.

use std::marker::PhantomData;
use std::ops::Range;

use bytemuck::Pod;

use super::api::{self, DriverError, Handle, PoolProperties, output};
use super::gpu::Context;
use super::{Current, Gpu, Result, Stream, failed};

pub fn megabytes(bytes: usize) -> usize {
    bytes.div_ceil(1_000_000)
}

/// The freed bytes that the pool keeps. Asking the driver for them again costs more than a build.
const POOL_KEPT_BYTES: u64 = 1 << 30;

/// A pool of our own on the GPU, if it offers pools.
pub fn create_pool(context: &Context) -> Option<Handle> {
    let properties = PoolProperties::on(context.gpu.number as i32);
    // SAFETY: the pointers are to live values of the types that the driver expects.
    unsafe {
        let pool = output(|pool| api::cuMemPoolCreate(pool, &properties)).ok()?;
        api::cuMemPoolSetAttribute(pool, api::POOL_RELEASE_THRESHOLD, &POOL_KEPT_BYTES).ok()?;
        Some(pool)
    }
}

#[derive(Clone, Copy)]
enum Owner {
    Driver,
    /// With the number of the call that has allocated it.
    Pool(u64),
    /// Another library or another buffer, which frees it.
    Borrowed,
}

/// An array on the GPU. It is not freed before the work that is queued on it is done.
pub struct DeviceBuffer<T> {
    pub(crate) address: u64,
    pub(crate) len: usize,
    gpu: &'static Gpu,
    owner: Owner,
    element: PhantomData<T>,
}

impl<T: Pod> DeviceBuffer<T> {
    /// Room for `len` values, not initialised.
    pub fn new(current: &Current, len: usize) -> Result<Self> {
        // SAFETY: the memory is only ever read as plain data.
        Self::allocate(current, len, Owner::Driver, |address, bytes| unsafe {
            api::cuMemAlloc_v2(address, bytes)
        })
    }

    /// As [`DeviceBuffer::new`] and far faster. Another stream than the call's may use it only once
    /// that has finished.
    pub fn pooled(current: &Current, len: usize) -> Result<Self> {
        let Some(pool) = current.gpu.shared().pool else { return Self::new(current, len) };
        // SAFETY: as in `new`; the pool lives for good.
        Self::allocate(current, len, Owner::Pool(current.number()), |address, bytes| unsafe {
            api::cuMemAllocFromPoolAsync(address, bytes, pool, current.stream().0).inspect_err(
                |_| {
                    // What the pool keeps is of no use now, and the caller's library may need it.
                    let _ = api::cuMemPoolTrimTo(pool, 0);
                },
            )
        })
    }

    /// A pooled array whose bytes are all `byte`.
    pub(crate) fn filled(current: &Current, len: usize, byte: u8) -> Result<Self> {
        let buffer = Self::pooled(current, len)?;
        buffer.set_bytes(current.stream(), len, byte).map(|()| buffer)
    }

    fn allocate(
        current: &Current,
        len: usize,
        owner: Owner,
        ask: impl FnOnce(*mut u64, usize) -> Result<(), DriverError>,
    ) -> Result<Self> {
        let bytes = len.max(1).saturating_mul(size_of::<T>());
        let address = output(|address| ask(address, bytes)).map_err(|error| {
            failed(&format!("allocate {} MB on the GPU", megabytes(bytes)))(error)
        })?;
        Ok(Self { address, len, gpu: current.gpu, owner, element: PhantomData })
    }

    /// A view of memory that this buffer does not free.
    ///
    /// # Safety
    /// It must hold `len` values until the work that is queued on it is done.
    pub(crate) unsafe fn borrowed(gpu: &'static Gpu, address: u64, len: usize) -> Self {
        Self { address, len, gpu, owner: Owner::Borrowed, element: PhantomData }
    }

    /// A view of some of the values.
    ///
    /// # Safety
    /// This array must not be dropped before the view's last work is queued.
    pub(crate) unsafe fn part(&self, range: Range<usize>) -> Self {
        assert!(range.start <= range.end && range.end <= self.len);
        // SAFETY: the range is within this array, which the caller keeps.
        unsafe { Self::borrowed(self.gpu, self.address_of(range.start), range.len()) }
    }

    pub(crate) fn address_of(&self, index: usize) -> u64 {
        self.address + (index * size_of::<T>()) as u64
    }

    /// Its address on the GPU.
    pub fn address(&self) -> u64 {
        self.address
    }

    pub(crate) fn bytes(&self) -> usize {
        self.len * size_of::<T>()
    }

    /// A copy of `values`, which has arrived when this returns.
    pub fn from_slice(current: &Current, values: &[T]) -> Result<Self> {
        let buffer = Self::new(current, values.len())?;
        if !values.is_empty() {
            // SAFETY: the buffer has room for the values. The copy may return before its last part
            // has landed, and our streams do not wait for it, so it is waited for here.
            unsafe {
                api::cuMemcpyHtoD_v2(buffer.address, values.as_ptr().cast(), size_of_val(values))
                    .and_then(|()| api::cuStreamSynchronize(std::ptr::null_mut()))
            }
            .map_err(failed("copy to the GPU"))?;
        }
        Ok(buffer)
    }

    /// Queues a copy of an array of the same length.
    pub(crate) fn copy_from(&self, current: &Current, other: &Self) -> Result<()> {
        assert_eq!(self.len, other.len);
        // SAFETY: both arrays are this long, and neither is freed before the copy is done.
        unsafe {
            api::cuMemcpyDtoDAsync_v2(self.address, other.address, self.bytes(), current.stream().0)
        }
        .map_err(failed("copy on the GPU"))
    }

    /// Queues setting the first `len` values to zero.
    pub(crate) fn clear(&self, stream: &Stream, len: usize) -> Result<()> {
        self.set_bytes(stream, len, 0)
    }

    /// Queues setting every byte of the first `len` values.
    pub(crate) fn set_bytes(&self, stream: &Stream, len: usize, byte: u8) -> Result<()> {
        assert!(len <= self.len);
        // SAFETY: the range is within the buffer.
        unsafe { api::cuMemsetD8Async(self.address, byte, len * size_of::<T>(), stream.0) }
            .map_err(failed("clear memory"))
    }
}

impl<T> Drop for DeviceBuffer<T> {
    fn drop(&mut self) {
        let Self { gpu, address, .. } = *self;
        // SAFETY: the address goes back the way that it came, and is not used again.
        unsafe {
            match self.owner {
                Owner::Driver => gpu.release(|| api::cuMemFree_v2(address)),
                Owner::Pool(call) => gpu.free(address, call),
                Owner::Borrowed => (),
            }
        }
    }
}
