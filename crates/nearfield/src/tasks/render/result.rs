//! The camera and the colour range of a picture that was drawn.

use crate::device::Device;
use crate::scene::Camera;

/// The outcome of a [`RenderJob`](crate::picture::RenderJob).
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct RenderReport {
    /// The camera that took the picture.
    pub camera: Camera,
    /// The values at the ends of the colour bar, if there is one.
    pub range: Option<[f64; 2]>,
    /// The device that traced the picture.
    pub device: Device,
    /// What the user should know.
    pub warnings: Vec<String>,
}
