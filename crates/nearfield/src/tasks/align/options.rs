//! The settings of an alignment.

use super::icp::MIN_PAIRS;
use crate::base::Error;
use crate::base::options::{check_count, check_max_distance, options};
use crate::files::Transform;

options! {
    /// The settings of [`align`](super::align).
    pub struct AlignOptions {
        /// Where to start. With none, a coarse search finds the start, and the cloud stays near
        /// where it lies if that fits as well as any other place.
        transform: Option<Transform> = None,
        /// Never count points that are farther than this from the reference.
        ///
        /// With none there is no limit, unless the reference is much smaller than the cloud: then
        /// it is a quarter of the reference's diagonal.
        max_distance: Option<f64> = None => { value_name: "D" },
        /// Fit at most so many points.
        ///
        /// They are chosen at random, with a fixed seed.
        samples: usize = 1_000_000 => { value_name: "N" },
        /// Take at most so many steps in a stage.
        iterations: usize = 100 => { value_name: "N" },
    }
}

impl AlignOptions {
    /// Whether these settings make sense.
    #[doc(hidden)]
    pub fn check(&self) -> Result<(), Error> {
        check_count("samples", self.samples, MIN_PAIRS as u64..=1 << 26)?;
        check_count("iterations", self.iterations, 1..=1_000_000)?;
        check_max_distance(self.max_distance)
    }
}
