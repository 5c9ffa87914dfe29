//! What tests and benchmarks need from inside a search. Other builds have none of it.

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use crate::driver::lock;

/// Overrules the cost model, and counts the GPU's work.
#[derive(Clone, Debug, Default)]
pub struct Instruments {
    /// Whether rays are launched along the Hilbert curve, or else in the order of their rows.
    pub scheduling: Option<bool>,
    /// Whether queries get radii of their own, or else share one.
    pub partitioning: Option<bool>,
    /// Gives every item two boxes, as if the driver ran each intersection shader twice.
    pub doubles_boxes: bool,
    spent: Arc<Mutex<Spent>>,
}

/// What some calls have had the GPU do.
#[derive(Clone, Copy, Debug, Default)]
pub struct Spent {
    /// The structures that were built.
    pub structures: usize,
    /// The time for them, with that for making and sending their boxes.
    pub building: Duration,
    /// The rays that were launched, once for each structure that they passed.
    pub rays: usize,
    /// The launches for them.
    pub launches: usize,
    /// Their time, with that for sending the rays and fetching their lists.
    pub tracing: Duration,
    /// The time of the longest launch or build.
    pub longest: Duration,
}

impl Instruments {
    /// What was counted since this was last called.
    pub fn take_spent(&self) -> Spent {
        std::mem::take(&mut lock(&self.spent))
    }

    pub(crate) fn count_build(&self, start: Instant, on_gpu: Duration) {
        let mut spent = lock(&self.spent);
        spent.structures += 1;
        spent.building += start.elapsed();
        spent.longest = spent.longest.max(on_gpu);
    }

    pub(crate) fn count_launch(&self, rays: usize, time: Duration) {
        let mut spent = lock(&self.spent);
        spent.rays += rays;
        spent.launches += 1;
        spent.tracing += time;
        spent.longest = spent.longest.max(time);
    }
}
