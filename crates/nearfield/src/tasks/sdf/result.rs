//! The summary of a sampled field.

use crate::device::Device;
use crate::field::{GridLayout, Region};

/// The outcome of an [`SdfJob`](crate::SdfJob).
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct SdfReport {
    /// The grid, unless training samples were drawn.
    pub layout: Option<GridLayout>,
    /// The box that was sampled.
    pub region: Region,
    /// The values that were written.
    pub count: usize,
    /// Those that are NaN.
    pub undefined: usize,
    /// The lowest and the highest of the others.
    pub range: Option<[f64; 2]>,
    /// The device that did most of the work.
    pub device: Device,
    /// What the user should know.
    pub warnings: Vec<String>,
}
