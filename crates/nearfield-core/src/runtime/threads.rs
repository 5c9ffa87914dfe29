//! Thread pools that survive `fork`.
//!
//! A forked child inherits a pool but not its threads, so pools are kept by process id.

use std::cell::Cell;
use std::fmt::Display;
use std::num::NonZeroUsize;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Condvar, Mutex, PoisonError, RwLock};
use std::thread::{Builder, JoinHandle};

use rayon::{ThreadPool, ThreadPoolBuilder};

use super::cancel::{self, Flag, POLL_INTERVAL};
use super::limits::{has_room_for_threads, is_limited};
use super::parallel::is_serial;
use super::progress::Scopes;
use super::shortage::{self, IS_CAUGHT, Shortage};
use crate::backend::DeviceError;

/// A parent's pool is never dropped, as that would wait for absent threads.
static POOLS: RwLock<Vec<Arc<Pool>>> = RwLock::new(Vec::new());

/// The cores that the system last reported, or zero. Asking takes as long as a small call.
static CORES: AtomicUsize = AtomicUsize::new(0);

fn count_cores() -> usize {
    let cores = std::thread::available_parallelism().map_or(1, NonZeroUsize::get);
    CORES.store(cores, SeqCst);
    cores
}

thread_local! {
    /// On a worker, the setting that its pool was made for.
    static OWN_POOL: Cell<Option<Threads>> = const { Cell::new(None) };
}

struct Pool {
    process: u32,
    threads: Threads,
    /// A cancellable pool serves one call at a time, and the others any number.
    cancel: Option<Flag>,
    is_leased: AtomicBool,
    workers: ThreadPool,
    handles: Vec<JoinHandle<()>>,
}

/// Frees a cancellable pool for the next call.
struct Lease<'a>(&'a AtomicBool, &'a Flag);

impl Drop for Lease<'_> {
    fn drop(&mut self) {
        self.1.set(false);
        self.0.store(false, SeqCst);
    }
}

/// Whether a call's work has ended. A channel would leave a thread handle on C's main thread, which
/// leak checkers report.
#[derive(Default)]
struct Done(Mutex<bool>, Condvar);

impl Done {
    /// Waits until the work has ended, or it is time to poll.
    fn wait(&self) -> bool {
        let is_done = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let waited = self.1.wait_timeout_while(is_done, POLL_INTERVAL, |is_done| !*is_done);
        *waited.unwrap_or_else(PoisonError::into_inner).0
    }
}

/// Sets a [`Done`] when the work ends or unwinds.
struct Signal<'a>(&'a Done);

impl Drop for Signal<'_> {
    fn drop(&mut self) {
        *self.0.0.lock().unwrap_or_else(PoisonError::into_inner) = true;
        self.0.1.notify_one();
    }
}

/// How many threads to use; the default is one for each core.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Threads(pub Option<NonZeroUsize>);

impl Threads {
    /// The number of threads. More than eight a core could only exhaust the system.
    pub fn count(self) -> usize {
        if let Some(pool) = self.kept_pool(|_| true) {
            return pool.handles.len();
        }
        self.count_for(NonZeroUsize::new(CORES.load(SeqCst)).map_or_else(count_cores, usize::from))
    }

    fn count_for(self, cores: usize) -> usize {
        self.0.map_or(cores, |asked| asked.get().min(8 * cores))
    }

    /// Runs `work` with its parallel iterators on these threads. It fails if they cannot start, or
    /// if the work raises a [`Shortage`].
    pub fn run<R: Send>(self, work: impl FnOnce() -> R + Send) -> Result<R, DeviceError> {
        let mut work = Some(work);
        let mut result = None;
        self.run_caught(&mut || result = work.take().map(|work| work()))?;
        Ok(result.expect("work that does not unwind has a result"))
    }

    fn run_caught(self, work: &mut (dyn FnMut() + Send)) -> Result<(), Shortage> {
        shortage::catch(|| self.run_dyn(work))?
    }

    fn run_dyn(self, work: &mut (dyn FnMut() + Send)) -> Result<(), Shortage> {
        if is_serial() {
            work();
            return Ok(());
        }
        let is_cancellable = cancel::is_cancellable();
        let mut scopes = Scopes::take();
        if OWN_POOL.get() == Some(self) && !scopes.has_canceller() {
            work();
            return Ok(());
        }
        let pool = self.pool(is_cancellable)?;
        let Some(flag) = &pool.cancel else {
            pool.workers.install(work);
            return Ok(());
        };
        let _lease = Lease(&pool.is_leased, flag);
        let mut is_cancelled = || scopes.poll() || cancel::is_cancelled_worker();
        let done = Done::default();
        pool.workers.in_place_scope(|scope| {
            scope.spawn(|_| {
                let _signal = Signal(&done);
                work();
            });
            while !done.wait() {
                flag.set(is_cancelled());
            }
        });
        if is_cancelled() {
            cancel::unwind();
        }
        Ok(())
    }

    /// Has so many workers run `work` when they can, and waits for none.
    pub(super) fn spawn(
        self,
        workers: usize,
        work: impl Fn() + Clone + Send + 'static,
    ) -> Result<(), Shortage> {
        if workers > 0 {
            let pool = self.pool(false)?;
            (0..workers).for_each(|_| pool.workers.spawn(work.clone()));
        }
        Ok(())
    }

    /// Ends the pools that nothing is using, and waits for their threads.
    pub fn stop_idle() {
        let Ok(mut pools) = POOLS.try_write() else { return };
        let is_idle = |pool: &mut Arc<Pool>| {
            pool.process == std::process::id() && Arc::strong_count(pool) == 1
        };
        let idle: Vec<Pool> = pools.extract_if(.., is_idle).filter_map(Arc::into_inner).collect();
        drop(pools);
        for Pool { workers, handles, .. } in idle {
            drop(workers);
            handles.into_iter().for_each(|handle| drop(handle.join()));
        }
    }

    /// Never waits for the lock: its holder may be a thread of the parent process.
    fn kept_pool(self, suits: impl Fn(&Pool) -> bool) -> Option<Arc<Pool>> {
        let process = std::process::id();
        let pools = POOLS.try_read().ok()?;
        pools
            .iter()
            .find(|pool| pool.process == process && pool.threads == self && suits(pool))
            .cloned()
    }

    /// A cancellable pool comes leased.
    fn pool(self, is_cancellable: bool) -> Result<Arc<Pool>, Shortage> {
        let suits = |pool: &Pool| match pool.cancel {
            Some(_) => is_cancellable && !pool.is_leased.swap(true, SeqCst),
            None => !is_cancellable,
        };
        if let Some(pool) = self.kept_pool(suits) {
            return Ok(pool);
        }
        let sibling = self.kept_pool(|_| true);
        let mut count =
            sibling.map_or_else(|| self.count_for(count_cores()), |pool| pool.handles.len());
        // Under a limit on memory, the default leaves most of it to the data.
        while self.0.is_none() && count > 1 && !has_room_for_threads(8 * count) {
            count /= 2;
        }
        admit(count)?;
        let cancel = is_cancellable.then(Flag::default);
        let workers_flag = cancel.clone();
        let mut handles = Vec::new();
        let workers = ThreadPoolBuilder::new()
            .num_threads(count)
            .start_handler(move |_| {
                OWN_POOL.set(Some(self));
                IS_CAUGHT.set(true);
                workers_flag.iter().for_each(Flag::adopt_worker);
            })
            .spawn_handler(|worker| {
                let thread = Builder::new().name(format!("nearfield-{}", worker.index()));
                thread.spawn(|| worker.run()).map(|handle| handles.push(handle))
            })
            .build()
            .map_err(refused)?;
        if is_limited() {
            // A thread that starts once the work has taken the memory would end the process.
            workers.broadcast(|_| ());
        }
        let pool = Arc::new(Pool {
            process: std::process::id(),
            threads: self,
            cancel,
            is_leased: is_cancellable.into(),
            workers,
            handles,
        });
        if let Ok(mut pools) = POOLS.try_write() {
            pools.push(pool.clone());
        }
        Ok(pool)
    }
}

/// Fails unless there is room for this many more threads.
pub fn admit(count: usize) -> Result<(), Shortage> {
    let no_room = || cannot_start("too little memory is free for their stacks");
    has_room_for_threads(count).then_some(()).ok_or_else(no_room)
}

/// The error for a thread that the system has refused.
pub fn refused(error: impl Display) -> Shortage {
    cannot_start(format_args!("a limit on memory or on processes is reached ({error})"))
}

fn cannot_start(cause: impl Display) -> Shortage {
    Shortage(format!("cannot start threads: {cause}; choose fewer threads"))
}
