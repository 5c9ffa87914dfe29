//! The camera and the colour range of a picture that was drawn.

use crate::device::Device;
use crate::scene::Camera;
use crate::tasks::declared::{Output, results};

results! {
    /// The outcome of a [`RenderJob`](crate::picture::RenderJob).
    pub struct RenderReport {
        /// The camera that took the picture.
        pub camera: Camera => Output::omitted,
        /// The values at the ends of the colour bar, if there is one.
        pub range: Option<[f64; 2]>,
        /// The device that traced the picture.
        pub device: Device,
        /// What the user should know.
        pub warnings: Vec<String>,
    }
}
