//! Thread pools that survive `fork`.
//!
//! A forked child inherits a pool but not its threads, so pools are kept by process id.

use std::num::NonZeroUsize;
use std::sync::mpsc::{RecvTimeoutError, sync_channel};
use std::sync::{Arc, RwLock};
use std::thread::{Builder, JoinHandle};

use rayon::{ThreadPool, ThreadPoolBuilder};

use super::cancel;
use crate::backend::DeviceError;

/// A parent's pool is never dropped, as that would wait for absent threads.
static POOLS: RwLock<Vec<(Purpose, Arc<Pool>)>> = RwLock::new(Vec::new());

#[derive(Clone, Copy, PartialEq)]
struct Purpose {
    process: u32,
    threads: Threads,
    /// Whether it works for the thread that can [`stop`] its calls.
    heeds: bool,
}

struct Pool {
    workers: ThreadPool,
    handles: Vec<JoinHandle<()>>,
}

/// How many threads to use; the default is one for each core.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Threads(pub Option<NonZeroUsize>);

impl Threads {
    /// The number of threads. More than eight a core could only exhaust the system.
    pub fn count(self) -> usize {
        // Asking the system takes as long as a small call.
        if let Some(pool) = self.kept_pool() {
            return pool.handles.len();
        }
        let cores = std::thread::available_parallelism().map_or(1, NonZeroUsize::get);
        self.0.map_or(cores, |asked| asked.get().min(8 * cores))
    }

    /// Runs `work` with its parallel iterators on these threads.
    pub fn run<R: Send>(self, work: impl FnOnce() -> R + Send) -> Result<R, DeviceError> {
        let pool = self.pool()?;
        if !cancel::is_listening() {
            return Ok(pool.workers.install(work));
        }
        let (sender, receiver) = sync_channel(1);
        let done = pool.workers.in_place_scope(|scope| {
            scope.spawn(move |_| drop(sender.send(work())));
            loop {
                match receiver.recv_timeout(cancel::INTERVAL) {
                    Err(RecvTimeoutError::Timeout) => cancel::ask(),
                    received => return received,
                }
            }
        });
        cancel::pause();
        Ok(done.expect("the scope passes on the panic of work that sends nothing"))
    }

    /// Ends the pools that nothing is using, and waits for their threads.
    pub fn stop_idle() {
        let Ok(mut pools) = POOLS.try_write() else { return };
        let is_idle = |kept: &mut (Purpose, _)| {
            kept.0.process == std::process::id() && Arc::strong_count(&kept.1) == 1
        };
        let idle: Vec<Pool> =
            pools.extract_if(.., is_idle).filter_map(|kept| Arc::into_inner(kept.1)).collect();
        drop(pools);
        for Pool { workers, handles } in idle {
            drop(workers);
            handles.into_iter().for_each(|handle| drop(handle.join()));
        }
    }

    fn purpose(self) -> Purpose {
        Purpose { process: std::process::id(), threads: self, heeds: cancel::heeds() }
    }

    /// Never waits for the lock: its holder may be a thread of the parent process.
    fn kept_pool(self) -> Option<Arc<Pool>> {
        let (purpose, pools) = (self.purpose(), POOLS.try_read().ok()?);
        pools.iter().find(|kept| kept.0 == purpose).map(|kept| kept.1.clone())
    }

    fn pool(self) -> Result<Arc<Pool>, DeviceError> {
        if let Some(pool) = self.kept_pool() {
            return Ok(pool);
        }
        let purpose = self.purpose();
        let mut handles = Vec::new();
        let workers = ThreadPoolBuilder::new()
            .num_threads(self.count())
            .start_handler(move |_| cancel::start_worker(purpose.heeds))
            .spawn_handler(|worker| {
                let thread = Builder::new().name(format!("nearfield-{}", worker.index()));
                thread.spawn(|| worker.run()).map(|handle| handles.push(handle))
            })
            .build()
            .map_err(|error| DeviceError(format!("cpu: cannot start threads: {error}")))?;
        let pool = Arc::new(Pool { workers, handles });
        if let Ok(mut pools) = POOLS.try_write() {
            pools.push((purpose, pool.clone()));
        }
        Ok(pool)
    }
}
