//! Neighbours in a cloud.

pub mod backends;
mod cases;
mod periodic;
mod random;

modules!(periodic, cases, random);
