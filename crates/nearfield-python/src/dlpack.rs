//! Reads DLPack capsules of CUDA arrays. A capsule is not consumed: it keeps its array alive, and
//! frees it when Python drops it.

use dlpark::ffi::{
    DLDataTypeCode, DLDeviceType, DLManagedTensor, DLManagedTensorVersioned, DLTensor,
};
use nearfield::card::{Card, CardBytes, CardPoints};
use pyo3::exceptions::{PyBufferError, PyValueError};
use pyo3::prelude::*;
use pyo3::types::PyCapsule;

use crate::raise;

pub type Capsule<'py> = Bound<'py, PyCapsule>;

pub fn card(number: usize) -> PyResult<&'static Card> {
    Card::numbered(number).map_err(|error| raise(error.into()))
}

struct Tensor<'a> {
    raw: &'a DLTensor,
    card: &'static Card,
    start: u64,
    item_bytes: usize,
    shape: &'a [i64],
    /// They count items. `None` stands for C order.
    strides: Option<&'a [i64]>,
}

impl<'a> Tensor<'a> {
    fn of(capsule: &'a Capsule<'_>) -> PyResult<Self> {
        // SAFETY: by the protocol, a capsule of one of these names holds that struct for as long
        // as it lives. Only the version may be read before it is known to be ours.
        let raw = unsafe {
            if capsule.is_valid_checked(Some(c"dltensor_versioned")) {
                let managed = capsule.pointer_checked(Some(c"dltensor_versioned"))?;
                let managed = managed.cast::<DLManagedTensorVersioned>().as_ptr();
                if (*managed).version.major != 1 {
                    return Err(PyBufferError::new_err("only version 1 of DLPack is known"));
                }
                &(*managed).dl_tensor
            } else {
                &capsule
                    .pointer_checked(Some(c"dltensor"))?
                    .cast::<DLManagedTensor>()
                    .as_ref()
                    .dl_tensor
            }
        };
        let (start, item_bytes) =
            (raw.data as u64 + raw.byte_offset, usize::from(raw.dtype.bits / 8));
        let is_cuda =
            [DLDeviceType::CUDA, DLDeviceType::CUDAMANAGED].contains(&raw.device.device_type);
        if !is_cuda
            || raw.ndim < 1
            || raw.dtype.lanes != 1
            || !start.is_multiple_of(item_bytes as u64)
        {
            return Err(PyValueError::new_err("expected an aligned array on a CUDA card"));
        }
        // SAFETY: the shape, and the strides if there are any, have an entry for each axis.
        let list =
            |first: *mut i64| unsafe { std::slice::from_raw_parts(first, raw.ndim as usize) };
        let (shape, strides) =
            (list(raw.shape), (!raw.strides.is_null()).then(|| list(raw.strides)));
        Ok(Self {
            raw,
            card: card(raw.device.device_id as usize)?,
            start,
            item_bytes,
            shape,
            strides,
        })
    }
}

/// An (n, 3) array of float32 or float64.
pub fn points<'a>(capsule: &'a Capsule<'_>) -> PyResult<CardPoints<'a>> {
    let Tensor { raw, card, start, item_bytes, shape, strides } = Tensor::of(capsule)?;
    let (&[len, 3], &[point, axis], DLDataTypeCode::FLOAT, 4 | 8) =
        (shape, strides.unwrap_or(&[3, 1]), raw.dtype.code, item_bytes)
    else {
        return Err(PyValueError::new_err("expected an (n, 3) array of float32 or float64"));
    };
    // SAFETY: the producer answers for the array, and the capsule is borrowed.
    Ok(unsafe { CardPoints::new(card, start, len as usize, [point, axis], item_bytes == 4) })
}

/// The arrays in C order that the package has just made for a result.
pub fn columns<'a, const N: usize>(capsules: &'a [Capsule<'_>]) -> PyResult<[CardBytes<'a>; N]> {
    let column = |capsule| {
        let Tensor { card, start, item_bytes, shape, strides, .. } = Tensor::of(capsule)?;
        let len: i64 = shape.iter().product();
        let is_packed = |(axis, &stride): (usize, &i64)| {
            len == 0 || shape[axis] == 1 || stride == shape[axis + 1..].iter().product::<i64>()
        };
        if !strides.unwrap_or_default().iter().enumerate().all(is_packed) {
            return Err(PyValueError::new_err("expected an array in C order"));
        }
        // SAFETY: as above, and no one else has seen these arrays yet.
        Ok(unsafe { CardBytes::new(card, start, len as usize * item_bytes) })
    };
    let columns: Vec<_> = capsules.iter().map(column).collect::<PyResult<_>>()?;
    columns.try_into().map_err(|_| PyValueError::new_err(format!("expected {N} arrays")))
}
