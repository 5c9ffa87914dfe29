//! Writes a mesh again, with the thickness of its wall at each vertex.

use std::ops::ControlFlow;
use std::path::PathBuf;

use super::{Thickness, ThicknessOptions};
use crate::base::{Error, Progress};
use crate::files::{ModelOptions, UnitOptions};
use crate::pipeline::{Input, Pipeline, job};

job! {
    /// [`thickness`](crate::inspection::thickness) from file to file.
    pub struct ThicknessJob {
        /// The file with the mesh.
        mesh: PathBuf = mesh.into(),
        /// Where to write it with the field `thickness`. With `overwrite` it may be the input.
        output: Option<PathBuf>,
        /// Where to write the HTML report.
        report: Option<PathBuf>,
        /// The command that the report gives for reproducing it.
        command: Option<String>,
        /// Whether existing outputs may be replaced.
        overwrite: bool,
        /// The parts of a mesh that are read, and how finely its curved faces are cut.
        model_options: ModelOptions,
        /// The unit of files that declare none, and whether degrees may be measured.
        units: UnitOptions,
        /// The method, the minimum, the device and the threads.
        options: ThicknessOptions,
    }

    /// A job with the default settings, which writes nothing.
    pub fn new(mesh: impl Into<PathBuf>);
}

impl ThicknessJob {
    /// Does the work. `progress` is called between chunks, and can cancel it.
    pub fn run(
        &self,
        progress: impl FnMut(Progress) -> ControlFlow<()>,
    ) -> Result<Thickness, Error> {
        let options = self.options.report(self.report.is_some());
        Pipeline::for_files(options.index_options, self.overwrite)
            .units(self.units)
            .model_options(&self.model_options)
            .report(self.report.as_deref(), self.command.as_deref())
            .run(progress, |pipeline| {
                super::run(pipeline, Input::file(&self.mesh), &options, self.output.as_deref())
            })
    }
}
