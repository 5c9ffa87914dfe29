//! Neighbours in a cloud.

pub mod backends;
mod cases;
mod random;

modules!(cases, random);
