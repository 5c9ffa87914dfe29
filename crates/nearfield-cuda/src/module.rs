//! The kernels. Loading PTX costs time for each kernel in it, so a module is loaded on first use.

use std::ffi::CStr;
use std::sync::{Mutex, PoisonError};

use cudarc::driver::{result, sys};
use nearfield_core::backend::DeviceError;

use crate::card::{Current, failed};

/// A file of `kernels/`, compiled.
pub struct Module {
    ptx: &'static str,
    /// The driver's handle, or zero. It stays loaded for the life of the process.
    handle: Mutex<usize>,
}

macro_rules! embedded {
    ($name:literal) => {
        Module {
            ptx: concat!(include_str!(concat!("../kernels/", $name, ".ptx")), "\0"),
            handle: Mutex::new(0),
        }
    };
}

/// Distances to a mesh.
pub static NEAREST: Module = embedded!("nearest");
/// The order of a cloud, and its tree.
pub static BUILD: Module = embedded!("build");
/// Neighbours in a cloud.
pub static NEIGHBORS: Module = embedded!("neighbors");

impl Module {
    pub fn kernel(&self, _: &Current, name: &CStr) -> Result<Kernel, DeviceError> {
        let mut handle = self.handle.lock().unwrap_or_else(PoisonError::into_inner);
        if *handle == 0 {
            // SAFETY: the text is PTX and ends in a zero byte.
            let module = unsafe { result::module::load_data(self.ptx.as_ptr().cast()) };
            *handle = module.map_err(failed("load the kernels"))? as usize;
        }
        // SAFETY: the module is loaded.
        let function =
            unsafe { result::module::get_function(*handle as sys::CUmodule, name.into()) };
        Ok(Kernel {
            function: function.map_err(failed("find a kernel"))?,
            block: Kernel::BLOCK,
            shared_bytes: 0,
        })
    }
}

/// A kernel, and the shape of its blocks.
pub struct Kernel {
    pub function: sys::CUfunction,
    /// The threads of a block.
    pub block: usize,
    /// The shared memory of a block, besides what the kernel declares.
    pub shared_bytes: usize,
}

impl Kernel {
    /// The threads of a block, unless a kernel says otherwise.
    pub const BLOCK: usize = 128;
}
