//! Drops the points of a cloud that are unwanted.

mod chain;
mod job;
mod outliers;
mod spacing;

use std::ops::ControlFlow;

pub use job::FilterJob;

use crate::base::options::{check_count, check_length, check_not_negative, named, options};
use crate::base::{Error, Points, Progress};
use crate::device::{Device, IndexOptions};
use crate::files::Unit;
use crate::index::Reference;
use crate::pipeline::{Frame, Input, Pipeline, outcome};
use crate::tasks::declared::{Array, Output, results};
use chain::Filter;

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
    /// The tests of [`filter`](filter), in their order. Each sees only what the earlier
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

/// Whether a point is kept, or else which test dropped it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
#[repr(u8)]
pub enum Fate {
    /// It passed every test.
    Kept,
    /// It has no position, or its file marks it as withheld.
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

results! {
    /// What a filter has done.
    pub struct FilterReport {
        counts: [u64; Fate::ALL.len()] => count_of_each_fate,
        /// The mean distance to its neighbours above which a point was an outlier.
        pub outlier_threshold: Option<f64>,
        /// The points that a job left out for their class.
        pub other_classes: u64,
        /// The device of the last search.
        pub device: Device,
        /// The unit of the lengths, if an input declares one.
        pub unit: Option<Unit>,
        /// The farthest that a triangle lies from the curved face that it stands for, if an input has any.
        pub tessellation: Option<f64>,
        /// What the user should know.
        pub warnings: Vec<String>,
    }
    methods: dropped
}

impl FilterReport {
    /// The points that met a fate.
    pub fn count(&self, fate: Fate) -> u64 {
        self.counts[fate as usize]
    }

    /// For the check of units: zero if most points are near the reference, and else infinite.
    pub(crate) fn typical_distance(&self) -> f64 {
        if self.count(Fate::Far) > self.count(Fate::Kept) { f64::INFINITY } else { 0.0 }
    }

    /// The points that were not kept.
    pub fn dropped(&self) -> u64 {
        self.counts.iter().sum::<u64>() - self.count(Fate::Kept)
    }
}

results! {
    /// The outcome of [`filter`](filter).
    pub struct Filtered {
        /// The fate of each point.
        pub fate: Vec<Fate> => codes,
        /// The counts.
        pub summary: FilterReport => Output::inline,
    }
}

fn count_of_each_fate(counts: [u64; Fate::ALL.len()]) -> Output {
    let field = |&fate: &Fate| (fate.name(), counts[fate as usize].into());
    Output::Inline(Fate::ALL.iter().map(field).collect())
}

fn codes(fates: Vec<Fate>) -> Output {
    Output::Array(Array::Codes(fates.into_iter().map(|fate| fate as u8).collect()), 1)
}

outcome!(Filtered: summary.warnings);

/// Decides which points to keep. Too few for the statistical test are an error.
pub fn filter<'a>(
    points: impl Into<Points<'a>>,
    reference: Option<Reference<'_>>,
    options: &FilterOptions,
    progress: impl FnMut(Progress) -> ControlFlow<()>,
) -> Result<Filtered, Error> {
    Pipeline::in_memory(options.index_options).run(progress, |pipeline| {
        run(pipeline, Input::points(points), reference.map(Input::index), options)
    })
}

/// The task, with the fate of each point as its result.
pub fn run(
    pipeline: &mut Pipeline,
    cloud: Input<'_>,
    reference: Option<Input<'_>>,
    options: &FilterOptions,
) -> Result<Filtered, Error> {
    let (cloud, reference) = declare(pipeline, cloud, reference, options)?;
    let has_reference = reference.is_some();
    with_filter(pipeline, &cloud, reference, options, |pipeline, filter| {
        pipeline.with_points(&cloud, has_reference, |points| filter.whole(points))
    })
}

fn declare<'a>(
    pipeline: &mut Pipeline,
    cloud: Input<'a>,
    reference: Option<Input<'a>>,
    options: &FilterOptions,
) -> Result<(Input<'a>, Option<Input<'a>>), Error> {
    options.check(reference.is_some())?;
    let mut cloud = cloud.called("Cloud", "the cloud");
    let mut reference = reference.map(|reference| reference.called("Reference", "the reference"));
    if reference.is_none() && options.thin.is_none() && !options.needs_whole_cloud() {
        pipeline.allow_degrees();
    }
    pipeline.declare_measured([&mut cloud].into_iter().chain(&mut reference))?;
    Ok((cloud, reference))
}

/// Prepares the tests for `apply`, which gives the fates that it keeps and the cloud's frame.
fn with_filter(
    pipeline: &mut Pipeline,
    cloud: &Input<'_>,
    reference: Option<Input<'_>>,
    options: &FilterOptions,
    apply: impl FnOnce(&mut Pipeline, &mut Filter<'_>) -> Result<(Vec<Fate>, Frame), Error>,
) -> Result<Filtered, Error> {
    let indexed = reference.as_ref().map(|reference| pipeline.index(reference)).transpose()?;
    let mut filter = Filter::new(indexed.as_ref().map(|(index, _)| index.reference()), options)?;
    let (fate, frame) = apply(pipeline, &mut filter)?;
    let summary =
        FilterReport { tessellation: pipeline.tessellation(), ..filter.report(pipeline.unit()) };
    if let Some((reference, (index, reference_frame))) = reference.as_ref().zip(indexed.as_ref()) {
        let typical = summary.typical_distance();
        pipeline.check_match(&frame, reference_frame, typical)?;
        pipeline.check_vertical([cloud, reference], index.reference(), typical)?;
    }
    Ok(Filtered { fate, summary })
}
