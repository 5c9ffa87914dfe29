//! How options are declared, and the checks that a number is in its range.

use std::ops::RangeInclusive;

use nearfield_core::geometry::{LARGEST_COORDINATE, SHORTEST_LENGTH};

use super::Error;

pub fn check_max_distance(max_distance: Option<f64>) -> Result<(), Error> {
    check_not_negative("max_distance", max_distance)
}

pub fn check_not_negative(name: &str, value: Option<f64>) -> Result<(), Error> {
    match value {
        Some(value) if value.is_nan() || value < 0.0 => {
            Err(Error::Argument(format!("{name} must be zero or more, not {value}")))
        }
        _ => Ok(()),
    }
}

/// For a length that is divided by, or squared.
pub fn check_length(name: &str, length: Option<f64>) -> Result<(), Error> {
    match length {
        Some(length) if !(SHORTEST_LENGTH..=LARGEST_COORDINATE).contains(&length) => {
            let range = if length > 0.0 { "from 1e-75 to 1e75" } else { "above zero" };
            Err(Error::Argument(format!("{name} must be a length {range}, not {length:?}")))
        }
        _ => Ok(()),
    }
}

pub fn check_count(name: &str, count: usize, range: RangeInclusive<u64>) -> Result<(), Error> {
    let (least, most) = range.into_inner();
    match count as u64 {
        count if count < least => {
            Err(Error::Argument(format!("{name} must be {least} or more, not {count}")))
        }
        count if count > most => {
            Err(Error::Argument(format!("{name} must be at most {most}, not {count}")))
        }
        _ => Ok(()),
    }
}

pub fn check_plane_points(name: &str, points: usize) -> Result<(), Error> {
    check_count(name, points, 3..=u64::MAX)
}

/// Gives an enum the names by which the command line and Python know its values.
macro_rules! named {
    ($type:ty, $what:literal, $($variant:ident = $name:literal),+) => {
        impl $type {
            /// The names that `from_str` accepts.
            pub const NAMES: &[&str] = &[$($name),+];

            /// The name that the command line and Python use.
            pub fn name(self) -> &'static str {
                match self {
                    $(Self::$variant => $name),+
                }
            }
        }

        impl std::fmt::Display for $type {
            fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                formatter.pad(self.name())
            }
        }

        impl std::str::FromStr for $type {
            type Err = $crate::base::Error;

            fn from_str(name: &str) -> Result<Self, Self::Err> {
                match name {
                    $($name => Ok(Self::$variant),)+
                    _ => {
                        let (what, names) = ($what, Self::NAMES.join(", "));
                        Err($crate::base::Error::Argument(format!("{what} must be one of {names}, not '{name}'")))
                    }
                }
            }
        }
    };
}
pub(crate) use named;

/// Gives a struct of options a method for each of these fields.
macro_rules! setters {
    ($($field:ident: $type:ty,)+) => {$(
        #[doc = concat!("Sets `", stringify!($field), "`.")]
        #[must_use]
        pub fn $field(self, $field: $type) -> Self {
            Self { $field: $field.into(), ..self }
        }
    )+};
}
pub(crate) use setters;
