//! The settings of an index and of a query, with their defaults and checks.

use std::num::NonZeroUsize;
use std::ops::RangeInclusive;

use nearfield_core::geometry::{LARGEST_COORDINATE, SHORTEST_LENGTH, Vec3};

use crate::cloud::check_radius;
use crate::{Device, Error};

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
            type Err = $crate::Error;

            fn from_str(name: &str) -> Result<Self, Self::Err> {
                match name {
                    $($name => Ok(Self::$variant),)+
                    _ => {
                        let (what, names) = ($what, Self::NAMES.join(", "));
                        Err($crate::Error::Argument(format!("{what} must be one of {names}, not '{name}'")))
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

/// How a distance gets its sign. Positive is outside, the side of (b - a) x (c - a).
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Sign {
    /// On a closed mesh the answer of `Winding`, found faster; on an open one `Normal`.
    #[default]
    Auto,
    /// The side of the angle-weighted pseudonormal at the closest point. Zero counts as positive.
    Normal,
    /// Negative where the generalized winding number has a magnitude of 0.5 or more.
    Winding,
    /// Unsigned.
    None,
}

named!(Sign, "sign", Auto = "auto", Normal = "normal", Winding = "winding", None = "none");

/// Where an index does its work.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct IndexOptions {
    /// The device that answers queries.
    pub device: Device,
    /// The CPU threads; by default one for each core.
    pub threads: Option<NonZeroUsize>,
}

impl IndexOptions {
    /// Sets the device.
    #[must_use]
    pub fn device(self, device: Device) -> Self {
        Self { device, ..self }
    }

    /// Sets the number of CPU threads.
    #[must_use]
    pub fn threads(self, threads: impl Into<Option<NonZeroUsize>>) -> Self {
        Self { threads: threads.into(), ..self }
    }
}

/// The settings of a distance query.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct DistanceOptions {
    /// The sign rule.
    pub sign: Sign,
    /// A point farther than this from the mesh finds nothing. A point at just this distance counts.
    pub max_distance: Option<f64>,
}

impl DistanceOptions {
    /// Sets the sign rule.
    #[must_use]
    pub fn sign(self, sign: Sign) -> Self {
        Self { sign, ..self }
    }

    /// Sets the largest distance that is reported.
    #[must_use]
    pub fn max_distance(self, max_distance: impl Into<Option<f64>>) -> Self {
        Self { max_distance: max_distance.into(), ..self }
    }

    /// Whether these settings make sense.
    pub fn check(self) -> Result<Self, Error> {
        check_max_distance(self.max_distance).map(|()| self)
    }
}

/// The settings of a distance query on a cloud.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct CloudDistanceOptions {
    /// A query finds nothing if its nearest point is farther than this, however near its plane is.
    pub max_distance: Option<f64>,
    /// Measures to the plane that is fitted to this many nearest points: at least 3.
    pub plane: Option<usize>,
}

impl CloudDistanceOptions {
    /// Sets the largest distance to the nearest point.
    #[must_use]
    pub fn max_distance(self, max_distance: impl Into<Option<f64>>) -> Self {
        Self { max_distance: max_distance.into(), ..self }
    }

    /// Sets the number of points that a plane is fitted to.
    #[must_use]
    pub fn plane(self, plane: impl Into<Option<usize>>) -> Self {
        Self { plane: plane.into(), ..self }
    }

    /// Whether these settings make sense.
    pub fn check(self) -> Result<Self, Error> {
        self.plane.map_or(Ok(()), |points| check_plane_points("plane", points))?;
        check_max_distance(self.max_distance).map(|()| self)
    }
}

/// Which of its two directions a normal takes.
///
/// Where both are at a right angle to the wanted one, as far as rounding can tell, the first of
/// the normal's x, y and z that is more than rounding is positive.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub enum Orientation {
    /// Along this vector, of any length but zero. The default is up: (0, 0, 1).
    Axis([f64; 3]),
    /// From the query towards this point, such as the scanner's position.
    Viewpoint([f64; 3]),
}

impl Default for Orientation {
    fn default() -> Self {
        Self::Axis([0.0, 0.0, 1.0])
    }
}

/// The settings of a query for normals.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct NormalOptions {
    /// The most neighbours that a plane is fitted to: at least 3, and by default 16.
    pub k: usize,
    /// Leaves out the neighbours that are farther than this.
    pub radius: Option<f64>,
    /// The side to which normals point.
    pub orientation: Orientation,
}

impl Default for NormalOptions {
    fn default() -> Self {
        Self { k: 16, radius: None, orientation: Orientation::default() }
    }
}

impl NormalOptions {
    /// Sets the number of neighbours.
    #[must_use]
    pub fn k(self, k: usize) -> Self {
        Self { k, ..self }
    }

    /// Sets the largest distance of a neighbour.
    #[must_use]
    pub fn radius(self, radius: impl Into<Option<f64>>) -> Self {
        Self { radius: radius.into(), ..self }
    }

    /// Sets the side to which normals point.
    #[must_use]
    pub fn orientation(self, orientation: Orientation) -> Self {
        Self { orientation, ..self }
    }

    /// Whether these settings make sense.
    pub fn check(self) -> Result<Self, Error> {
        check_plane_points("k", self.k)?;
        self.radius.map(check_radius).transpose()?;
        match self.orientation {
            Orientation::Axis(axis) if !Vec3::from(axis).is_usable() || axis == [0.0; 3] => {
                Err(Error::Argument(format!("axis must be finite and not zero, not {axis:?}")))
            }
            Orientation::Viewpoint(point) if !Vec3::from(point).is_usable() => {
                Err(Error::Argument(format!("viewpoint must be finite, not {point:?}")))
            }
            _ => Ok(self),
        }
    }
}

pub(crate) fn check_max_distance(max_distance: Option<f64>) -> Result<(), Error> {
    check_not_negative("max_distance", max_distance)
}

pub(crate) fn check_not_negative(name: &str, value: Option<f64>) -> Result<(), Error> {
    match value {
        Some(value) if value.is_nan() || value < 0.0 => {
            Err(Error::Argument(format!("{name} must be zero or more, not {value}")))
        }
        _ => Ok(()),
    }
}

/// For a length that is divided by, or squared.
pub(crate) fn check_length(name: &str, length: Option<f64>) -> Result<(), Error> {
    match length {
        Some(length) if !(SHORTEST_LENGTH..=LARGEST_COORDINATE).contains(&length) => {
            let range = if length > 0.0 { "from 1e-75 to 1e75" } else { "above zero" };
            Err(Error::Argument(format!("{name} must be a length {range}, not {length:?}")))
        }
        _ => Ok(()),
    }
}

pub(crate) fn check_count(
    name: &str,
    count: usize,
    range: RangeInclusive<u64>,
) -> Result<(), Error> {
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

fn check_plane_points(name: &str, points: usize) -> Result<(), Error> {
    check_count(name, points, 3..=u64::MAX)
}
