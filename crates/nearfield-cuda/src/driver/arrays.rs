//! Arrays that another library holds on a GPU, and lends for one call.
//!
//! The lender has the GPU's shared stream wait for its own work. A call returns only when that
//! stream has finished, so the arrays are then the lender's again, on any of its streams.

use std::marker::PhantomData;
use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};

use bytemuck::Pod;
use nearfield_core::backend::DeviceError;
use nearfield_core::geometry::Vec3;

use super::gpu::{Current, Gpu};
use super::memory::DeviceBuffer;
use super::module::launch;
use super::transfer::chunks;

/// The layout of `Strided` in arrays.cu.
#[derive(Clone, Copy)]
#[repr(C)]
struct Strided {
    start: u64,
    point_stride: i64,
    axis_stride: i64,
    is_single: u32,
    padding: u32,
}

/// Points on a GPU, in float32 or float64 and in any regular layout.
#[derive(Clone, Copy)]
pub struct GpuPoints<'a> {
    /// The GPU that holds them.
    pub gpu: &'static Gpu,
    len: usize,
    layout: Strided,
    loan: PhantomData<&'a ()>,
}

fn check_gpu(own: &Gpu, wanted: &Gpu) -> Result<(), DeviceError> {
    let (own, wanted) = (own.number, wanted.number);
    let differ =
        || DeviceError::failed(format!("cuda: one array is on GPU {own}, and one on {wanted}"));
    (own == wanted).then_some(()).ok_or_else(differ)
}

impl GpuPoints<'_> {
    /// The strides go from point to point and from axis to axis, and count numbers.
    ///
    /// # Safety
    /// They must lead from `start` to aligned numbers on this GPU, for as long as this lives.
    pub unsafe fn new(
        gpu: &'static Gpu,
        start: u64,
        len: usize,
        [point_stride, axis_stride]: [i64; 2],
        is_single: bool,
    ) -> Self {
        let layout =
            Strided { start, point_stride, axis_stride, is_single: is_single.into(), padding: 0 };
        Self { gpu, len, layout, loan: PhantomData }
    }

    /// The number of points.
    pub fn len(&self) -> usize {
        self.len
    }

    /// Whether there is no point.
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// A single point `len` times. Any other number of points stays as it is.
    pub fn repeat(self, len: usize) -> Self {
        match self.len {
            1 => Self { len, layout: Strided { point_stride: 0, ..self.layout }, ..self },
            _ => self,
        }
    }

    /// Some of the points as the kernels read them: where they are, or else in a queued copy.
    pub(crate) fn rows(
        &self,
        current: &Current,
        rows: Range<usize>,
    ) -> Result<DeviceBuffer<Vec3>, DeviceError> {
        assert!(rows.end <= self.len);
        check_gpu(self.gpu, current.gpu)?;
        let Strided { start, point_stride, axis_stride, is_single, .. } = self.layout;
        let skipped = rows.start as i64 * point_stride * if is_single == 1 { 4 } else { 8 };
        let start = start.wrapping_add_signed(skipped);
        if (point_stride, axis_stride, is_single) == (3, 1, 0) {
            // SAFETY: these rows are within the loan.
            return Ok(unsafe { DeviceBuffer::lent(self.gpu, start, rows.len()) });
        }
        let (points, from) =
            (DeviceBuffer::pooled(current, rows.len())?, Strided { start, ..self.layout });
        // SAFETY: these are the kernel's parameters, and both arrays have so many rows.
        unsafe {
            launch!(current, ARRAYS, c"gather_rows", points.len; from, points.len as u32, points.address)
        }?;
        Ok(points)
    }

    /// Has `answer` queue the work for the points of each chunk, and waits for all of it.
    pub(crate) fn in_chunks(
        &self,
        gpu: &'static Gpu,
        chunk_len: usize,
        mut answer: impl FnMut(&Current, &DeviceBuffer<Vec3>, Range<usize>) -> Result<(), DeviceError>,
    ) -> Result<(), DeviceError> {
        chunks(self.len, chunk_len).try_for_each(|rows| {
            finished(gpu, |current| answer(current, &self.rows(current, rows.clone())?, rows))
        })
    }
}

/// Runs `queue` on this thread, and waits for what it has queued, even if it fails or is
/// stopped halfway.
pub fn finished<R>(
    gpu: &'static Gpu,
    queue: impl FnOnce(&Current) -> Result<R, DeviceError>,
) -> Result<R, DeviceError> {
    let current = gpu.enter()?;
    let outcome = catch_unwind(AssertUnwindSafe(|| queue(&current)));
    let waited = current.stream().finish(&current);
    waited.and(outcome.unwrap_or_else(|stop| resume_unwind(stop)))
}

/// Contiguous memory on a GPU, for a result.
#[derive(Clone, Copy)]
pub struct GpuBytes<'a> {
    gpu: &'static Gpu,
    start: u64,
    len: usize,
    loan: PhantomData<&'a ()>,
}

impl<'a> GpuBytes<'a> {
    /// `len` bytes from `start` on.
    ///
    /// # Safety
    /// They must be on this GPU and aligned for their values, and nothing else may use them for
    /// as long as this lives.
    pub unsafe fn new(gpu: &'static Gpu, start: u64, len: usize) -> Self {
        Self { gpu, start, len, loan: PhantomData }
    }

    /// As `count` rows of `width` values, which must fill it.
    pub(crate) fn rows<T: Pod>(
        self,
        gpu: &Gpu,
        count: usize,
        width: usize,
    ) -> Result<ArrayRows<'a, T>, DeviceError> {
        check_gpu(self.gpu, gpu)?;
        if self.len as u128 != count as u128 * width as u128 * size_of::<T>() as u128 {
            return Err(DeviceError::failed("cuda: an array has the wrong size for its result"));
        }
        // SAFETY: the loan holds just so many values.
        let values = unsafe { DeviceBuffer::lent(self.gpu, self.start, count * width) };
        Ok(ArrayRows { values, width, loan: PhantomData })
    }
}

/// A result, of which each chunk fills some rows.
pub struct ArrayRows<'a, T> {
    values: DeviceBuffer<T>,
    width: usize,
    loan: PhantomData<&'a ()>,
}

impl<T: Pod> ArrayRows<'_, T> {
    pub fn part(&self, rows: Range<usize>) -> DeviceBuffer<T> {
        // SAFETY: the loan outlasts the call, and all its work.
        unsafe { self.values.part(rows.start * self.width..rows.end * self.width) }
    }

    pub fn address(&self, row: usize) -> u64 {
        self.values.address_of(row * self.width)
    }
}
