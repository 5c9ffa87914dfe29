//! One file for each command.

pub mod align;
pub mod change;
pub mod compare;
pub mod convert;
pub mod devices;
pub mod distance;
pub mod filter;
pub mod info;
pub mod neighbors;
pub mod normals;
pub mod render;
pub mod sdf;
pub mod thickness;
pub mod view;
