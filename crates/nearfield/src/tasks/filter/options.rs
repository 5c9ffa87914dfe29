//! The tests that a filter applies.

use crate::base::Error;
use crate::base::options::{check_count, check_length, check_not_negative, options};
use crate::device::IndexOptions;

options! {
    /// The statistical test. Each point has a mean distance to its `k` nearest others, and is an
    /// outlier if that lies more than `sigma` standard deviations above the mean of all.
    #[derive(Copy, PartialEq)]
    pub struct Outliers {
        /// The neighbours for `outliers`.
        k: usize = 20 => { value_name: "K", requires: "outliers" },
        /// The standard deviations above the mean at which a point is an outlier.
        sigma: f64 = 2.0 => { value_name: "S", requires: "outliers" },
    }
}

options! {
    /// The tests of [`filter`](super::filter), in their order. Each sees only what the earlier
    /// ones have kept.
    #[derive(Copy, PartialEq)]
    pub struct FilterOptions {
        /// Keep the points that are at most this far from the reference.
        within: Option<f64> = None => { value_name: "D" },
        /// Keep the points that are farther than this from the reference.
        beyond: Option<f64> = None => { value_name: "D" },
        /// Keep only the first of the points at one place.
        duplicates: bool = false => {},
        /// Drop statistical outliers.
        outliers: Option<Outliers> = None,
        /// Drop the points that have too few others within this distance.
        radius: Option<f64> = None => { value_name: "R" },
        /// The others that a point needs within `radius`.
        min_neighbors: usize = 2 => { value_name: "N", requires: "radius" },
        /// Thin the cloud, so that no two points are nearer than this.
        ///
        /// A point is dropped for an earlier one that is kept.
        thin: Option<f64> = None => { value_name: "SPACING" },
        /// The device and the threads of the tests for outliers.
        index_options: IndexOptions = IndexOptions::default(),
    }
}

impl FilterOptions {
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
