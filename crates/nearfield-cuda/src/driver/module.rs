//! Loading kernels and launching them.

use std::ffi::{CString, c_void};
use std::sync::{Mutex, PoisonError};

use super::api::{self, Handle, output};
use super::{Current, MAX_GPUS, Result, Stream, failed};
use crate::constants::BLOCK;

/// A file of `kernels/`, compiled. Loading costs time for each kernel, so it waits for the first use.
pub struct Module {
    pub ptx: &'static str,
    /// For each GPU the driver's handle, or zero. It stays loaded for the life of the process.
    handles: Mutex<[usize; MAX_GPUS]>,
}

impl Module {
    /// The text must end in a zero byte.
    pub const fn new(ptx: &'static str) -> Self {
        assert!(ptx.as_bytes()[ptx.len() - 1] == 0);
        Self { ptx, handles: Mutex::new([0; MAX_GPUS]) }
    }

    fn load(&self, current: &Current) -> Result<Handle> {
        let mut handles = self.handles.lock().unwrap_or_else(PoisonError::into_inner);
        let handle = &mut handles[current.gpu.number];
        if *handle == 0 {
            // SAFETY: the text is PTX and ends in a zero byte.
            let module = output(|new| unsafe { api::cuModuleLoadData(new, self.ptx.as_ptr()) });
            *handle = module.map_err(failed("load the kernels"))? as usize;
        }
        Ok(*handle as Handle)
    }
}

/// # Safety
/// The module must be loaded, and stay so while the kernel is used.
pub unsafe fn find_kernel(module: Handle, name: &str) -> Result<Handle> {
    let symbol = CString::new(name).expect("a kernel's name is an identifier");
    // SAFETY: the caller answers for the module.
    output(|kernel| unsafe { api::cuModuleGetFunction(kernel, module, symbol.as_ptr()) })
        .map_err(|error| failed(&format!("find the kernel {name:?}"))(error))
}

/// Where a kernel runs, and on how many threads.
#[derive(Clone, Copy)]
pub struct Launch<'a> {
    pub current: &'a Current,
    pub stream: &'a Stream,
    /// This is rounded up to whole blocks, and to at least one.
    pub threads: usize,
    /// The items of a batch, each with so many threads. A kernel finds its item in `blockIdx.y`.
    pub items: usize,
    /// The threads of a block.
    pub block: usize,
    /// The shared memory of a block, besides what the kernel declares.
    pub shared_bytes: usize,
    /// Whether to ask for that memory first, as a block must that takes over 48 KiB in all.
    pub reserves_shared: bool,
    /// A user's module, which takes the place of the embedded one.
    pub user_module: Option<Handle>,
}

impl<'a> Launch<'a> {
    /// On the call's stream, in blocks of the usual size.
    pub fn new(current: &'a Current, threads: usize) -> Self {
        Self {
            current,
            stream: current.stream(),
            threads,
            items: 1,
            block: BLOCK,
            shared_bytes: 0,
            reserves_shared: false,
            user_module: None,
        }
    }

    /// The same, in so many blocks of `block` threads.
    pub fn blocks(current: &'a Current, blocks: usize, block: usize) -> Self {
        Self { block, ..Self::new(current, blocks * block) }
    }

    /// The same for each of so many items.
    pub fn each(self, items: usize) -> Self {
        Self { items, ..self }
    }

    pub fn block_count(&self) -> usize {
        self.threads.div_ceil(self.block).max(1)
    }

    pub fn warp_count(&self) -> usize {
        self.block_count() * self.block / 32
    }

    /// Queues a kernel. Only the functions of [`crate::kernels`] call this.
    ///
    /// # Safety
    /// `arguments` must point to values of the kernel's parameter types. The arrays that those
    /// point to must be as long as the kernel expects, and they and a user's module must last until
    /// the stream has finished. On the call's stream a buffer may be dropped at once, as freeing
    /// waits for that stream.
    pub unsafe fn queue(
        self,
        module: &Module,
        name: &str,
        arguments: &mut [*mut c_void],
    ) -> Result<()> {
        let module = self.user_module.map_or_else(|| module.load(self.current), Ok)?;
        let grid = self.block_count() as u32;
        let block = self.block as u32;
        let stream = self.stream.0;
        let shared_bytes = self.shared_bytes as u32;
        // SAFETY: the module is loaded, and the caller answers for the arguments.
        unsafe {
            let kernel = find_kernel(module, name)?;
            if self.reserves_shared {
                api::cuFuncSetAttribute(
                    kernel,
                    api::KERNEL_DYNAMIC_SHARED_BYTES,
                    shared_bytes as i32,
                )
                .map_err(failed("reserve shared memory"))?;
            }
            let [arguments, extra] = [arguments.as_mut_ptr(), std::ptr::null_mut()];
            api::cuLaunchKernel(
                kernel,
                grid,
                self.items as u32,
                1,
                block,
                1,
                1,
                shared_bytes,
                stream,
                arguments,
                extra,
            )
            .map_err(failed("start a kernel"))
        }
    }
}

/// Calls a function of [`crate::kernels`] for a launch on the call's stream. It takes a number of
/// threads, or `blocks => threads of each`; then `for items` in a batch; and then the arguments.
macro_rules! launch {
    ($current:expr, $module:ident::$kernel:ident, $blocks:expr => $block:expr, for $items:expr; $($argument:expr),+) => {
        $crate::kernels::$module::$kernel(
            $crate::driver::Launch::blocks($current, $blocks, $block).each($items),
            $($argument),+
        )
    };
    ($current:expr, $module:ident::$kernel:ident, $threads:expr, for $items:expr; $($argument:expr),+) => {
        $crate::kernels::$module::$kernel(
            $crate::driver::Launch::new($current, $threads).each($items),
            $($argument),+
        )
    };
    ($current:expr, $module:ident::$kernel:ident, $blocks:expr => $block:expr; $($argument:expr),+) => {
        $crate::kernels::$module::$kernel(
            $crate::driver::Launch::blocks($current, $blocks, $block),
            $($argument),+
        )
    };
    ($current:expr, $module:ident::$kernel:ident, $threads:expr; $($argument:expr),+) => {
        $crate::kernels::$module::$kernel(
            $crate::driver::Launch::new($current, $threads),
            $($argument),+
        )
    };
}
pub(crate) use launch;
