//! The choice between the CPU and CUDA for each call.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Mutex, OnceLock};
use std::time::Instant;

use nearfield_core::backend::DeviceError;
use nearfield_core::runtime::threads::Threads;
use nearfield_cuda::Gpu;

use super::Device;
pub use super::cost_model::Load;
use super::cost_model::{Both, Ledger};
use crate::base::Error;

// Rough costs in seconds.
const CUDA_START: f64 = 0.5;
/// Fewer points are not even worth a look at the clock.
const FEW: usize = 32;

/// What an index is expected to cost, in seconds.
pub struct Costs {
    pub one_core_point: f64,
    pub cuda_point: f64,
    /// Getting it onto a GPU that is open.
    pub upload: f64,
}

/// The back end that is to answer a call.
pub enum Chosen<'a, Cpu, Cuda> {
    Cpu(&'a Cpu),
    Cuda(&'a Cuda),
}

pub struct Auto<Cpu, Cuda> {
    pub cpu: Cpu,
    /// `None` once it is known that there is no GPU to use.
    cuda: OnceLock<Option<Cuda>>,
    /// The cost of getting the index onto a GPU that is open.
    upload: f64,
    cores: f64,
    /// Never waited for: in a forked child its holder may be gone.
    ledger: Mutex<Ledger>,
    cuda_was_latest: AtomicBool,
    /// Whether the latest call had its arrays on a GPU, so that there was no choice.
    arrays_were_latest: AtomicBool,
}

impl<Cpu, Cuda> Auto<Cpu, Cuda> {
    pub fn new(cpu: Cpu, threads: Threads, costs: Costs) -> Self {
        let (cores, upload) = (threads.count() as f64, costs.upload);
        let point = Both { cpu: costs.one_core_point / cores, cuda: costs.cuda_point };
        let ledger = Mutex::new(Ledger::new(point));
        let (cuda, cuda_was_latest, arrays_were_latest) = Default::default();
        Self { cpu, cuda, upload, cores, ledger, cuda_was_latest, arrays_were_latest }
    }

    pub fn latest_device(&self) -> Device {
        let on_gpu = self.cuda_was_latest.load(Relaxed) || self.arrays_were_latest.load(Relaxed);
        if on_gpu { Device::Cuda } else { Device::Cpu }
    }

    /// Starts a call whose arrays are on a GPU. Gives the copy that earlier calls have put there.
    pub fn arrays_on(&self, gpu: &Gpu) -> Option<&Cuda> {
        self.arrays_were_latest.store(true, Relaxed);
        self.cuda.get()?.as_ref().filter(|_| gpu.number == 0)
    }

    fn use_cpu(&self) -> &Cpu {
        self.cuda_was_latest.store(false, Relaxed);
        &self.cpu
    }

    /// Has `ask` answer a call on the better device. `upload` is called once the GPU is first wanted.
    pub fn answer<R>(
        &self,
        load: Load,
        upload: impl FnOnce(&Cpu) -> Result<Cuda, DeviceError>,
        ask: impl FnMut(Chosen<'_, Cpu, Cuda>) -> Result<R, DeviceError>,
    ) -> Result<R, DeviceError> {
        self.attempt(load, true, upload, ask)
    }

    /// The same for a whole job, whose time says nothing of the cost of a point.
    pub fn run_job<R>(
        &self,
        load: Load,
        upload: impl FnOnce(&Cpu) -> Result<Cuda, DeviceError>,
        mut job: impl FnMut(Chosen<'_, Cpu, Cuda>) -> Result<R, Error>,
    ) -> Result<R, Error> {
        self.attempt(load, false, upload, |chosen| match job(chosen) {
            Err(Error::Device(cause)) => Err(DeviceError::failed(cause)),
            outcome => Ok(outcome),
        })?
    }

    fn attempt<R>(
        &self,
        load: Load,
        is_timed: bool,
        upload: impl FnOnce(&Cpu) -> Result<Cuda, DeviceError>,
        mut ask: impl FnMut(Chosen<'_, Cpu, Cuda>) -> Result<R, DeviceError>,
    ) -> Result<R, DeviceError> {
        self.arrays_were_latest.store(false, Relaxed);
        if load.points < FEW && load.unbuilt == 0.0 {
            return ask(Chosen::Cpu(self.use_cpu()));
        }
        let record = |on_cuda: bool, start: Instant| {
            if is_timed && let Ok(mut ledger) = self.ledger.try_lock() {
                ledger.record(load, on_cuda, start.elapsed().as_secs_f64());
            }
        };
        if let Some(cuda) = self.cuda_for(load, upload) {
            let start = Instant::now();
            // No device was named, so the CPU takes over from a GPU that fails.
            if let Ok(found) = ask(Chosen::Cuda(cuda)) {
                // A first call also loads the kernels and allocates the buffers.
                if self.cuda_was_latest.swap(true, Relaxed) {
                    record(true, start);
                }
                return Ok(found);
            }
        }
        let start = Instant::now();
        let found = ask(Chosen::Cpu(self.use_cpu()))?;
        if load.unbuilt == 0.0 {
            record(false, start);
        }
        Ok(found)
    }

    fn cuda_for(
        &self,
        load: Load,
        upload: impl FnOnce(&Cpu) -> Result<Cuda, DeviceError>,
    ) -> Option<&Cuda> {
        let cuda = match self.cuda.get() {
            Some(_) => 0.0,
            None if Gpu::is_open() => self.upload,
            None => self.upload + CUDA_START,
        };
        let setup = Both { cpu: load.unbuilt / self.cores, cuda };
        let favoured = self.ledger.try_lock().map(|mut ledger| ledger.favours_cuda(load, setup));
        if !favoured.unwrap_or_else(|_| self.cuda_was_latest.load(Relaxed)) {
            return None;
        }
        if self.cuda.get().is_none() {
            // If another thread was first, its copy serves as well.
            let _ = self.cuda.set(Gpu::open().and_then(|_| upload(&self.cpu)).ok());
        }
        self.cuda.get()?.as_ref()
    }
}
