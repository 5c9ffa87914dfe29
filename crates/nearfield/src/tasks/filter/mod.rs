//! Drops the points of a cloud that are unwanted.

pub mod job;
mod outliers;
mod spacing;
mod stages;

use std::ops::ControlFlow;

pub(crate) use stages::Sieve;

use super::NAMES;
use crate::base::options::{check_count, check_length, check_not_negative, named, setters};
use crate::base::{Error, Points, Progress, bounds_of, progress};
use crate::device::{Device, IndexOptions};
use crate::index::Reference;

/// Whether a point is kept, or else which test dropped it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
#[repr(u8)]
pub enum Fate {
    /// It passed every test.
    Kept,
    /// It has no position.
    NotFinite,
    /// It is not `within` the reference.
    Far,
    /// It is not `beyond` the reference.
    Near,
    /// An earlier point lies at the same place.
    Duplicate,
    /// Its neighbours are unusually far.
    Outlier,
    /// It has too few neighbours within the radius.
    Isolated,
    /// An earlier point that is kept lies too near.
    Thinned,
}

named!(
    Fate,
    "a fate",
    Kept = "kept",
    NotFinite = "skipped",
    Far = "far",
    Near = "near",
    Duplicate = "duplicates",
    Outlier = "outliers",
    Isolated = "isolated",
    Thinned = "thinned"
);

impl Fate {
    /// All of them, in the order of their numbers, which is that of the tests.
    #[doc(hidden)]
    pub const ALL: &[Self] = &[
        Self::Kept,
        Self::NotFinite,
        Self::Far,
        Self::Near,
        Self::Duplicate,
        Self::Outlier,
        Self::Isolated,
        Self::Thinned,
    ];
}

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

/// The tests of [`filter`], in their order. Each sees only what the earlier ones have kept.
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

/// What a filter has done.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct FilterReport {
    counts: [u64; Fate::ALL.len()],
    /// The mean distance to its neighbours above which a point was an outlier.
    pub outlier_threshold: Option<f64>,
    /// The points that a job left out for their class.
    pub other_classes: u64,
    /// The device of the last search.
    pub device: Device,
    /// What the user should know.
    pub warnings: Vec<String>,
}

impl FilterReport {
    /// The points that met a fate.
    pub fn count(&self, fate: Fate) -> u64 {
        self.counts[fate as usize]
    }

    /// For the check of units: none if most points are near the reference.
    pub(crate) fn typical_distance(&self) -> f64 {
        if self.count(Fate::Far) > self.count(Fate::Kept) { f64::INFINITY } else { 0.0 }
    }

    /// The points that were not kept.
    pub fn dropped(&self) -> u64 {
        self.counts.iter().sum::<u64>() - self.count(Fate::Kept)
    }
}

/// The outcome of [`filter`].
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Filtered {
    /// That of each point.
    pub fate: Vec<Fate>,
    /// The counts.
    pub summary: FilterReport,
}

/// Decides which points to keep. Too few for the statistical test are an error.
pub fn filter<'a>(
    points: impl Into<Points<'a>>,
    reference: Option<Reference<'_>>,
    options: &FilterOptions,
    progress: impl FnMut(Progress) -> ControlFlow<()>,
) -> Result<Filtered, Error> {
    progress::observe(progress, || {
        options.check(reference.is_some())?;
        let mut sieve = Sieve::new(reference, options)?;
        let points = points.into();
        let (fate, mut summary) = (sieve.whole(points)?, sieve.report());
        if let Some(reference) = reference {
            let typical = summary.typical_distance();
            summary.warnings.extend(reference.unit_warning(bounds_of(points), NAMES, typical)?);
        }
        Ok(Filtered { fate, summary })
    })
}
