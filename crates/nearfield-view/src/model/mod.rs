//! What is open and how it should look, and the work that turns this into pictures.
//!
//! Nothing here starts a thread. A function that takes a [`Monitor`] or reads a file may take long.

mod document;
mod field;
mod frame;
mod item;
mod monitor;
mod paint;
mod pick;
mod surface;
mod viewpoint;

pub use document::{Document, Entry};
pub use field::{FieldChoice, FieldSource, PreparedField};
pub use frame::{Frame, FrameSpec, Look, Quality, Stage};
pub use item::{Item, Kind};
pub use monitor::Monitor;
pub use paint::{Paint, Painted, paint_all};
pub use pick::Pick;
pub use surface::{Method, Surface, SurfaceChoice};
pub use viewpoint::Viewpoint;

/// An equality that asks only whether two values are the same one, for use behind an `Arc`.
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
