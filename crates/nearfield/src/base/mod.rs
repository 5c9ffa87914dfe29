//! What every layer uses: errors, progress, memory checks, and the way that options are declared.

mod error;
pub mod memory;
pub mod options;
pub mod random;
pub mod sample;

pub use error::{Error, cancellable};
pub(crate) use error::{describe_samples, ensure};
pub use nearfield_core::geometry::points::Points;
pub use nearfield_core::geometry::{Bounds, Vec3};
pub use nearfield_core::mesh::surface::MeshError;
pub use nearfield_core::runtime::progress::{self, Progress};
pub use nearfield_core::runtime::threads::Threads;
#[cfg(feature = "files")]
pub use nearfield_io::{Error as FileError, ErrorKind as FileErrorKind};
pub(crate) use options::{check_count, check_not_negative, named, options};

/// Implements `Debug` with a few figures, for a type whose arrays are too long to print.
macro_rules! debug_summary {
    ($type:ident, |$own:ident| $($name:ident: $value:expr),+) => {
        impl std::fmt::Debug for $type {
            fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                let $own = self;
                formatter.debug_struct(stringify!($type))$(.field(stringify!($name), &$value))+.finish()
            }
        }
    };
}
pub(crate) use debug_summary;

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
