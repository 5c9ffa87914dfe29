//! Batches of rays, on a tree of their own.
//!
//! Oriented boxes pay for distances, but make rays about twice as slow as a narrower tree
//! of axis-aligned boxes that is split by surface area. That one is built on first use.
//!
//! With u = 2^-24, let a ray start at s and meet a face at v, in local space and by largest
//! coordinate. Rounding s, v and the direction, and the three or four operations of a box test or a
//! projection, move the meeting by less than `12u (s + v)`. Each side adds its share of
//! [`MARGIN`]: boxes and leaves when they are built, and a ray when it starts.

mod build;
mod cast;
mod local_ray;
mod walk;
mod winding;

pub use build::RayTree;
pub use cast::first_hits;
pub use winding::winding_numbers;

const MARGIN: f32 = 8.0 * f32::EPSILON;
