//! A value that follows a wish.

use nearfield::Error;

use super::lane::{Lane, Wake};
use crate::model::Watch;

/// The outcome of the latest wish that was worked out, and the work towards the present one.
pub struct Derived<W, T> {
    pub lane: Lane<W, T>,
    pub latest: Option<(W, Result<T, Error>)>,
}

impl<W: Clone + PartialEq + Send + 'static, T: Send + 'static> Derived<W, T> {
    pub fn new(wake: &Wake) -> Self {
        Self { lane: Lane::new(wake), latest: None }
    }

    /// Takes in what has ended, cancels what is stale, and starts `work` if `wish` still needs it.
    pub fn follow(
        &mut self,
        wish: Option<W>,
        work: impl FnOnce(W, &Watch) -> Result<T, Error> + Send + 'static,
    ) {
        self.latest = self.lane.finish().or(self.latest.take()).filter(|_| wish.is_some());
        self.lane.cancel_if(|running| Some(running) != wish.as_ref());
        if let Some(wish) = wish.filter(|wish| self.lane.is_free() && self.of(wish).is_none()) {
            self.lane.start(wish, work);
        }
    }

    /// The outcome of just this wish, if it is known.
    pub fn of(&self, wish: &W) -> Option<&Result<T, Error>> {
        self.latest.as_ref().filter(|latest| latest.0 == *wish).map(|latest| &latest.1)
    }

    pub fn outcome(&self) -> Option<&Result<T, Error>> {
        self.latest.as_ref().map(|latest| &latest.1)
    }
}
