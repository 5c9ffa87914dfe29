//! For the Python package: arrays that another library holds on a GPU. Nothing here is a stable
//! interface, and neither are the methods that take these types.

pub use nearfield_core::backend::arrays::{
    ClosestArrays, CountedRows, DevicePoints, DeviceQueries, DeviceSlice, HitArrays, NearestArrays,
    Strided, WithinArrays,
};
pub use nearfield_core::backend::{DeviceError, DeviceErrorKind};

use super::Device;
use crate::base::Error;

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

/// The handle of the stream that the owner of a GPU's arrays must have wait for its own.
pub fn stream(gpu: usize) -> Result<usize, DeviceError> {
    ARRAY_DEVICE.backend()?.stream(gpu)
}
