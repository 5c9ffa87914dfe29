//! For the Python package: arrays that another library holds on a CUDA GPU, and lends for a call.
//! Nothing here is a stable interface, and neither are the methods that take these types.

use std::sync::OnceLock;

use nearfield_core::backend::DeviceError;
use nearfield_cuda::MAX_GPUS;
pub use nearfield_cuda::{CountedRows, Gpu, GpuBytes, GpuPoints, GpuQueries};

use super::Device;
use crate::base::Error;

/// The copies of an index or a field, one on each GPU whose arrays it has answered.
pub(crate) struct Replicas<T>([OnceLock<Box<T>>; MAX_GPUS]);

impl<T> Default for Replicas<T> {
    fn default() -> Self {
        Self([const { OnceLock::new() }; _])
    }
}

impl<T> Replicas<T> {
    /// The copy on a GPU, unless another device was `asked` for by name.
    pub fn on(
        &self,
        gpu: &Gpu,
        asked: Device,
        copy: impl FnOnce() -> Result<T, DeviceError>,
    ) -> Result<&T, Error> {
        if !matches!(asked, Device::Auto | Device::Cuda) {
            return Err(Error::Argument(format!(
                "the points are on cuda:{}, but the device '{asked}' was asked for; move them to \
                 the host, or ask for 'auto' or 'cuda'",
                gpu.number
            )));
        }
        let slot = &self.0[gpu.number];
        if let Some(replica) = slot.get() {
            return Ok(replica);
        }
        // If another thread was first, its copy serves as well.
        let replica = copy()?;
        Ok(slot.get_or_init(|| replica.into()))
    }
}
