//! What tests and benchmarks need from inside a call.

use std::collections::BTreeMap;
use std::sync::Mutex;
use std::time::Duration;

use crate::driver::lock;

/// Counts the work of the calls whose settings have it.
#[derive(Debug, Default)]
pub struct Instruments {
    /// Whether the GPU times each launch, which makes a call a little longer.
    pub times_launches: bool,
    /// Gives every leaf two boxes, as if the driver ran each any-hit shader twice.
    pub doubles_boxes: bool,
    /// What has been counted.
    pub spent: Mutex<Spent>,
}

/// What some calls have done.
#[derive(Clone, Debug, Default)]
pub struct Spent {
    /// The host's time for copying between its arrays and those that the GPU can reach.
    pub copying: Duration,
    /// Its time waiting for the GPU.
    pub waiting: Duration,
    /// The launches of each shader.
    pub launches: BTreeMap<&'static str, usize>,
    /// If they are timed, their total for each shader.
    pub on_gpu: BTreeMap<&'static str, Duration>,
    /// If they are timed, the longest submission.
    pub longest: Duration,
    /// The launches that went on with queries which had run out of fuel.
    pub resumptions: usize,
    /// The acceleration structures that were built.
    pub structures: usize,
}

impl Instruments {
    /// What was counted since this was last called.
    pub fn take_spent(&self) -> Spent {
        std::mem::take(&mut lock(&self.spent))
    }
}
