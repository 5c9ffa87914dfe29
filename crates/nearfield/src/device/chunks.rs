//! Cuts long work into chunks that take a moment each, and reports the progress between them.

use std::ops::Range;
use std::time::Instant;

use super::{BACKENDS, Device};
use crate::base::{Error, progress};

/// The most points that are worked on at once.
const MAX_CHUNK: usize = 1 << 20;
const FIRST_CHUNK: usize = 256;
/// Chunks grow until one takes this long, so that progress shows and a cancellation is heard.
const CHUNK_SECONDS: f64 = 0.5;

/// The size of the next chunk of one pass over the points.
pub struct Chunks {
    len: usize,
    start: Instant,
}

impl Default for Chunks {
    fn default() -> Self {
        Self { len: FIRST_CHUNK, start: Instant::now() }
    }
}

impl Chunks {
    /// Takes all the `points` at once if they are at most `max_len`. A cloud that searches itself
    /// is faster in one piece.
    pub fn whole_if_within(points: usize, max_len: usize) -> Self {
        let len = if points <= max_len.min(MAX_CHUNK) { points.max(1) } else { FIRST_CHUNK };
        Self { len, ..Self::default() }
    }

    /// Reports, and gives the number of points for the chunk that starts now.
    pub fn next_len(&mut self) -> Result<usize, Error> {
        progress::report()?;
        self.start = Instant::now();
        Ok(self.len)
    }

    /// Ends a chunk of `points`, with which the `share` of the pass is done.
    pub fn record(&mut self, points: usize, share: f64, device: Device) {
        progress::advance(points, share, device as usize);
        let in_time = points as f64 * CHUNK_SECONDS / self.start.elapsed().as_secs_f64();
        let max_len = (16 * points).max(self.len).min(MAX_CHUNK);
        self.len = (in_time as usize).min(max_len).max(FIRST_CHUNK);
    }
}

/// Makes one pass over `len` rows. `work` gives the device that it used.
pub fn in_chunks(
    len: usize,
    mut work: impl FnMut(Range<usize>) -> Result<Device, Error>,
) -> Result<(), Error> {
    let mut chunks = Chunks::default();
    let mut done = 0;
    while done < len {
        let end = len.min(done + chunks.next_len()?);
        let device = work(done..end)?;
        chunks.record(end - done, end as f64 / len as f64, device);
        done = end;
    }
    Ok(())
}

/// The device that has done the most points of this job, or else the `latest` one.
pub fn main_device(latest: Device) -> Device {
    let points = progress::points_by_device();
    let devices = BACKENDS.iter().map(|backend| backend.device());
    let busy = devices.filter(|&device| points[device as usize] > 0);
    busy.max_by_key(|&device| points[device as usize]).unwrap_or(latest)
}
