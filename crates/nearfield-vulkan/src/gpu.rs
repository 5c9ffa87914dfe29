//! A GPU that outlives its faults: each call gets a device that works, or the reason for none.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use nearfield_core::backend::DeviceError;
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
    context: Mutex<Arc<Context>>,
}

/// How a back end uses its GPU. None of it changes an answer.
#[derive(Clone, Copy, Debug)]
pub struct Settings {
    /// The host's threads.
    pub threads: Threads,
    /// The sizes that work is cut to.
    pub limits: Limits,
    /// For tests: gives every item two boxes, as if the driver ran each intersection shader twice.
    pub doubles_boxes: bool,
}

/// For tests: what the driver is to report.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fault {
    /// No buffer of more than so many bytes can be had.
    Memory(u64),
    /// The device is lost after so many more submissions.
    Lost(u32),
}

/// What some calls have had the GPU do.
#[derive(Clone, Copy, Debug, Default)]
pub struct Spent {
    /// The structures that were built.
    pub structures: usize,
    /// The time for them, with that for making and sending their boxes.
    pub building: Duration,
    /// The rays that were traced.
    pub rays: usize,
    /// The launches for them.
    pub launches: usize,
    /// Their time, with that for sending the rays and fetching their lists.
    pub tracing: Duration,
    /// The time of the longest launch or build.
    pub longest: Duration,
}

/// What the steps of one call share.
#[derive(Clone, Copy)]
pub(crate) struct Call<'a> {
    pub context: &'a Arc<Context>,
    pub settings: Settings,
    pub spent: &'a Mutex<Spent>,
}

impl Gpu {
    /// The process's GPU, which stays open once it is.
    pub fn shared() -> Result<Arc<Self>, DeviceError> {
        driver::check_process()?;
        let mut shared = lock(&SHARED);
        match &*shared {
            Some(gpu) => Ok(gpu.clone()),
            None => Ok(shared.insert(Self::open()?).clone()),
        }
    }

    /// The same GPU with a device of its own.
    pub fn open() -> Result<Arc<Self>, DeviceError> {
        let info = listing::chosen()?;
        let context = Mutex::new(Context::open(driver::instance()?, &info)?);
        Ok(Arc::new(Self { info, context }))
    }

    /// Those that suit it.
    pub fn settings(&self, threads: Threads) -> Settings {
        Settings { threads, limits: Limits::of(&self.info), doubles_boxes: false }
    }

    /// Has the driver seem to fail from now on, or no longer.
    pub fn simulate(&self, fault: Option<Fault>) {
        lock(&self.context).simulate(fault);
    }

    fn working_context(&self) -> Result<Arc<Context>, DeviceError> {
        driver::check_process()?;
        let mut context = lock(&self.context);
        if context.is_lost() {
            context.free_spare_buffers();
            *context = Context::open(driver::instance()?, &self.info)?;
        }
        Ok(context.clone())
    }

    /// Runs `work` on the host's threads. If memory runs out, it starts over with lower limits.
    pub(crate) fn run<R: Send>(
        &self,
        mut settings: Settings,
        spent: &Mutex<Spent>,
        work: impl Fn(Call<'_>) -> Result<R, Failure> + Sync,
    ) -> Result<R, DeviceError> {
        let context = &self.working_context()?;
        let _hold = Shared::take();
        loop {
            let outcome = settings.threads.run(|| work(Call { context, settings, spent }))?;
            driver::check_validation()?;
            match outcome {
                Err(failure) if failure.is_lack_of_memory() => {
                    context.free_spare_buffers();
                    settings.limits = settings.limits.reduced().ok_or(failure)?;
                }
                outcome => return Ok(outcome?),
            }
        }
    }
}
