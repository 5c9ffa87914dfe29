//! Sizes the chunks of a job, and tells its caller how far it has come.

use std::ops::{ControlFlow, Range};
use std::time::Instant;

use super::Error;
use crate::device::Device;
use crate::index::cloud::part_len;

/// The most points that are worked on at once.
const LARGEST_CHUNK: usize = 1 << 20;
const FIRST_CHUNK: usize = 256;
/// Chunks grow until one takes this long, so that progress shows and a cancel is heard.
const CHUNK_SECONDS: f64 = 0.5;

/// How far a job has come.
#[derive(Clone, Copy, Debug, Default)]
#[non_exhaustive]
pub struct Progress {
    /// The points that are done. A job that goes over them twice counts the second time.
    pub points: u64,
    /// The share of the work that is done, from 0 to 1.
    pub share: f64,
}

pub struct Pace<'a> {
    listener: &'a mut dyn FnMut(Progress) -> ControlFlow<()>,
    done: Progress,
    /// The shares of the work at which this pass over the points starts and ends.
    pass: Range<f64>,
    on_cuda: u64,
    chunk_len: usize,
    chunk_start: Instant,
}

impl<'a> Pace<'a> {
    pub fn new(listener: &'a mut dyn FnMut(Progress) -> ControlFlow<()>) -> Self {
        let (done, chunk_start) = (Progress::default(), Instant::now());
        Self { listener, done, pass: 0.0..1.0, on_cuda: 0, chunk_len: FIRST_CHUNK, chunk_start }
    }

    /// Starts a pass over the points, after which the share `end` of the work is done.
    pub fn start_pass(&mut self, end: f64) {
        (self.pass, self.chunk_len) = (self.done.share..end, FIRST_CHUNK);
    }

    /// Makes one chunk of a cloud that searches itself, which is faster, if `k` neighbours for each
    /// of its points fit in one.
    pub fn take_whole_if_small(&mut self, points: usize, k: usize) {
        if points <= part_len(k).min(LARGEST_CHUNK) {
            self.chunk_len = points.max(1);
        }
    }

    /// Reports, and lets the caller cancel.
    pub fn report(&mut self) -> Result<(), Error> {
        if (self.listener)(self.done).is_break() { Err(Error::Cancelled) } else { Ok(()) }
    }

    /// Reports, and gives the number of points for the chunk that starts now.
    pub fn next_len(&mut self) -> Result<usize, Error> {
        self.report()?;
        self.chunk_start = Instant::now();
        Ok(self.chunk_len)
    }

    /// Ends a chunk of `points`, with which the `share` of the pass is done.
    pub fn record(&mut self, points: usize, share: f64, device: Device) {
        if self.pass.end == 1.0 {
            self.done.points += points as u64;
            self.on_cuda += if device == Device::Cuda { points as u64 } else { 0 };
        }
        self.done.share = self.pass.start + share * (self.pass.end - self.pass.start);
        let in_time = points as f64 * CHUNK_SECONDS / self.chunk_start.elapsed().as_secs_f64();
        let most = (16 * points).max(self.chunk_len).min(LARGEST_CHUNK);
        self.chunk_len = (in_time as usize).min(most).max(FIRST_CHUNK);
    }

    /// Makes this pass over `len` rows. `work` gives the device that it used.
    pub fn in_chunks(
        &mut self,
        len: usize,
        mut work: impl FnMut(Range<usize>) -> Result<Device, Error>,
    ) -> Result<(), Error> {
        let mut done = 0;
        while done < len {
            let end = len.min(done + self.next_len()?);
            let device = work(done..end)?;
            self.record(end - done, end as f64 / len as f64, device);
            done = end;
        }
        Ok(())
    }

    /// The points that are done.
    pub fn points(&self) -> u64 {
        self.done.points
    }

    /// The device that did the most points, given the one that did the last.
    pub fn main_device(&self, last: Device) -> Device {
        match last {
            _ if matches!(last, Device::Vulkan | Device::Brute) || self.done.points == 0 => last,
            _ if 2 * self.on_cuda >= self.done.points => Device::Cuda,
            _ => Device::Cpu,
        }
    }
}
