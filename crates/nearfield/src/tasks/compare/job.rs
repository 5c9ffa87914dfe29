//! Compares the shapes of two files.

use std::ops::ControlFlow;
use std::path::PathBuf;

use super::{CompareOptions, Comparison};
use crate::base::{Error, Progress};
use crate::device::IndexOptions;
use crate::files::{ModelOptions, TextOptions, UnitOptions};
use crate::pipeline::{Input, Pipeline, job};

job! {
    /// [`compare`](crate::inspection::compare) for files. Each is a mesh if it has faces, and otherwise
    /// a cloud. Both must fit in memory.
    pub struct CompareJob {
        /// The first shape, such as a reconstruction.
        a: PathBuf = a.into(),
        /// The second shape, such as the truth.
        b: PathBuf = b.into(),
        /// Where to write the HTML report.
        report: Option<PathBuf>,
        /// The command that the report gives for reproducing it.
        command: Option<String>,
        /// Whether an existing report may be replaced.
        overwrite: bool,
        /// The layout of the first file, if it is delimited text.
        text: TextOptions,
        /// Likewise that of the second.
        second_text: TextOptions,
        /// The parts of a mesh that are read, and how finely its curved faces are cut.
        model_options: ModelOptions,
        /// The unit of files that declare none, and whether degrees may be measured.
        units: UnitOptions,
        /// The threshold and the samples.
        options: CompareOptions,
        /// The device and the threads.
        index_options: IndexOptions,
    }

    /// A job with the default settings, which writes nothing.
    pub fn new(a: impl Into<PathBuf>, b: impl Into<PathBuf>);
}

impl CompareJob {
    /// Does the work. `progress` is called between chunks, and can cancel it.
    pub fn run(
        &self,
        progress: impl FnMut(Progress) -> ControlFlow<()>,
    ) -> Result<Comparison, Error> {
        let a = Input::file(&self.a).text(&self.text);
        let b = Input::file(&self.b).text(&self.second_text);
        let options = self.options.report(self.report.is_some());
        Pipeline::for_files(self.index_options, self.overwrite)
            .units(self.units)
            .model_options(&self.model_options)
            .report(self.report.as_deref(), self.command.as_deref())
            .run(progress, |pipeline| super::run(pipeline, a, b, &options))
    }
}
