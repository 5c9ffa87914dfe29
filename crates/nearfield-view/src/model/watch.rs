//! The link between a piece of work and whoever waits for it.

use std::cell::RefCell;
use std::ops::ControlFlow;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};

use nearfield::Progress;

thread_local! {
    static CURRENT: RefCell<Watch> = RefCell::default();
}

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

    /// Makes it the watch of all that this thread does.
    pub fn attach(&self) {
        CURRENT.set(self.clone());
    }

    /// A progress callback for the library.
    pub(super) fn listener(&self) -> impl FnMut(Progress) -> ControlFlow<()> + Send + 'static {
        let watch = self.clone();
        move |progress| {
            watch.share_bits.store(progress.share.to_bits(), Relaxed);
            watch.verdict()
        }
    }

    /// A callback for a sampler that serves many pieces of work: it heeds the one that calls it.
    pub(super) fn heed_caller(_: Progress) -> ControlFlow<()> {
        CURRENT.with_borrow(Self::verdict)
    }

    fn verdict(&self) -> ControlFlow<()> {
        if self.is_cancelled() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    }
}
