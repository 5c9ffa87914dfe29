//! Float64 geometry: the routines that decide every answer.
//!
//! The CUDA kernels and the SIMD versions in `lanes` repeat them operation for operation, so a
//! change here needs the same change there.

pub mod elementary;
pub(crate) mod lanes;
mod motion;
mod plane;
pub mod points;
mod ray;
mod triangle;
pub mod triangle_pair;
mod vector;

pub use motion::Motion;
pub use plane::{LARGEST_FLOAT32_BLUR, LARGEST_TILT, Pca, Plane};
pub use points::Points;
pub use ray::{Ray, crossing};
pub use triangle::{Closest, FACE, FIRST_EDGE, SHORTEST_LENGTH, STRETCH, Triangle};
pub use vector::{Bounds, Vec3};

/// The largest coordinate that counts as finite: the routines form products of four lengths.
pub const LARGEST_COORDINATE: f64 = 1e75;
