//! A value that follows a request.

use nearfield::Error;

use super::worker::{Wake, Worker};
use crate::model::Monitor;

/// The outcome of the latest request that was worked out, and the work towards the present one.
pub struct Derived<R, T> {
    pub worker: Worker<R, T>,
    pub latest: Option<(R, Result<T, Error>)>,
}

impl<R: Clone + PartialEq + Send + 'static, T: Send + 'static> Derived<R, T> {
    pub fn new(wake: &Wake) -> Self {
        Self { worker: Worker::new(wake), latest: None }
    }

    /// Takes in what has ended, cancels what is stale, and starts `work` if `request` still needs it.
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

    /// The outcome of just this request, if it is known.
    pub fn of(&self, request: &R) -> Option<&Result<T, Error>> {
        self.latest.as_ref().filter(|latest| latest.0 == *request).map(|latest| &latest.1)
    }

    pub fn outcome(&self) -> Option<&Result<T, Error>> {
        self.latest.as_ref().map(|latest| &latest.1)
    }
}
