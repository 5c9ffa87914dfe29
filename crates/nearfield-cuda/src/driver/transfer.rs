//! Copies between the host and the GPU, through page-locked memory.
//!
//! Those on a call's stream pass through two staging buffers, so that all cores fill or empty one
//! while the other is on the bus.

use std::sync::PoisonError;

use bytemuck::Pod;
use nearfield_core::geometry::Vec3;
use nearfield_core::geometry::points::Points;
use nearfield_core::runtime::cancel::checkpoint;
use nearfield_core::runtime::memory::large_zeroed;
use nearfield_core::runtime::parallel::*;

use super::api::{self, output};
use super::memory::megabytes;
use super::{Current, DeviceBuffer, Gpu, Result, Stream, failed};

const STAGING_BYTES: usize = 8 << 20;
/// Fewer bytes go straight through the driver.
const MIN_STAGED_BYTES: usize = 1 << 19;
/// The values that one task copies on the host.
pub const VALUES_PER_TASK: usize = 1 << 13;

/// A page-locked array on the host, which kernels find at the same address. Freeing it
/// waits for the copies that are queued.
pub struct Pinned<T> {
    pub start: *mut T,
    len: usize,
    gpu: &'static Gpu,
}

// SAFETY: this owns the host memory, like a `Box`.
unsafe impl<T: Send> Send for Pinned<T> {}

impl<T: Pod> Pinned<T> {
    pub fn new(current: &Current, len: usize) -> Result<Self> {
        let bytes = len.max(1) * size_of::<T>();
        // SAFETY: the memory is initialised below, before any slice of it is made.
        let start =
            output(|new| unsafe { api::cuMemHostAlloc(new, bytes, api::HOST_MEMORY_MAPPED) })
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
        // SAFETY: the pointer came from `cuMemHostAlloc`, and is not used again.
        self.gpu.release(|| unsafe { api::cuMemFreeHost(self.start.cast()) });
    }
}

/// An array on the GPU, with a page-locked twin on the host.
pub struct Mirrored<T> {
    pub device: DeviceBuffer<T>,
    pub pinned: Pinned<T>,
}

impl<T: Pod> Mirrored<T> {
    pub fn new(current: &Current, len: usize) -> Result<Self> {
        Ok(Self { device: DeviceBuffer::new(current, len)?, pinned: Pinned::new(current, len)? })
    }

    /// Queues copying the first `len` values to the GPU.
    pub fn send(&self, stream: &Stream, len: usize) -> Result<()> {
        assert!(len <= self.device.len);
        let host = self.pinned.start.cast();
        let bytes = len * size_of::<T>();
        // SAFETY: both arrays are long enough, and freeing either waits for the copy.
        unsafe { api::cuMemcpyHtoDAsync_v2(self.device.address, host, bytes, stream.0) }
            .map_err(failed("copy to the GPU"))
    }

    /// Queues copying the first `len` values from the GPU.
    pub fn fetch(&self, stream: &Stream, len: usize) -> Result<()> {
        assert!(len <= self.device.len);
        let host = self.pinned.start.cast();
        let bytes = len * size_of::<T>();
        // SAFETY: as in `send`.
        unsafe { api::cuMemcpyDtoHAsync_v2(host, self.device.address, bytes, stream.0) }
            .map_err(failed("copy from the GPU"))
    }
}

/// The two staging buffers.
pub type Staging = [Pinned<u8>; 2];

/// A checkpoint in `work` must follow a wait for the stream, as cancellation skips the wait here.
fn with_staging(current: &Current, work: impl FnOnce(&mut Staging) -> Result<()>) -> Result<()> {
    let idle = || current.gpu.idle_staging.lock().unwrap_or_else(PoisonError::into_inner);
    let kept = idle().take();
    let mut staging = match kept {
        Some(staging) => staging,
        None => [Pinned::new(current, STAGING_BYTES)?, Pinned::new(current, STAGING_BYTES)?],
    };
    work(&mut staging).and(current.finish())?;
    *idle() = Some(staging);
    Ok(())
}

/// Points, as a pooled array.
pub fn upload(current: &Current, points: Points<'_>) -> Result<DeviceBuffer<Vec3>> {
    DeviceBuffer::upload(current, points.len(), |index| points.at(index))
}

impl<T: Pod + Send + Sync> DeviceBuffer<T> {
    /// A pooled copy of some values.
    pub(crate) fn copy_of(current: &Current, values: &[T]) -> Result<Self> {
        Self::upload(current, values.len(), |index| values[index])
    }

    /// Waits for the stream, and returns all the values.
    pub fn to_vec(&self, current: &Current) -> Result<Vec<T>> {
        let mut values = large_zeroed(self.len);
        self.download(current, &mut values).map(|()| values)
    }

    /// As [`DeviceBuffer::to_vec`], for a small array and with no use of a thread pool.
    pub(crate) fn read(&self, current: &Current) -> Result<Vec<T>> {
        current.check_may_wait()?;
        let mut values = large_zeroed::<T>(self.len);
        let (host, stream) = (values.as_mut_ptr().cast(), current.stream().0);
        // SAFETY: both arrays have this length, and the stream finishes before the host's is touched.
        let queued = unsafe { api::cuMemcpyDtoHAsync_v2(host, self.address, self.bytes(), stream) };
        queued.map_err(failed("copy from the GPU")).and(current.finish()).map(|()| values)
    }

    /// A pooled array of `len` values.
    pub(crate) fn upload(
        current: &Current,
        len: usize,
        value: impl Fn(usize) -> T + Sync,
    ) -> Result<Self> {
        let buffer = Self::pooled(current, len)?;
        if len == 0 {
            return Ok(buffer);
        }
        current.check_may_wait()?;
        let stream = current.stream();
        let send = |first: usize, values: &[T]| {
            let host = values.as_ptr().cast();
            let device = buffer.address_of(first);
            // SAFETY: the range is within the buffer, and the stream finishes before `values` change.
            unsafe { api::cuMemcpyHtoDAsync_v2(device, host, size_of_val(values), stream.0) }
                .map_err(failed("copy to the GPU"))
        };
        if len * size_of::<T>() < MIN_STAGED_BYTES {
            let values: Vec<T> = (0..len).map(value).collect();
            send(0, &values).and(stream.finish(current))?;
            return Ok(buffer);
        }
        with_staging(current, |staging| {
            let step = STAGING_BYTES / size_of::<T>();
            let task = VALUES_PER_TASK * size_of::<f64>() / size_of::<T>();
            for (turn, first) in (0..len).step_by(step).enumerate() {
                // SAFETY: this buffer's last copy had finished before the other's was queued.
                let bytes = unsafe { staging[turn % 2].host() };
                let staged: &mut [T] =
                    bytemuck::cast_slice_mut(&mut bytes[..step.min(len - first) * size_of::<T>()]);
                let slots = staged.par_iter_mut().enumerate().with_min_len(task);
                slots.for_each(|(at, slot)| *slot = value(first + at));
                stream.finish(current)?;
                checkpoint();
                send(first, staged)?;
            }
            Ok(())
        })?;
        Ok(buffer)
    }

    /// Waits for the stream, and fills `values` from the start of this array.
    pub(crate) fn download(&self, current: &Current, values: &mut [T]) -> Result<()> {
        self.download_from(current, 0, values)
    }

    /// Waits for the stream, and returns one value.
    pub(crate) fn value(&self, current: &Current, index: usize) -> Result<T> {
        let mut value = [T::zeroed()];
        self.download_from(current, index, &mut value).map(|()| value[0])
    }

    /// As [`DeviceBuffer::download`], from value `start` on.
    pub(crate) fn download_from(
        &self,
        current: &Current,
        start: usize,
        values: &mut [T],
    ) -> Result<()> {
        assert!(start + values.len() <= self.len);
        current.check_may_wait()?;
        let stream = current.stream();
        let len = values.len();
        let fetch = |first: usize, count: usize, host: *mut u8| {
            let device = self.address_of(start + first);
            let bytes = count * size_of::<T>();
            // SAFETY: both ranges are valid, and the stream finishes before the host's is touched.
            unsafe { api::cuMemcpyDtoHAsync_v2(host.cast(), device, bytes, stream.0) }
                .map_err(failed("copy from the GPU"))
        };
        if size_of_val(values) < MIN_STAGED_BYTES {
            return fetch(0, len, values.as_mut_ptr().cast()).and(stream.finish(current));
        }
        with_staging(current, |staging| {
            let step = STAGING_BYTES / size_of::<T>();
            fetch(0, step.min(len), staging[0].start)?;
            for (turn, part) in values.chunks_mut(step).enumerate() {
                stream.finish(current)?;
                checkpoint();
                let next = (turn + 1) * step;
                if next < len {
                    fetch(next, step.min(len - next), staging[(turn + 1) % 2].start)?;
                }
                // SAFETY: this buffer's copy has finished.
                let staged: &[T] =
                    bytemuck::cast_slice(&unsafe { staging[turn % 2].host() }[..size_of_val(part)]);
                let tasks =
                    part.par_chunks_mut(VALUES_PER_TASK).zip(staged.par_chunks(VALUES_PER_TASK));
                tasks.for_each(|(to, from)| to.copy_from_slice(from));
            }
            Ok(())
        })
    }
}
