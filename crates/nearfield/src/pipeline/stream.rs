//! Streams a source past a task. For a file it overlaps three stages: while one chunk is worked on,
//! the next is decoded and the last is encoded. Each holds one chunk. They share one pool of threads,
//! unless the call is cancellable and so has a pool to itself.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::mpsc::{Receiver, RecvTimeoutError, SyncSender, sync_channel};
use std::thread::{self, Scope, ScopedJoinHandle};
use std::time::Duration;

use nearfield_core::runtime::threads::{self, Threads};
use nearfield_io::{CloudWriter, Column, ErrorKind, Staged};

use super::output::Writer;
use super::source::Batch;
use super::{Output, Pipeline, PointSource};
use crate::base::memory::within_memory;
use crate::base::{Error, Points, progress};
use crate::device::{Chunks, Device, in_chunks};

/// How often progress is reported while another thread works.
const REPORT_INTERVAL: Duration = Duration::from_millis(100);

enum Upstream<'a> {
    /// The decoder's chunks, each with the share of the file that has been read with it.
    Decoder(Receiver<(Batch, f64)>),
    Memory(Points<'a>),
}

/// The task's stage, between the decoder and the encoder.
pub struct Stream<'a> {
    /// For what the task loads while the first chunk is decoded.
    pub pipeline: &'a mut Pipeline,
    pub chunks: Chunks,
    upstream: Upstream<'a>,
    encoder: Option<SyncSender<(Batch, Vec<Column>)>>,
    rejected: Option<&'a mut Writer>,
    /// The share of the file that has been worked on.
    share: f64,
}

impl Stream<'_> {
    /// Hands the points to `work` in parts that take a moment each. It gives the fields of the
    /// output for them, and the device that it used.
    pub fn each(
        &mut self,
        mut work: impl FnMut(Points<'_>) -> Result<(Vec<Column>, Device), Error>,
    ) -> Result<(), Error> {
        if let Upstream::Memory(points) = self.upstream {
            return in_chunks(points.len(), |rows| Ok(work(points.slice(rows))?.1));
        }
        while let Some((batch, share)) = self.receive()? {
            let mut fields = Vec::<Column>::new();
            self.in_parts(batch.points(), share, |points| {
                let (columns, device) = work(points)?;
                if fields.is_empty() {
                    fields = columns;
                } else {
                    fields.iter_mut().zip(&columns).for_each(|(all, part)| all.append(part));
                }
                Ok(device)
            })?;
            if !self.send(batch, fields) {
                break;
            }
        }
        Ok(())
    }

    /// Passes the points on as they are.
    pub fn copy(&mut self) -> Result<(), Error> {
        self.each(|_| Ok((Vec::new(), Device::Cpu)))
    }

    /// As [`each`](Self::each) for a file, but `work` says which points go to the output. The others
    /// go to its file of rejected points, if it has one.
    pub fn filter(
        &mut self,
        mut work: impl FnMut(Points<'_>) -> Result<(Vec<bool>, Device), Error>,
    ) -> Result<(), Error> {
        while let Some((mut batch, share)) = self.receive()? {
            let mut keep = Vec::new();
            self.in_parts(batch.points(), share, |points| {
                let (kept, device) = work(points)?;
                keep.extend(kept);
                Ok(device)
            })?;
            let is_due = keep.contains(&false) || batch.own.is_some();
            if let Some(rejected) = self.rejected.as_mut().filter(|_| is_due) {
                let mut others = batch.clone();
                others.retain(&keep.iter().map(|kept| !kept).collect::<Vec<_>>());
                rejected.write(&others, &[], self.pipeline.threads())?;
            }
            batch.retain(&keep);
            if !self.send(batch, Vec::new()) {
                break;
            }
        }
        Ok(())
    }

    fn receive(&mut self) -> Result<Option<(Batch, f64)>, Error> {
        let Upstream::Decoder(decoded) = &self.upstream else { return Ok(None) };
        loop {
            match decoded.recv_timeout(REPORT_INTERVAL) {
                Err(RecvTimeoutError::Timeout) => progress::report()?,
                received => return Ok(received.ok()),
            }
        }
    }

    fn in_parts(
        &mut self,
        points: &[[f64; 3]],
        share: f64,
        mut work: impl FnMut(Points<'_>) -> Result<Device, Error>,
    ) -> Result<(), Error> {
        let before = std::mem::replace(&mut self.share, share);
        let len = points.len();
        let mut done = 0;
        while done < len {
            let end = len.min(done + self.chunks.next_len()?);
            let device = work(points[done..end].into())?;
            let reached = before + (share - before) * (end as f64 / len as f64);
            self.chunks.record(end - done, reached.min(share), device);
            done = end;
        }
        Ok(progress::report()?)
    }

    /// False if the encoder has hung up. It does so only on an error, which `stream` then returns.
    fn send(&self, batch: Batch, fields: Vec<Column>) -> bool {
        self.encoder.as_ref().is_none_or(|encoder| encoder.send((batch, fields)).is_ok())
    }
}

impl Pipeline {
    /// Runs `task` between the source and the output, then closes the source and stages the output.
    /// Decoding starts at once, so the task can load what it needs meanwhile.
    pub(crate) fn stream<T>(
        &mut self,
        source: &mut PointSource<'_>,
        mut output: Option<Output>,
        task: impl FnOnce(&mut Stream<'_>) -> Result<T, Error>,
    ) -> Result<T, Error> {
        let threads = self.threads();
        let input = source.input.clone();
        source.start_tiles(output.as_ref().is_some_and(Output::has_tiles))?;
        let tile_reader = source.file.as_mut().and_then(|file| file.tile_reader());
        let stop = tile_reader.map(|reader| reader.stop.clone()).unwrap_or_default();
        let done = thread::scope(|scope| {
            let (upstream, decoder) = if source.file.is_some() {
                let (sender, decoded) = sync_channel(0);
                (Upstream::Decoder(decoded), Some(spawn(scope, || decode(source, sender))?))
            } else {
                (Upstream::Memory(input.points_in_memory()?), None)
            };
            let mut stream = Stream {
                pipeline: self,
                chunks: Chunks::default(),
                upstream,
                encoder: None,
                rejected: None,
                share: 0.0,
            };
            let mut encoder = None;
            if let Some(Output { writer, rejected, .. }) = &mut output {
                let (sender, worked) = sync_channel(0);
                stream.encoder = Some(sender);
                stream.rejected = rejected.as_mut().map(|rejected| &mut rejected.writer);
                encoder = Some(spawn(scope, move || encode(worked, writer, threads))?);
            }
            let done = task(&mut stream);
            // This hangs up on both threads.
            drop(stream);
            stop.store(done.is_err(), Relaxed);
            let [decoded, encoded] = [decoder, encoder].map(|stage| stage.map_or(Ok(()), join));
            done.and_then(|done| decoded.and(encoded).map(|()| done))
        })?;
        self.close(source)?;
        if let Some(output) = output {
            self.stage_points(output, source)?;
        }
        Ok(done)
    }
}

fn decode(source: &mut PointSource<'_>, task: SyncSender<(Batch, f64)>) -> Result<(), Error> {
    while let Some(batch) = source.next()?
        && task.send((batch, source.progress())).is_ok()
    {}
    Ok(())
}

fn encode(
    worked: Receiver<(Batch, Vec<Column>)>,
    writer: &mut Writer,
    threads: Threads,
) -> Result<(), Error> {
    for (batch, fields) in worked {
        writer.write(&batch, &fields, threads)?;
    }
    Ok(())
}

/// Completes an output on another thread, since for some formats that is most of the work and must
/// be cancellable. The phrases `lost` join the warning about what it does not keep.
pub(super) fn complete(
    writer: CloudWriter,
    lost: &[String],
    threads: Threads,
) -> Result<Staged, Error> {
    let go_on = &AtomicBool::new(true);
    let completed = thread::scope(|scope| {
        let (working, done) = sync_channel::<()>(0);
        let encoder = spawn(scope, move || {
            let _hangs_up_when_done = working;
            Ok(threads.run(|| writer.stage(lost, &mut || go_on.load(Relaxed)))?)
        })?;
        while done.recv_timeout(REPORT_INTERVAL) == Err(RecvTimeoutError::Timeout) {
            go_on.fetch_and(progress::report().is_ok(), Relaxed);
        }
        join(encoder)
    })?;
    completed.map_err(|error| match error.kind() {
        ErrorKind::Cancelled => Error::Cancelled,
        _ => error.into(),
    })
}

type Stage<'scope, T> = ScopedJoinHandle<'scope, Result<T, Error>>;

fn spawn<'scope, T: Send + 'scope>(
    scope: &'scope Scope<'scope, '_>,
    stage: impl FnOnce() -> Result<T, Error> + Send + 'scope,
) -> Result<Stage<'scope, T>, Error> {
    threads::admit(1)?;
    let spawned = thread::Builder::new().spawn_scoped(scope, || within_memory(stage));
    Ok(spawned.map_err(threads::refused)?)
}

fn join<T>(stage: Stage<'_, T>) -> Result<T, Error> {
    stage.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
}
