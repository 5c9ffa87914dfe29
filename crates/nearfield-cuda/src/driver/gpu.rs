//! The driver and its GPUs.

use std::ffi::{CStr, c_int};
use std::sync::atomic::{AtomicU32, AtomicUsize, Ordering};
use std::sync::{Mutex, OnceLock, PoisonError};

use nearfield_core::backend::DeviceError;
use nearfield_core::runtime::driver_lock::Shared;
use nearfield_core::runtime::threads::Threads;

use super::Result;
use super::api::{self, DriverError, Handle, failed, output, unavailable};
use super::memory::create_pool;
use super::stream::{Current, Fences, Stream};
use super::transfer::{Pinned, Staging};
use crate::mesh::Batch;

/// The oldest GPU that can load our PTX.
const MIN_CAPABILITY: i32 = 6;
/// The time that a launch gets. Stopping and going on costs about a hundredth of it.
const TIME_SLICE_MICROS: u32 = 12_000;

/// The GPUs of a machine that can be used.
pub const MAX_GPUS: usize = 32;

/// The process that started CUDA, or zero. No other may call the driver: it would hang or fail.
static OWNER: AtomicU32 = AtomicU32::new(0);
static GPUS: [OnceLock<Gpu>; MAX_GPUS] = [const { OnceLock::new() }; _];

fn check_process() -> Result<()> {
    let owner = OWNER.load(Ordering::Relaxed);
    if owner != 0 && owner != std::process::id() {
        let reason = "the parent process started it before a fork; use the CPU, or spawn instead";
        return Err(unavailable(reason));
    }
    Ok(())
}

fn start_driver() -> Result<()> {
    check_process()?;
    api::load()?;
    OWNER.store(std::process::id(), Ordering::Relaxed);
    // SAFETY: the driver is loaded.
    unsafe { api::cuInit(0) }.map_err(|error| match error {
        DriverError::NO_DEVICE => unavailable("the driver finds no GPU"),
        DriverError::OUT_OF_MEMORY => failed("start the driver")(error),
        _ => DeviceError::unavailable(failed("start the driver")(error).message),
    })
}

/// Whether this machine has no CUDA at all: no driver, or no GPU that can run the kernels. A CUDA
/// that only this process cannot use, as after a fork or a fault, is not absent.
pub fn is_absent() -> bool {
    let has_none = || match gpus() {
        Ok(gpus) => gpus.first().is_none_or(|gpu| gpu.check().is_err()),
        // SAFETY: the driver is loaded.
        Err(_) => unsafe { api::cuInit(0) }.err() == Some(DriverError::NO_DEVICE),
    };
    check_process().is_ok() && (api::load().is_err() || has_none())
}

fn device(ordinal: i32) -> Result<i32, DriverError> {
    // SAFETY: the pointer is to a live integer.
    output(|gpu| unsafe { api::cuDeviceGet(gpu, ordinal) })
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
    /// Whether it is reset if a kernel runs for long, as when it drives a screen.
    pub has_watchdog: bool,
}

impl GpuInfo {
    fn new(ordinal: i32) -> Result<Self, DriverError> {
        let gpu = device(ordinal)?;
        let mut name = [0; 256];
        // SAFETY: the driver has just given this handle, and each pointer has room for its value.
        unsafe {
            let attribute = |which| output(|value| api::cuDeviceGetAttribute(value, which, gpu));
            api::cuDeviceGetName(name.as_mut_ptr(), name.len() as i32, gpu)?;
            Ok(Self {
                name: CStr::from_bytes_until_nul(&name)
                    .unwrap_or_default()
                    .to_string_lossy()
                    .into(),
                memory_bytes: output(|bytes| api::cuDeviceTotalMem_v2(bytes, gpu))?,
                capability: (attribute(api::CAPABILITY_MAJOR)?, attribute(api::CAPABILITY_MINOR)?),
                processors: attribute(api::MULTIPROCESSOR_COUNT)? as u32,
                shared_bytes: attribute(api::SHARED_BYTES_PER_BLOCK)?
                    .max(attribute(api::SHARED_BYTES_ON_REQUEST)?)
                    as usize,
                has_watchdog: attribute(api::HAS_WATCHDOG)? != 0,
            })
        }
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
    // SAFETY: the pointer is to a live integer.
    let count = output(|count| unsafe { api::cuDeviceGetCount(count) });
    let all = count.and_then(|count| (0..count).map(GpuInfo::new).collect());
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
    pub(crate) idle_flags: Mutex<Vec<Pinned<u32>>>,
    /// Tests shorten the time that a launch gets, to have every kernel stop and go on.
    pub time_slice_micros: AtomicU32,
    /// How often a kernel went on with the work that its last launch had left.
    pub resumed_launches: AtomicUsize,
    context: Handle,
    shared: OnceLock<SharedParts>,
}

/// What all the calls on a GPU share.
pub(super) struct SharedParts {
    /// For the work of callers that bring no stream.
    pub stream: Stream,
    /// If the GPU offers pools.
    pub pool: Option<Handle>,
    pub fences: Fences,
}

// SAFETY: the driver lets any thread use a context, its streams and its pools, also at the same time.
unsafe impl Send for Gpu {}
// SAFETY: as above.
unsafe impl Sync for Gpu {}

/// Proof that the GPU's context is current on this thread. Dropping it restores the caller's.
pub struct Context {
    pub gpu: &'static Gpu,
    /// The thread's own mode of stream capture.
    capture_mode: c_int,
    _driver_lock: Shared,
}

impl Current {
    /// The memory that is free on the GPU.
    pub(crate) fn free_bytes(&self) -> Result<usize> {
        // SAFETY: both pointers are to live integers.
        output(|free| unsafe { api::cuMemGetInfo_v2(free, &mut 0) })
            .map_err(failed("ask for the free memory"))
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
                let context = device(number as i32).and_then(|gpu| {
                    // SAFETY: the handle comes straight from the driver.
                    output(|context| unsafe { api::cuDevicePrimaryCtxRetain(context, gpu) })
                });
                let micros = std::env::var("NEARFIELD_TIME_SLICE").ok();
                let micros = micros.and_then(|micros| micros.parse().ok());
                let context = context.map_err(failed("open the GPU"))?;
                slot.get_or_init(|| Self {
                    info,
                    number,
                    idle_batches: Mutex::default(),
                    idle_staging: Mutex::default(),
                    idle_flags: Mutex::default(),
                    time_slice_micros: micros.unwrap_or(TIME_SLICE_MICROS).into(),
                    resumed_launches: 0.into(),
                    context,
                    shared: OnceLock::new(),
                })
            }
        };
        if gpu.shared.get().is_none() {
            let context = gpu.context()?;
            let (stream, fences) = (Stream::new(&context)?, Fences::new(&context)?);
            gpu.shared.get_or_init(|| SharedParts { stream, pool: create_pool(&context), fences });
        }
        Ok(gpu)
    }

    /// Whether this process has already paid for starting CUDA.
    pub fn is_open() -> bool {
        GPUS[0].get().is_some() && check_process().is_ok()
    }

    pub(crate) fn time_slice_nanos(&self) -> u32 {
        1000 * self.time_slice_micros.load(Ordering::Relaxed).min(TIME_SLICE_MICROS)
    }

    /// Runs `work` on some threads, with the GPU's context current on the one that calls it.
    pub(crate) fn work<R: Send>(
        &'static self,
        threads: Threads,
        work: impl FnOnce(&Current) -> Result<R> + Send,
    ) -> Result<R> {
        threads.run(|| work(&self.enter()?))?
    }

    pub(super) fn shared(&self) -> &SharedParts {
        self.shared.get().expect("`numbered` sets it before it gives out the GPU")
    }

    /// Makes the GPU's context current. The relaxed mode lets this thread allocate, free and wait on
    /// our own streams without spoiling a capture on any other.
    pub(super) fn context(&'static self) -> Result<Context> {
        check_process()?;
        let _driver_lock = Shared::take();
        let mut capture_mode = api::CAPTURE_RELAXED;
        // SAFETY: the context is retained for good, and belongs to this process.
        unsafe {
            api::cuCtxPushCurrent_v2(self.context)
                .and_then(|()| api::cuThreadExchangeStreamCaptureMode(&mut capture_mode))
        }
        .map_err(failed("use the GPU"))?;
        Ok(Context { gpu: self, capture_mode, _driver_lock })
    }

    /// Runs `release` with the context current. In a forked child there is nothing to release.
    pub(crate) fn release(&'static self, release: impl FnOnce() -> Result<(), DriverError>) {
        if let Ok(_context) = self.context() {
            // This only fails when the context is lost, and its resources with it.
            let _ = release();
        }
    }

    /// The handle of the shared stream.
    pub fn stream_handle(&self) -> usize {
        self.shared().stream.0 as usize
    }
}

impl Drop for Context {
    fn drop(&mut self) {
        // SAFETY: a context was pushed on this thread, and the lock's guard keeps this value on it.
        unsafe {
            let _ = api::cuThreadExchangeStreamCaptureMode(&mut self.capture_mode);
            let _ = output(|popped| api::cuCtxPopCurrent_v2(popped));
        }
    }
}
