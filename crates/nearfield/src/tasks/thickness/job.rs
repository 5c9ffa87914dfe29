//! Writes a mesh again, with the thickness of its wall at each vertex.

use std::ops::ControlFlow;
use std::path::PathBuf;

use super::{Thickness, ThicknessOptions};
use crate::base::{Error, Progress};
use crate::pipeline::{Input, Pipeline};

/// [`thickness`](crate::inspection::thickness) from file to file.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct ThicknessJob {
    /// The file with the closed mesh.
    pub mesh: PathBuf,
    /// Where to write it with the field `thickness`. With `overwrite` it may be the input.
    pub output: Option<PathBuf>,
    /// Where to write the HTML report.
    pub report: Option<PathBuf>,
    /// The command that the report gives for reproducing it.
    pub command: Option<String>,
    /// Whether existing outputs may be replaced.
    pub overwrite: bool,
    /// The method, the minimum, the device and the threads.
    pub options: ThicknessOptions,
}

impl ThicknessJob {
    /// A job with the default settings, which writes nothing.
    pub fn new(mesh: impl Into<PathBuf>) -> Self {
        Self {
            mesh: mesh.into(),
            output: None,
            report: None,
            command: None,
            overwrite: false,
            options: ThicknessOptions::default(),
        }
    }

    /// Does the work. `progress` is called between chunks, and can cancel it.
    pub fn run(
        &self,
        progress: impl FnMut(Progress) -> ControlFlow<()>,
    ) -> Result<Thickness, Error> {
        let options = self.options.report(self.report.is_some());
        Pipeline::for_files(options.index_options, self.overwrite)
            .report(self.report.as_deref(), self.command.as_deref())
            .run(progress, |pipeline| {
                super::run(pipeline, Input::file(&self.mesh), &options, self.output.as_deref())
            })
    }
}
