//! A GPU and the limits that work is cut to. A lost device is opened again by the next call, and
//! a call that runs out of memory starts over with lower limits.

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use nearfield_core::backend::{DeviceError, DeviceErrorKind};
use nearfield_core::runtime::driver_lock::Shared;
use nearfield_core::runtime::parallel::serially;
use nearfield_core::runtime::threads::Threads;

use crate::check::{self, Family};
use crate::cloud::Traversal;
use crate::context::Context;
use crate::driver::{self, Result, lock};
use crate::instruments::{Instruments, Spent};
use crate::listing::{self, GpuInfo};

static SHARED: Mutex<Option<Arc<Gpu>>> = Mutex::new(None);

/// What does a GPU's float64 operations. The answers are the same.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Arithmetic {
    /// The device's own units, for each operation that passes the check; else integers.
    Checked,
    /// Integers alone, as on a device with no float64.
    Integers,
}

/// An open GPU.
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
    /// How a cloud is searched. If unset, as is fastest.
    pub traversal: Option<Traversal>,
    /// For tests and benchmarks.
    pub instruments: Option<Arc<Instruments>>,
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
        if let Some(gpu) = &*shared {
            return Ok(gpu.clone());
        }
        let arithmetic = match driver::variable("NEARFIELD_VULKAN_INTEGERS") {
            Some(_) => Arithmetic::Integers,
            None => Arithmetic::Checked,
        };
        Ok(shared.insert(Self::open(driver::instance()?, arithmetic)?).clone())
    }

    /// Opens a device of its own on an instance's chosen GPU.
    pub fn open(instance: &ash::Instance, arithmetic: Arithmetic) -> Result<Arc<Self>> {
        let mut info = listing::chosen(instance)?;
        info.has_float64 &= arithmetic == Arithmetic::Checked;
        let mut context = checked_context(instance, &info);
        // NVIDIA's driver offers ray tracing even where that cannot start, as without CUDA.
        let cannot_start = |error: &DeviceError| error.kind == DeviceErrorKind::Unavailable;
        if context.as_ref().is_err_and(cannot_start) && std::mem::take(&mut info.traces_rays) {
            context = checked_context(instance, &info);
        }
        Ok(Arc::new(Self { info, instance: instance.clone(), context: Mutex::new(context?) }))
    }

    /// The settings that suit this GPU.
    pub fn settings(&self, threads: Threads) -> Settings {
        Settings::of(&self.info, threads)
    }

    /// The names of the float64 operations that are the device's own.
    pub fn native_operations(&self) -> Vec<&'static str> {
        check::operation_names(lock(&self.context).native())
    }

    /// The seconds for a plain query of a family, from host array to host array. They are measured
    /// once, after the device has given the CPU's bits.
    pub fn query_seconds(&self, family: Family, threads: Threads) -> Result<f64> {
        self.run(&self.settings(threads), family, |call| check::query_seconds(call, family))
    }

    /// Those of the process's GPU, if it is open and they have been measured.
    pub fn timed_query_seconds(family: Family) -> Option<f64> {
        // A forked child must not wait for its parent's lock.
        let gpu = SHARED.try_lock().ok()?.clone().filter(|_| !driver::is_forked())?;
        gpu.context.try_lock().ok()?.record.query_seconds[family as usize].get().copied()
    }

    fn working_context(&self) -> Result<Arc<Context>> {
        driver::check_process()?;
        let mut context = lock(&self.context);
        if context.is_lost() {
            context.free_spare_buffers();
            *context = checked_context(&self.instance, &self.info)?;
        }
        Ok(context.clone())
    }

    /// Runs `work` on the host's threads, once the device has passed the check of a family of
    /// shaders. If memory runs out, it starts over with lower limits and no rays.
    pub(crate) fn run<R: Send>(
        &self,
        settings: &Settings,
        family: Family,
        mut work: impl FnMut(Call<'_>) -> Result<R> + Send,
    ) -> Result<R> {
        let context = &self.working_context()?;
        let mut settings = settings.clone();
        loop {
            let outcome = settings.threads.run(|| {
                let _hold = Shared::take();
                check::answers(context, family, settings.threads)?;
                work(Call { context, settings: &settings })
            })?;
            driver::check_validation()?;
            match outcome {
                Err(error) if error.kind == DeviceErrorKind::OutOfMemory => {
                    context.free_spare_buffers();
                    settings.limits = settings.limits.reduced().ok_or(error)?;
                    settings.traversal.get_or_insert(Traversal::Bvh);
                }
                outcome => return outcome,
            }
        }
    }
}

fn checked_context(instance: &ash::Instance, info: &GpuInfo) -> Result<Arc<Context>> {
    let context = Context::open(instance, info)?;
    let settings = &Settings::of(info, Threads::default());
    let _hold = Shared::take();
    serially(|| check::arithmetic(Call { context: &context, settings }))?;
    Ok(context)
}

impl Settings {
    pub(crate) fn of(gpu: &GpuInfo, threads: Threads) -> Self {
        Self { threads, limits: Limits::of(gpu), traversal: None, instruments: None }
    }
}

impl Call<'_> {
    pub fn count(self, count: impl FnOnce(&mut Spent)) {
        if let Some(instruments) = &self.settings.instruments {
            count(&mut lock(&instruments.spent));
        }
    }

    /// Runs `work`, and adds its time to one of the instruments' totals.
    pub fn timed<R>(self, total: fn(&mut Spent) -> &mut Duration, work: impl FnOnce() -> R) -> R {
        let start = Instant::now();
        let result = work();
        self.count(|spent| *total(spent) += start.elapsed());
        result
    }

    pub fn copying<R>(self, work: impl FnOnce() -> R) -> R {
        self.timed(|spent| &mut spent.copying, work)
    }
}

/// What an index has put on a device. It is put there again if that was lost.
pub(crate) struct Resident<T>(Mutex<Option<(Arc<Context>, Arc<T>)>>);

impl<T> Default for Resident<T> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<T> Resident<T> {
    pub fn get(&self, call: Call<'_>, build: impl FnOnce() -> Result<T>) -> Result<Arc<T>> {
        let stale = lock(&self.0).take_if(|(context, _)| !Arc::ptr_eq(context, call.context));
        drop(stale);
        if let Some((_, kept)) = &*lock(&self.0) {
            return Ok(kept.clone());
        }
        // Built outside the lock, as this thread may take over another call while it waits for its own.
        let new = Arc::new(build()?);
        let earlier = lock(&self.0).replace((call.context.clone(), new.clone()));
        drop(earlier);
        Ok(new)
    }
}

/// The most bytes of a query and of an entry of a row, in each of the chunks that are under way.
const ROW_BYTES: u64 = 2048;
const ENTRY_BYTES: u64 = 256;
/// Work is not cut finer than this for lack of memory.
const MIN_ROWS: usize = 1 << 8;

/// The most that the GPU is given at once.
#[derive(Clone, Copy, Debug)]
pub struct Limits {
    /// The queries of a chunk.
    pub rows: usize,
    /// The entries of their rows, unless one alone has more.
    pub entries: usize,
    /// The work of a launch, in about instructions. A desktop's watchdog resets a GPU that is busy
    /// for 2 s, and a slow GPU of its kind needs about a quarter of that for this.
    pub fuel: f32,
    /// That of one query in a launch, which would otherwise wait for it.
    pub fuel_per_query: f32,
}

impl Limits {
    fn of(gpu: &GpuInfo) -> Self {
        let share = (gpu.memory_bytes / 4).min(gpu.largest_buffer);
        let (fuel_bits, row_bits) = match () {
            _ if gpu.is_discrete() => (37, 18),
            _ if gpu.is_software() => (31, 12),
            _ => (35, 17),
        };
        Self {
            rows: ((share / ROW_BYTES) as usize).clamp(MIN_ROWS, 1 << row_bits),
            entries: ((share / ENTRY_BYTES) as usize).clamp(MIN_ROWS, 16 << row_bits),
            fuel: (1u64 << fuel_bits) as f32,
            // Mesa's software driver ends a thread's loops after 65,535 turns.
            fuel_per_query: if gpu.is_software() { 1 << 19 } else { 1 << 22 } as f32,
        }
    }

    /// Whether so many queries gain more from being sorted than that costs.
    pub(crate) fn sorts(self, queries: usize) -> bool {
        queries >= (self.rows / 16).max(2 * MIN_ROWS)
    }

    /// The limits for another try after the memory has run out.
    fn reduced(self) -> Option<Self> {
        let [rows, entries] = [self.rows, self.entries].map(|n| n.div_ceil(4));
        (rows >= MIN_ROWS).then_some(Self { rows, entries, ..self })
    }
}
