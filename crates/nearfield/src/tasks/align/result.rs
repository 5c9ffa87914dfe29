//! The outcome of an alignment.

use nearfield_core::geometry::Bounds;

use super::FreeMotion;
use crate::device::Device;
use crate::files::Transform;
use crate::pipeline::mismatch::SUSPECT_RATIO;
use crate::tasks::declared::{Output, results};

results! {
    /// The outcome of [`align`](super::align).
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
        pub free: Vec<FreeMotion> => Output::list,
        /// The device that did the steps.
        pub device: Device,
        /// What the user should know.
        pub warnings: Vec<String>,
    }
}

impl Alignment {
    /// For the check of units, from the boxes of both inputs: zero if the fit shows that the units
    /// agree. A good fit does, unless the cloud is so small that it would fit any flat face.
    pub(crate) fn typical_distance(&self, boxes: [Bounds; 2]) -> f64 {
        let [cloud, reference] = boxes.map(|bounds| bounds.size().length());
        let is_firm = self.free.is_empty() && 10 * self.inliers >= 9 * self.count;
        let is_telling = is_firm || SUSPECT_RATIO * cloud > reference;
        if self.converged && is_telling { 0.0 } else { f64::INFINITY }
    }
}

#[doc(hidden)]
impl From<FreeMotion> for Output {
    fn from(motion: FreeMotion) -> Self {
        Self::Record(vec![("kind", motion.kind().into()), ("axis", motion.axis().into())])
    }
}
