//! Streams a cloud from its file, past a mesh or another cloud, into another file.

mod fields;
mod reference;

use std::ops::ControlFlow;
use std::path::PathBuf;

use nearfield_core::geometry::Vec3;
use nearfield_core::threads::Threads;
use nearfield_io::{CloudWriter, Kind};

pub use fields::ExtraField;

use super::feed::{Edits, Feed};
use super::files::check_output;
use super::mismatch;
use super::pace::{Pace, Progress};
use super::stream::{finish, stream};
use crate::{
    CloudDistanceOptions, Device, DistanceOptions, Error, IndexOptions, MeshDescription, Sign,
    Statistics, TextOptions, Transform,
};
use reference::Reference;

/// Measures every point of a cloud file against a mesh or a cloud. Memory depends on that
/// reference alone.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct DistanceJob {
    /// The file with the points.
    pub cloud: PathBuf,
    /// The file to measure against: a mesh if it has faces, and otherwise a cloud.
    pub reference: PathBuf,
    /// Where to write the points with their attributes and distances. With `overwrite` it may be
    /// the cloud, but never the reference.
    pub output: Option<PathBuf>,
    /// Whether an existing output may be replaced.
    pub overwrite: bool,
    /// What to write besides the distance.
    pub extras: Vec<ExtraField>,
    /// Keeps only the points of the cloud whose `classification` is one of these.
    pub classes: Option<Vec<u8>>,
    /// Multiplies the cloud's coordinates, to change their unit.
    pub scale: Option<f64>,
    /// The layout of the cloud, if it is delimited text.
    pub text: TextOptions,
    /// Moves the cloud, after the scale, before it is measured and written.
    pub transform: Option<Transform>,
    /// Whether to swap the two signs.
    pub flip: bool,
    /// For a cloud as the reference: as [`CloudDistanceOptions::plane`].
    pub plane: Option<usize>,
    /// The sign rule and the cut-off. Distances to a cloud have no sign.
    pub distance_options: DistanceOptions,
    /// The device and the threads.
    pub index_options: IndexOptions,
}

/// The outcome of a [`DistanceJob`].
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct DistanceReport {
    /// The distances that were measured.
    pub statistics: Statistics,
    /// The points that are not finite.
    pub skipped: u64,
    /// The points beyond the cut-off.
    pub beyond: u64,
    /// The points that were left out for their class.
    pub other_classes: u64,
    /// The device that measured the most points.
    pub device: Device,
    /// The rule that gave the signs: never [`Sign::Auto`].
    pub sign: Sign,
    /// What the reference is like, if it is a mesh.
    pub mesh: Option<MeshDescription>,
    /// The finite points of the reference, if it is a cloud.
    pub reference_points: Option<u64>,
    /// What the user should know.
    pub warnings: Vec<String>,
}

impl DistanceJob {
    /// A job with the default settings, which writes nothing.
    pub fn new(cloud: impl Into<PathBuf>, reference: impl Into<PathBuf>) -> Self {
        Self {
            cloud: cloud.into(),
            reference: reference.into(),
            output: None,
            overwrite: false,
            extras: Vec::new(),
            classes: None,
            scale: None,
            text: TextOptions::default(),
            transform: None,
            flip: false,
            plane: None,
            distance_options: DistanceOptions::default(),
            index_options: IndexOptions::default(),
        }
    }

    /// Does the work. `progress` is called between chunks, and can cancel it.
    pub fn run(
        &self,
        mut progress: impl FnMut(Progress) -> ControlFlow<()>,
    ) -> Result<DistanceReport, Error> {
        self.cloud_options().check()?;
        let (classes, transform) = (self.classes.as_deref(), self.transform.as_ref());
        let edits = Edits { classes, scale: self.scale, transform };
        let mut feed =
            Feed::open(&self.cloud, &self.text, edits, Threads(self.index_options.threads))?;
        let kind = nearfield_io::kind_of(&self.reference)?;
        self.check_settings_for(kind)?;
        let mut writer = self.create_output(&mut feed, kind)?;
        let mut pace = Pace::new(&mut progress);

        let (mut statistics, mut skipped) = (Statistics::default(), 0);
        let reference = stream(&mut feed, writer.as_mut(), &mut pace, |flow| {
            let reference = Reference::load(self, kind, flow.pace)?;
            flow.each(|points| {
                let (distances, details) = reference.measure(self, points)?;
                statistics.add(&distances);
                skipped += points.iter().filter(|&&p| !Vec3::from(p).is_usable()).count() as u64;
                let fields = self
                    .output
                    .as_ref()
                    .map(|_| fields::columns(&self.extras, points, distances, &details));
                Ok((fields.unwrap_or_default(), reference.device()))
            })?;
            Ok(reference)
        })?;
        feed.check_not_empty()?;

        let (frame, warnings) = reference.file();
        let mut warnings = warnings.to_vec();
        warnings.extend(mismatch::of_systems(&self.cloud, feed.crs(), frame));
        warnings.extend(mismatch::of_degrees(&self.cloud, feed.crs()));
        warnings.extend(mismatch::of_units(
            &self.cloud,
            feed.extent.bounds,
            frame,
            statistics.rms(),
        ));
        warnings.extend(finish(&feed, writer, &mut pace)?);

        let (sign, mesh, reference_points) = match &reference {
            Reference::Mesh(mesh) => {
                let index = &mesh.index;
                let asked = self.distance_options.sign;
                let in_file = |warning| format!("{}: {warning}", self.reference.display());
                warnings.extend(index.warnings(asked).into_iter().map(in_file));
                (index.sign_rule(asked), Some(index.description().clone()), None)
            }
            Reference::Cloud(cloud) => (Sign::None, None, Some(cloud.finite)),
        };
        Ok(DistanceReport {
            beyond: pace.points() - skipped - statistics.count(),
            statistics,
            skipped,
            other_classes: feed.left_out,
            device: pace.main_device(reference.device()),
            sign,
            mesh,
            reference_points,
            warnings,
        })
    }

    fn cloud_options(&self) -> CloudDistanceOptions {
        CloudDistanceOptions { max_distance: self.distance_options.max_distance, plane: self.plane }
    }

    /// A setting for the other kind of reference means that the file is not what the user thinks.
    fn check_settings_for(&self, kind: Kind) -> Result<(), Error> {
        let (sign, wants) = (self.distance_options.sign, |extra| self.extras.contains(&extra));
        let cause = match kind {
            Kind::Mesh if self.plane.is_some() => "`plane` needs a cloud",
            Kind::Mesh if wants(ExtraField::Index) => "it has the field `face`, not `index`",
            Kind::Cloud if wants(ExtraField::Face) => "it has the field `index`, not `face`",
            Kind::Cloud if self.flip => "its distances have no sign to `flip`",
            Kind::Cloud if !matches!(sign, Sign::Auto | Sign::None) => {
                &format!("the sign rule `{sign}` needs a mesh")
            }
            _ => return Ok(()),
        };
        let what = if kind == Kind::Mesh { "is a mesh" } else { "has no face, so it is a cloud" };
        Err(Error::input(&self.reference, format!("the reference {what}, and {cause}")))
    }

    fn create_output(&self, feed: &mut Feed<'_>, kind: Kind) -> Result<Option<CloudWriter>, Error> {
        let Some(output) = &self.output else { return Ok(None) };
        let matrix = self.transform.as_ref().and_then(Transform::source);
        check_output(output, [&self.reference].into_iter().chain(matrix))?;
        let fields = fields::attributes(kind, self.distance_options.sign, &self.extras);
        feed.create_output(output, &fields, self.overwrite).map(Some)
    }
}
