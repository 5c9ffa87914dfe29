//! Threads, memory, cancellation and the driver lock. Nothing here changes an answer.

pub mod cancel;
#[cfg(target_os = "linux")]
mod cgroup;
pub mod driver_lock;
mod helpers;
pub mod limits;
pub mod memory;
pub mod parallel;
pub mod progress;
pub mod shortage;
pub mod threads;

/// What a long or parallel loop needs.
pub(crate) mod prelude {
    pub use super::cancel::{Checkpoints, checkpoint};
    pub use super::memory::*;
    pub use super::parallel::*;
    pub use super::shortage::require;
    pub use super::threads::Threads;
}
