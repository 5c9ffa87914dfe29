//! A field that a user has written in CUDA C++, against kernels/nearfield.cuh.

use std::ops::RangeInclusive;
use std::sync::Arc;

use bytemuck::Pod;
use cudarc::driver::{result, sys};
use nearfield_core::field::{Descriptor, Field, Interval, Region, bound_by_batch};
use nearfield_core::geometry::Vec3;

use crate::driver::{Current, DeviceBuffer, Gpu, Launch, Result, failed, find_kernel, nvrtc};
use crate::kernels::Address;
use crate::kernels::user::{Array, nearfield_bounds, nearfield_values};

/// Either kernel of the header.
type Kernel = unsafe fn(Launch<'_>, Address, Address, u32, Address) -> Result<()>;

/// A loaded module with its arrays.
pub struct UserProgram {
    pub gpu: &'static Gpu,
    /// The driver's handle.
    module: usize,
    table: DeviceBuffer<Array>,
    _arrays: Vec<DeviceBuffer<u8>>,
}

impl UserProgram {
    fn find(&self, name: &str) -> Result<sys::CUfunction> {
        // SAFETY: the module is loaded for as long as this lives.
        unsafe { find_kernel(self.module as sys::CUmodule, name) }
    }

    /// Queues one of the header's kernels, which reads an `In` and writes an `Out` for each row.
    fn map<In, Out: Pod>(
        &self,
        current: &Current,
        kernel: Kernel,
        rows: &DeviceBuffer<In>,
    ) -> Result<DeviceBuffer<Out>> {
        let out = DeviceBuffer::pooled(current, rows.len)?;
        let user_module = Some(self.module as sys::CUmodule);
        let launch = Launch { user_module, ..Launch::new(current, rows.len) };
        // SAFETY: the caller of `UserField::load` answers for the kernel.
        unsafe { kernel(launch, rows.address, out.address, rows.len as u32, self.table.address) }?;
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
        // SAFETY: the module is loaded, and no kernel of it runs once the stream has finished.
        self.gpu.release(|current| unsafe {
            result::stream::synchronize(current.stream().0)?;
            result::module::unload(self.module as sys::CUmodule)
        });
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
        let module = unsafe { result::module::load_data(image.as_ptr().cast()) };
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
