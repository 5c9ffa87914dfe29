//! Threads, memory, cancellation and the driver lock. Nothing here changes an answer.

pub mod cancel;
pub mod driver_lock;
pub mod memory;
pub mod parallel;
pub mod progress;
pub mod threads;
