//! The link between a piece of work and whoever waits for it.

use std::ops::ControlFlow;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};

use nearfield::Progress;

/// Carries progress out of a piece of work, and a cancel into it. Clones share both.
#[derive(Clone, Default)]
pub struct Watch {
    is_cancelled: Arc<AtomicBool>,
    share_bits: Arc<AtomicU64>,
}

impl Watch {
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
    pub(super) fn listener(&self) -> impl FnMut(Progress) -> ControlFlow<()> + Send + 'static {
        let watch = self.clone();
        move |progress| {
            watch.share_bits.store(progress.share.to_bits(), Relaxed);
            if watch.is_cancelled() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
        }
    }
}
