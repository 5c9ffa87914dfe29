//! Triangle meshes: a [`surface`], its topology, [`sign`]s and [`winding`] numbers,
//! self-intersections, and the [`insert`]ion of points.

pub(crate) mod contact;
pub mod insert;
pub mod sign;
pub mod surface;
pub(crate) mod topology;
pub mod winding;
