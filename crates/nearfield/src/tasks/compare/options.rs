//! The settings of a comparison.

use crate::base::Error;
use crate::base::options::{check_count, check_not_negative, setters};

/// The settings of [`compare`](super::compare).
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct CompareOptions {
    /// The distance up to which a point counts for the F-score: by default 1% of the diagonal of
    /// the box around `b`.
    pub threshold: Option<f64>,
    /// The points that are spread over a mesh's area: by default a million.
    pub samples: usize,
    /// Whether to prepare an [`HtmlReport`](crate::report::HtmlReport). A job goes by its own `report` instead.
    pub report: bool,
}

impl Default for CompareOptions {
    fn default() -> Self {
        Self { threshold: None, samples: 1_000_000, report: false }
    }
}

impl CompareOptions {
    setters! { threshold: impl Into<Option<f64>>, samples: usize, report: bool, }

    /// Whether these settings make sense.
    #[doc(hidden)]
    pub fn check(&self) -> Result<(), Error> {
        check_count("samples", self.samples, 1..=1 << 40)?;
        check_not_negative("threshold", self.threshold)
    }
}
