//! One folder for each task: its options, algorithm, file job and report page.

pub mod align;
pub mod change;
pub mod compare;
pub mod convert;
pub mod declared;
pub mod distance;
pub mod filter;
pub mod neighbors;
pub mod normals;
pub mod render;
pub mod sdf;
pub mod surface;
pub mod thickness;

/// The names of most jobs' inputs, in a warning.
const NAMES: [&str; 2] = ["the cloud", "the reference"];
