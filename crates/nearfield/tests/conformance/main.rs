//! Holds every back end and SIMD level to the brute force, bit for bit, and the brute force to
//! known answers.
//!
//! CUDA takes part wherever there is a card. With `NEARFIELD_REQUIRE_CUDA` set, its absence fails.

mod backends;
mod cases;
mod cuda;
mod fields;
mod hard_inputs;
mod insertion;
mod inspection;
mod neighbors;
mod random;
mod rays;
mod shapes;
mod signs;
