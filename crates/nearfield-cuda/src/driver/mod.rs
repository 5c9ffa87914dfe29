//! The CUDA driver: devices, memory, streams and launches. Nothing here knows a query.

pub mod arrays;
pub mod gpu;
pub mod memory;
pub mod module;
pub mod nvrtc;
pub mod slices;
pub mod transfer;
