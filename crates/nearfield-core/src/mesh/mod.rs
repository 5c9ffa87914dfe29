//! Triangle meshes: a [`surface`], its topology, [`sign`]s and [`winding`] numbers,
//! self-intersections, and the [`insert`]ion of points.

pub(crate) mod contact;
pub mod insert;
pub mod parts;
pub(crate) mod peaks;
pub mod sign;
pub mod surface;
pub(crate) mod topology;
pub mod winding;

pub(crate) use sign::{SignMethod, Signer};
pub(crate) use surface::{Need, Surface};
pub(crate) use topology::{Edge, NONE, Stitched, Weight, segment};
pub(crate) use winding::{Goal, Question, SOLIDS, Winding};
