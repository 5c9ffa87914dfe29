//! Compares the shapes of two files.

use std::ops::ControlFlow;
use std::path::PathBuf;

use super::{CompareOptions, Comparison};
use crate::base::{Error, Progress};
use crate::device::IndexOptions;
use crate::files::TextOptions;
use crate::pipeline::{Input, Pipeline};

/// [`compare`](crate::inspection::compare) for files. Each is a mesh if it has faces, and otherwise
/// a cloud. Both must fit in memory.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct CompareJob {
    /// The first shape, such as a reconstruction.
    pub a: PathBuf,
    /// The second shape, such as the truth.
    pub b: PathBuf,
    /// Where to write the HTML report.
    pub report: Option<PathBuf>,
    /// The command that the report gives for reproducing it.
    pub command: Option<String>,
    /// Whether an existing report may be replaced.
    pub overwrite: bool,
    /// The layout of the first file, if it is delimited text.
    pub text: TextOptions,
    /// The threshold and the samples.
    pub options: CompareOptions,
    /// The device and the threads.
    pub index_options: IndexOptions,
}

impl CompareJob {
    /// A job with the default settings, which writes nothing.
    pub fn new(a: impl Into<PathBuf>, b: impl Into<PathBuf>) -> Self {
        Self {
            a: a.into(),
            b: b.into(),
            report: None,
            command: None,
            overwrite: false,
            text: TextOptions::default(),
            options: CompareOptions::default(),
            index_options: IndexOptions::default(),
        }
    }

    /// Does the work. `progress` is called between chunks, and can cancel it.
    pub fn run(
        &self,
        progress: impl FnMut(Progress) -> ControlFlow<()>,
    ) -> Result<Comparison, Error> {
        let a = Input::file(&self.a).text(&self.text);
        let options = self.options.report(self.report.is_some());
        Pipeline::for_files(self.index_options, self.overwrite)
            .report(self.report.as_deref(), self.command.as_deref())
            .run(progress, |pipeline| super::run(pipeline, a, Input::file(&self.b), &options))
    }
}
