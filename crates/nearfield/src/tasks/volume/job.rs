//! Measures the volumes between two files, and writes their difference as a raster.

use std::ops::ControlFlow;
use std::path::PathBuf;

use super::{Files, VolumeOptions, VolumeReport};
use crate::base::{Error, Progress};
use crate::device::IndexOptions;
use crate::files::{ModelOptions, TextOptions, Transform, UnitOptions};
use crate::pipeline::{Input, Pipeline, job};

job! {
    /// [`volume`](crate::inspection::volume) from file to file. Clouds are streamed.
    pub struct VolumeJob {
        /// The first epoch: a cloud, a mesh or a raster.
        before: PathBuf = before.into(),
        /// The second epoch.
        after: PathBuf = after.into(),
        /// Where to write the GeoTIFF.
        output: Option<PathBuf>,
        /// Where to write the HTML report.
        report: Option<PathBuf>,
        /// The command that the report gives for reproducing it.
        command: Option<String>,
        /// Whether existing outputs may be replaced.
        overwrite: bool,
        /// Uses only the points of clouds whose `classification` is one of these.
        classes: Option<Vec<u8>>,
        /// Moves the second epoch onto the first.
        transform: Option<Transform>,
        /// The layout of the first epoch, if it is delimited text.
        text: TextOptions,
        /// Likewise that of the second.
        second_text: TextOptions,
        /// The parts of a mesh that are read, and how finely its curved faces are cut.
        model_options: ModelOptions,
        /// The patterns of the parts to read of the first epoch, in place of those of `model_options`.
        before_parts: Vec<String>,
        /// Likewise those of the second.
        after_parts: Vec<String>,
        /// The unit of files that declare none, and whether degrees may be measured.
        units: UnitOptions,
        /// The cell, the registration error and the polygon.
        options: VolumeOptions,
        /// The threads. The device is the CPU.
        index_options: IndexOptions,
    }

    /// A job with the default settings, which writes nothing.
    pub fn new(before: impl Into<PathBuf>, after: impl Into<PathBuf>);
}

impl VolumeJob {
    /// Does the work. `progress` is called between chunks, and can cancel it.
    pub fn run(
        &self,
        progress: impl FnMut(Progress) -> ControlFlow<()>,
    ) -> Result<VolumeReport, Error> {
        let epochs = [
            Input::file(&self.before).text(&self.text),
            Input::file(&self.after).text(&self.second_text),
        ];
        let files = Files {
            output: self.output.as_deref(),
            classes: self.classes.as_deref(),
            transform: self.transform.as_ref(),
            parts: [&self.before_parts, &self.after_parts],
        };
        let options = self.options.clone().report(self.report.is_some());
        let done = Pipeline::for_files(self.index_options, self.overwrite)
            .units(self.units)
            .model_options(&self.model_options)
            .report(self.report.as_deref(), self.command.as_deref())
            .run(progress, |pipeline| super::run(pipeline, epochs, &options, files))?;
        Ok(done.summary)
    }
}
