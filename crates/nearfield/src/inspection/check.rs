//! The verdict on values that should keep a tolerance.

use crate::report::{Verdict, numbers};
use crate::{Error, Statistics, Tolerance};

/// How many values keep a tolerance, and whether that is enough.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Check {
    /// The limits.
    pub tolerance: Tolerance,
    /// The values within them.
    pub within: u64,
    /// The values above them.
    pub above: u64,
    /// The values below them.
    pub below: u64,
    /// Those three, and the points whose value could not be measured, which are never within.
    pub total: u64,
    /// The share that had to be within, from 0 to 1.
    pub required: Option<f64>,
    /// Whether it is, if one was required. With no value at all, it is not.
    pub passed: Option<bool>,
}

impl Check {
    /// If the statistics have a tolerance.
    pub(super) fn new(
        statistics: &Statistics,
        unmeasured: u64,
        required: Option<f64>,
    ) -> Option<Self> {
        let (within, total) = (statistics.within(), statistics.count() + unmeasured);
        let (tolerance, above, below) =
            (statistics.tolerance()?, statistics.above(), statistics.below());
        let check = Self { tolerance, within, above, below, total, required, passed: None };
        Some(Self { passed: required.map(|required| check.share() >= required), ..check })
    }

    /// The share of the total that is within, from 0 to 1; NaN if the total is zero.
    pub fn share(&self) -> f64 {
        self.within as f64 / self.total as f64
    }

    /// A part of the total in percent, with the digits that keep it from reading as none or all.
    pub fn percent(&self, part: u64) -> String {
        numbers::share(part, self.total)
    }

    pub(super) fn verdict(&self) -> Verdict {
        Verdict { passed: self.passed, text: format!("{self}.") }
    }
}

impl std::fmt::Display for Check {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let Self { tolerance, within, total, .. } = *self;
        let (share, [within, total]) = (self.percent(within), [within, total].map(numbers::count));
        write!(formatter, "{within} of {total} ({share}) are within the tolerance, {tolerance}")?;
        self.required.map_or(Ok(()), |share| {
            write!(formatter, "; {}% must be", numbers::rounded(100.0 * share, 14))
        })
    }
}

/// `needs` names what a required share cannot do without, if that is missing.
pub(super) fn check_required(required: Option<f64>, needs: Option<&str>) -> Result<(), Error> {
    match (required, needs) {
        (Some(share), _) if !(0.0..=1.0).contains(&share) => Err(Error::Argument(format!(
            "require must be a share from 0 to 1, such as 0.95, not {share}"
        ))),
        (Some(_), Some(other)) => Err(Error::Argument(format!("require needs a {other}"))),
        _ => Ok(()),
    }
}
