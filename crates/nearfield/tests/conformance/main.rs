//! Holds every back end and SIMD level to the brute force, bit for bit, and the brute force to
//! known answers.
//!
//! CUDA and Vulkan take part wherever they can be used. With `NEARFIELD_REQUIRE_CUDA` or
//! `NEARFIELD_REQUIRE_VULKAN` set, the absence of that one fails.

mod backends;
mod cases;
mod cuda;
mod damage;
mod fields;
mod hard_inputs;
mod insertion;
mod inspection;
mod neighbors;
mod pieces;
mod random;
mod rays;
mod shapes;
mod signs;
mod topology;
mod vulkan;
