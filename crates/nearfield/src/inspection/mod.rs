//! The jobs around a distance, on data in memory: align, measure, clean and compare.
//!
//! Each takes a `progress` callback, which is called between chunks of the work and can cancel it.
//! Each gives the same bits on every device, which is that of the index or of its options. From
//! file to file they are [`AlignJob`](crate::AlignJob), [`DistanceJob`](crate::DistanceJob),
//! [`FilterJob`](crate::FilterJob), [`ThicknessJob`](crate::ThicknessJob),
//! [`CompareJob`](crate::CompareJob) and [`ChangeJob`](crate::ChangeJob).
//!
//! ```
//! use std::ops::ControlFlow::Continue;
//!
//! use nearfield::inspection::{DeviationOptions, distance};
//! use nearfield::{MeshIndex, Tolerance};
//!
//! let floor = MeshIndex::new(&[[0.0; 3], [9.0, 0.0, 0.0], [0.0, 9.0, 0.0]], &[[0, 1, 2]])?;
//! let options = DeviationOptions::default().tolerance(Tolerance::symmetric(0.1)?).require(0.9);
//! let found = distance(&[[1.0, 1.0, 0.05], [2.0, 1.0, 0.3]], &floor, &options, |_| Continue(()))?;
//! let check = found.summary.check.unwrap();
//! assert_eq!((check.share(), check.passed), (0.5, Some(false)));
//! # Ok::<(), nearfield::Error>(())
//! ```

mod align;
mod area;
mod change;
mod check;
mod compare;
mod deviation;
mod filter;
mod picks;
mod reference;
mod thickness;

use nearfield_core::geometry::Bounds;

pub use align::{AlignOptions, Alignment, FreeMotion, align};
pub(crate) use align::{Pairing, align_picks};
pub use change::{Change, ChangeOptions, ChangeReport, change};
pub(crate) use change::{Changes, Measured};
pub use check::Check;
pub(crate) use compare::compare_paced;
pub use compare::{CompareOptions, Comparison, Direction, compare};
pub(crate) use deviation::{Details, Gauge};
pub use deviation::{Deviation, DeviationOptions, distance};
pub(crate) use filter::Sieve;
pub use filter::{Fate, FilterOptions, FilterReport, Filtered, Outliers, filter};
pub(crate) use picks::Picks;
pub use reference::Reference;
pub(crate) use thickness::thickness_paced;
pub use thickness::{Thickness, ThicknessMethod, ThicknessOptions, thickness};

use crate::Points;
pub use crate::report::HtmlReport;

/// The names of most jobs' inputs, in a warning.
const NAMES: [&str; 2] = ["the cloud", "the reference"];

/// The box around the points that are usable.
pub(crate) fn bounds_of(points: Points<'_>) -> Bounds {
    Bounds::around((0..points.len()).map(|row| points.at(row)).filter(|point| point.is_usable()))
}

/// The upper median of the values that are not NaN.
fn median(values: impl Iterator<Item = f64>) -> Option<f64> {
    let mut values: Vec<f64> = values.filter(|value| !value.is_nan()).collect();
    let middle = values.len() / 2;
    (!values.is_empty()).then(|| *values.select_nth_unstable_by(middle, f64::total_cmp).1)
}
