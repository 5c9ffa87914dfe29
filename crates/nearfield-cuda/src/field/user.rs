//! A field that a user has written in CUDA C++, against kernels/nearfield.cuh.

use std::ops::RangeInclusive;
use std::sync::Arc;
use std::time::{Duration, Instant};

use bytemuck::Pod;
use nearfield_core::field::{Descriptor, Field, Interval, Region, bound_by_batch};
use nearfield_core::geometry::Vec3;
use nearfield_core::runtime::cancel::poll;

use crate::constants::BLOCK;
use crate::driver::api::{self, Handle, output};
use crate::driver::{Current, DeviceBuffer, Gpu, Launch, Result, failed, find_kernel, nvrtc};
use crate::kernels::Address;
use crate::kernels::user::{Array, Clock, nearfield_bounds, nearfield_values};

/// Either kernel of the header. One that declares no clock is not handed it, and does all its rows.
type Kernel = unsafe fn(Launch<'_>, Address, Address, u32, Address, Address, u32) -> Result<()>;

/// A launch has at most this many times the rows of the last.
const MAX_GROWTH: f64 = 128.0;

/// A loaded module with its arrays.
pub struct UserProgram {
    pub gpu: &'static Gpu,
    /// The driver's handle.
    module: usize,
    table: DeviceBuffer<Array>,
    _arrays: Vec<DeviceBuffer<u8>>,
}

impl UserProgram {
    fn find(&self, name: &str) -> Result<Handle> {
        // SAFETY: the module is loaded for as long as this lives.
        unsafe { find_kernel(self.module as Handle, name) }
    }

    /// Runs one of the header's kernels, which reads an `In` and writes an `Out` for each row.
    ///
    /// Its clock holds back late blocks, but cannot stop a user's function. So launches start at one
    /// block for each multiprocessor, which is as short as they can be, and grow while they stay short.
    fn map<In: Pod, Out: Pod>(
        &self,
        current: &Current,
        kernel: Kernel,
        rows: &DeviceBuffer<In>,
    ) -> Result<DeviceBuffer<Out>> {
        let out = DeviceBuffer::pooled(current, rows.len)?;
        let user_module = Some(self.module as Handle);
        let clock = DeviceBuffer::<Clock>::pooled(current, 1)?;
        let nanos = self.gpu.time_slice_nanos();
        let min_len = BLOCK * self.gpu.info.processors as usize;
        let mut len = min_len;
        let mut shortest = Duration::MAX;
        let mut first = 0;
        current.finish()?;
        while first < rows.len {
            poll();
            let count = len.min(rows.len - first);
            let launch = Launch { user_module, ..Launch::new(current, count) };
            let [from, to] = [rows.address_of(first), out.address_of(first)];
            let start = Instant::now();
            clock.clear(current.stream(), 1)?;
            // SAFETY: the caller of `UserField::load` answers for the kernel.
            unsafe {
                kernel(launch, from, to, count as u32, self.table.address, clock.address, nanos)
            }?;
            let blocks_left = clock.value(current, 0)?.blocks_left as usize;
            let done = count.min((launch.block_count() - blocks_left) * BLOCK);
            let time = start.elapsed();
            first += done;
            // Where even one block overruns the time slice, more blocks beside it cost little more.
            shortest = shortest.min(time);
            let target = 2 * Duration::from_nanos(nanos.into()).max(shortest);
            let growth = target.div_duration_f64(time).min(MAX_GROWTH);
            len = ((done as f64 * growth) as usize).max(1).next_multiple_of(min_len);
        }
        Ok(out)
    }

    pub fn values(
        &self,
        current: &Current,
        points: &DeviceBuffer<Vec3>,
    ) -> Result<DeviceBuffer<f64>> {
        self.map(current, nearfield_values, points)
    }

    /// From the host, and back to it.
    fn answer<In: Pod + Send + Sync, Out: Pod + Send + Sync>(
        &self,
        kernel: Kernel,
        rows: &[In],
        out: &mut [Out],
    ) -> Result<()> {
        let current = self.gpu.enter()?;
        self.map(&current, kernel, &DeviceBuffer::copy_of(&current, rows)?)?.download(&current, out)
    }
}

impl Drop for UserProgram {
    fn drop(&mut self) {
        // SAFETY: the module is loaded, and each launch of it has been waited for.
        self.gpu.release(|| unsafe { api::cuModuleUnload(self.module as Handle) });
    }
}

/// A user's field, which only the GPU can evaluate.
#[derive(Clone)]
pub struct UserField {
    pub(super) program: Arc<UserProgram>,
    has_bounds: bool,
}

impl UserField {
    /// The text of `nearfield.cuh`.
    pub const HEADER: &str = include_str!("../../kernels/nearfield.cuh");

    /// Compiles CUDA C++ for the GPU. The inner error is the compiler's log.
    pub fn compile(source: &str) -> Result<Result<Vec<u8>, String>> {
        nvrtc::compile(source, Self::HEADER, Gpu::open()?.info.capability)
    }

    /// Loads PTX or machine code, and copies the arrays to the GPU.
    ///
    /// # Safety
    /// The image must be whole, and its kernels must be the header's, with functions that read
    /// only within their arrays.
    pub unsafe fn load(image: &[u8], arrays: &[&[u8]]) -> Result<Self> {
        let current = Gpu::open()?.enter()?;
        let arrays = arrays.iter().map(|bytes| DeviceBuffer::from_slice(&current, bytes));
        let arrays = arrays.collect::<Result<Vec<_>>>()?;
        let entry =
            |array: &DeviceBuffer<u8>| Array { data: array.address, bytes: array.len as u64 };
        let table: Vec<_> = arrays.iter().map(entry).collect();
        let table = DeviceBuffer::from_slice(&current, &table)?;
        let image = [image, &[0]].concat();
        // SAFETY: the caller answers for the image, and this copy ends in a zero byte.
        let module = output(|new| unsafe { api::cuModuleLoadData(new, image.as_ptr()) });
        let module = module.map_err(failed("load the field's code"))? as usize;
        let program = UserProgram { gpu: current.gpu, module, table, _arrays: arrays };
        program.find("nearfield_values")?;
        Ok(Self { has_bounds: program.find("nearfield_bounds").is_ok(), program: program.into() })
    }
}

impl Field for UserField {
    /// A failure of the GPU gives NaN. `CudaField` does not call this, and reports failures.
    fn evaluate(&self, points: &[[f64; 3]], values: &mut [f64]) {
        if self.program.answer(nearfield_values, points, values).is_err() {
            values.fill(f64::NAN);
        }
    }

    fn bound(&self, region: Region) -> Option<RangeInclusive<f64>> {
        bound_by_batch(self, region)
    }

    fn bounds(&self, regions: &[Region], ranges: &mut [Interval]) -> Result<()> {
        ranges.fill(Interval::UNKNOWN);
        if self.has_bounds {
            self.program.answer(nearfield_bounds, regions, ranges)?;
            ranges.iter_mut().for_each(|range| *range = Interval::new(range.low, range.high));
        }
        Ok(())
    }

    fn descriptor(&self) -> Descriptor<'_> {
        Descriptor::Device(self)
    }
}
