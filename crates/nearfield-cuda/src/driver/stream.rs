//! A queue of work on a GPU.

use std::ffi::c_void;

use cudarc::driver::{result, sys};
use nearfield_core::backend::DeviceError;

use super::gpu::{Current, Gpu, failed};
use super::module::Kernel;

pub struct Stream(pub(crate) sys::CUstream, &'static Gpu);

// SAFETY: any thread may use a stream.
unsafe impl Send for Stream {}

impl Stream {
    pub fn new(current: &Current) -> Result<Self, DeviceError> {
        let stream = result::stream::create(result::stream::StreamKind::NonBlocking);
        stream.map(|stream| Self(stream, current.gpu)).map_err(failed("create a stream"))
    }

    /// Queues a kernel on at least `threads` threads, and at least one.
    ///
    /// # Safety
    /// `arguments` must point to values of the kernel's parameter types, and all that those point
    /// to must stay allocated until the stream has finished.
    pub unsafe fn launch<const N: usize>(
        &self,
        kernel: Kernel,
        threads: usize,
        arguments: [*const c_void; N],
    ) -> Result<(), DeviceError> {
        let Kernel { function, block, shared_bytes } = kernel;
        let (grid, block) = ((threads.div_ceil(block).max(1) as u32, 1, 1), (block as u32, 1, 1));
        let mut arguments = arguments.map(<*const _>::cast_mut);
        // SAFETY: the module stays loaded, and the caller answers for the arguments.
        unsafe {
            result::launch_kernel(
                function,
                grid,
                block,
                shared_bytes as u32,
                self.0,
                &mut arguments,
            )
        }
        .map_err(failed("start a kernel"))
    }

    /// Waits for all that is queued.
    pub fn finish(&self, _: &Current) -> Result<(), DeviceError> {
        // SAFETY: the stream is alive.
        unsafe { result::stream::synchronize(self.0) }.map_err(failed("finish its work"))
    }
}

impl Drop for Stream {
    fn drop(&mut self) {
        // SAFETY: the stream is alive, and is not used again.
        self.1.release(|_| unsafe {
            result::stream::synchronize(self.0).and(result::stream::destroy(self.0))
        });
    }
}
