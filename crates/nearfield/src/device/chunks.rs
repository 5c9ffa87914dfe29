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
/// A GPU's call takes about as long for fewer points as for these.
const FULL_GPU_CHUNK: usize = 1 << 16;
/// A chunk may be thousands of calls, which report between them. Cutting it finer would only repeat
/// them, so a GPU's chunk that is not full may take so many times as long as the smallest.
const GPU_OVERHEADS: f64 = 8.0;
const MAX_GPU_CHUNK_SECONDS: f64 = 4.0;

/// The size of the next chunk of one pass over the points.
pub struct Chunks {
    len: usize,
    start: Instant,
    /// The seconds that a chunk takes however small it is.
    overhead: f64,
}

impl Default for Chunks {
    fn default() -> Self {
        Self { len: FIRST_CHUNK, start: Instant::now(), overhead: 0.0 }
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
        self.resize(points, self.start.elapsed().as_secs_f64(), device);
    }

    fn resize(&mut self, points: usize, seconds: f64, device: Device) {
        self.overhead = if points <= FIRST_CHUNK { seconds } else { self.overhead.min(seconds) };
        let patience = (GPU_OVERHEADS * self.overhead).min(MAX_GPU_CHUNK_SECONDS);
        let within = |limit: f64| (points as f64 * limit / seconds) as usize;
        let on_gpu = if device.is_gpu() { within(patience).min(FULL_GPU_CHUNK) } else { 0 };
        let max_len = (16 * points).max(self.len).min(MAX_CHUNK);
        self.len = within(CHUNK_SECONDS).max(on_gpu).min(max_len).max(FIRST_CHUNK);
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

#[cfg(test)]
mod tests {
    use super::*;

    /// The size that chunks come to, if one takes `seconds` for its points.
    fn settled(device: Device, seconds: fn(f64) -> f64) -> usize {
        let mut chunks = Chunks::default();
        (0..20).for_each(|_| chunks.resize(chunks.len, seconds(chunks.len as f64), device));
        chunks.len
    }

    #[test]
    fn chunks_take_half_a_second_unless_a_gpus_calls_alone_take_longer() {
        assert_eq!(settled(Device::Cpu, |points| points / 8192.0), 4096);
        assert_eq!(settled(Device::Vulkan, |points| points / 524_288.0), 262_144);
        assert_eq!(settled(Device::Cuda, |points| points / 8192.0), 4096);
        assert_eq!(settled(Device::Vulkan, |points| 1.0 + points * 1e-6), FULL_GPU_CHUNK);
        assert_eq!(settled(Device::Cuda, |points| points / 128.0), 512);
    }
}
