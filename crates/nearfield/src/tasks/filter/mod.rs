//! Drops the points of a cloud that are unwanted.

pub mod job;
mod options;
mod outliers;
mod result;
mod spacing;
mod stages;

use std::ops::ControlFlow;

pub use options::{FilterOptions, Outliers};
pub use result::{Fate, FilterReport, Filtered};
pub(crate) use stages::Sieve;

use super::NAMES;
use crate::base::{Error, Points, Progress, bounds_of, progress};
use crate::index::Reference;

/// Decides which points to keep. Too few for the statistical test are an error.
pub fn filter<'a>(
    points: impl Into<Points<'a>>,
    reference: Option<Reference<'_>>,
    options: &FilterOptions,
    progress: impl FnMut(Progress) -> ControlFlow<()>,
) -> Result<Filtered, Error> {
    progress::observe(progress, || {
        options.check(reference.is_some())?;
        let mut sieve = Sieve::new(reference, options)?;
        let points = points.into();
        let (fate, mut summary) = (sieve.whole(points)?, sieve.report());
        if let Some(reference) = reference {
            let typical = summary.typical_distance();
            summary.warnings.extend(reference.unit_warning(bounds_of(points), NAMES, typical)?);
        }
        Ok(Filtered { fate, summary })
    })
}
