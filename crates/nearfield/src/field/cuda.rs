//! A field of one's own, in CUDA C++.

use super::delegate;
use crate::base::{Error, ensure};
use crate::device::UserField;

delegate!(CudaField);

/// A field that is written in CUDA C++, with its own arrays. It runs only on the GPU.
///
/// Its source defines `__device__ double field(double3 point, const nearfield::Array* arrays)`.
/// [`CudaField::HEADER`] says the rest, and `examples/fields/integral_mls.cu` shows it.
pub struct CudaField {
    inner: UserField,
}

impl CudaField {
    /// The text of `nearfield.cuh`, which is needed to compile a field to PTX.
    pub const HEADER: &str = UserField::HEADER;

    /// Compiles `source` with NVRTC, and copies the arrays to the GPU. A faulty source is an
    /// [`Error::Argument`] with the compiler's messages.
    ///
    /// # Safety
    /// The code runs unchecked, and must touch no memory but its arrays.
    pub unsafe fn compile(source: &str, arrays: &[&[u8]]) -> Result<Self, Error> {
        let image = UserField::compile(source)?;
        let image =
            image.map_err(|log| Error::Argument(format!("the field does not compile:\n{log}")))?;
        // SAFETY: the image was compiled with the header, and the caller answers for the rest.
        Ok(Self { inner: unsafe { UserField::load(&image, arrays) }? })
    }

    /// As [`CudaField::compile`] with the driver alone, for a source that includes the header and
    /// was compiled to PTX.
    ///
    /// # Safety
    /// The same, and the PTX must have been made from that header.
    pub unsafe fn from_ptx(ptx: &str, arrays: &[&[u8]]) -> Result<Self, Error> {
        let has_header = ptx.contains(".version") && ptx.contains("nearfield_values");
        ensure!(has_header, "ptx must be compiled from a source that includes nearfield.cuh");
        // SAFETY: the caller answers for the code.
        Ok(Self { inner: unsafe { UserField::load(ptx.as_bytes(), arrays) }? })
    }
}
