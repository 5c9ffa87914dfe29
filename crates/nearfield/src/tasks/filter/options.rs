//! The tests that a filter applies.

use crate::base::Error;
use crate::base::options::{check_count, check_length, check_not_negative, setters};
use crate::device::IndexOptions;

/// The statistical test. Each point has a mean distance to its `k` nearest others, and is an
/// outlier if that lies more than `sigma` standard deviations above the mean of all.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Outliers {
    /// By default 20.
    pub k: usize,
    /// By default 2.
    pub sigma: f64,
}

impl Default for Outliers {
    fn default() -> Self {
        Self { k: 20, sigma: 2.0 }
    }
}

impl Outliers {
    setters! { k: usize, sigma: f64, }
}

/// The tests of [`filter`](super::filter), in their order. Each sees only what the earlier ones have kept.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct FilterOptions {
    /// Keeps the points that are at most this far from the reference.
    pub within: Option<f64>,
    /// Keeps the points that are farther than this from the reference.
    pub beyond: Option<f64>,
    /// Keeps only the first of the points at one place.
    pub duplicates: bool,
    /// Drops statistical outliers.
    pub outliers: Option<Outliers>,
    /// Drops the points that have fewer than `min_neighbors` others within this distance.
    pub radius: Option<f64>,
    /// By default 2.
    pub min_neighbors: usize,
    /// Drops each point that is nearer than this to an earlier one that is kept.
    pub thin: Option<f64>,
    /// The device and the threads of the tests for outliers.
    pub index_options: IndexOptions,
}

impl Default for FilterOptions {
    fn default() -> Self {
        let (within, beyond, duplicates, outliers, radius, thin, index_options) =
            Default::default();
        Self { within, beyond, duplicates, outliers, radius, min_neighbors: 2, thin, index_options }
    }
}

impl FilterOptions {
    setters! {
        within: impl Into<Option<f64>>,
        beyond: impl Into<Option<f64>>,
        duplicates: bool,
        outliers: impl Into<Option<Outliers>>,
        radius: impl Into<Option<f64>>,
        min_neighbors: usize,
        thin: impl Into<Option<f64>>,
        index_options: IndexOptions,
    }

    /// Whether these settings make sense, with a reference or without.
    #[doc(hidden)]
    pub fn check(&self, has_reference: bool) -> Result<(), Error> {
        let Outliers { k, sigma } = self.outliers.unwrap_or_default();
        check_count("k", k, 1..=1 << 20)?;
        check_count("min_neighbors", self.min_neighbors, 1..=u64::MAX)?;
        check_not_negative("sigma", Some(sigma))?;
        check_not_negative("within", self.within)?;
        check_not_negative("beyond", self.beyond)?;
        check_not_negative("radius", self.radius)?;
        check_length("thin", self.thin)?;
        let has_other = self.duplicates || self.thin.is_some() || self.needs_whole_cloud();
        Err(Error::Argument(match (self.within, self.beyond) {
            (Some(within), Some(beyond)) if beyond >= within => {
                format!("no point can be both within {within} and beyond {beyond}")
            }
            (None, None) if has_reference => "a reference needs within or beyond".into(),
            (None, None) if !has_other => {
                "choose a test: within, beyond, duplicates, outliers, radius or thin".into()
            }
            (Some(_), _) | (_, Some(_)) if !has_reference => {
                "within and beyond need a reference".into()
            }
            _ => return Ok(()),
        }))
    }

    pub(crate) fn needs_whole_cloud(&self) -> bool {
        self.outliers.is_some() || self.radius.is_some()
    }
}
