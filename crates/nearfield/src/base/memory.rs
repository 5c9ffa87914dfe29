//! Refuses work that would not fit in memory, which would otherwise end the process.

use std::fmt::Arguments;

use nearfield_core::runtime::shortage::{self, Shortage};
pub use nearfield_core::runtime::shortage::{describe, grow, push};

use super::Error;

/// Whether there is room for `bytes`. The error says `what` needs how much, and gives `advice`.
#[inline]
pub fn admit(bytes: u128, what: Arguments<'_>, advice: &str) -> Result<(), Error> {
    shortage::admit(bytes, what)
        .map_err(|Shortage(cause)| Error::Memory(format!("{cause}; {advice}")))
}

/// Checks the room for the working arrays of a step, which takes up to `bytes_each` for each of
/// `count` things. A shortage unwinds to the job, or to the nearest [`within_memory`].
pub fn require_for(count: usize, bytes_each: usize, things: &str) {
    let bytes = count.saturating_mul(bytes_each);
    shortage::require(bytes, format_args!("the working arrays of {count} {things}"));
}

/// Room for `len` rows of a result, if that many `copies` of it fit in memory.
pub fn rows<T>(len: usize, copies: usize) -> Result<Vec<T>, Error> {
    let bytes = len as u128 * (copies * size_of::<T>()) as u128;
    admit(bytes, format_args!("the results of {len} points"), "work in parts")?;
    within_memory(|| Ok(nearfield_core::runtime::memory::large_vec(len)))
}

/// Runs `work`, and gives [`Error::Memory`] where a method that returns no `Result` would panic for
/// lack of memory. [`cancellable`](crate::cancellable) and every job do the same.
///
/// ```
/// let mesh = nearfield::MeshIndex::new(&[[0.0; 3], [1.0, 0.0, 0.0], [0.0, 1.0, 0.0]], &[[0, 1, 2]])?;
/// let description = nearfield::within_memory(|| Ok(mesh.description()))?;
/// assert_eq!(description.area, 0.5);
/// # Ok::<(), nearfield::Error>(())
/// ```
#[inline]
pub fn within_memory<R>(work: impl FnOnce() -> Result<R, Error>) -> Result<R, Error> {
    shortage::catch(work)?
}
