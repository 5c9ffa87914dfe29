//! The verdict on values that should keep a tolerance.

use super::{Statistics, Tolerance, numbers};
use crate::base::{Error, ensure};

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
    /// The share of the area that is within, if the verdict goes by it: for samples of a surface,
    /// and for a mesh whose faces do worse than its vertices.
    pub area_share: Option<f64>,
    /// The share that had to be within, from 0 to 1.
    pub required: Option<f64>,
    /// Whether it is, if one was required. With no value at all, it is not.
    pub passed: Option<bool>,
    /// Why it has not passed, if that is not for its share.
    pub cause: Option<&'static str>,
}

impl Check {
    /// If the statistics have a tolerance.
    #[doc(hidden)]
    pub fn new(statistics: &Statistics, unmeasured: u64, required: Option<f64>) -> Option<Self> {
        let (within, total) = (statistics.within(), statistics.count() + unmeasured);
        let (tolerance, above, below) =
            (statistics.tolerance()?, statistics.above(), statistics.below());
        let area_share =
            statistics.area_share().filter(|&area| area < within as f64 / total as f64);
        let (passed, cause) = (None, None);
        Some(
            Self { tolerance, within, above, below, total, area_share, required, passed, cause }
                .judged(),
        )
    }

    /// Judges by area. However small a sample is that is not within, the share is then under 1.
    pub(crate) fn by_area(self, share: f64) -> Self {
        let share = if self.within < self.total { share.min(1f64.next_down()) } else { 1.0 };
        Self { area_share: Some(share), ..self }.judged()
    }

    /// Fails one that would have passed.
    pub(crate) fn failing(self, cause: &'static str) -> Self {
        if self.passed == Some(true) {
            Self { passed: Some(false), cause: Some(cause), ..self }
        } else {
            self
        }
    }

    /// Fails if most points have no value. `left_out` are those of them that are in no share.
    #[doc(hidden)]
    #[must_use]
    pub fn unless_most_are_unmeasured(self, left_out: u64) -> Self {
        match 2 * (self.within + self.above + self.below) < self.total + left_out {
            true => self.failing("most of the points could not be measured"),
            false => self,
        }
    }

    fn judged(self) -> Self {
        Self { passed: self.required.map(|required| self.share() >= required), ..self }
    }

    /// The share of the area, or else of the total, that is within: from 0 to 1, or NaN if the
    /// total is zero.
    pub fn share(&self) -> f64 {
        self.area_share.unwrap_or(self.within as f64 / self.total as f64)
    }

    /// The share of the area in percent, as [`percent`](Self::percent) gives one.
    #[doc(hidden)]
    pub fn area_percent(&self) -> Option<String> {
        const PARTS: u64 = 1_000_000_000;
        self.area_share.map(|share| {
            numbers::share(((share * PARTS as f64) as u64).max(u64::from(share > 0.0)), PARTS)
        })
    }

    /// A part of the total in percent, with the digits that keep it from reading as none or all.
    #[doc(hidden)]
    pub fn percent(&self, part: u64) -> String {
        numbers::share(part, self.total)
    }
}

impl std::fmt::Display for Check {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let Self { tolerance, within, total, .. } = *self;
        let (share, [within, total]) = (self.percent(within), [within, total].map(numbers::count));
        match self.area_percent() {
            Some(area) => write!(formatter, "{area} of the area is")?,
            None => write!(formatter, "{within} of {total} ({share}) are")?,
        }
        write!(formatter, " within the tolerance, {tolerance}")?;
        self.required.map_or(Ok(()), |share| {
            write!(formatter, "; {}% must be", numbers::rounded(100.0 * share, 14))
        })?;
        self.cause.map_or(Ok(()), |cause| write!(formatter, ", but {cause}"))
    }
}

/// `needs` names what a required share cannot do without, if that is missing.
pub(crate) fn check_required(required: Option<f64>, needs: Option<&str>) -> Result<(), Error> {
    let Some(share) = required else { return Ok(()) };
    let is_share = (0.0..=1.0).contains(&share);
    ensure!(is_share, "require must be a share from 0 to 1, such as 0.95, not {share}");
    needs.map_or(Ok(()), |other| Err(Error::Argument(format!("require needs a {other}"))))
}
