//! Distances to a reference, judged against a tolerance.

mod accumulator;
mod fields;
pub mod job;
mod page;

use std::ops::ControlFlow;

pub(crate) use accumulator::{Details, Gauge};

use super::NAMES;
use crate::base::options::setters;
use crate::base::{Error, Points, Progress, bounds_of, memory, progress};
use crate::device::{in_chunks, main_device};
use crate::index::{CloudDistanceOptions, Reference, Sign};
use crate::report::HtmlReport;
use crate::statistics::Tolerance;
use crate::statistics::check::check_required;
use job::DistanceReport;

/// The settings of [`distance`].
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct DeviationOptions {
    /// The sign rule, for a mesh.
    pub sign: Sign,
    /// Whether to swap the two signs.
    pub flip: bool,
    /// The cut-off. A farther point gets NaN, and is never within the tolerance.
    pub max_distance: Option<f64>,
    /// For a cloud: as [`CloudDistanceOptions::plane`].
    pub plane: Option<usize>,
    /// The distances that are acceptable.
    pub tolerance: Option<Tolerance>,
    /// The share of the points that must be within the tolerance, from 0 to 1.
    pub require: Option<f64>,
    /// For a mesh: gives NaN to the points within the cut-off whose closest point is on a free
    /// edge, and leaves them out of every share.
    pub exclude_boundary: bool,
    /// Whether to prepare an [`HtmlReport`]. A job goes by its own `report` instead.
    pub report: bool,
}

impl DeviationOptions {
    setters! {
        sign: Sign,
        flip: bool,
        max_distance: impl Into<Option<f64>>,
        plane: impl Into<Option<usize>>,
        tolerance: impl Into<Option<Tolerance>>,
        require: impl Into<Option<f64>>,
        exclude_boundary: bool,
        report: bool,
    }

    /// Whether these settings make sense.
    #[doc(hidden)]
    pub fn check(&self) -> Result<(), Error> {
        self.of_cloud().check()?;
        self.tolerance.map(Tolerance::check).transpose()?;
        check_required(self.require, self.tolerance.is_none().then_some("tolerance"))
    }

    /// A setting that is for the other kind of reference.
    pub(crate) fn misfit(&self, is_mesh: bool) -> Option<String> {
        Some(match self.sign {
            _ if is_mesh => return self.plane.map(|_| "`plane` needs a cloud".into()),
            _ if self.flip => "its distances have no sign to `flip`".into(),
            _ if self.exclude_boundary => "it has no boundary to exclude".into(),
            Sign::Auto | Sign::None => return None,
            sign => format!("the sign rule `{sign}` needs a mesh"),
        })
    }

    fn of_cloud(&self) -> CloudDistanceOptions {
        CloudDistanceOptions { max_distance: self.max_distance, plane: self.plane }
    }
}

/// The outcome of [`distance`].
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Deviation {
    /// The distance of each point; NaN where it was not measured.
    pub distance: Vec<f64>,
    /// The statistics, the counts and the verdict.
    pub summary: DistanceReport,
    /// The page, if it was asked for.
    pub report: Option<HtmlReport>,
}

/// Measures `points` against `reference`, and sums the distances up.
pub fn distance<'a>(
    points: impl Into<Points<'a>>,
    reference: impl Into<Reference<'a>>,
    options: &DeviationOptions,
    progress: impl FnMut(Progress) -> ControlFlow<()>,
) -> Result<Deviation, Error> {
    progress::observe(progress, || {
        options.check()?;
        let (points, reference) = (points.into(), reference.into().check("the reference")?);
        let is_mesh = matches!(reference, Reference::Mesh(_));
        if let Some(cause) = options.misfit(is_mesh) {
            let kind = if is_mesh { "mesh" } else { "cloud" };
            return Err(Error::Argument(format!("the reference is a {kind}, and {cause}")));
        }
        let mut gauge = Gauge::new(reference, *options);
        let mut distance = memory::rows(points.len(), 1)?;
        in_chunks(points.len(), |rows| {
            distance.extend(gauge.measure(points.slice(rows), false)?.0);
            Ok(reference.device())
        })?;
        let mut warnings = if let Reference::Mesh(mesh) = reference {
            mesh.warnings(options.sign)
        } else {
            Vec::new()
        };
        warnings.extend(reference.unit_warning(
            bounds_of(points),
            NAMES,
            gauge.statistics.rms(),
        )?);
        let (summary, report) = gauge.finish(main_device(reference.device()), warnings);
        Ok(Deviation { distance, summary, report })
    })
}
