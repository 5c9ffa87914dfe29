//! The thickness at each vertex and face, and its summary.

use crate::device::Device;
use crate::report::HtmlReport;
use crate::statistics::{Check, Statistics};
use crate::tasks::declared::results;

results! {
    /// The outcome of [`thickness`](super::thickness).
    pub struct Thickness {
        /// For each vertex, the least of the samples that are nearest to it; NaN if there is none.
        pub vertex: Vec<f64>,
        /// For each face, the least of its samples; NaN if there is none.
        pub face: Vec<f64>,
        /// Of the samples.
        pub statistics: Statistics,
        /// Where the least sample lies.
        pub thinnest: [f64; 3],
        /// The samples that are no part of the solid's surface, as where shells overlap.
        pub skipped: u64,
        /// The samples whose ray found no end. They never reach the minimum.
        pub beyond: u64,
        /// The verdict, if there is a minimum.
        pub check: Option<Check>,
        /// The device that measured the most samples.
        pub device: Device,
        /// What the user should know.
        pub warnings: Vec<String>,
        /// The page, if it was asked for.
        pub report: Option<HtmlReport>,
    }
}
