//! The choice between the CPU and CUDA for each call.
//!
//! CUDA is started once the time that it would have saved, over this call and the earlier ones,
//! exceeds the cost of starting it. So one small job never pays for it, and a stream of chunks
//! loses at most that cost.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Mutex, OnceLock};
use std::time::Instant;

use nearfield_core::backend::DeviceError;
use nearfield_core::threads::Threads;
use nearfield_cuda::Card;

use crate::{Device, Error};

// Rough costs in seconds. Those that go by the point are replaced by what is measured.
const CUDA_START: f64 = 0.5;
const CUDA_CALL: f64 = 200e-6;
const ONE_CORE_POINT: f64 = 250e-9;
/// Fewer points are not even worth a look at the clock.
const FEW: usize = 32;
/// Fewer points say little of the cost of many.
const TELLING: usize = 1 << 16;

/// What each device is expected to cost.
#[derive(Clone, Copy)]
struct Ledger {
    cpu_point: f64,
    cuda_point: f64,
    /// The time that CUDA would have saved so far.
    forgone: f64,
}

impl Ledger {
    /// Whether CUDA should take `count` points, if getting it ready costs `setup`.
    fn favours_cuda(&mut self, count: usize, setup: f64) -> bool {
        let saving = count as f64 * (self.cpu_point - self.cuda_point) - CUDA_CALL;
        self.forgone += saving.max(0.0);
        saving > 0.0 && self.forgone > setup
    }
}

/// The back end that is to answer a call.
pub enum Chosen<'a, Cpu, Cuda> {
    Cpu(&'a Cpu),
    Cuda(&'a Cuda),
}

pub struct Auto<Cpu, Cuda> {
    pub cpu: Cpu,
    /// `None` once it is known that there is no card to use.
    cuda: OnceLock<Option<Cuda>>,
    /// The cost of getting the index onto a card that is open.
    upload: f64,
    /// Never waited for: in a forked child its holder may be gone.
    ledger: Mutex<Ledger>,
    cuda_was_latest: AtomicBool,
    /// Whether the latest call had its arrays on a card, so that there was no choice.
    lent_was_latest: AtomicBool,
}

impl<Cpu, Cuda> Auto<Cpu, Cuda> {
    /// `upload` and `cuda_point` are rough costs in seconds.
    pub fn new(cpu: Cpu, threads: Threads, upload: f64, cuda_point: f64) -> Self {
        let cpu_point = ONE_CORE_POINT / threads.count() as f64;
        let ledger = Mutex::new(Ledger { cpu_point, cuda_point, forgone: 0.0 });
        let (cuda, cuda_was_latest, lent_was_latest) = Default::default();
        Self { cpu, cuda, upload, ledger, cuda_was_latest, lent_was_latest }
    }

    pub fn latest_device(&self) -> Device {
        let on_card = self.cuda_was_latest.load(Relaxed) || self.lent_was_latest.load(Relaxed);
        if on_card { Device::Cuda } else { Device::Cpu }
    }

    /// Starts a call whose arrays are on a card. Gives the copy that earlier calls have put there.
    pub fn lent_on(&self, card: &Card) -> Option<&Cuda> {
        self.lent_was_latest.store(true, Relaxed);
        self.cuda.get()?.as_ref().filter(|_| card.number == 0)
    }

    fn use_cpu(&self) -> &Cpu {
        self.cuda_was_latest.store(false, Relaxed);
        &self.cpu
    }

    /// Has `ask` do the work of `count` points on the better device. `upload` is called once the
    /// card is first wanted.
    pub fn answer<R>(
        &self,
        count: usize,
        upload: impl FnOnce(&Cpu) -> Result<Cuda, DeviceError>,
        ask: impl FnMut(Chosen<'_, Cpu, Cuda>) -> Result<R, DeviceError>,
    ) -> Result<R, DeviceError> {
        self.attempt(count, count, upload, ask)
    }

    /// The same for a whole job, whose time says nothing of the cost of a point.
    pub fn run_job<R>(
        &self,
        count: usize,
        upload: impl FnOnce(&Cpu) -> Result<Cuda, DeviceError>,
        mut job: impl FnMut(Chosen<'_, Cpu, Cuda>) -> Result<R, Error>,
    ) -> Result<R, Error> {
        self.attempt(count, 0, upload, |chosen| match job(chosen) {
            Err(Error::Device(cause)) => Err(DeviceError(cause)),
            outcome => Ok(outcome),
        })?
    }

    /// The time is put down to `timed` points.
    fn attempt<R>(
        &self,
        count: usize,
        timed: usize,
        upload: impl FnOnce(&Cpu) -> Result<Cuda, DeviceError>,
        mut ask: impl FnMut(Chosen<'_, Cpu, Cuda>) -> Result<R, DeviceError>,
    ) -> Result<R, DeviceError> {
        self.lent_was_latest.store(false, Relaxed);
        if count < FEW {
            return ask(Chosen::Cpu(self.use_cpu()));
        }
        if let Some(cuda) = self.cuda_for(count, upload) {
            let (start, is_warm) = (Instant::now(), self.cuda_was_latest.load(Relaxed));
            // No device was named, so the CPU takes over from a card that fails.
            if let Ok(found) = ask(Chosen::Cuda(cuda)) {
                // A first call also loads the kernels and allocates the buffers.
                if is_warm {
                    self.record(timed, start, |ledger, cost| ledger.cuda_point = cost);
                }
                self.cuda_was_latest.store(true, Relaxed);
                return Ok(found);
            }
        }
        let start = Instant::now();
        let found = ask(Chosen::Cpu(self.use_cpu()))?;
        self.record(timed, start, |ledger, cost| ledger.cpu_point = cost);
        Ok(found)
    }

    fn cuda_for(
        &self,
        count: usize,
        upload: impl FnOnce(&Cpu) -> Result<Cuda, DeviceError>,
    ) -> Option<&Cuda> {
        let setup = match self.cuda.get() {
            Some(_) => 0.0,
            None if Card::is_open() => self.upload,
            None => self.upload + CUDA_START,
        };
        if !self.ledger.try_lock().ok()?.favours_cuda(count, setup) {
            return None;
        }
        if self.cuda.get().is_none() {
            // If another thread was first, its copy serves as well.
            let _ = self.cuda.set(Card::open().and_then(|_| upload(&self.cpu)).ok());
        }
        self.cuda.get()?.as_ref()
    }

    fn record(&self, count: usize, start: Instant, update: impl FnOnce(&mut Ledger, f64)) {
        if count >= TELLING
            && let Ok(mut ledger) = self.ledger.try_lock()
        {
            update(&mut ledger, start.elapsed().as_secs_f64() / count as f64);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const FRESH: Ledger = Ledger { cpu_point: 100e-9, cuda_point: 4e-9, forgone: 0.0 };

    #[test]
    fn one_call_starts_cuda_only_if_it_repays_the_start() {
        assert!(!FRESH.clone().favours_cuda(1_000_000, CUDA_START));
        assert!(FRESH.clone().favours_cuda(10_000_000, CUDA_START));
    }

    #[test]
    fn a_stream_of_chunks_moves_to_cuda_and_small_calls_never_do() {
        let mut ledger = FRESH;
        let first_on_cuda = (0..100).position(|_| ledger.favours_cuda(1_000_000, CUDA_START));
        assert_eq!(first_on_cuda, Some(5));
        assert!(!ledger.favours_cuda(100, 0.0));
    }
}
