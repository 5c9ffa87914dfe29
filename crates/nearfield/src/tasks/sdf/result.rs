//! The summary of a sampled field.

use crate::device::Device;
use crate::field::{GridLayout, Region};
use crate::tasks::declared::{Output, results};

results! {
    /// The outcome of an [`SdfJob`](crate::SdfJob).
    pub struct SdfReport {
        /// The grid, unless training samples were drawn.
        pub layout: Option<GridLayout> => Output::omitted,
        /// The box that was sampled.
        pub region: Region => Output::omitted,
        /// The values that were written.
        pub count: usize,
        /// Those that are NaN.
        pub undefined: usize,
        /// The lowest and the highest of the others.
        pub range: Option<[f64; 2]> => Output::omitted,
        /// The device that did most of the work.
        pub device: Device,
        /// What the user should know.
        pub warnings: Vec<String>,
    }
}
