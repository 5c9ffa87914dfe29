//! The same for neighbours in a cloud.

mod backends;
mod cases;
mod random;
