//! The summary of an extracted surface.

use crate::device::Device;
use crate::field::GridLayout;

/// The outcome of a [`SurfaceJob`](crate::SurfaceJob).
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct SurfaceReport {
    /// The grid that was sampled.
    pub layout: GridLayout,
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
