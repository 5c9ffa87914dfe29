//! A triangle mesh: its geometry in `surface`, its `topology`, and the signs that follow from both.

pub(crate) mod contact;
pub mod insert;
pub mod sign;
pub mod surface;
pub(crate) mod topology;
pub mod winding;
