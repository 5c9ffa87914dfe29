//! A queue of work on a GPU.

use cudarc::driver::{result, sys};
use nearfield_core::backend::DeviceError;

use super::gpu::{Current, Gpu, failed};

pub struct Stream(pub(crate) sys::CUstream, &'static Gpu);

// SAFETY: any thread may use a stream.
unsafe impl Send for Stream {}

impl Stream {
    pub fn new(current: &Current) -> Result<Self, DeviceError> {
        let stream = result::stream::create(result::stream::StreamKind::NonBlocking);
        stream.map(|stream| Self(stream, current.gpu)).map_err(failed("create a stream"))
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
