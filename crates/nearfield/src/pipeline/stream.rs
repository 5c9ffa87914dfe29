//! Overlaps a job's three stages: while one chunk is worked on, the next is decoded and the last is
//! encoded. All three share one pool of threads, and each holds one chunk.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::mpsc::{Receiver, RecvTimeoutError, SyncSender, sync_channel};
use std::thread::{self, Scope, ScopedJoinHandle};
use std::time::Duration;

use nearfield_io::{Chunk, CloudWriter, Column, ErrorKind};

use super::source::PointSource;
use crate::base::{Error, progress};
use crate::device::{Chunks, Device};

/// How often the caller is heard while another thread works.
const PATIENCE: Duration = Duration::from_millis(100);

/// The middle stage's ends of the line.
pub struct Flow {
    pub chunks: Chunks,
    /// Each with the share of the file that has been read with it.
    decoded: Receiver<(Chunk, f64)>,
    to_encode: Option<SyncSender<(Chunk, Vec<Column>)>>,
    /// The share of the file that has been worked on.
    share: f64,
}

impl Flow {
    /// Hands the points to `work` in parts that take a moment each. It gives the fields of the
    /// output for them, and the device that it used.
    pub fn each(
        &mut self,
        mut work: impl FnMut(&[[f64; 3]]) -> Result<(Vec<Column>, Device), Error>,
    ) -> Result<(), Error> {
        while let Some((chunk, share)) = self.receive()? {
            let mut fields = Vec::<Column>::new();
            self.in_parts(&chunk, share, |points| {
                let (columns, device) = work(points)?;
                if fields.is_empty() {
                    fields = columns;
                } else {
                    fields.iter_mut().zip(&columns).for_each(|(all, part)| all.append(part));
                }
                Ok(device)
            })?;
            if !self.send(chunk, fields) {
                break;
            }
        }
        Ok(())
    }

    /// As [`each`](Self::each), but `work` says which points go to the output. The others go to
    /// `rejected`, if there is one.
    pub fn sift(
        &mut self,
        mut rejected: Option<impl FnMut(Chunk) -> Result<(), Error>>,
        mut work: impl FnMut(&[[f64; 3]]) -> Result<(Vec<bool>, Device), Error>,
    ) -> Result<(), Error> {
        while let Some((mut chunk, share)) = self.receive()? {
            let mut keep = Vec::new();
            self.in_parts(&chunk, share, |points| {
                work(points).map(|(kept, device)| {
                    keep.extend(kept);
                    device
                })
            })?;
            if let Some(reject) = rejected.as_mut().filter(|_| keep.contains(&false)) {
                let mut others = chunk.clone();
                others.retain(&keep.iter().map(|kept| !kept).collect::<Vec<_>>());
                reject(others)?;
            }
            chunk.retain(&keep);
            if !self.send(chunk, Vec::new()) {
                break;
            }
        }
        Ok(())
    }

    fn receive(&mut self) -> Result<Option<(Chunk, f64)>, Error> {
        loop {
            match self.decoded.recv_timeout(PATIENCE) {
                Err(RecvTimeoutError::Timeout) => progress::report()?,
                received => return Ok(received.ok()),
            }
        }
    }

    fn in_parts(
        &mut self,
        chunk: &Chunk,
        share: f64,
        mut work: impl FnMut(&[[f64; 3]]) -> Result<Device, Error>,
    ) -> Result<(), Error> {
        let (mut done, len, before) =
            (0, chunk.points.len(), std::mem::replace(&mut self.share, share));
        while done < len {
            let end = len.min(done + self.chunks.next_len()?);
            let device = work(&chunk.points[done..end])?;
            let reached = before + (share - before) * (end as f64 / len as f64);
            self.chunks.record(end - done, reached.min(share), device);
            done = end;
        }
        Ok(progress::report()?)
    }

    /// False if the encoder has hung up. It does so only on an error, which `stream` then returns.
    fn send(&self, chunk: Chunk, fields: Vec<Column>) -> bool {
        chunk.points.is_empty()
            || self.to_encode.as_ref().is_none_or(|line| line.send((chunk, fields)).is_ok())
    }
}

/// Runs `middle` between the decoder and the encoder. Decoding starts at once, so `middle` can load
/// what it needs meanwhile. [`finish`] then completes the output.
pub fn stream<T>(
    feed: &mut PointSource<'_>,
    writer: Option<&mut CloudWriter>,
    middle: impl FnOnce(&mut Flow) -> Result<T, Error>,
) -> Result<T, Error> {
    let threads = feed.input.threads;
    thread::scope(|scope| {
        let (sender, decoded) = sync_channel(0);
        let decoder = spawn(scope, move || {
            while let Some(chunk) = feed.next()?
                && sender.send((chunk, feed.input.reader.progress())).is_ok()
            {}
            Ok(())
        })?;
        let (sender, worked) = sync_channel::<(Chunk, Vec<Column>)>(0);
        let to_encode = writer.is_some().then_some(sender);
        let encode = |writer: &mut CloudWriter| {
            worked
                .into_iter()
                .try_for_each(|(chunk, fields)| Ok(threads.run(|| writer.write(&chunk, &fields))??))
        };
        let encoder = writer.map(|writer| spawn(scope, move || encode(writer))).transpose()?;
        // Dropping the flow hangs up on both threads.
        let outcome =
            middle(&mut Flow { chunks: Chunks::default(), decoded, to_encode, share: 0.0 });
        let (decoded, encoded) = (join(decoder), encoder.map_or(Ok(()), join));
        outcome.and_then(|result| decoded.and(encoded).map(|()| result))
    })
}

/// Completes an output, which for some formats is most of the work. Gives the warnings of both files.
pub fn finish(feed: &PointSource<'_>, writer: Option<CloudWriter>) -> Result<Vec<String>, Error> {
    let mut warnings = feed.warnings();
    let Some(writer) = writer else { return Ok(warnings) };
    let (threads, lost, go_on) = (feed.input.threads, feed.lost(), &AtomicBool::new(true));
    let finished = thread::scope(|scope| {
        let (working, done) = sync_channel::<()>(0);
        let encoder = spawn(scope, move || {
            let _hangs_up_when_done = working;
            Ok(threads.run(|| writer.finish_unless_stopped(&lost, &mut || go_on.load(Relaxed)))?)
        })?;
        while done.recv_timeout(PATIENCE) == Err(RecvTimeoutError::Timeout) {
            go_on.fetch_and(progress::report().is_ok(), Relaxed);
        }
        join(encoder)
    })?;
    warnings.extend(finished.map_err(|error| match error.kind() {
        ErrorKind::Cancelled => Error::Cancelled,
        _ => error.into(),
    })?);
    Ok(warnings)
}

type Stage<'scope, T> = ScopedJoinHandle<'scope, Result<T, Error>>;

fn spawn<'scope, T: Send + 'scope>(
    scope: &'scope Scope<'scope, '_>,
    stage: impl FnOnce() -> Result<T, Error> + Send + 'scope,
) -> Result<Stage<'scope, T>, Error> {
    let spawned = thread::Builder::new().spawn_scoped(scope, stage);
    spawned.map_err(|error| Error::Device(format!("cpu: cannot start threads: {error}")))
}

fn join<T>(stage: Stage<'_, T>) -> Result<T, Error> {
    stage.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
}
