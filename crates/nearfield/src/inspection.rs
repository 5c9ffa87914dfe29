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

pub use crate::index::Reference;
pub use crate::statistics::Check;
pub use crate::tasks::align::{AlignOptions, Alignment, FreeMotion, align};
pub use crate::tasks::change::{Change, ChangeOptions, ChangeReport, change};
pub use crate::tasks::compare::{CompareOptions, Comparison, Direction, compare};
pub use crate::tasks::distance::{Deviation, DeviationOptions, distance};
pub use crate::tasks::filter::{Fate, FilterOptions, FilterReport, Filtered, Outliers, filter};
pub use crate::tasks::thickness::{Thickness, ThicknessMethod, ThicknessOptions, thickness};

pub use crate::report::HtmlReport;
