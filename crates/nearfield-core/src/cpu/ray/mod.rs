//! Batches of rays, on a BVH of their own.
//!
//! Oriented boxes pay for distances, but make rays about twice as slow as a narrower BVH
//! of axis-aligned boxes that is split by surface area. That one is built on first use.

mod cast;
mod local_ray;
mod traversal;
mod winding;

pub use crate::bvh::ray::RayBvh;
pub use cast::first_hits;
pub use winding::winding_numbers;
