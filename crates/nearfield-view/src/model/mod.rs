//! What is open and how it should look, and the work that turns this into pictures.
//!
//! Nothing here starts a thread. A function that takes a [`Monitor`] or reads a file may take long.

mod document;
mod field;
mod frame;
mod item;
mod paint;
mod surface;
mod viewpoint;

use std::ops::ControlFlow;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};

use nearfield::Progress;

pub use document::{Document, Entry};
pub use field::{FieldChoice, FieldSource, PreparedField};
pub use frame::{Frame, FrameSpec, Look, Pick, Quality, Stage};
pub use item::{Item, Kind};
pub use paint::{Paint, Painted, paint_all};
pub use surface::{Method, Surface, SurfaceChoice};
pub use viewpoint::Viewpoint;

/// Equality by address, for use behind an `Arc`.
macro_rules! equal_by_identity {
    ($type:ty) => {
        impl PartialEq for $type {
            fn eq(&self, other: &Self) -> bool {
                std::ptr::eq(self, other)
            }
        }
    };
}
use equal_by_identity;

/// The progress of a piece of work, and its cancellation flag. Clones share both.
#[derive(Clone, Default)]
pub struct Monitor {
    is_cancelled: Arc<AtomicBool>,
    share_bits: Arc<AtomicU64>,
}

impl Monitor {
    /// Cancels the work.
    pub fn cancel(&self) {
        self.is_cancelled.store(true, Relaxed);
    }

    /// Whether the work has been cancelled.
    pub fn is_cancelled(&self) -> bool {
        self.is_cancelled.load(Relaxed)
    }

    /// The share of the work that is done, from 0 to 1.
    pub fn share(&self) -> f64 {
        f64::from_bits(self.share_bits.load(Relaxed))
    }

    /// A progress callback for the library.
    fn callback(&self) -> impl FnMut(Progress) -> ControlFlow<()> + Send + 'static {
        let monitor = self.clone();
        move |progress| {
            monitor.share_bits.store(progress.share.to_bits(), Relaxed);
            if monitor.is_cancelled() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
        }
    }
}
