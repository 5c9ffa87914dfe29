//! What is open and how it should look, and the work that turns this into pictures.
//!
//! Nothing here starts a thread. A function that takes a [`Watch`] or reads a file may take long.

mod document;
mod field;
mod item;
mod paint;
mod reading;
mod shot;
mod surface;
mod viewpoint;
mod watch;

pub use document::{Document, Entry};
pub use field::{FieldChoice, Origin, PreparedField};
pub use item::{Item, Kind};
pub use paint::{Paint, Painted, paint_all};
pub use reading::Reading;
pub use shot::{Frame, Look, Quality, Shot, Stage};
pub use surface::{Method, Surface, SurfaceChoice};
pub use viewpoint::Viewpoint;
pub use watch::Watch;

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
