//! The public interface, as a Rust user meets it.

mod index;
mod job;
mod statistics;
