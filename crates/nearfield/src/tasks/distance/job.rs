//! Streams a cloud from its file, past a mesh or another cloud, into another file.

use std::ops::ControlFlow;
use std::path::PathBuf;

use nearfield_core::runtime::threads::Threads;
use nearfield_io::{CloudWriter, Kind};

pub use super::DistanceReport;
use super::fields;
pub use super::fields::ExtraField;
use crate::base::progress;
use crate::device::main_device;

use super::{Accumulator, DeviationOptions};
use crate::base::{Error, Progress, Transform};
use crate::device::IndexOptions;
use crate::files::{Crs, TextOptions};
use crate::index::Reference;
use crate::pipeline::files::check_output;
use crate::pipeline::mismatch::{self, Frame};
use crate::pipeline::report::Page;
use crate::pipeline::shape::Shape;
use crate::pipeline::source::{Edits, PointSource};
use crate::pipeline::stream::{finish, stream};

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
    /// The sign rule, the cut-off and the tolerance. Distances to a cloud have no sign.
    pub options: DeviationOptions,
    /// Where to write the HTML report.
    pub report: Option<PathBuf>,
    /// The command that the report gives for reproducing it.
    pub command: Option<String>,
    /// The device and the threads.
    pub index_options: IndexOptions,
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
            options: DeviationOptions::default(),
            report: None,
            command: None,
            index_options: IndexOptions::default(),
        }
    }

    /// Does the work. `progress` is called between chunks, and can cancel it.
    pub fn run(
        &self,
        progress: impl FnMut(Progress) -> ControlFlow<()>,
    ) -> Result<DistanceReport, Error> {
        progress::observe(progress, || self.measure(None))
    }

    /// As [`run`](Self::run), against an index that is there, so that many files can share it. The
    /// job's `reference` is then only the name for messages, and `crs` its coordinate system.
    pub fn run_against<'a>(
        &self,
        index: impl Into<Reference<'a>>,
        crs: Option<Crs>,
        progress: impl FnMut(Progress) -> ControlFlow<()>,
    ) -> Result<DistanceReport, Error> {
        let index = index.into().check("the reference")?;
        let frame = Frame { path: self.reference.clone(), crs, bounds: index.bounds()? };
        progress::observe(progress, || self.measure(Some((index, &frame))))
    }

    fn measure(&self, given: Option<(Reference<'_>, &Frame)>) -> Result<DistanceReport, Error> {
        let options = self.options.report(self.report.is_some());
        options.check()?;
        let (classes, transform) = (self.classes.as_deref(), self.transform.as_ref());
        let edits = Edits { classes, scale: self.scale, transform };
        let mut feed =
            PointSource::open(&self.cloud, &self.text, edits, Threads(self.index_options.threads))?;
        let kind = match given {
            None => nearfield_io::kind_of(&self.reference)?,
            Some((Reference::Mesh(_), _)) => Kind::Mesh,
            Some((Reference::Cloud(_), _)) => Kind::Cloud,
        };
        self.check_settings_for(kind)?;
        let matrix = transform.and_then(Transform::source);
        let inputs = [
            ("Cloud", Some(&self.cloud)),
            ("Reference", given.is_none().then_some(&self.reference)),
            ("Transform", matrix),
        ];
        let page =
            Page::create(self.report.as_deref(), self.output.as_deref(), &inputs, self.overwrite)?;
        let mut writer = self.create_output(&mut feed, kind)?;

        let (mut loaded, mut warnings) = (None, Vec::new());
        let (accumulator, reference, frame) = stream(&mut feed, writer.as_mut(), |flow| {
            let (reference, frame) = match given {
                Some(given) => given,
                None => {
                    let shape = Shape::load(&self.reference, self.index_options)?;
                    let shape = &*loaded.insert(shape);
                    warnings.clone_from(&shape.warnings);
                    (shape.reference(), &shape.frame)
                }
            };
            let mut accumulator = Accumulator::new(reference, options);
            flow.each(|points| {
                let writes = self.output.is_some();
                let (distances, details) =
                    accumulator.measure(points.into(), writes && !self.extras.is_empty())?;
                let fields =
                    writes.then(|| fields::columns(&self.extras, points, distances, &details));
                Ok((fields.unwrap_or_default(), reference.device()))
            })?;
            Ok((accumulator, reference, frame))
        })?;
        feed.check_not_empty()?;

        warnings.extend(mismatch::between(&feed.frame(), frame, accumulator.statistics.rms()));
        if let Reference::Mesh(mesh) = reference {
            let in_file = |warning| format!("{}: {warning}", self.reference.display());
            warnings.extend(mesh.warnings(options.sign).into_iter().map(in_file));
        }
        let (mut done, mut report) = accumulator.finish(main_device(reference.device()), warnings);
        done.other_classes = feed.left_out;
        if let Some(report) = &mut report {
            report.warnings.extend(feed.warnings());
            edits.list_in(report);
        }
        let page = page.draw(report, self.command.as_deref(), self.index_options)?;
        done.warnings.extend(finish(&feed, writer)?);
        page.finish().map(|()| done)
    }

    /// A setting for the other kind of reference means that the file is not what the user thinks.
    fn check_settings_for(&self, kind: Kind) -> Result<(), Error> {
        let wants = |extra| self.extras.contains(&extra);
        let cause = match (kind, self.options.misfit(kind == Kind::Mesh)) {
            (_, Some(cause)) => cause,
            (Kind::Mesh, _) if wants(ExtraField::Index) => {
                "it has the field `face`, not `index`".into()
            }
            (Kind::Cloud, _) if wants(ExtraField::Face) => {
                "it has the field `index`, not `face`".into()
            }
            _ => return Ok(()),
        };
        let what = if kind == Kind::Mesh { "is a mesh" } else { "has no face, so it is a cloud" };
        Err(Error::input(&self.reference, format!("the reference {what}, and {cause}")))
    }

    fn create_output(
        &self,
        feed: &mut PointSource<'_>,
        kind: Kind,
    ) -> Result<Option<CloudWriter>, Error> {
        let Some(output) = &self.output else { return Ok(None) };
        let matrix = self.transform.as_ref().and_then(Transform::source);
        check_output(output, [&self.reference].into_iter().chain(matrix))?;
        let fields = fields::attributes(kind, self.options.sign, &self.extras);
        feed.create_output(output, &fields, self.overwrite).map(Some)
    }
}
