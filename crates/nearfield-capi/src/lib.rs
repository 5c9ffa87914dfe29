//! The C interface. `cargo xtask header` turns its items and their comments into
//! `include/nearfield.h`, whose opening in `cbindgen.toml` states what callers must uphold.

// The items have their C names.
#![allow(non_camel_case_types)]

mod array;
mod cancel;
mod cloud;
mod coordinates;
mod file;
mod insertion;
mod mesh;
mod pairs;
mod parts;
mod periodic;
mod status;
mod system;
mod within;
