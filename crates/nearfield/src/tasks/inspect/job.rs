//! Inspects the scan of a file against the model of another.

use std::ops::ControlFlow;
use std::path::PathBuf;

use super::{Files, InspectOptions, Inspection};
use crate::base::{Error, Progress};
use crate::device::IndexOptions;
use crate::files::{ModelOptions, TextOptions, UnitOptions};
use crate::pipeline::{Input, Pipeline, job};

job! {
    /// [`inspect`](crate::inspection::inspect) from file to file.
    pub struct InspectJob {
        /// The file with the points.
        scan: PathBuf = scan.into(),
        /// The file with the mesh.
        model: PathBuf = model.into(),
        /// Where to write the aligned points with their attributes and deviations. With `overwrite`
        /// it may be the scan.
        output: Option<PathBuf>,
        /// Where to write the HTML report.
        report: Option<PathBuf>,
        /// Where to write the findings part by part, as CSV.
        table: Option<PathBuf>,
        /// The command that the report gives for reproducing it.
        command: Option<String>,
        /// Whether existing outputs may be replaced.
        overwrite: bool,
        /// The layout of the scan, if it is delimited text.
        text: TextOptions,
        /// Which parts of the model are read, and how finely.
        model_options: ModelOptions,
        /// The unit of files that declare none, and whether degrees may be measured.
        units: UnitOptions,
        /// The tolerance, which must be set, and all else about the inspection.
        options: InspectOptions,
        /// The device and the threads.
        index_options: IndexOptions,
    }

    /// A job with the default settings, which writes nothing.
    pub fn new(scan: impl Into<PathBuf>, model: impl Into<PathBuf>);
}

impl InspectJob {
    /// Does the work. `progress` is called between steps and chunks, and can cancel it.
    pub fn run(
        &self,
        progress: impl FnMut(Progress) -> ControlFlow<()>,
    ) -> Result<Inspection, Error> {
        let options = self.options.clone().report(self.report.is_some());
        let (scan, model) = (
            Input::file(&self.scan).text(&self.text),
            Input::file(&self.model).model(&self.model_options),
        );
        let files = Files { output: self.output.as_deref(), table: self.table.as_deref() };
        Pipeline::for_files(self.index_options, self.overwrite)
            .units(self.units)
            .report(self.report.as_deref(), self.command.as_deref())
            .run(progress, |pipeline| super::run(pipeline, scan, model, &options, files))
    }
}
