//! Keeps other threads out of the GPU drivers while a Vulkan device is opened or closed.
//!
//! NVIDIA's driver (580, at least) takes two locks in one order to open a device that traces rays,
//! and in the other to allocate CUDA memory or to compile a pipeline. Both threads then hang.
//!
//! Every wait has an end, as a thread that is waited for may be gone after a fork, or may itself be
//! waiting for a worker that wants to come in.

use std::cell::Cell;
use std::marker::PhantomData;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::time::{Duration, Instant};

/// How long a thread gives way to one that wants to be alone, and how long any waits at all.
const COURTESY: Duration = Duration::from_secs(1);
const PATIENCE: Duration = Duration::from_secs(20);

/// The threads that are in a driver, and those that want to be alone there.
static INSIDE: AtomicUsize = AtomicUsize::new(0);
static WAITING: AtomicUsize = AtomicUsize::new(0);
static IS_SHUT: AtomicBool = AtomicBool::new(false);

thread_local! {
    static DEPTH: Cell<usize> = const { Cell::new(0) };
}

/// Tries `attempt` until it succeeds, and tells it how long that has taken.
fn retry(mut attempt: impl FnMut(Duration) -> bool) {
    if !attempt(Duration::ZERO) {
        let start = Instant::now();
        while !attempt(start.elapsed()) {
            std::thread::sleep(Duration::from_millis(1));
        }
    }
}

/// Held while a thread calls a driver. Any number of threads may have any number.
pub struct Pass(PhantomData<*const ()>);

impl Pass {
    /// Waits while a device is opened or closed.
    pub fn take() -> Self {
        if DEPTH.replace(DEPTH.get() + 1) == 0 {
            retry(|waited| {
                if WAITING.load(SeqCst) > 0 && waited < COURTESY {
                    return false;
                }
                INSIDE.fetch_add(1, SeqCst);
                let is_in = !IS_SHUT.load(SeqCst) || waited > PATIENCE;
                INSIDE.fetch_sub(usize::from(!is_in), SeqCst);
                is_in
            });
        }
        Self(PhantomData)
    }
}

impl Drop for Pass {
    fn drop(&mut self) {
        if DEPTH.replace(DEPTH.get() - 1) == 1 {
            INSIDE.fetch_sub(1, SeqCst);
        }
    }
}

/// Runs `work`, which must not unwind, once no other thread has a [`Pass`].
pub fn alone<R>(work: impl FnOnce() -> R) -> R {
    WAITING.fetch_add(1, SeqCst);
    retry(|waited| {
        let has_shut = !IS_SHUT.swap(true, SeqCst);
        let is_alone = has_shut && INSIDE.load(SeqCst) == DEPTH.get().min(1);
        if has_shut && !is_alone && waited <= PATIENCE {
            IS_SHUT.store(false, SeqCst);
        }
        is_alone || waited > PATIENCE
    });
    let outcome = work();
    IS_SHUT.store(false, SeqCst);
    WAITING.fetch_sub(1, SeqCst);
    outcome
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_thread_is_in_a_driver_while_one_is_alone() {
        let (busy, is_over) = (AtomicUsize::new(0), AtomicBool::new(false));
        let call = || {
            while !is_over.load(SeqCst) {
                let _outer = Pass::take();
                busy.fetch_add(1, SeqCst);
                drop(Pass::take());
                std::thread::yield_now();
                busy.fetch_sub(1, SeqCst);
            }
        };
        let met = std::thread::scope(|scope| {
            let _callers = [(); 3].map(|()| scope.spawn(call));
            let look = |_| {
                std::thread::sleep(Duration::from_millis(2));
                alone(|| (0..1000).map(|_| busy.load(SeqCst)).sum::<usize>())
            };
            let met: usize = (0..50).map(look).sum();
            is_over.store(true, SeqCst);
            met
        });
        assert_eq!(met, 0);
    }
}
