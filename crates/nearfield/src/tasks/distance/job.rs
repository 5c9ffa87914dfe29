//! Streams a cloud from its file, past a mesh or another cloud, into another file.

use std::ops::ControlFlow;
use std::path::PathBuf;

use super::{DeviationOptions, DistanceReport, ExtraField};
use crate::base::{Error, Progress};
use crate::device::IndexOptions;
use crate::files::{Crs, ModelOptions, TextOptions, Transform, UnitOptions};
use crate::index::Reference;
use crate::pipeline::{Edits, Input, Pipeline, job};

job! {
    /// Measures every point of a cloud file against a mesh or a cloud. Memory depends on that
    /// reference alone.
    pub struct DistanceJob {
        /// The file with the points.
        cloud: PathBuf = cloud.into(),
        /// The file to measure against: a mesh if it has faces, a raster, or else a cloud.
        reference: PathBuf = reference.into(),
        /// Where to write the points with their attributes and distances. With `overwrite` it may be
        /// the cloud, but never the reference.
        output: Option<PathBuf>,
        /// Whether an existing output may be replaced.
        overwrite: bool,
        /// What to write besides the distance.
        extras: Vec<ExtraField>,
        /// Keeps only the points of the cloud whose `classification` is one of these.
        classes: Option<Vec<u8>>,
        /// Multiplies the cloud's coordinates, to change their unit.
        scale: Option<f64>,
        /// The layout of the cloud, if it is delimited text.
        text: TextOptions,
        /// Likewise that of the reference.
        second_text: TextOptions,
        /// The parts of a mesh that are read, and how finely its curved faces are cut.
        model_options: ModelOptions,
        /// The unit of files that declare none, and whether degrees may be measured.
        units: UnitOptions,
        /// Moves the cloud, after the scale, before it is measured and written.
        transform: Option<Transform>,
        /// The sign rule, the cut-off and the tolerance. Distances to a cloud have no sign.
        options: DeviationOptions,
        /// Where to write the HTML report.
        report: Option<PathBuf>,
        /// The command that the report gives for reproducing it.
        command: Option<String>,
        /// The device and the threads.
        index_options: IndexOptions,
    }

    /// A job with the default settings, which writes nothing.
    pub fn new(cloud: impl Into<PathBuf>, reference: impl Into<PathBuf>);
}

impl DistanceJob {
    /// Does the work. `progress` is called between chunks, and can cancel it.
    pub fn run(
        &self,
        progress: impl FnMut(Progress) -> ControlFlow<()>,
    ) -> Result<DistanceReport, Error> {
        self.measure(Input::file(&self.reference).text(&self.second_text), progress)
    }

    /// As [`run`](Self::run), against an index that is built already, so that many files can share it. The
    /// job's `reference` is then only the name for messages, and `crs` its coordinate system. An index
    /// in other units than a cloud is built again for that cloud.
    pub fn run_against<'a>(
        &self,
        index: impl Into<Reference<'a>>,
        crs: Option<Crs>,
        progress: impl FnMut(Progress) -> ControlFlow<()>,
    ) -> Result<DistanceReport, Error> {
        self.measure(Input::index(index).origin(Some(&self.reference), crs.into()), progress)
    }

    fn measure(
        &self,
        reference: Input<'_>,
        progress: impl FnMut(Progress) -> ControlFlow<()>,
    ) -> Result<DistanceReport, Error> {
        let edits = Edits::new(&self.classes, self.scale, &self.transform);
        let cloud = Input::file(&self.cloud).text(&self.text).edits(edits);
        let options = self.options.report(self.report.is_some());
        let done = Pipeline::for_files(self.index_options, self.overwrite)
            .units(self.units)
            .model_options(&self.model_options)
            .report(self.report.as_deref(), self.command.as_deref())
            .run(progress, |pipeline| {
                super::run(
                    pipeline,
                    cloud,
                    reference,
                    &options,
                    self.output.as_deref(),
                    &self.extras,
                )
            })?;
        Ok(done.summary)
    }
}
