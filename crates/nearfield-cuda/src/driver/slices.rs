//! Cuts a launch that may take long into slices, as a kernel cannot be cancelled once it runs.

use std::ops::Range;
use std::time::{Duration, Instant};

use nearfield_core::runtime::cancel::{is_cancellable, poll};

use super::{Current, Result};

/// The time that a slice should take.
const TARGET_TIME: Duration = Duration::from_millis(50);
/// The pairs of points that a GPU tests in a few times that long.
const FIRST_SLICE_PAIRS: usize = 1 << 40;
/// Later rows may cost far more, so a slice has at most this many times the rows of the last.
const MAX_GROWTH: f64 = 16.0;
/// The most rows of any slice, for the same reason.
const MAX_ROWS: usize = 1 << 22;

/// What is known of some rows' work before it starts.
#[derive(Clone, Copy)]
pub struct Effort {
    /// The rows that keep the GPU busy.
    pub min_rows: usize,
    /// The most that a row can cost, in float32 tests of a pair.
    pub pairs_per_row: usize,
}

impl Effort {
    /// For a kernel that takes so many threads for each row.
    pub fn new(current: &Current, threads_per_row: usize, pairs_per_row: usize) -> Self {
        let threads = 512 * current.gpu.info.processors as usize;
        Self { min_rows: threads / threads_per_row, pairs_per_row }
    }

    /// The rows of the first slice, or of the one after a slice of so many rows and such a time.
    fn rows_after(self, last: Option<(usize, Duration)>) -> usize {
        let rows = match last {
            None => FIRST_SLICE_PAIRS / self.pairs_per_row.max(1),
            Some((rows, time)) => {
                (rows as f64 * TARGET_TIME.div_duration_f64(time).min(MAX_GROWTH)) as _
            }
        };
        rows.min(MAX_ROWS).max(self.min_rows).max(1).next_multiple_of(32)
    }

    /// Has `queue` launch the work of all the rows, in slices that start at multiples of 32. The
    /// last is not waited for, and it is the only one for a call that cannot be cancelled.
    pub fn in_slices(
        self,
        current: &Current,
        len: usize,
        mut queue: impl FnMut(Range<usize>) -> Result<()>,
    ) -> Result<()> {
        let mut first = 0;
        let mut rows = if is_cancellable() { self.rows_after(None) } else { len };
        while first + rows < len {
            let start = Instant::now();
            queue(first..first + rows)?;
            current.finish()?;
            first += rows;
            rows = self.rows_after(Some((rows, start.elapsed())));
            poll();
        }
        queue(first..len)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn slices_follow_the_time_within_their_bounds() {
        let effort = |pairs_per_row| Effort { min_rows: 1000, pairs_per_row };
        let first = [0, 1 << 20, usize::MAX].map(|pairs| effort(pairs).rows_after(None));
        assert_eq!(first, [MAX_ROWS, 1 << 20, 1024]);
        let after = |time| effort(1).rows_after(Some((6400, time)));
        assert_eq!(
            [Duration::ZERO, TARGET_TIME, 2 * TARGET_TIME, 99 * TARGET_TIME].map(after),
            [102_400, 6400, 3200, 1024]
        );
    }
}
