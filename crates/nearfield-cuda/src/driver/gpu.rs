//! The driver, its GPUs and their streams.

use std::ffi::CStr;
use std::ptr::null_mut;
use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Mutex, OnceLock, PoisonError};

use cudarc::driver::result::{self, DriverError, device};
use cudarc::driver::sys::{self, CUdevice_attribute as Attribute, CUresult};
use nearfield_core::backend::{DeviceError, DeviceErrorKind};
use nearfield_core::runtime::driver_lock::Shared;
use nearfield_core::runtime::threads::Threads;

use super::Result;
use super::memory::create_pool;
use super::transfer::Staging;
use crate::mesh::Batch;

/// The oldest driver and the oldest GPU that can load our PTX.
const MIN_DRIVER_VERSION: i32 = 12_000;
const MIN_CAPABILITY: i32 = 6;

/// The GPUs of a machine that can be used.
pub const MAX_GPUS: usize = 32;

/// The process that started CUDA, or zero. No other may call the driver: it would hang or fail.
static OWNER: AtomicU32 = AtomicU32::new(0);
static GPUS: [OnceLock<Gpu>; MAX_GPUS] = [const { OnceLock::new() }; _];

/// Says what the driver could not do, and why.
pub fn failed(action: &str) -> impl Fn(DriverError) -> DeviceError {
    move |error| {
        let cause = error.error_string().map_or("unknown error".into(), CStr::to_string_lossy);
        let kind = match error.0 {
            CUresult::CUDA_ERROR_OUT_OF_MEMORY => DeviceErrorKind::OutOfMemory,
            CUresult::CUDA_ERROR_INVALID_DEVICE | CUresult::CUDA_ERROR_DEVICE_UNAVAILABLE => {
                DeviceErrorKind::Unavailable
            }
            _ => DeviceErrorKind::Failed,
        };
        DeviceError::new(kind, format!("cuda: cannot {action}: {cause}"))
    }
}

fn unavailable<T>(reason: &str) -> Result<T> {
    Err(DeviceError::unavailable(format!("cuda: {reason}")))
}

fn check_process() -> Result<()> {
    let owner = OWNER.load(Ordering::Relaxed);
    if owner != 0 && owner != std::process::id() {
        let reason = "the parent process started it before a fork; use the CPU, or spawn instead";
        return unavailable(reason);
    }
    Ok(())
}

fn start_driver() -> Result<()> {
    check_process()?;
    // SAFETY: loading NVIDIA's driver library runs only its own initialisers.
    if !unsafe { sys::is_culib_present() } {
        return unavailable("no NVIDIA driver is installed (its CUDA library was not found)");
    }
    OWNER.store(std::process::id(), Ordering::Relaxed);
    match result::init() {
        Err(DriverError(CUresult::CUDA_ERROR_NO_DEVICE)) => {
            return unavailable("the driver finds no GPU");
        }
        Err(error) if error.0 != CUresult::CUDA_ERROR_OUT_OF_MEMORY => {
            return Err(DeviceError::unavailable(failed("start the driver")(error).message));
        }
        started => started.map_err(failed("start the driver"))?,
    }
    let mut version = 0;
    // SAFETY: the pointer is to a live integer.
    unsafe { sys::cuDriverGetVersion(&mut version) }.result().map_err(failed("ask the driver"))?;
    if version < MIN_DRIVER_VERSION {
        return unavailable("the driver is too old: it must support CUDA 12.0");
    }
    Ok(())
}

/// What the driver says of a GPU.
#[derive(Clone, Debug)]
pub struct GpuInfo {
    /// The product's name.
    pub name: String,
    /// Its memory.
    pub memory_bytes: usize,
    /// Its compute capability.
    pub capability: (i32, i32),
    /// Its number of multiprocessors.
    pub processors: u32,
    /// The shared memory that a block can ask for.
    pub shared_bytes: usize,
}

impl GpuInfo {
    fn new(ordinal: i32) -> Result<Self, DriverError> {
        let gpu = device::get(ordinal)?;
        // SAFETY: the driver has just given this handle.
        let attribute = |which| unsafe { device::get_attribute(gpu, which) };
        Ok(Self {
            name: device::get_name(gpu)?,
            // SAFETY: as above.
            memory_bytes: unsafe { device::total_mem(gpu) }?,
            capability: (
                attribute(Attribute::CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR)?,
                attribute(Attribute::CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR)?,
            ),
            processors: attribute(Attribute::CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT)? as u32,
            shared_bytes: attribute(Attribute::CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK)?
                .max(attribute(Attribute::CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN)?)
                as usize,
        })
    }

    /// Whether the kernels can run on it.
    pub fn check(&self) -> Result<()> {
        if self.capability.0 < MIN_CAPABILITY {
            let message =
                format!("cuda: {} is too old: compute capability 6.0 is needed", self.name);
            return Err(DeviceError::unsupported(message));
        }
        Ok(())
    }
}

/// All the GPUs that the driver shows. The first takes all the work that starts on the host.
pub fn gpus() -> Result<Vec<GpuInfo>> {
    let _driver_lock = Shared::take();
    start_driver()?;
    let all = device::get_count().and_then(|count| (0..count).map(GpuInfo::new).collect());
    all.map_err(failed("list the GPUs"))
}

/// A GPU. It stays open for the life of the process.
pub struct Gpu {
    /// What the driver says of it.
    pub info: GpuInfo,
    /// Its ordinal among the GPUs that the driver shows.
    pub number: usize,
    /// Buffers that are kept between calls, as page-locking host memory costs far more than a search.
    pub(crate) idle_batches: Mutex<Vec<Batch>>,
    pub(crate) idle_staging: Mutex<Option<Staging>>,
    context: sys::CUcontext,
    /// The stream of all the work on pooled memory, and the pool if the GPU offers one.
    shared: OnceLock<(Stream, Option<sys::CUmemoryPool>)>,
}

// SAFETY: the driver lets any thread use a context, its streams and its pools, also at the same time.
unsafe impl Send for Gpu {}
// SAFETY: as above.
unsafe impl Sync for Gpu {}

/// Proof that the GPU's context is current on this thread. Dropping it restores the caller's.
pub struct Current {
    pub(crate) gpu: &'static Gpu,
    _driver_lock: Shared,
}

impl Current {
    fn shared(&self) -> &'static (Stream, Option<sys::CUmemoryPool>) {
        self.gpu.shared.get().expect("`open` sets it before it gives out the GPU")
    }

    /// The stream of all the work on pooled memory.
    pub(crate) fn stream(&self) -> &'static Stream {
        &self.shared().0
    }

    /// Waits for all that is queued on that stream.
    pub fn finish(&self) -> Result<()> {
        self.stream().finish(self)
    }

    pub(crate) fn pool(&self) -> Option<sys::CUmemoryPool> {
        self.shared().1
    }

    /// The memory that is free on the GPU.
    pub(crate) fn free_bytes(&self) -> Result<usize> {
        Ok(result::mem_get_info().map_err(failed("ask for the free memory"))?.0)
    }
}

impl Gpu {
    /// Opens the first GPU.
    pub fn open() -> Result<&'static Self> {
        Self::numbered(0)
    }

    /// Opens a GPU, or returns it if it is open. A failure is tried again by the next call.
    pub fn numbered(number: usize) -> Result<&'static Self> {
        static OPENING: Mutex<()> = Mutex::new(());
        let Some(slot) = GPUS.get(number) else {
            let message = format!("cuda: only the first {MAX_GPUS} GPUs can be used");
            return Err(DeviceError::unsupported(message));
        };
        if let Some(gpu) = slot.get().filter(|gpu| gpu.shared.get().is_some()) {
            return check_process().map(|()| gpu);
        }
        let _driver_lock = Shared::take();
        start_driver()?;
        let _one_at_a_time = OPENING.lock().unwrap_or_else(PoisonError::into_inner);
        let gpu = match slot.get() {
            Some(gpu) => gpu,
            None => {
                let info = GpuInfo::new(number as i32).map_err(failed("find a GPU"))?;
                info.check()?;
                // SAFETY: the handle comes straight from the driver.
                let context = device::get(number as i32)
                    .and_then(|gpu| unsafe { result::primary_ctx::retain(gpu) });
                let context = context.map_err(failed("open the GPU"))?;
                slot.get_or_init(|| Self {
                    info,
                    number,
                    idle_batches: Mutex::default(),
                    idle_staging: Mutex::default(),
                    context,
                    shared: OnceLock::new(),
                })
            }
        };
        if gpu.shared.get().is_none() {
            let current = gpu.enter()?;
            let stream = Stream::new(&current)?;
            gpu.shared.get_or_init(|| (stream, create_pool(&current)));
        }
        Ok(gpu)
    }

    /// Whether this process has already paid for starting CUDA.
    pub fn is_open() -> bool {
        GPUS[0].get().is_some() && check_process().is_ok()
    }

    /// Runs `work` on some threads, with the GPU's context current on the one that calls it.
    pub(crate) fn work<R: Send>(
        &'static self,
        threads: Threads,
        work: impl FnOnce(&Current) -> Result<R> + Send,
    ) -> Result<R> {
        threads.run(|| work(&self.enter()?))?
    }

    /// Makes the GPU's context current.
    pub fn enter(&'static self) -> Result<Current> {
        check_process()?;
        let _driver_lock = Shared::take();
        // SAFETY: the context is retained for good, and belongs to this process.
        unsafe { sys::cuCtxPushCurrent_v2(self.context) }
            .result()
            .map_err(failed("use the GPU"))?;
        Ok(Current { gpu: self, _driver_lock })
    }

    /// Runs `release` with the context current. In a forked child there is nothing to release.
    pub(crate) fn release(
        &'static self,
        release: impl FnOnce(&Current) -> Result<(), DriverError>,
    ) {
        if let Ok(current) = self.enter() {
            // This only fails when the context is lost, and its resources with it.
            let _ = release(&current);
        }
    }

    /// The handle of the stream that reads and writes other libraries' arrays.
    pub fn stream_handle(&'static self) -> Result<usize> {
        Ok(self.enter()?.stream().0 as usize)
    }
}

impl Drop for Current {
    fn drop(&mut self) {
        // SAFETY: `enter` pushed a context on this thread, and the lock's guard keeps this value on it.
        unsafe { sys::cuCtxPopCurrent_v2(&mut null_mut()) };
    }
}

/// A queue of work on a GPU.
pub struct Stream(pub(crate) sys::CUstream, &'static Gpu);

// SAFETY: any thread may use a stream.
unsafe impl Send for Stream {}

impl Stream {
    pub fn new(current: &Current) -> Result<Self> {
        let stream = result::stream::create(result::stream::StreamKind::NonBlocking);
        stream.map(|stream| Self(stream, current.gpu)).map_err(failed("create a stream"))
    }

    /// Waits for all that is queued.
    pub fn finish(&self, _: &Current) -> Result<()> {
        // SAFETY: the stream is alive.
        unsafe { result::stream::synchronize(self.0) }.map_err(failed("finish its work"))
    }
}

impl Drop for Stream {
    fn drop(&mut self) {
        // SAFETY: the stream is alive, and is not used again.
        self.1.release(|_| unsafe {
            result::stream::synchronize(self.0).and(result::stream::destroy(self.0))
        });
    }
}
