//! Cancellation of any call.

use nearfield_core::runtime::cancel;

use super::Error;

/// Runs `work`, and cancels whichever of this crate's calls it is in once `should_cancel` says so.
///
/// `should_cancel` is called on this thread, about every 50 ms while a call lasts, and the outcome
/// is then [`Error::Cancelled`]. Indexes stay usable, and no partial file is left. The calls of
/// other threads go on. A job's `progress` callback that breaks does the same between two chunks.
///
/// A cancelled call unwinds through `work`, so hold no lock across one. With `panic = "abort"`,
/// only jobs and samplers are cancelled, between their chunks.
///
/// ```
/// use std::time::{Duration, Instant};
///
/// use nearfield::{CloudIndex, Queries, cancellable};
///
/// let deadline = Instant::now() + Duration::from_secs(3600);
/// let cloud = CloudIndex::new(&[[0.0, 0.0, 0.0], [3.0, 4.0, 0.0]])?;
/// let counts = cancellable(|| Instant::now() > deadline, || cloud.count_within(Queries::OWN, 5.0))?;
/// assert_eq!(counts, [2, 2]);
/// # Ok::<(), nearfield::Error>(())
/// ```
pub fn cancellable<R>(
    should_cancel: impl FnMut() -> bool,
    work: impl FnOnce() -> Result<R, Error>,
) -> Result<R, Error> {
    cancel::cancellable(should_cancel, work)?
}

#[doc(hidden)]
impl From<cancel::Cancelled> for Error {
    fn from(_: cancel::Cancelled) -> Self {
        Self::Cancelled
    }
}
