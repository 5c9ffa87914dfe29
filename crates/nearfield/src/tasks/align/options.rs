//! The settings of an alignment.

use super::icp::FEWEST_PAIRS;
use crate::base::options::{check_count, check_max_distance, setters};
use crate::base::{Error, Transform};

/// The settings of [`align`](super::align).
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct AlignOptions {
    /// Where to start. With none, a coarse search finds the start, and the cloud stays near where
    /// it lies if that fits as well as any other place.
    pub transform: Option<Transform>,
    /// Points that are farther than this from the reference never count. By default there is no
    /// limit, but a quarter of the diagonal of a reference that is much smaller than the cloud.
    pub max_distance: Option<f64>,
    /// The most points that are fitted, chosen at random but always alike: by default a million.
    pub samples: usize,
    /// The most steps of a stage: by default 100.
    pub iterations: usize,
}

impl Default for AlignOptions {
    fn default() -> Self {
        Self { transform: None, max_distance: None, samples: 1_000_000, iterations: 100 }
    }
}

impl AlignOptions {
    setters! {
        transform: impl Into<Option<Transform>>,
        max_distance: impl Into<Option<f64>>,
        samples: usize,
        iterations: usize,
    }

    /// Whether these settings make sense.
    #[doc(hidden)]
    pub fn check(&self) -> Result<(), Error> {
        check_count("samples", self.samples, FEWEST_PAIRS as u64..=1 << 26)?;
        check_count("iterations", self.iterations, 1..=1_000_000)?;
        check_max_distance(self.max_distance)
    }
}
