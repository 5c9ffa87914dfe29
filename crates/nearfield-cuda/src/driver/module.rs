//! The kernels. Loading PTX costs time for each kernel in it, so a module is loaded on first use.

use std::ffi::CStr;
use std::sync::{Mutex, PoisonError};

use cudarc::driver::{result, sys};
use nearfield_core::backend::DeviceError;

use super::gpu::{Current, MAX_GPUS, failed};

/// A file of `kernels/`, compiled.
pub struct Module {
    ptx: &'static str,
    /// For each GPU the driver's handle, or zero. It stays loaded for the life of the process.
    handles: Mutex<[usize; MAX_GPUS]>,
}

macro_rules! embedded {
    ($name:literal) => {
        Module {
            ptx: concat!(include_str!(concat!("../../kernels/", $name, ".ptx")), "\0"),
            handles: Mutex::new([0; MAX_GPUS]),
        }
    };
}

/// Distances to a mesh.
pub static NEAREST: Module = embedded!("closest");
/// The BVH over a mesh.
pub static BVH: Module = embedded!("bvh");
/// The order of a cloud, and its BVH.
pub static BUILD: Module = embedded!("build");
/// Neighbours in a cloud.
pub static NEIGHBORS: Module = embedded!("knn");
/// Winding numbers and ray casts.
pub static RAYS: Module = embedded!("rays");
/// Grids, expressions and stored fields.
pub static FIELD: Module = embedded!("field");
/// Integral moving least squares.
pub static MLS: Module = embedded!("mls");
/// Marching cubes.
pub static CONTOUR: Module = embedded!("marching_cubes");
/// The rays and the splats of a picture.
pub static PICTURE: Module = embedded!("picture");
/// Sums over the points near a query.
pub static SUMS: Module = embedded!("sums");
/// The pairs and the normal equations of an alignment.
pub static FIT: Module = embedded!("icp");
/// Statistics and fine bins.
pub static HISTOGRAM: Module = embedded!("histogram");
/// Other libraries' points, and the results that are left for them.
pub static ARRAYS: Module = embedded!("arrays");
/// Planes through neighbours.
pub static PLANES: Module = embedded!("planes");

/// Queues a module's kernel on the shared stream, with its arguments by value. The safety rules are
/// those of `Stream::launch`, and buffers may be dropped at once, as freeing waits for the stream.
/// It takes a number of threads, or `blocks => threads of each`.
macro_rules! launch {
    ($current:expr, $module:ident, $name:literal, $blocks:expr => $block:expr; $($argument:expr),+) => {
        $current.stream().launch(
            $crate::driver::module::Kernel { block: $block, ..$crate::driver::module::$module.kernel($current, $name)? },
            $blocks * $block,
            [$(std::ptr::from_ref(&$argument).cast()),+],
        )
    };
    ($current:expr, $module:ident, $name:literal, $threads:expr; $($argument:expr),+ $(,)?) => {
        $current.stream().launch(
            $crate::driver::module::$module.kernel($current, $name)?,
            $threads,
            [$(std::ptr::from_ref(&$argument).cast()),+],
        )
    };
}
pub(crate) use launch;

impl Module {
    pub fn kernel(&self, current: &Current, name: &CStr) -> Result<Kernel, DeviceError> {
        let mut handles = self.handles.lock().unwrap_or_else(PoisonError::into_inner);
        let handle = &mut handles[current.gpu.number];
        if *handle == 0 {
            // SAFETY: the text is PTX and ends in a zero byte.
            let module = unsafe { result::module::load_data(self.ptx.as_ptr().cast()) };
            *handle = module.map_err(failed("load the kernels"))? as usize;
        }
        // SAFETY: the module is loaded.
        unsafe { Kernel::find(*handle as sys::CUmodule, name) }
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
    pub const WARP: usize = 32;

    /// # Safety
    /// The module must be loaded, and stay so while the kernel is used.
    pub unsafe fn find(module: sys::CUmodule, name: &CStr) -> Result<Self, DeviceError> {
        // SAFETY: the caller answers for the module.
        let function = unsafe { result::module::get_function(module, name.into()) };
        let function = function.map_err(failed(&format!("find the kernel {name:?}")))?;
        Ok(Self { function, block: Self::BLOCK, shared_bytes: 0 })
    }
}
