//! Runs one piece of work at a time, off the window's thread.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::sync::mpsc::{Receiver, TryRecvError, channel};

use nearfield::{Error, cancellable};

use crate::model::Monitor;

/// Tells the window, from any thread, that there is news.
pub type Wake = Arc<dyn Fn() + Send + Sync>;

type Running<R, T> = (R, Monitor, Receiver<Result<T, Error>>);

/// Work that a request `R` describes and that gives a `T`. Dropping the worker cancels it.
pub struct Worker<R, T> {
    running: Option<Running<R, T>>,
    wake: Wake,
}

impl<R: Clone + Send + 'static, T: Send + 'static> Worker<R, T> {
    pub fn new(wake: &Wake) -> Self {
        Self { running: None, wake: wake.clone() }
    }

    /// Starts work on a worker that is free.
    pub fn start(
        &mut self,
        request: R,
        work: impl FnOnce(R, &Monitor) -> Result<T, Error> + Send + 'static,
    ) {
        let (monitor, wake, (sender, receiver)) =
            (Monitor::default(), self.wake.clone(), channel());
        self.running = Some((request.clone(), monitor.clone(), receiver));
        // A thread that cannot start drops its sender.
        let _ = std::thread::Builder::new().spawn(move || {
            // A cancellable call has a thread pool to itself, so a draft never queues behind a field.
            let run = || cancellable(|| monitor.is_cancelled(), || work(request, &monitor));
            let outcome = catch_unwind(AssertUnwindSafe(run));
            let _ = sender.send(outcome.unwrap_or_else(|_| Err(worker_died())));
            wake();
        });
    }

    /// The request and the outcome of work that has ended, unless it was cancelled. This frees the worker.
    pub fn finish(&mut self) -> Option<(R, Result<T, Error>)> {
        let outcome = match self.running.as_ref()?.2.try_recv() {
            Ok(outcome) => outcome,
            Err(TryRecvError::Empty) => return None,
            Err(TryRecvError::Disconnected) => Err(worker_died()),
        };
        let (request, monitor, _) = self.running.take()?;
        (!monitor.is_cancelled()).then_some((request, outcome))
    }
}

impl<R, T> Worker<R, T> {
    pub fn request(&self) -> Option<&R> {
        self.running.as_ref().map(|running| &running.0)
    }

    pub fn is_free(&self) -> bool {
        self.running.is_none()
    }

    /// The share of the running work that is done.
    pub fn share(&self) -> Option<f64> {
        self.running.as_ref().map(|running| running.1.share())
    }

    /// Cancels the running work if its request is stale. The worker is free once the work has noticed.
    pub fn cancel_if(&self, is_stale: impl FnOnce(&R) -> bool) {
        if let Some((request, monitor, _)) = &self.running
            && is_stale(request)
        {
            monitor.cancel();
        }
    }

    /// Blocks until the running work has ended, and discards its outcome.
    pub fn wait(&mut self) {
        if let Some((.., receiver)) = self.running.take() {
            let _ = receiver.recv();
        }
    }
}

impl<R, T> Drop for Worker<R, T> {
    fn drop(&mut self) {
        self.cancel_if(|_| true);
    }
}

fn worker_died() -> Error {
    Error::Device("the work broke off; standard error may say why".into())
}
