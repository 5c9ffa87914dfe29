//! Batches of rays, on a tree of their own.
//!
//! Oriented boxes pay for distances, but make rays about twice as slow as a narrower tree
//! of axis-aligned boxes that is split by surface area. That one is built on first use.

mod cast;
mod local_ray;
mod traversal;
mod winding;

pub use crate::bvh::ray::RayTree;
pub use cast::first_hits;
pub use winding::winding_numbers;
