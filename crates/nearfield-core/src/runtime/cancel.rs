//! Lets one thread of the process, such as Python's main one, stop its own calls in mid-work.
//!
//! That thread has worker pools of its own, and asks its listener while it waits for them. A stop
//! unwinds from the next [`checkpoint`] of each task, so no loop needs a way to fail, and what was
//! half built is dropped. The work of other threads goes on.

use std::cell::Cell;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};

use rayon::prelude::*;

/// The time between two questions to the listener, each of which may have to wait for a lock.
pub(crate) const INTERVAL: Duration = Duration::from_millis(50);

static STOPPING: AtomicBool = AtomicBool::new(false);

/// Whether to stop, and when that was last asked.
type Listener = (fn() -> bool, Instant);

thread_local! {
    static LISTENER: Cell<Option<Listener>> = const { Cell::new(None) };
    /// Whether this is the listening thread, or one of its workers.
    static HEEDS: Cell<bool> = const { Cell::new(false) };
}

/// What a stop unwinds with.
struct Stopped;

/// Runs `work`, and gives `None` if `should_stop` has said so meanwhile. Only one thread may use
/// this, and only in a program that unwinds on a panic.
pub fn listening<R>(should_stop: fn() -> bool, work: impl FnOnce() -> R) -> Option<R> {
    // A call that the listener itself makes must not queue behind the one that it may stop.
    let listens = !HEEDS.get();
    let listener = listens.then(|| (should_stop, Instant::now()));
    let outer = (LISTENER.replace(listener), HEEDS.replace(listens));
    if listens {
        // A fork may have come in the middle of a stop.
        STOPPING.store(false, Relaxed);
    }
    let outcome = catch_unwind(AssertUnwindSafe(work));
    let has_stopped = listens && STOPPING.swap(false, Relaxed);
    LISTENER.set(outer.0);
    HEEDS.set(outer.1);
    match outcome {
        Err(panic) if !panic.is::<Stopped>() => resume_unwind(panic),
        outcome => outcome.ok().filter(|_| !has_stopped),
    }
}

/// Ends a task of a call that is being stopped. It costs one load, and no lock may be held.
#[inline(always)]
pub fn checkpoint() {
    if STOPPING.load(Relaxed) {
        unwind_if_heeding();
    }
}

#[cold]
#[inline(never)]
fn unwind_if_heeding() {
    if HEEDS.get() {
        resume_unwind(Box::new(Stopped));
    }
}

/// For a parallel loop over very many items.
pub trait Stoppable: IndexedParallelIterator {
    /// Puts a checkpoint before each item. A task that ends at once has its thread steal and split
    /// the next, until each item unwinds on its own, so this also bounds the number of tasks.
    fn stoppable(self) -> impl IndexedParallelIterator<Item = Self::Item> {
        let least = self.len() / 4096;
        self.with_min_len(least).inspect(|_| checkpoint())
    }
}

impl<I: IndexedParallelIterator> Stoppable for I {}

/// A checkpoint for work that the listening thread may be doing itself.
pub fn pause() {
    ask();
    checkpoint();
}

/// Asks this thread's listener, if it has one and it is time.
pub(crate) fn ask() {
    if let Some((should_stop, asked)) = LISTENER.get()
        && asked.elapsed() >= INTERVAL
        && !STOPPING.load(Relaxed)
    {
        STOPPING.store(should_stop(), Relaxed);
        LISTENER.set(Some((should_stop, Instant::now())));
    }
}

pub(crate) fn is_listening() -> bool {
    LISTENER.get().is_some()
}

/// Whether the work of this thread can be stopped.
pub fn heeds() -> bool {
    HEEDS.get()
}

pub(crate) fn start_worker(heeds: bool) {
    HEEDS.set(heeds);
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::runtime::threads::Threads;

    #[test]
    fn a_stop_ends_the_listeners_tasks_and_no_others() {
        let (threads, is_over) = (Threads::default(), AtomicBool::new(false));
        let spin = || {
            (0..8).into_par_iter().for_each(|_| {
                while !is_over.load(Relaxed) {
                    checkpoint();
                    std::thread::yield_now();
                }
            });
        };
        std::thread::scope(|scope| {
            let other = scope.spawn(|| threads.run(spin));
            let nested = || threads.run(|| threads.run(spin));
            assert!(listening(|| true, nested).is_none());
            is_over.store(true, Relaxed);
            assert!(other.join().is_ok());
        });
        assert_eq!(listening(|| false, || threads.run(|| 7).unwrap()), Some(7));
        let failing = || listening(|| false, || threads.run(|| resume_unwind(Box::new(3))));
        assert_eq!(catch_unwind(failing).err().unwrap().downcast_ref(), Some(&3));
    }
}
