//! Ray casts and winding numbers for batches, on the ray BVH.
//!
//! Oriented boxes pay for distances, but make rays about twice as slow as a narrower SAH BVH of
//! axis-aligned boxes. The ray BVH is built on first use.

mod cast;
mod local_ray;
mod traversal;
mod winding;

pub use crate::bvh::ray::RayBvh;
pub use cast::first_hits;
pub use winding::winding_numbers;
