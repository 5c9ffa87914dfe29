//! Keeps an index on its devices, and picks the one that answers each call.

use std::panic::{RefUnwindSafe, UnwindSafe};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::sync::{Mutex, OnceLock};
use std::time::Instant;

use super::arrays::{ARRAY_DEVICE, ArrayError};
use super::capabilities::{Backend, DeviceError, Outcome, Site};
use super::cost_model::{CostModel, Load, Workload};
use super::{BACKENDS, Device, IndexOptions};
use crate::base::Error;

/// Fewer queries are not even worth a look at the clock.
const MIN_WEIGHED_QUERIES: usize = 32;
/// The most GPUs whose arrays an index answers.
const MAX_GPUS: usize = 32;

/// Builds an index on a back end, given the one that exists.
type Replicate<B> = Box<dyn Fn(&B, &dyn Backend, Site) -> Outcome<Box<B>> + Send + Sync>;

/// A device that `auto` may pick.
struct Candidate<B: ?Sized> {
    backend: &'static dyn Backend,
    workload: Workload,
    upload_seconds: f64,
    /// Whether it has passed its audition.
    is_fit: AtomicBool,
    /// `None` once it is known that the device cannot be used.
    replica: OnceLock<Option<Box<B>>>,
    /// Whether it answered the latest call that was weighed.
    is_warm: AtomicBool,
}

/// An index, whose form on one device is a `B`.
pub struct Placement<B: ?Sized> {
    /// On the device that was named; under `auto`, on the CPU.
    pub primary: Box<B>,
    pub(super) primary_device: Device,
    primary_gpu: usize,
    pub options: IndexOptions,
    replicate: Replicate<B>,
    /// Empty unless there is a choice. Device `i + 1` of the cost model is candidate `i`.
    candidates: Vec<Candidate<B>>,
    /// Never waited for: in a forked child its holder may be gone.
    costs: Mutex<CostModel>,
    cores: f64,
    /// The replicas for the arrays of each GPU.
    for_arrays: [OnceLock<Box<B>>; MAX_GPUS],
    /// Under `auto`, the [`Device`] that answered the latest call.
    latest: AtomicUsize,
}

// A call that fails or is cancelled leaves every back end usable.
impl<B: ?Sized> UnwindSafe for Placement<B> {}
impl<B: ?Sized> RefUnwindSafe for Placement<B> {}

/// Whether a device other than the CPU may answer every call, so that the CPU's BVH can wait.
pub fn is_standby(options: IndexOptions, workload: Workload) -> bool {
    let mut accelerators = BACKENDS.iter().filter(|backend| backend.device() != Device::Cpu);
    let is_ready = |backend: &&dyn Backend| {
        backend.start_seconds(workload) == 0.0 && backend.costs(workload, options.pool()).is_some()
    };
    options.device == Device::Auto && accelerators.any(is_ready)
}

impl<B: ?Sized> Placement<B> {
    /// `primary` is on a device and one of its GPUs. `auto` weighs the others if that is the CPU and
    /// there is a `workload`.
    pub fn new(
        primary: Box<B>,
        (primary_device, primary_gpu): (Device, usize),
        options: IndexOptions,
        workload: Option<Workload>,
        replicate: impl Fn(&B, &dyn Backend, Site) -> Outcome<Box<B>> + Send + Sync + 'static,
    ) -> Self {
        let workload =
            workload.filter(|_| options.device == Device::Auto && primary_device == Device::Cpu);
        let guess = |backend: &'static dyn Backend| {
            Some((backend, backend.costs(workload?, options.pool())?, workload?))
        };
        let guesses: Vec<_> = BACKENDS.iter().copied().filter_map(guess).collect();
        let candidates = guesses.iter().skip(1).map(|&(backend, costs, workload)| Candidate {
            backend,
            workload,
            is_fit: false.into(),
            upload_seconds: costs.upload,
            replica: OnceLock::new(),
            is_warm: false.into(),
        });
        Self {
            primary,
            primary_device,
            primary_gpu,
            options,
            replicate: Box::new(replicate),
            candidates: candidates.collect(),
            costs: Mutex::new(CostModel::new(guesses.iter().map(|guess| guess.1))),
            cores: workload.map_or(1.0, |_| options.pool().count() as f64),
            for_arrays: [const { OnceLock::new() }; _],
            latest: AtomicUsize::new(primary_device as usize),
        }
    }

    /// The device that answered the latest call, or that will answer a small first one.
    pub fn device(&self) -> Device {
        let mut all = BACKENDS.iter().map(|backend| backend.device());
        all.find(|&device| device as usize == self.latest.load(Relaxed))
            .unwrap_or(self.primary_device)
    }

    pub fn has_choice(&self) -> bool {
        !self.candidates.is_empty()
    }

    /// Has `ask` answer a call on the best device.
    #[inline]
    pub fn run<R>(&self, load: Load, mut ask: impl FnMut(&B) -> Outcome<R>) -> Outcome<R> {
        if self.is_trivial(load) {
            self.use_primary();
            return ask(&self.primary);
        }
        let mut found = None;
        self.attempt(load, true, &mut |backend| ask(backend).map(|result| found = Some(result)))?;
        Ok(found.expect("a call that succeeds has a result"))
    }

    /// The same for a whole job, whose time says nothing of the cost of a query.
    pub fn run_job<R>(
        &self,
        load: Load,
        mut job: impl FnMut(&B) -> Result<R, Error>,
    ) -> Result<R, Error> {
        let mut outcome = None;
        self.attempt(load, false, &mut |backend| match job(backend) {
            Err(Error::Device(cause)) => Err(DeviceError::failed(cause)),
            other => {
                outcome = Some(other);
                Ok(())
            }
        })?;
        outcome.expect("a job that ends has an outcome")
    }

    /// The index on the GPU that holds a call's arrays, where there is no choice.
    pub fn on_gpu(&self, gpu: usize) -> Result<&B, ArrayError> {
        let asked = self.options.device;
        if asked != Device::Auto && asked != ARRAY_DEVICE {
            return Err(Error::Argument(format!(
                "the points are on {ARRAY_DEVICE}:{gpu}, but the device '{asked}' was asked for; move them to \
                 the host, or ask for 'auto' or '{ARRAY_DEVICE}'"
            ))
            .into());
        }
        let index = self.replica_for_arrays(gpu)?;
        self.latest.store(ARRAY_DEVICE as usize, Relaxed);
        Ok(index)
    }

    /// The index on any GPU that answers arrays, if it has been built there.
    pub fn on_any_gpu(&self) -> Option<&B> {
        let primary = Some(&self.primary).filter(|_| self.primary_device == ARRAY_DEVICE);
        let candidates = self.candidates.iter().filter(|own| own.backend.device() == ARRAY_DEVICE);
        let chosen = candidates.filter_map(|candidate| candidate.replica.get()?.as_ref());
        let mut all = primary
            .into_iter()
            .chain(chosen)
            .chain(self.for_arrays.iter().filter_map(OnceLock::get));
        all.next().map(Box::as_ref)
    }

    /// The index on one GPU, whichever device was asked for.
    pub(super) fn replica_for_arrays(&self, gpu: usize) -> Outcome<&B> {
        if (self.primary_device, self.primary_gpu) == (ARRAY_DEVICE, gpu) {
            return Ok(&self.primary);
        }
        let mut first_gpus = self.candidates.iter().filter(|_| gpu == 0);
        let candidate = first_gpus.find(|candidate| candidate.backend.device() == ARRAY_DEVICE);
        if let Some(Some(replica)) = candidate.and_then(|candidate| candidate.replica.get()) {
            return Ok(replica);
        }
        let too_many =
            || DeviceError::unsupported(format!("only the first {MAX_GPUS} GPUs can be used"));
        let slot = self.for_arrays.get(gpu).ok_or_else(too_many)?;
        if let Some(replica) = slot.get() {
            return Ok(replica);
        }
        // Built outside the lock. If another thread was first, its replica serves as well.
        let replica = self.replica(ARRAY_DEVICE.backend()?, gpu)?;
        Ok(slot.get_or_init(|| replica))
    }

    pub(super) fn replica(&self, backend: &dyn Backend, gpu: usize) -> Outcome<Box<B>> {
        (self.replicate)(&self.primary, backend, Site { gpu, threads: self.options.pool() })
    }

    #[inline]
    fn is_trivial(&self, load: Load) -> bool {
        !self.has_choice() || (load.queries < MIN_WEIGHED_QUERIES && load.pending_build == 0.0)
    }

    #[inline]
    fn use_primary(&self) {
        // Threads that ask single queries should share this cache line, not fight over it.
        if self.latest.load(Relaxed) != self.primary_device as usize {
            self.latest.store(self.primary_device as usize, Relaxed);
            self.candidates.iter().for_each(|candidate| candidate.is_warm.store(false, Relaxed));
        }
    }

    fn attempt(
        &self,
        load: Load,
        is_timed: bool,
        ask: &mut dyn FnMut(&B) -> Outcome<()>,
    ) -> Outcome<()> {
        let record = |device: usize, start: Instant| {
            if is_timed && let Ok(mut costs) = self.costs.try_lock() {
                costs.record(load, device, start.elapsed().as_secs_f64());
            }
        };
        if let Some((number, replica)) = self.choose(load) {
            let candidate = &self.candidates[number];
            let start = Instant::now();
            // No device was named, so the CPU takes over from one that fails.
            if ask(replica).is_ok() {
                self.latest.store(candidate.backend.device() as usize, Relaxed);
                // A first call also loads the kernels and allocates the buffers.
                if candidate.is_warm.swap(true, Relaxed) {
                    record(number + 1, start);
                }
                return Ok(());
            }
        }
        self.use_primary();
        let start = Instant::now();
        ask(&self.primary)?;
        if load.pending_build == 0.0 {
            record(0, start);
        }
        Ok(())
    }

    /// The candidate that should take a call, with its replica; `None` for the primary.
    fn choose(&self, load: Load) -> Option<(usize, &B)> {
        if self.is_trivial(load) {
            return None;
        }
        let setup = |device: usize| {
            let Some(number) = device.checked_sub(1) else {
                return load.pending_build / self.cores;
            };
            let candidate = &self.candidates[number];
            match candidate.replica.get() {
                Some(Some(_)) => 0.0,
                Some(None) => f64::INFINITY,
                None => {
                    candidate.upload_seconds + candidate.backend.start_seconds(candidate.workload)
                }
            }
        };
        // A device that is started may prove unfit or slow, so the choice is then made again.
        loop {
            let number = match self.costs.try_lock() {
                Ok(mut costs) => costs.choose(load, setup).checked_sub(1)?,
                Err(_) => self.candidates.iter().position(|own| own.is_warm.load(Relaxed))?,
            };
            let Candidate { backend, workload, is_fit, replica, .. } = &self.candidates[number];
            let threads = self.options.pool();
            // If another thread was first, its replica serves as well.
            if is_fit.load(Relaxed) {
                if replica.get().is_none() {
                    let _ = replica.set(self.replica(*backend, 0).ok());
                }
                return Some((number, replica.get()?.as_deref()?));
            }
            if !backend.audition(*workload, threads) {
                replica.set(None).ok()?;
                continue;
            }
            is_fit.store(true, Relaxed);
            if let (Some(timed), Ok(mut costs)) =
                (backend.costs(*workload, threads), self.costs.try_lock())
            {
                costs.revise(number + 1, timed);
            }
        }
    }
}
