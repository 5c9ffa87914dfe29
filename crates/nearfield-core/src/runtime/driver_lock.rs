//! Keeps other threads out of the GPU drivers while a Vulkan device is opened or closed.
//!
//! NVIDIA's driver (580, at least) takes two locks in one order to open a device that traces rays,
//! and in the other to allocate CUDA memory or to compile a pipeline. Both threads then hang.
//!
//! A [`Shared`] hold waits only for a thread that is inside [`exclusive`], or briefly for one that
//! wants to be: a holder may be waiting for a worker that needs a hold too. It is made of atomics,
//! as a forked child would wait in vain for a mutex.

use std::cell::Cell;
use std::marker::PhantomData;
use std::sync::atomic::{AtomicU32, AtomicUsize, Ordering::SeqCst};
use std::time::{Duration, Instant};

/// How long a new shared hold gives way to a thread that waits for the exclusive one.
const GIVE_WAY: Duration = Duration::from_secs(1);
/// How long that thread waits before it fails.
const TIMEOUT: Duration = Duration::from_secs(120);
const RETRY: Duration = Duration::from_millis(1);

/// The threads that have a shared hold, and those that wait for the exclusive one.
static HOLDERS: AtomicUsize = AtomicUsize::new(0);
static WAITING: AtomicUsize = AtomicUsize::new(0);
/// The process that has the exclusive hold, or zero. A forked child disregards its parent's.
static EXCLUSIVE: AtomicU32 = AtomicU32::new(0);

thread_local! {
    static DEPTH: Cell<usize> = const { Cell::new(0) };
}

fn join_holders(give_way: Duration) {
    let mut start = None;
    loop {
        let gives_way =
            WAITING.load(SeqCst) > 0 && start.get_or_insert_with(Instant::now).elapsed() < give_way;
        if !gives_way {
            HOLDERS.fetch_add(1, SeqCst);
            let owner = EXCLUSIVE.load(SeqCst);
            if owner == 0 || owner != std::process::id() {
                return;
            }
            HOLDERS.fetch_sub(1, SeqCst);
        }
        std::thread::sleep(RETRY);
    }
}

/// Held while a thread calls a driver. Any number of threads may have any number.
pub struct Shared(PhantomData<*const ()>);

impl Shared {
    /// Waits while a device is opened or closed.
    pub fn take() -> Self {
        if DEPTH.replace(DEPTH.get() + 1) == 0 {
            join_holders(GIVE_WAY);
        }
        Self(PhantomData)
    }
}

impl Drop for Shared {
    fn drop(&mut self) {
        if DEPTH.replace(DEPTH.get() - 1) == 1 {
            HOLDERS.fetch_sub(1, SeqCst);
        }
    }
}

/// Runs `work`, which must not unwind, once no other thread has a hold. If the drivers are never
/// free, it is not run and this gives `None`.
pub fn exclusive<R>(work: impl FnOnce() -> R) -> Option<R> {
    exclusive_within(TIMEOUT, work)
}

fn exclusive_within<R>(timeout: Duration, work: impl FnOnce() -> R) -> Option<R> {
    // This thread is in no driver while it waits, and two that kept their holds would deadlock.
    let has_hold = DEPTH.get() > 0;
    HOLDERS.fetch_sub(has_hold.into(), SeqCst);
    WAITING.fetch_add(1, SeqCst);
    let process = std::process::id();
    let start = Instant::now();
    let outcome = loop {
        if EXCLUSIVE.swap(process, SeqCst) != process {
            if HOLDERS.load(SeqCst) == 0 {
                let outcome = work();
                EXCLUSIVE.store(0, SeqCst);
                break Some(outcome);
            }
            EXCLUSIVE.store(0, SeqCst);
        }
        if start.elapsed() > timeout {
            break None;
        }
        std::thread::sleep(RETRY);
    };
    WAITING.fetch_sub(1, SeqCst);
    if has_hold {
        join_holders(Duration::ZERO);
    }
    outcome
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::AtomicBool;

    use super::*;

    #[test]
    fn no_thread_is_in_a_driver_while_one_has_the_exclusive_hold() {
        let (busy, is_over) = (AtomicUsize::new(0), AtomicBool::new(false));
        let call = || {
            while !is_over.load(SeqCst) {
                let _outer = Shared::take();
                busy.fetch_add(1, SeqCst);
                drop(Shared::take());
                std::thread::yield_now();
                busy.fetch_sub(1, SeqCst);
            }
        };
        let met = std::thread::scope(|scope| {
            let _callers = [(); 3].map(|()| scope.spawn(call));
            let look = |_| {
                std::thread::sleep(Duration::from_millis(2));
                let _own = Shared::take();
                exclusive(|| (0..1000).map(|_| busy.load(SeqCst)).sum::<usize>()).unwrap()
            };
            let met: usize = (0..50).map(look).sum();
            is_over.store(true, SeqCst);
            met
        });
        assert_eq!(met, 0);

        let _held = Shared::take();
        let other = std::thread::spawn(|| exclusive_within(Duration::from_millis(20), || ()));
        assert_eq!(other.join().unwrap(), None);
    }
}
