//! For the Python package: arrays that another library holds on a GPU. Nothing here is a stable
//! interface, and neither are the methods that take these types.

use std::any::Any;

pub use nearfield_core::backend::arrays::*;
use nearfield_core::backend::batch::{BatchBackend, BatchError};
pub use nearfield_core::backend::{DeviceError, DeviceErrorKind};

use super::Device;
use crate::base::{Error, Threads};

/// The device whose arrays these are.
pub(super) const ARRAY_DEVICE: Device = Device::Cuda;

/// Why a query on device arrays failed. A device's error keeps its kind, as the owner of the arrays
/// may be able to free memory.
#[derive(Debug, thiserror::Error)]
#[allow(missing_docs)]
pub enum ArrayError {
    #[error(transparent)]
    Device(#[from] DeviceError),
    #[error(transparent)]
    Other(#[from] Error),
}

impl From<BatchError> for ArrayError {
    /// For a single mesh, which needs no item's number.
    fn from(error: BatchError) -> Self {
        match error {
            BatchError::Device(error) => error.into(),
            BatchError::Mesh { error, .. } => Error::from(error).into(),
        }
    }
}

pub(crate) fn batch_backend(
    stream: DeviceStream,
    threads: Threads,
) -> Result<Box<dyn BatchBackend>, DeviceError> {
    ARRAY_DEVICE.backend()?.batches(stream, threads)
}

/// Has the graph that a stream is capturing own something. A thread of the driver drops it, on which
/// it must not use the GPU.
pub fn keep_with_graph(
    stream: DeviceStream,
    owner: Box<dyn Any + Send>,
) -> Result<(), DeviceError> {
    ARRAY_DEVICE.backend()?.keep_with_graph(stream, owner)
}

/// The handle of the stream that the owner of a GPU's arrays must have wait for its own.
pub fn stream(gpu: usize) -> Result<usize, DeviceError> {
    ARRAY_DEVICE.backend()?.stream(gpu)
}
