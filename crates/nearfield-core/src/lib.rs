//! Internal to nearfield: use the `nearfield` crate. Nothing here is a stable interface.
//!
//! A mesh is prepared once as a [`surface::Surface`]. Back ends then answer batches of queries on
//! it: [`brute::BruteForce`] defines the answers, and [`cpu::Cpu`] finds the same ones fast.

#[macro_use]
mod simd;

pub mod backend;
pub mod bvh;
pub mod cloud;
pub mod cpu;
pub mod field;
pub mod geometry;
pub mod mesh;
pub mod picture;
pub mod runtime;
