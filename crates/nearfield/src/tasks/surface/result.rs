//! The summary of an extracted surface.

use crate::device::Device;
use crate::field::GridLayout;
use crate::tasks::declared::{Output, results};

results! {
    /// The outcome of a [`SurfaceJob`](crate::SurfaceJob).
    pub struct SurfaceReport {
        /// The grid that was sampled.
        pub layout: GridLayout => Output::omitted,
        /// The level.
        pub level: f64,
        /// The number of vertices.
        pub vertices: usize,
        /// The number of triangles.
        pub triangles: usize,
        /// The device that did most of the work.
        pub device: Device,
        /// What the user should know.
        pub warnings: Vec<String>,
    }
}
