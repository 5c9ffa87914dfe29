//! A GPU that outlives its faults: each call gets a device that works, or the reason for none.

use std::sync::{Arc, Mutex};

use nearfield_core::backend::{DeviceError, DeviceErrorKind};
use nearfield_core::runtime::driver_lock::Shared;
use nearfield_core::runtime::threads::Threads;

use crate::context::Context;
use crate::failure::Failure;
use crate::info::GpuInfo;
use crate::limits::Limits;
use crate::lock::lock;
use crate::{driver, listing};

static SHARED: Mutex<Option<Arc<Gpu>>> = Mutex::new(None);

/// A GPU that can trace rays.
pub struct Gpu {
    /// What it is.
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
    pub fn shared() -> Result<Arc<Self>, DeviceError> {
        driver::check_process()?;
        let mut shared = lock(&SHARED);
        match &*shared {
            Some(gpu) => Ok(gpu.clone()),
            None => Ok(shared.insert(Self::open(driver::instance()?)?).clone()),
        }
    }

    /// Opens a device of its own on an instance's chosen GPU.
    pub fn open(instance: &ash::Instance) -> Result<Arc<Self>, DeviceError> {
        let info = listing::chosen(instance)?;
        let context = Mutex::new(Context::open(instance, &info)?);
        Ok(Arc::new(Self { info, instance: instance.clone(), context }))
    }

    /// Those that suit it.
    pub fn settings(&self, threads: Threads) -> Settings {
        Settings {
            threads,
            limits: Limits::of(&self.info),
            #[cfg(feature = "instruments")]
            instruments: Default::default(),
        }
    }

    fn working_context(&self) -> Result<Arc<Context>, DeviceError> {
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
        work: impl Fn(Call<'_>) -> Result<R, Failure> + Sync,
    ) -> Result<R, DeviceError> {
        let context = &self.working_context()?;
        let mut settings = settings.clone();
        let _hold = Shared::take();
        loop {
            let outcome = settings.threads.run(|| work(Call { context, settings: &settings }))?;
            driver::check_validation()?;
            match outcome {
                Err(failure) if failure.kind() == DeviceErrorKind::OutOfMemory => {
                    context.free_spare_buffers();
                    settings.limits = settings.limits.reduced().ok_or(failure)?;
                }
                outcome => return Ok(outcome?),
            }
        }
    }
}
