//! A GPU and the limits that work is cut to. A lost device is opened again by the next call, and
//! a call that runs out of memory starts over with lower limits.

use std::sync::{Arc, Mutex};

use nearfield_core::backend::DeviceErrorKind;
use nearfield_core::runtime::driver_lock::Shared;
use nearfield_core::runtime::threads::Threads;

use crate::context::Context;
use crate::driver::{self, Result, lock};
use crate::listing::{self, GpuInfo};

static SHARED: Mutex<Option<Arc<Gpu>>> = Mutex::new(None);

/// A GPU that can trace rays.
pub struct Gpu {
    /// Its name, kind and limits.
    pub info: GpuInfo,
    instance: ash::Instance,
    context: Mutex<Arc<Context>>,
}

/// How a back end uses its GPU. None of it changes an answer.
#[derive(Clone, Debug)]
pub struct Settings {
    /// The host's threads.
    pub threads: Threads,
    /// The sizes that work is cut to.
    pub limits: Limits,
    /// For tests and benchmarks.
    #[cfg(feature = "instruments")]
    pub instruments: crate::Instruments,
}

/// What the steps of one call share.
#[derive(Clone, Copy)]
pub(crate) struct Call<'a> {
    pub context: &'a Arc<Context>,
    pub settings: &'a Settings,
}

impl Gpu {
    /// The process's GPU, which stays open once it is.
    pub fn shared() -> Result<Arc<Self>> {
        driver::check_process()?;
        let mut shared = lock(&SHARED);
        match &*shared {
            Some(gpu) => Ok(gpu.clone()),
            None => Ok(shared.insert(Self::open(driver::instance()?)?).clone()),
        }
    }

    /// Opens a device of its own on an instance's chosen GPU.
    pub fn open(instance: &ash::Instance) -> Result<Arc<Self>> {
        let info = listing::chosen(instance)?;
        let context = Mutex::new(Context::open(instance, &info)?);
        Ok(Arc::new(Self { info, instance: instance.clone(), context }))
    }

    /// The settings that suit this GPU.
    pub fn settings(&self, threads: Threads) -> Settings {
        Settings {
            threads,
            limits: Limits::of(&self.info),
            #[cfg(feature = "instruments")]
            instruments: Default::default(),
        }
    }

    fn working_context(&self) -> Result<Arc<Context>> {
        driver::check_process()?;
        let mut context = lock(&self.context);
        if context.is_lost() {
            context.free_spare_buffers();
            *context = Context::open(&self.instance, &self.info)?;
        }
        Ok(context.clone())
    }

    /// Runs `work` on the host's threads. If memory runs out, it starts over with lower limits.
    pub(crate) fn run<R: Send>(
        &self,
        settings: &Settings,
        work: impl Fn(Call<'_>) -> Result<R> + Sync,
    ) -> Result<R> {
        let context = &self.working_context()?;
        let mut settings = settings.clone();
        let _hold = Shared::take();
        loop {
            let outcome = settings.threads.run(|| work(Call { context, settings: &settings }))?;
            driver::check_validation()?;
            match outcome {
                Err(error) if error.kind == DeviceErrorKind::OutOfMemory => {
                    context.free_spare_buffers();
                    settings.limits = settings.limits.reduced().ok_or(error)?;
                }
                outcome => return outcome,
            }
        }
    }
}

/// The bytes of a box while its structure is built, and of an entry on its way to the host.
const BOX_BYTES: u64 = 512;
const ENTRY_BYTES: u64 = 32;
/// Work is not cut finer than this for lack of memory.
const MIN_BOXES: usize = 1 << 12;

/// The most that the GPU is given at once.
#[derive(Clone, Copy, Debug)]
pub struct Limits {
    /// The boxes that are on the GPU.
    pub boxes: usize,
    /// The rays whose lists are on the GPU.
    pub rays: usize,
    /// The entries of those lists, unless one alone has more.
    pub entries: usize,
    /// The boxes that one ray meets in one launch. It meets them one after the other, a microsecond
    /// or two each, and a launch that waits for it leaves the GPU idle.
    pub hits_per_ray: usize,
    /// The boxes that all the rays meet in a launch, until its time shows that more are safe.
    pub hits_per_launch: u64,
}

impl Limits {
    pub(crate) fn of(gpu: &GpuInfo) -> Self {
        let share = (gpu.memory_bytes / 4).min(gpu.largest_buffer);
        Self {
            boxes: (share / BOX_BYTES).min(gpu.max_boxes).min(1 << 22) as usize,
            rays: gpu.max_rays.min(1 << 19) as usize,
            entries: (share / ENTRY_BYTES).min(1 << 24) as usize,
            hits_per_ray: 1 << 15,
            hits_per_launch: if gpu.is_software() { 1 << 22 } else { 1 << 27 },
        }
    }

    /// The limits for another try after the memory has run out.
    pub(crate) fn reduced(self) -> Option<Self> {
        let [boxes, rays, entries] = [self.boxes, self.rays, self.entries].map(|n| n.div_ceil(4));
        (boxes >= MIN_BOXES).then_some(Self { boxes, rays, entries, ..self })
    }
}
