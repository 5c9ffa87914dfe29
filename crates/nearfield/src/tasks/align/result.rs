//! The outcome of an alignment.

use nearfield_core::geometry::Bounds;

use super::FreeMotion;
use crate::base::Transform;
use crate::device::Device;
use crate::pipeline::mismatch::SUSPECT_RATIO;

/// The outcome of [`align`](super::align).
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Alignment {
    /// From the cloud to the reference, the start included.
    pub transform: Transform,
    /// The root of the mean square of the inliers' distances. On a cloud, they include the gaps
    /// between its points.
    pub rms: f64,
    /// Whether the steps came to rest, at a pose that fits.
    pub converged: bool,
    /// The points that were fitted.
    pub count: u64,
    /// Those that lie within `inlier_distance` of the reference, and not beyond its free edges.
    pub inliers: u64,
    /// The limit of the noise that was found: seven times the inliers' median distance.
    pub inlier_distance: f64,
    /// The steps of the last stage.
    pub iterations: usize,
    /// The motions that the shape leaves open.
    pub free: Vec<FreeMotion>,
    /// The device that did the steps.
    pub device: Device,
    /// What the user should know.
    pub warnings: Vec<String>,
}

impl Alignment {
    /// For the check of units, from the boxes of both inputs. A good fit shows that they agree,
    /// wherever the cloud was, unless it is so small that any flat face would take a part of it.
    pub(crate) fn typical_distance(&self, boxes: [Bounds; 2]) -> f64 {
        let [own, theirs] = boxes.map(|bounds| bounds.size().length());
        let is_firm = self.free.is_empty() && 10 * self.inliers >= 9 * self.count;
        let is_telling = is_firm || SUSPECT_RATIO * own > theirs;
        if self.converged && is_telling { 0.0 } else { f64::INFINITY }
    }
}
