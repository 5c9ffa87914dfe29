//! The change between two scans of one place, along its normals.

pub mod job;
mod m3c2;
mod page;
mod sizes;

use std::ops::ControlFlow;

use nearfield_core::geometry::Vec3;

pub(crate) use m3c2::{Changes, Measured};

use crate::base::options::{check_length, check_not_negative, setters};
use crate::base::{Error, Points, Progress, memory, progress};
use crate::device::{Device, in_chunks, main_device};
use crate::index::{CloudIndex, NormalOptions, Orientation, Reference};
use crate::report::HtmlReport;
use crate::statistics::Statistics;

/// The settings of [`change`]. Every size is a radius, never a diameter.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct ChangeOptions {
    /// A normal is fitted to the first epoch within each of these, and the most planar is taken. By
    /// default one: twice the radius that holds 25 points.
    pub normal_radius: Vec<f64>,
    /// By default the radius that holds 25 points of the sparser epoch.
    pub cylinder_radius: Option<f64>,
    /// How far the cylinder reaches to either side of the core point. By default ten radii, or
    /// twice the median distance between the epochs if that is more.
    pub max_distance: Option<f64>,
    /// The error of the alignment, which is added to that of the means.
    pub registration_error: f64,
    /// The side to which normals point, and so the side of a positive change.
    pub orientation: Orientation,
    /// Whether to prepare an [`HtmlReport`]. A job goes by its own `report` instead.
    pub report: bool,
}

impl ChangeOptions {
    setters! {
        normal_radius: impl Into<Vec<f64>>,
        cylinder_radius: impl Into<Option<f64>>,
        max_distance: impl Into<Option<f64>>,
        registration_error: f64,
        orientation: Orientation,
        report: bool,
    }

    /// Whether these settings make sense.
    #[doc(hidden)]
    pub fn check(&self) -> Result<(), Error> {
        self.normal_radius
            .iter()
            .try_for_each(|&radius| check_length("normal_radius", Some(radius)))?;
        check_length("cylinder_radius", self.cylinder_radius)?;
        check_length("max_distance", self.max_distance)?;
        check_not_negative("registration_error", Some(self.registration_error))?;
        NormalOptions::default().orientation(self.orientation).check().map(drop)
    }
}

/// The summary of a change.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct ChangeReport {
    /// Of the distances that were measured.
    pub statistics: Statistics,
    /// Of their levels of detection.
    pub level_of_detection: Statistics,
    /// The distances that exceed their level of detection.
    pub significant: u64,
    /// The core points that are not finite.
    pub skipped: u64,
    /// The core points that have no normal.
    pub degenerate: u64,
    /// The core points whose cylinder holds no point of one epoch.
    pub beyond: u64,
    /// The radii that were used for the normals.
    pub normal_radius: Vec<f64>,
    /// The radius that was used for the cylinders.
    pub cylinder_radius: f64,
    /// How far they reached to either side.
    pub max_distance: f64,
    /// The device that measured the most core points.
    pub device: Device,
    /// What the user should know.
    pub warnings: Vec<String>,
}

/// The outcome of [`change`]: one row a core point, with NaN where a value could not be measured.
/// Pairs are for the epoch before, and after.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Change {
    /// The mean position along the normal after, less that before.
    pub distance: Vec<f64>,
    /// 1.96 (sqrt(s1^2 / n1 + s2^2 / n2) + the registration error). It needs two points of each epoch.
    pub level_of_detection: Vec<f64>,
    /// Whether the distance's magnitude exceeds that level.
    pub significant: Vec<bool>,
    /// The standard deviations s1 and s2 along the normal, with n - 1 in the divisor.
    pub spread: Vec<[f64; 2]>,
    /// The points n1 and n2 in the cylinder.
    pub count: Vec<[u64; 2]>,
    /// The unit normal.
    pub normal: Vec<[f64; 3]>,
    /// The statistics, the counts, and the sizes that were used.
    pub summary: ChangeReport,
    /// The page, if it was asked for.
    pub report: Option<HtmlReport>,
}

/// Measures the change by M3C2 at the `core` points, or else at every point of `before`. It is an
/// error if none of them can be measured.
pub fn change(
    before: &CloudIndex,
    after: &CloudIndex,
    core: Option<Points<'_>>,
    options: &ChangeOptions,
    progress: impl FnMut(Progress) -> ControlFlow<()>,
) -> Result<Change, Error> {
    progress::observe(progress, || {
        options.check()?;
        let core = match core {
            Some(core) => core,
            None => Vec3::as_rows(before.points()?).into(),
        };
        let mut changes = Changes::new([before, after], options)?;
        let mut rows: Vec<Measured> = memory::rows(core.len(), 2)?;
        in_chunks(core.len(), |part| {
            rows.extend(changes.measure(core.slice(part))?);
            Ok(changes.device())
        })?;
        let names = ["the first epoch", "the second"];
        let doubt = Reference::Cloud(after).unit_warning(before.bounds()?, names, changes.rms())?;
        let (summary, report) =
            changes.finish(main_device(before.device()), Vec::from_iter(doubt))?;
        Ok(Change {
            distance: rows.iter().map(|row| row.distance).collect(),
            level_of_detection: rows.iter().map(|row| row.level_of_detection).collect(),
            significant: rows.iter().map(Measured::is_significant).collect(),
            spread: rows.iter().map(|row| row.spread).collect(),
            count: rows.iter().map(|row| row.count).collect(),
            normal: rows.iter().map(|row| row.normal).collect(),
            summary,
            report,
        })
    })
}
