//! Runs one piece of work at a time, off the window's thread.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::sync::mpsc::{Receiver, TryRecvError, channel};

use nearfield::{Error, cancellable};

use crate::model::Watch;

/// Tells the window, from any thread, that there is news.
pub type Wake = Arc<dyn Fn() + Send + Sync>;

type Running<W, T> = (W, Watch, Receiver<Result<T, Error>>);

/// Work that a wish `W` describes and that gives a `T`. Dropping the lane cancels it.
pub struct Lane<W, T> {
    running: Option<Running<W, T>>,
    wake: Wake,
}

impl<W: Clone + Send + 'static, T: Send + 'static> Lane<W, T> {
    pub fn new(wake: &Wake) -> Self {
        Self { running: None, wake: wake.clone() }
    }

    /// Starts work on a lane that is free.
    pub fn start(
        &mut self,
        wish: W,
        work: impl FnOnce(W, &Watch) -> Result<T, Error> + Send + 'static,
    ) {
        let (watch, wake, (sender, receiver)) = (Watch::default(), self.wake.clone(), channel());
        self.running = Some((wish.clone(), watch.clone(), receiver));
        // A thread that cannot start drops its sender.
        let _ = std::thread::Builder::new().spawn(move || {
            // A cancellable call has a thread pool to itself, so a draft never queues behind a field.
            let run = || cancellable(|| watch.is_cancelled(), || work(wish, &watch));
            let outcome = catch_unwind(AssertUnwindSafe(run));
            let _ = sender.send(outcome.unwrap_or_else(|_| Err(broken_off())));
            wake();
        });
    }

    /// The wish and the outcome of work that has ended, unless it was cancelled. This frees the lane.
    pub fn finish(&mut self) -> Option<(W, Result<T, Error>)> {
        let outcome = match self.running.as_ref()?.2.try_recv() {
            Ok(outcome) => outcome,
            Err(TryRecvError::Empty) => return None,
            Err(TryRecvError::Disconnected) => Err(broken_off()),
        };
        let (wish, watch, _) = self.running.take()?;
        (!watch.is_cancelled()).then_some((wish, outcome))
    }
}

impl<W, T> Lane<W, T> {
    pub fn wish(&self) -> Option<&W> {
        self.running.as_ref().map(|running| &running.0)
    }

    pub fn is_free(&self) -> bool {
        self.running.is_none()
    }

    /// The share of the running work that is done.
    pub fn share(&self) -> Option<f64> {
        self.running.as_ref().map(|running| running.1.share())
    }

    /// Cancels the running work if its wish is stale. The lane is free once the work has noticed.
    pub fn cancel_if(&self, is_stale: impl FnOnce(&W) -> bool) {
        if let Some((wish, watch, _)) = &self.running
            && is_stale(wish)
        {
            watch.cancel();
        }
    }

    /// Blocks until the running work has ended, and discards its outcome.
    pub fn wait(&mut self) {
        if let Some((.., receiver)) = self.running.take() {
            let _ = receiver.recv();
        }
    }
}

impl<W, T> Drop for Lane<W, T> {
    fn drop(&mut self) {
        self.cancel_if(|_| true);
    }
}

fn broken_off() -> Error {
    Error::Device("the work broke off; standard error may say why".into())
}
