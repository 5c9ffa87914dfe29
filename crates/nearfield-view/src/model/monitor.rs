//! The link between a piece of work and whoever waits for it.

use std::ops::ControlFlow;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};

use nearfield::Progress;

/// Carries progress out of a piece of work, and a cancel into it. Clones share both.
#[derive(Clone, Default)]
pub struct Monitor {
    is_cancelled: Arc<AtomicBool>,
    share_bits: Arc<AtomicU64>,
}

impl Monitor {
    /// Asks the work to stop.
    pub fn cancel(&self) {
        self.is_cancelled.store(true, Relaxed);
    }

    /// Whether it was asked to.
    pub fn is_cancelled(&self) -> bool {
        self.is_cancelled.load(Relaxed)
    }

    /// The share of the work that is done, from 0 to 1.
    pub fn share(&self) -> f64 {
        f64::from_bits(self.share_bits.load(Relaxed))
    }

    /// A progress callback for the library.
    pub(super) fn callback(&self) -> impl FnMut(Progress) -> ControlFlow<()> + Send + 'static {
        let monitor = self.clone();
        move |progress| {
            monitor.share_bits.store(progress.share.to_bits(), Relaxed);
            if monitor.is_cancelled() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
        }
    }
}
