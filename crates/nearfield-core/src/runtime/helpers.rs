//! A loop of the calling thread, which workers join if they get a core in time.
//!
//! After each of PyTorch's operators its threads spin on every core for some milliseconds. A short
//! call that waited for a pool would wait that long.

use std::any::Any;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex, PoisonError, RwLock};

use super::cancel::poll;
use super::shortage::{self, Shortage};
use super::threads::Threads;

type Work<'a> = &'a (dyn Fn(usize) + Sync);

struct Loop {
    next: AtomicUsize,
    count: usize,
    /// A helper holds the lock while it works. `None` once the loop is over.
    work: RwLock<Option<Work<'static>>>,
    panic: Mutex<Option<Box<dyn Any + Send>>>,
}

impl Loop {
    fn take(&self) -> Option<usize> {
        Some(self.next.fetch_add(1, Relaxed)).filter(|&task| task < self.count)
    }

    fn help(&self) {
        let Ok(held) = self.work.try_read() else { return };
        let Some(work) = *held else { return };
        let all = || std::iter::from_fn(|| self.take()).for_each(work);
        if let Err(panic) = catch_unwind(AssertUnwindSafe(all)) {
            *self.panic.lock().unwrap_or_else(PoisonError::into_inner) = Some(panic);
        }
    }
}

/// Waits for the helpers that are at work, and sends the others away.
struct End<'a>(&'a Loop);

impl Drop for End<'_> {
    fn drop(&mut self) {
        self.0.next.store(self.0.count, Relaxed);
        *self.0.work.write().unwrap_or_else(PoisonError::into_inner) = None;
    }
}

impl Threads {
    /// Does `count` short tasks, which must start no parallel work of their own.
    pub fn with_helpers(self, count: usize, work: Work<'_>) -> Result<(), Shortage> {
        // SAFETY: `End` takes it back before this returns or unwinds.
        let lent = unsafe { std::mem::transmute::<Work<'_>, Work<'static>>(work) };
        let tasks =
            Arc::new(Loop { next: 0.into(), count, work: Some(lent).into(), panic: None.into() });
        shortage::catch(|| {
            let end = End(&tasks);
            if count > 1 {
                let helper = tasks.clone();
                self.spawn(count.min(self.count()) - 1, move || helper.help())?;
            }
            while let Some(task) = tasks.take() {
                poll();
                work(task);
            }
            drop(end);
            let panic = tasks.panic.lock().unwrap_or_else(PoisonError::into_inner).take();
            panic.map_or(Ok(()), |panic| resume_unwind(panic))
        })?
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_task_is_done_once_and_a_failure_reaches_the_caller() {
        let threads = Threads(std::num::NonZeroUsize::new(4));
        let done: Vec<_> = (0..5000).map(|_| AtomicUsize::new(0)).collect();
        threads.with_helpers(done.len(), &|task| _ = done[task].fetch_add(1, Relaxed)).unwrap();
        assert!(done.iter().all(|times| times.load(Relaxed) == 1));
        let failing = |task| {
            if task == 4000 {
                Shortage("no room".into()).raise()
            }
        };
        assert_eq!(threads.with_helpers(5000, &failing).unwrap_err().0, "no room");
    }
}
