//! What every layer uses: errors, progress, memory checks, and the way that options are declared.

mod cancel;
mod error;
pub mod memory;
pub mod options;
pub mod random;
pub mod sample;

use nearfield_core::geometry::Bounds;

pub use cancel::cancellable;
pub use error::Error;
pub(crate) use error::describe_samples;
pub use nearfield_core::geometry::points::Points;
pub use nearfield_core::mesh::surface::MeshError;
pub use nearfield_core::runtime::progress::{self, Progress};
#[cfg(feature = "files")]
pub use nearfield_io::{Error as FileError, ErrorKind as FileErrorKind};

/// The box around the points that are finite.
pub fn bounds_of(points: Points<'_>) -> Bounds {
    Bounds::around((0..points.len()).map(|row| points.at(row)).filter(|point| point.is_finite()))
}

/// The upper median of the values that are not NaN.
pub fn median(values: impl Iterator<Item = f64>) -> Option<f64> {
    let mut values: Vec<f64> = values.filter(|value| !value.is_nan()).collect();
    let middle = values.len() / 2;
    (!values.is_empty()).then(|| *values.select_nth_unstable_by(middle, f64::total_cmp).1)
}

/// The lowest and the highest of the values that are not NaN.
pub fn range_of(values: impl IntoIterator<Item = f64>) -> Option<[f64; 2]> {
    let widen = |[low, high]: [f64; 2], value: f64| [low.min(value), high.max(value)];
    Some(values.into_iter().fold([f64::NAN; 2], widen)).filter(|range| !range[0].is_nan())
}
