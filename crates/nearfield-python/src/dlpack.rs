//! Reads DLPack capsules of CUDA arrays. A capsule is not consumed: it keeps its array alive, and
//! frees it when Python drops it.

use dlpark::ffi::{
    DLDataTypeCode, DLDeviceType, DLManagedTensor, DLManagedTensorVersioned, DLTensor,
};
use nearfield::gpu_arrays::Strided;
use pyo3::exceptions::{PyBufferError, PyValueError};
use pyo3::prelude::*;
use pyo3::types::PyCapsule;

pub type Capsule<'py> = Bound<'py, PyCapsule>;

fn tensor<'a>(capsule: &'a Capsule<'_>) -> PyResult<&'a DLTensor> {
    // SAFETY: by the protocol, a capsule of one of these names holds that struct for as long as it
    // lives. Only the version may be read before it is known to be ours.
    unsafe {
        if !capsule.is_valid_checked(Some(c"dltensor_versioned")) {
            let managed = capsule.pointer_checked(Some(c"dltensor"))?;
            return Ok(&managed.cast::<DLManagedTensor>().as_ref().dl_tensor);
        }
        let managed = capsule.pointer_checked(Some(c"dltensor_versioned"))?;
        let managed = managed.cast::<DLManagedTensorVersioned>().as_ptr();
        match (*managed).version.major {
            1 => Ok(&(*managed).dl_tensor),
            _ => Err(PyBufferError::new_err("only version 1 of DLPack is known")),
        }
    }
}

/// The layout and the rows of an (n, 3) array of floats or of signed integers, of 32 or 64 bits. It
/// holds for as long as the capsule lives.
pub fn rows(capsule: &Capsule<'_>, are_integers: bool) -> PyResult<(Strided, usize)> {
    let &DLTensor { data, device, ndim, dtype, shape, strides, byte_offset } = tensor(capsule)?;
    let start = data as u64 + byte_offset;
    let is_cuda = [DLDeviceType::CUDA, DLDeviceType::CUDAMANAGED].contains(&device.device_type);
    let code = if are_integers { DLDataTypeCode::INT } else { DLDataTypeCode::FLOAT };
    let has_type = dtype.code == code && matches!((dtype.bits, dtype.lanes), (32 | 64, 1));
    // SAFETY: the shape, and the strides if there are any, have an entry for each axis.
    let pair = |first: *mut i64| unsafe { first.cast::<[i64; 2]>().as_ref().copied() };
    let is_usable =
        is_cuda && has_type && ndim == 2 && start.is_multiple_of(u64::from(dtype.bits / 8));
    let Some([len, 3]) = is_usable.then(|| pair(shape)).flatten() else {
        return Err(PyValueError::new_err("expected an aligned (n, 3) array of numbers on a GPU"));
    };
    let [point_stride, axis_stride] = pair(strides).unwrap_or([3, 1]);
    let is_single = u64::from(dtype.bits == 32);
    Ok((Strided { start, item_stride: 0, point_stride, axis_stride, is_single }, len as usize))
}
