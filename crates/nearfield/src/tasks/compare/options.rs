//! The settings of a comparison.

use crate::base::Error;
use crate::base::options::{check_count, check_not_negative, options};

options! {
    /// The settings of [`compare`](super::compare).
    #[derive(Copy, PartialEq)]
    pub struct CompareOptions {
        /// The distance up to which a point counts for the F-score.
        /// If unset: 1% of B's diagonal.
        threshold: Option<f64> = None => { value_name: "T", label: "Threshold" },
        /// The points to spread over a mesh's area.
        samples: usize = 1_000_000 => { value_name: "N", label: "Samples of a mesh" },
        /// Whether to prepare an [`HtmlReport`](crate::report::HtmlReport). A job goes by its own
        /// `report` instead.
        report: bool = false,
    }
}

impl CompareOptions {
    /// Whether these settings make sense.
    #[doc(hidden)]
    pub fn check(&self) -> Result<(), Error> {
        check_count("samples", self.samples, 1..=1 << 40)?;
        check_not_negative("threshold", self.threshold)
    }
}
