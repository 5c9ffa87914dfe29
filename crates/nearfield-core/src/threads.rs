//! Thread pools that survive `fork`.
//!
//! A forked child inherits a pool but not its threads, so pools are kept by process id.

use std::num::NonZeroUsize;
use std::sync::{Arc, RwLock};

use rayon::{ThreadPool, ThreadPoolBuilder};

use crate::backend::DeviceError;

/// Pools by process id and size. None is ever dropped, as that would wait for absent threads.
static POOLS: RwLock<Vec<(u32, Threads, Arc<ThreadPool>)>> = RwLock::new(Vec::new());

/// How many threads to use; the default is one for each core.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Threads(pub Option<NonZeroUsize>);

impl Threads {
    /// The number of threads. More than eight a core could only exhaust the system.
    pub fn count(self) -> usize {
        let cores = std::thread::available_parallelism().map_or(1, NonZeroUsize::get);
        self.0.map_or(cores, |asked| asked.get().min(8 * cores))
    }

    /// Runs `work` with its parallel iterators on these threads.
    pub fn run<R: Send>(self, work: impl FnOnce() -> R + Send) -> Result<R, DeviceError> {
        Ok(self.pool()?.install(work))
    }

    /// Never waits for the lock: its holder may be a thread of the parent process.
    fn pool(self) -> Result<Arc<ThreadPool>, DeviceError> {
        let process = std::process::id();
        if let Ok(pools) = POOLS.try_read()
            && let Some((.., pool)) = pools.iter().find(|kept| (kept.0, kept.1) == (process, self))
        {
            return Ok(pool.clone());
        }
        let pool = ThreadPoolBuilder::new()
            .num_threads(self.count())
            .thread_name(|index| format!("nearfield-{index}"))
            .build()
            .map(Arc::new)
            .map_err(|error| DeviceError(format!("cpu: cannot start threads: {error}")))?;
        if let Ok(mut pools) = POOLS.try_write() {
            pools.push((process, self, pool.clone()));
        }
        Ok(pool)
    }
}
