//! Drops the points of a cloud that are unwanted.

mod chain;
mod job;
mod moving;
mod nearby;
mod outliers;
mod places;
mod shape;
mod spacing;
mod strays;
mod wires;

use std::ops::ControlFlow;

pub use job::FilterJob;
pub use places::FilterPlaces;

use crate::base::options::{
    Settable, Value, check_count, check_length, check_not_negative, check_plane_points, named,
    options,
};
use crate::base::{Error, Points, Progress};
use crate::device::{Device, IndexOptions};
use crate::files::{Polygon, Unit};
use crate::index::Reference;
use crate::pipeline::{Frame, Input, Pipeline, outcome};
use crate::tasks::declared::{Array, Output, results};
use chain::Filter;
use moving::{Scanner, Stations};
use places::Crop;

options! {
    /// The test for outliers. Each point has a mean distance to its `k` nearest others.
    ///
    /// By default a point is an outlier if that is far above the usual one around it, and it
    /// continues no line or plane. With a [`sigma`](Self::sigma()) it is the classic statistical test.
    #[derive(Copy, PartialEq)]
    pub struct Outliers {
        /// The neighbours for `outliers`.
        k: usize = 20 => { value_name: "K", requires: "outliers" },
        /// Use the classic test, which drops a mean distance so many standard deviations above the
        /// mean of all. If unset: judge each point by its surroundings.
        ///
        /// Any value but the default chooses that test, and so does the setter.
        #[setter(cfg(false))]
        sigma: f64 = 2.0 => {
            value_name: "S",
            requires: "outliers",
            is_optional: true,
            get: |own| own.is_classic().then_some(own.sigma).to_value(),
            set: Self::set_sigma,
        },
        /// Whether to use the classic test even at the default `sigma`.
        classic: bool = false,
    }
}

impl Outliers {
    /// Chooses the classic test, at so many standard deviations.
    #[must_use]
    pub fn sigma(self, sigma: f64) -> Self {
        Self { sigma, classic: true, ..self }
    }

    fn set_sigma(&mut self, value: Value) -> Result<(), Error> {
        let local = Self::default().k(self.k);
        *self = Option::from_value(value)?.map_or(local, |sigma| local.sigma(sigma));
        Ok(())
    }

    fn is_classic(&self) -> bool {
        self.classic || self.sigma != Self::default().sigma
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
        /// Measure `within` and `beyond` to a plane through the K nearest points of a cloud.
        ///
        /// It is [`CloudDistanceOptions::plane`](crate::CloudDistanceOptions).
        plane: Option<usize> = None => { value_name: "K" },
        /// Drop the points that the reference's scanner saw through, with this much room around them.
        ///
        /// Without a reference, each station of the cloud is held against the others.
        moving: Option<f64> = None => { value_name: "D" },
        /// Keep only the first of the points at one place.
        duplicates: bool = false => {},
        /// Drop outliers.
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
    pub fn check(&self, has_reference: bool, places: &FilterPlaces) -> Result<(), Error> {
        let Outliers { k, sigma, .. } = self.outliers.unwrap_or_default();
        check_count("k", k, 1..=1 << 20)?;
        check_count("min_neighbors", self.min_neighbors, 1..=u64::MAX)?;
        check_not_negative("sigma", Some(sigma))?;
        check_not_negative("within", self.within)?;
        check_not_negative("beyond", self.beyond)?;
        check_not_negative("radius", self.radius)?;
        check_length("moving", self.moving)?;
        check_length("thin", self.thin)?;
        self.plane.map_or(Ok(()), |points| check_plane_points("plane", points))?;
        places.check()?;
        let has_other = self.duplicates || self.measures() || places.crops();
        Err(Error::Argument(match (self.within, self.beyond) {
            (Some(within), Some(beyond)) if beyond >= within => {
                format!("no point can be both within {within} and beyond {beyond}")
            }
            (None, None) if self.plane.is_some() => "plane needs within or beyond".into(),
            _ if self.moving.is_none() && !places.viewpoints.is_empty() => {
                "a viewpoint needs moving".into()
            }
            (None, None) if has_reference && self.moving.is_none() => {
                "a reference needs within, beyond or moving".into()
            }
            (None, None) if !has_other => "choose a test: box, polygon, within, beyond, moving, \
                                           duplicates, outliers, radius or thin"
                .into(),
            (Some(_), _) | (_, Some(_)) if !has_reference => {
                "within and beyond need a reference".into()
            }
            _ if !has_reference && !places.viewpoints.is_empty() => {
                "a viewpoint is where the reference's scanner stood, so it needs a reference".into()
            }
            _ => return Ok(()),
        }))
    }

    /// Whether a test takes a length, even without a reference.
    fn measures(&self) -> bool {
        self.thin.is_some() || self.moving.is_some() || self.judges_by_neighbors()
    }

    fn judges_by_neighbors(&self) -> bool {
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
    /// It is not in the box or the polygon.
    Outside,
    /// A scanner saw through its place.
    Moving,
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
    Thinned = "thinned",
    Outside = "outside",
    Moving = "moving"
);

impl Fate {
    /// All of them, in the order of their numbers.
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
        Self::Outside,
        Self::Moving,
    ];
}

results! {
    /// What a filter has done.
    pub struct FilterReport {
        counts: [u64; Fate::ALL.len()] => count_of_each_fate,
        /// The mean distance to its neighbours above which a point was an outlier, in the classic test.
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

    fn is_all_outside(&self) -> bool {
        let finite = self.counts.iter().sum::<u64>() - self.count(Fate::NotFinite);
        finite > 0 && self.count(Fate::Outside) == finite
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

/// Decides which points to keep. Too few for the test for outliers are an error.
pub fn filter<'a>(
    points: impl Into<Points<'a>>,
    reference: Option<Reference<'_>>,
    options: &FilterOptions,
    progress: impl FnMut(Progress) -> ControlFlow<()>,
) -> Result<Filtered, Error> {
    filter_with(points, reference, options, &FilterPlaces::default(), progress)
}

/// As [`filter`](filter), with a region to crop to, or the viewpoints that `moving` needs.
pub fn filter_with<'a>(
    points: impl Into<Points<'a>>,
    reference: Option<Reference<'_>>,
    options: &FilterOptions,
    places: &FilterPlaces,
    progress: impl FnMut(Progress) -> ControlFlow<()>,
) -> Result<Filtered, Error> {
    Pipeline::in_memory(options.index_options).run(progress, |pipeline| {
        run(pipeline, Input::points(points), reference.map(Input::index), options, places)
    })
}

/// The task, with the fate of each point as its result.
pub fn run(
    pipeline: &mut Pipeline,
    cloud: Input<'_>,
    reference: Option<Input<'_>>,
    options: &FilterOptions,
    places: &FilterPlaces,
) -> Result<Filtered, Error> {
    Task::declare(pipeline, cloud, reference, options, places)?.run(pipeline, Task::whole)
}

/// A filter whose inputs are declared.
struct Task<'a> {
    cloud: Input<'a>,
    reference: Option<Input<'a>>,
    options: &'a FilterOptions,
    places: &'a FilterPlaces,
}

/// The fates of the points, if they are kept, and the cloud's frame.
type Fates = (Vec<Fate>, Frame);

impl<'a> Task<'a> {
    fn declare(
        pipeline: &mut Pipeline,
        cloud: Input<'a>,
        reference: Option<Input<'a>>,
        options: &'a FilterOptions,
        places: &'a FilterPlaces,
    ) -> Result<Self, Error> {
        options.check(reference.is_some(), places)?;
        let mut cloud = cloud.called("Cloud", "the cloud");
        let mut reference =
            reference.map(|reference| reference.called("Reference", "the reference"));
        if reference.is_none() && !options.measures() {
            pipeline.allow_degrees();
        }
        pipeline.protect("Polygon", places.polygon.as_ref().and_then(Polygon::source));
        pipeline.declare_measured([&mut cloud].into_iter().chain(&mut reference))?;
        if let Some(reference) = &reference {
            let cause = match options {
                FilterOptions { plane: Some(_), .. } => "`plane` needs a cloud",
                _ => "`moving` needs a scan; against a mesh, use `within`",
            };
            if (options.plane.is_some() || options.moving.is_some()) && reference.is_mesh()? {
                return Err(reference.refuse(cause.into()));
            }
        }
        Ok(Self { cloud, reference, options, places })
    }

    fn compares_stations(&self) -> bool {
        self.options.moving.is_some() && self.reference.is_none()
    }

    fn needs_whole_cloud(&self) -> bool {
        self.options.judges_by_neighbors() || self.compares_stations()
    }

    /// Runs the tests on all the points at once.
    fn whole(&self, pipeline: &mut Pipeline, filter: &mut Filter<'_>) -> Result<Fates, Error> {
        if self.compares_stations() {
            let (stations, frame) = Stations::read(pipeline, &self.cloud)?;
            let fates = filter.whole(stations.points(), Some(&stations));
            return Ok((fates.map_err(|error| self.cloud.blame(error))?, frame));
        }
        let needs_bounds = self.reference.is_some() || self.places.crops();
        pipeline.with_points(&self.cloud, needs_bounds, |points| filter.whole(points, None))
    }

    /// Prepares the tests for `apply`.
    fn run(
        &self,
        pipeline: &mut Pipeline,
        apply: impl FnOnce(&Self, &mut Pipeline, &mut Filter<'_>) -> Result<Fates, Error>,
    ) -> Result<Filtered, Error> {
        let Self { cloud, reference, options, places } = self;
        let indexed = reference.as_ref().map(|input| pipeline.index(input)).transpose()?;
        let indexed = reference.as_ref().zip(indexed);
        let crop = Crop::new(places, cloud.stretch());
        let index = indexed.as_ref().map(|(_, (index, _))| index.reference());
        let mut filter = Filter::new(index, crop, options)?;
        if let Some((input, (_, frame))) = indexed.as_ref().filter(|_| options.moving.is_some())
            && let Some(Reference::Cloud(scan)) = index
        {
            let scanners = Scanner::all_of(scan, frame, &places.viewpoints);
            filter.scanners = scanners.map_err(|error| input.blame(error))?;
        }
        let (fate, frame) = apply(self, pipeline, &mut filter)?;
        let summary = FilterReport {
            tessellation: pipeline.tessellation(),
            ..filter.report(pipeline.unit())
        };
        if summary.is_all_outside() {
            return Err(crop.missed(frame.bounds, cloud));
        }
        if let Some((input, (index, reference_frame))) = &indexed {
            let typical =
                if filter.meets_reference() { summary.typical_distance() } else { f64::INFINITY };
            pipeline.check_match(&frame, reference_frame, typical)?;
            pipeline.check_vertical([cloud, input], index.reference(), typical)?;
        }
        Ok(Filtered { fate, summary })
    }
}
