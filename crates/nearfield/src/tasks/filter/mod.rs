//! Drops the points of a cloud that are unwanted.

mod chain;
pub mod job;
mod options;
mod outliers;
mod result;
mod spacing;

use std::ops::ControlFlow;

pub(crate) use chain::Filter;
pub use options::{FilterOptions, Outliers};
pub use result::{Fate, FilterReport, Filtered};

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
        let mut filter = Filter::new(reference, options)?;
        let points = points.into();
        let (fate, mut summary) = (filter.whole(points)?, filter.report());
        if let Some(reference) = reference {
            let typical = summary.typical_distance();
            summary.warnings.extend(reference.unit_warning(bounds_of(points), NAMES, typical)?);
        }
        Ok(Filtered { fate, summary })
    })
}
