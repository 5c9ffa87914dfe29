//! The driver's library, the functions that we call in it, and its errors, as in NVIDIA's cuda.h.

use std::ffi::{CStr, c_char, c_int, c_uint, c_void};
use std::sync::OnceLock;

use libloading::Library;
use nearfield_core::backend::{DeviceError, DeviceErrorKind};

use super::Result;

/// The driver is libcuda.so.1. The name without a number is for linkers, and is often the toolkit's stub.
const LIBRARY_NAMES: &[&str] =
    if cfg!(windows) { &["nvcuda.dll"] } else { &["libcuda.so.1", "libcuda.so"] };
/// The oldest driver that can load our PTX.
const MIN_DRIVER_VERSION: c_int = 12_000;

/// A context, a stream, an event, a graph, a pool, a module or a kernel.
pub type Handle = *mut c_void;

pub const SHARED_BYTES_PER_BLOCK: c_int = 8;
pub const MULTIPROCESSOR_COUNT: c_int = 16;
pub const HAS_WATCHDOG: c_int = 17;
pub const CAPABILITY_MAJOR: c_int = 75;
pub const CAPABILITY_MINOR: c_int = 76;
pub const SHARED_BYTES_ON_REQUEST: c_int = 97;
pub const KERNEL_DYNAMIC_SHARED_BYTES: c_int = 8;
pub const POOL_RELEASE_THRESHOLD: c_int = 4;
pub const STREAM_NON_BLOCKING: c_uint = 1;
pub const HOST_MEMORY_MAPPED: c_uint = 2;
pub const EVENT_UNTIMED: c_uint = 2;
pub const CAPTURE_RELAXED: c_int = 2;
pub const NO_DESTRUCTOR_SYNC: c_uint = 1;
pub const MOVE_USER_OBJECT: c_uint = 1;

/// `CUmemPoolProps`.
#[repr(C)]
pub struct PoolProperties {
    allocation_type: c_int,
    handle_types: c_int,
    location_type: c_int,
    gpu: c_int,
    reserved: [u64; 9],
}

impl PoolProperties {
    /// Plain memory on a GPU, which no other process shares.
    pub fn on(gpu: c_int) -> Self {
        Self { allocation_type: 1, handle_types: 0, location_type: 1, gpu, reserved: [0; 9] }
    }
}

/// A `CUresult` that is no success.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct DriverError(c_int);

impl DriverError {
    pub const OUT_OF_MEMORY: Self = Self(2);
    const STUB_LIBRARY: Self = Self(34);
    const DEVICE_UNAVAILABLE: Self = Self(46);
    pub const NO_DEVICE: Self = Self(100);
    const INVALID_DEVICE: Self = Self(101);

    /// Whether every later call of the process fails too: after a fault in a kernel, a watchdog's
    /// timeout, an uncorrectable error of memory or of another device, or an MPS server's order.
    fn is_sticky(self) -> bool {
        matches!(self.0, 214 | 226 | 700 | 702 | 710 | 714..=719 | 721 | 810 | 911)
    }

    fn text(self) -> String {
        let mut text = std::ptr::null();
        // SAFETY: the pointer is to a live one, which a success points to a static text.
        unsafe {
            match FUNCTIONS.get().map(|_| cuGetErrorString(self.0, &mut text)) {
                Some(Ok(())) => CStr::from_ptr(text).to_string_lossy().into(),
                _ => format!("error {}", self.0),
            }
        }
    }
}

/// Says what the driver could not do, why, and whether CUDA can be used again.
pub fn failed(action: &str) -> impl Fn(DriverError) -> DeviceError {
    move |error| {
        let kind = match error {
            DriverError::OUT_OF_MEMORY => DeviceErrorKind::OutOfMemory,
            DriverError::INVALID_DEVICE | DriverError::DEVICE_UNAVAILABLE => {
                DeviceErrorKind::Unavailable
            }
            _ => DeviceErrorKind::Failed,
        };
        let outlook = match error.is_sticky() {
            true => "; after this error, no library can use CUDA until the process is restarted",
            false => "",
        };
        DeviceError::new(kind, format!("cuda: cannot {action}: {}{outlook}", error.text()))
    }
}

pub fn unavailable(reason: &str) -> DeviceError {
    DeviceError::unavailable(format!("cuda: {reason}"))
}

/// The value that a function of the driver writes through a pointer.
pub fn output<T: Default>(
    call: impl FnOnce(*mut T) -> Result<(), DriverError>,
) -> Result<T, DriverError> {
    let mut value = T::default();
    call(&mut value).map(|()| value)
}

static FUNCTIONS: OnceLock<Functions> = OnceLock::new();

/// Loads the first library that is a real driver. It stays loaded for the life of the process.
pub fn load() -> Result<()> {
    if FUNCTIONS.get().is_some() {
        return Ok(());
    }
    let mut reason = "no NVIDIA driver is installed (its CUDA library was not found)".to_owned();
    for name in LIBRARY_NAMES {
        // SAFETY: loading NVIDIA's library runs only its own initialisers.
        let Ok(library) = (unsafe { Library::new(*name) }) else { continue };
        let broken = |error| unavailable(&format!("the driver cannot be used: {error}"));
        let mut version = 0;
        // SAFETY: this is the function's type, and it needs no started driver.
        let status = unsafe {
            let ask =
                library.get::<unsafe extern "C" fn(*mut c_int) -> c_int>("cuDriverGetVersion");
            DriverError(ask.map_err(broken)?(&mut version))
        };
        if status == DriverError::STUB_LIBRARY {
            reason = format!(
                "the {name} that was found is the CUDA toolkit's stub, not a driver; install \
                 NVIDIA's driver, or take the stub's folder off the library path"
            );
            continue;
        }
        if version < MIN_DRIVER_VERSION {
            return Err(unavailable("the driver is too old: it must support CUDA 12.0"));
        }
        let functions = Functions::of(library).map_err(broken)?;
        FUNCTIONS.get_or_init(|| functions);
        return Ok(());
    }
    Err(unavailable(&reason))
}

/// Makes each of these an unsafe function that gives a `Result`. None may be called before [`load`].
macro_rules! functions {
    ($(fn $name:ident($($parameter:ident: $type:ty),+);)+) => {
        #[allow(non_snake_case)]
        struct Functions {
            $($name: unsafe extern "C" fn($($type),+) -> c_int,)+
            _library: Library,
        }

        impl Functions {
            fn of(library: Library) -> Result<Self, libloading::Error> {
                // SAFETY: the types are those of cuda.h, and the library is kept with its functions.
                unsafe { Ok(Self { $($name: *library.get(stringify!($name))?,)+ _library: library }) }
            }
        }

        $(#[allow(non_snake_case, clippy::too_many_arguments)]
        pub unsafe fn $name($($parameter: $type),+) -> Result<(), DriverError> {
            let functions = FUNCTIONS.get().expect("the driver is loaded before any GPU is open");
            // SAFETY: the caller answers for the arguments.
            match unsafe { (functions.$name)($($parameter),+) } {
                0 => Ok(()),
                code => Err(DriverError(code)),
            }
        })+
    };
}

functions! {
    fn cuInit(flags: c_uint);
    fn cuGetErrorString(error: c_int, text: *mut *const c_char);
    fn cuDeviceGetCount(count: *mut c_int);
    fn cuDeviceGet(gpu: *mut c_int, ordinal: c_int);
    fn cuDeviceGetName(name: *mut u8, len: c_int, gpu: c_int);
    fn cuDeviceGetAttribute(value: *mut c_int, attribute: c_int, gpu: c_int);
    fn cuDeviceTotalMem_v2(bytes: *mut usize, gpu: c_int);
    fn cuDevicePrimaryCtxRetain(context: *mut Handle, gpu: c_int);
    fn cuCtxPushCurrent_v2(context: Handle);
    fn cuCtxPopCurrent_v2(context: *mut Handle);
    fn cuStreamCreate(stream: *mut Handle, flags: c_uint);
    fn cuStreamSynchronize(stream: Handle);
    fn cuStreamDestroy_v2(stream: Handle);
    fn cuStreamWaitEvent(stream: Handle, event: Handle, flags: c_uint);
    fn cuEventCreate(event: *mut Handle, flags: c_uint);
    fn cuEventRecord(event: Handle, stream: Handle);
    fn cuThreadExchangeStreamCaptureMode(mode: *mut c_int);
    fn cuStreamIsCapturing(stream: Handle, status: *mut c_int);
    fn cuStreamGetCaptureInfo_v2(stream: Handle, status: *mut c_int, id: *mut u64,
        graph: *mut Handle, dependencies: *mut c_void, dependency_count: *mut c_void);
    fn cuUserObjectCreate(object: *mut Handle, owned: *mut c_void,
        release: unsafe extern "C" fn(*mut c_void), references: c_uint, flags: c_uint);
    fn cuGraphRetainUserObject(graph: Handle, object: Handle, references: c_uint, flags: c_uint);
    fn cuMemGetInfo_v2(free: *mut usize, total: *mut usize);
    fn cuMemAlloc_v2(address: *mut u64, bytes: usize);
    fn cuMemFree_v2(address: u64);
    fn cuMemHostAlloc(start: *mut *mut c_void, bytes: usize, flags: c_uint);
    fn cuMemFreeHost(start: *mut c_void);
    fn cuMemPoolCreate(pool: *mut Handle, properties: *const PoolProperties);
    fn cuMemPoolSetAttribute(pool: Handle, attribute: c_int, value: *const u64);
    fn cuMemPoolTrimTo(pool: Handle, kept_bytes: usize);
    fn cuMemAllocFromPoolAsync(address: *mut u64, bytes: usize, pool: Handle, stream: Handle);
    fn cuMemFreeAsync(address: u64, stream: Handle);
    fn cuMemsetD8Async(address: u64, byte: u8, bytes: usize, stream: Handle);
    fn cuMemcpyHtoD_v2(to: u64, from: *const c_void, bytes: usize);
    fn cuMemcpyHtoDAsync_v2(to: u64, from: *const c_void, bytes: usize, stream: Handle);
    fn cuMemcpyDtoHAsync_v2(to: *mut c_void, from: u64, bytes: usize, stream: Handle);
    fn cuMemcpyDtoDAsync_v2(to: u64, from: u64, bytes: usize, stream: Handle);
    fn cuModuleLoadData(module: *mut Handle, image: *const u8);
    fn cuModuleUnload(module: Handle);
    fn cuModuleGetFunction(kernel: *mut Handle, module: Handle, name: *const c_char);
    fn cuFuncSetAttribute(kernel: Handle, attribute: c_int, value: c_int);
    fn cuLaunchKernel(kernel: Handle, grid_x: c_uint, grid_y: c_uint, grid_z: c_uint,
        block_x: c_uint, block_y: c_uint, block_z: c_uint, shared_bytes: c_uint, stream: Handle,
        arguments: *mut *mut c_void, extra: *mut *mut c_void);
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_sticky_error_asks_for_a_restart() {
        let asks = |code| failed("work")(DriverError(code)).message.contains("restarted");
        // An illegal address, a watchdog's timeout, an assertion, a misaligned address.
        assert_eq!([700, 702, 710, 716].map(asks), [true; 4]);
        // No memory, a busy GPU, bad PTX, too many registers.
        assert_eq!([2, 46, 218, 701].map(asks), [false; 4]);
    }
}
