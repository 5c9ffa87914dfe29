//! Internal to nearfield: use the `nearfield` crate. Nothing here is a stable interface.
//!
//! A mesh is prepared once as a [`surface::Surface`]. Back ends then answer batches of queries on
//! it: [`brute::BruteForce`] defines the answers, and [`cpu::Cpu`] finds the same ones fast.

pub mod backend;
pub mod brute;
pub mod cloud;
mod contact;
pub mod contour;
pub mod cpu;
pub mod elementary;
pub mod field;
pub mod fit;
pub mod gate;
pub mod geometry;
pub mod grid;
pub mod insert;
pub mod memory;
pub mod order;
pub mod picture;
pub mod points;
pub mod sign;
pub mod stop;
pub mod surface;
pub mod tally;
pub mod threads;
mod topology;
pub mod tree;
pub mod winding;
