//! The settings of an index and of a query, with their defaults and checks.

use std::num::NonZeroUsize;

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
        match self.max_distance {
            Some(limit) if limit.is_nan() || limit < 0.0 => {
                Err(Error::Argument(format!("max_distance must be zero or more, not {limit}")))
            }
            _ => Ok(self),
        }
    }
}
