//! The same for neighbours in a cloud.

pub mod backends;
mod cases;
mod random;
