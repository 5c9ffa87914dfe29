//! The limits that values should keep.

use crate::base::Error;

/// The range of acceptable values. Both ends belong to it.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Tolerance {
    /// The lowest value; may be minus infinity.
    pub lower: f64,
    /// The highest value; may be infinity.
    pub upper: f64,
}

impl Tolerance {
    /// From `lower` to `upper`.
    pub fn new(lower: f64, upper: f64) -> Result<Self, Error> {
        Self { lower, upper }.check()
    }

    /// From `-limit` to `limit`.
    pub fn symmetric(limit: f64) -> Result<Self, Error> {
        if limit.is_nan() || limit < 0.0 {
            return Err(Error::Argument(format!("tolerance must be zero or more, not {limit}")));
        }
        Self::new(0.0 - limit, limit)
    }

    /// Whether a value is within it. NaN never is.
    pub fn contains(self, value: f64) -> bool {
        self.lower <= value && value <= self.upper
    }

    pub(crate) fn check(self) -> Result<Self, Error> {
        let Self { lower, upper } = self;
        if lower <= upper && lower < f64::INFINITY && upper > f64::NEG_INFINITY {
            return Ok(self);
        }
        Err(Error::Argument(format!(
            "tolerance must be a lower limit and then an upper one, not {lower} and {upper}"
        )))
    }
}

impl std::fmt::Display for Tolerance {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match *self {
            Self { lower, upper: f64::INFINITY } => write!(formatter, "{lower} or more"),
            Self { lower: f64::NEG_INFINITY, upper } => write!(formatter, "{upper} or less"),
            Self { lower, upper } => write!(formatter, "{lower} to {upper}"),
        }
    }
}
