//! Runs one piece of work at a time off the window's thread, and caches its result.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::sync::mpsc::{Receiver, TryRecvError, channel};

use nearfield::{Error, cancellable};

use crate::model::Monitor;

/// Asks the window, from any thread, to repaint.
pub type Wake = Arc<dyn Fn() + Send + Sync>;

struct Running<R, T> {
    request: R,
    monitor: Monitor,
    outcome: Receiver<Result<T, Error>>,
}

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
        let monitor = Monitor::default();
        let wake = self.wake.clone();
        let (sender, receiver) = channel();
        self.running =
            Some(Running { request: request.clone(), monitor: monitor.clone(), outcome: receiver });
        // A thread that cannot start drops its sender.
        let _ = std::thread::Builder::new().spawn(move || {
            // A cancellable call has a thread pool to itself, so a draft never queues behind a
            // field.
            let run = || cancellable(|| monitor.is_cancelled(), || work(request, &monitor));
            let outcome = catch_unwind(AssertUnwindSafe(run));
            let _ = sender.send(outcome.unwrap_or_else(|_| Err(worker_died())));
            wake();
        });
    }

    /// The request and the outcome of work that has ended, unless it was cancelled. This frees the
    /// worker.
    pub fn finish(&mut self) -> Option<(R, Result<T, Error>)> {
        let outcome = match self.running.as_ref()?.outcome.try_recv() {
            Ok(outcome) => outcome,
            Err(TryRecvError::Empty) => return None,
            Err(TryRecvError::Disconnected) => Err(worker_died()),
        };
        let Running { request, monitor, .. } = self.running.take()?;
        (!monitor.is_cancelled()).then_some((request, outcome))
    }
}

impl<R, T> Worker<R, T> {
    pub fn request(&self) -> Option<&R> {
        self.running.as_ref().map(|running| &running.request)
    }

    pub fn is_free(&self) -> bool {
        self.running.is_none()
    }

    /// The share of the running work that is done.
    pub fn share(&self) -> Option<f64> {
        self.running.as_ref().map(|running| running.monitor.share())
    }

    /// Cancels the running work if its request is stale. The worker is free once the work has
    /// noticed.
    pub fn cancel_if(&self, is_stale: impl FnOnce(&R) -> bool) {
        if let Some(Running { request, monitor, .. }) = &self.running
            && is_stale(request)
        {
            monitor.cancel();
        }
    }

    /// Blocks until the running work has ended, and discards its outcome.
    pub fn wait(&mut self) {
        if let Some(running) = self.running.take() {
            let _ = running.outcome.recv();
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

/// The outcome of the latest request that has ended, and the worker for the present one.
pub struct Derived<R, T> {
    pub worker: Worker<R, T>,
    pub latest: Option<(R, Result<T, Error>)>,
}

impl<R: Clone + PartialEq + Send + 'static, T: Send + 'static> Derived<R, T> {
    pub fn new(wake: &Wake) -> Self {
        Self { worker: Worker::new(wake), latest: None }
    }

    /// Takes in what has ended, cancels what is stale, and starts `work` if `request` still needs
    /// it.
    pub fn follow(
        &mut self,
        request: Option<R>,
        work: impl FnOnce(R, &Monitor) -> Result<T, Error> + Send + 'static,
    ) {
        self.latest = self.worker.finish().or(self.latest.take()).filter(|_| request.is_some());
        self.worker.cancel_if(|running| Some(running) != request.as_ref());
        if let Some(request) =
            request.filter(|request| self.worker.is_free() && self.of(request).is_none())
        {
            self.worker.start(request, work);
        }
    }

    /// The outcome, if it is that of this request.
    pub fn of(&self, request: &R) -> Option<&Result<T, Error>> {
        self.latest.as_ref().filter(|latest| latest.0 == *request).map(|latest| &latest.1)
    }

    pub fn outcome(&self) -> Option<&Result<T, Error>> {
        self.latest.as_ref().map(|latest| &latest.1)
    }
}
