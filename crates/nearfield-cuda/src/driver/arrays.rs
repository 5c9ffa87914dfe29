//! Reads and fills the device arrays of another library.

use std::marker::PhantomData;
use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};

use bytemuck::Pod;
use nearfield_core::backend::DeviceError;
use nearfield_core::backend::arrays::{DevicePoints, DeviceSlice, DeviceStream};
use nearfield_core::geometry::Vec3;

use super::{Current, DeviceBuffer, Gpu, Result, fitting_chunks, launch};

/// Queued work cannot be cancelled, so a call with more rows or chunks than this waits for its work.
const MAX_QUEUED_ROWS: usize = 1 << 24;
const MAX_QUEUED_CHUNKS: usize = 16;

/// Some of the points as the kernels read them: where they are, or else in a queued copy.
pub fn gather(
    current: &Current,
    points: DevicePoints<'_>,
    rows: Range<usize>,
) -> Result<DeviceBuffer<Vec3>> {
    assert!(rows.end <= points.rows());
    let from = points.layout().starting_at(0, rows.start);
    if (from.point_stride, from.axis_stride, from.is_single) == (3, 1, 0) {
        // SAFETY: these rows are within the borrowed array.
        return Ok(unsafe { DeviceBuffer::borrowed(current.gpu, from.start, rows.len()) });
    }
    let gathered = DeviceBuffer::pooled(current, rows.len())?;
    // SAFETY: both arrays have so many rows.
    unsafe {
        launch!(current, arrays::gather_rows, gathered.len; from, gathered.len as u32, gathered.address)
    }?;
    Ok(gathered)
}

/// Has `answer` queue the work for the points of each chunk, as [`queued`] does.
pub fn in_chunks(
    gpu: &'static Gpu,
    points: DevicePoints<'_>,
    chunk_len: usize,
    mut answer: impl FnMut(&Current, &DeviceBuffer<Vec3>, Range<usize>) -> Result<()>,
) -> Result<()> {
    queued_chunks(gpu, points.stream(), points.rows(), chunk_len, |current, rows| {
        answer(current, &gather(current, points, rows.clone())?, rows)
    })
}

/// The same for any `len` rows.
pub fn queued_chunks(
    gpu: &'static Gpu,
    stream: DeviceStream,
    len: usize,
    chunk_len: usize,
    mut queue: impl FnMut(&Current, Range<usize>) -> Result<()>,
) -> Result<()> {
    fitting_chunks(gpu, len, chunk_len, |rows| {
        queued(gpu, stream, |current| {
            current.set_long(len > MAX_QUEUED_ROWS || len.div_ceil(chunk_len) > MAX_QUEUED_CHUNKS);
            queue(current, rows)
        })
    })
}

/// Runs `queue` on this thread. On the shared stream it then waits for what was queued, even if that
/// has failed or was cancelled halfway.
pub fn queued<R>(
    gpu: &'static Gpu,
    stream: DeviceStream,
    queue: impl FnOnce(&Current) -> Result<R>,
) -> Result<R> {
    if stream.gpu != gpu.number {
        let [own, other] = [stream.gpu, gpu.number];
        let message = format!("cuda: one array is on GPU {own}, and one on {other}");
        return Err(DeviceError::failed(message));
    }
    let current = gpu.enter_on(stream.handle)?;
    let outcome = catch_unwind(AssertUnwindSafe(|| queue(&current)));
    let waited = current.hand_over();
    waited.and(outcome.unwrap_or_else(|cancelled| resume_unwind(cancelled)))
}

/// A column of a result, of which each chunk fills some rows.
pub struct Output<'a, T> {
    values: DeviceBuffer<T>,
    width: usize,
    borrow: PhantomData<&'a ()>,
}

impl<'a, T: Pod> Output<'a, T> {
    /// `rows` of `width` values, which must fill the slice. Kernels write an int64 count as a
    /// `u64`, and a flag as a `u8`.
    pub fn new<Given>(
        gpu: &'static Gpu,
        slice: DeviceSlice<'a, Given>,
        rows: usize,
        width: usize,
    ) -> Result<Self> {
        const { assert!(size_of::<T>() == size_of::<Given>()) };
        let len = rows.saturating_mul(width);
        // SAFETY: the slice holds just so many values.
        let values = unsafe { DeviceBuffer::borrowed(gpu, slice.address(gpu.number, len)?, len) };
        Ok(Self { values, width, borrow: PhantomData })
    }

    pub fn part(&self, rows: Range<usize>) -> DeviceBuffer<T> {
        // SAFETY: the borrow outlasts the call, and all its work.
        unsafe { self.values.part(rows.start * self.width..rows.end * self.width) }
    }

    pub fn address(&self, row: usize) -> u64 {
        self.values.address_of(row * self.width)
    }
}
