//! Streams core points past two epochs, and writes the change at each.

use std::ops::ControlFlow;
use std::path::PathBuf;

use super::{ChangeOptions, ChangeReport};
use crate::base::{Error, Progress};
use crate::device::IndexOptions;
use crate::files::{TextOptions, Transform};
use crate::pipeline::{Edits, Input, Pipeline};

/// [`change`](crate::inspection::change) from file to file. Both epochs must fit in memory.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct ChangeJob {
    /// The first epoch: a cloud, or the vertices of a mesh.
    pub before: PathBuf,
    /// The second epoch.
    pub after: PathBuf,
    /// The points to measure at: by default those of the first epoch.
    pub core: Option<PathBuf>,
    /// Where to write the core points with their attributes and results. With `overwrite` it may
    /// be their own file.
    pub output: Option<PathBuf>,
    /// Where to write the HTML report.
    pub report: Option<PathBuf>,
    /// The command that the report gives for reproducing it.
    pub command: Option<String>,
    /// Whether existing outputs may be replaced.
    pub overwrite: bool,
    /// Uses only the points of both epochs whose `classification` is one of these. A file of core
    /// points is used whole.
    pub classes: Option<Vec<u8>>,
    /// Moves the second epoch onto the first.
    pub transform: Option<Transform>,
    /// The layout of the first epoch, if it is delimited text.
    pub text: TextOptions,
    /// The sizes, the registration error and the orientation.
    pub options: ChangeOptions,
    /// The device and the threads.
    pub index_options: IndexOptions,
}

impl ChangeJob {
    /// A job with the default settings, which writes nothing.
    pub fn new(before: impl Into<PathBuf>, after: impl Into<PathBuf>) -> Self {
        Self {
            before: before.into(),
            after: after.into(),
            core: None,
            output: None,
            report: None,
            command: None,
            overwrite: false,
            classes: None,
            transform: None,
            text: TextOptions::default(),
            options: ChangeOptions::default(),
            index_options: IndexOptions::default(),
        }
    }

    /// Does the work. `progress` is called between chunks, and can cancel it.
    pub fn run(
        &self,
        progress: impl FnMut(Progress) -> ControlFlow<()>,
    ) -> Result<ChangeReport, Error> {
        let edits = Edits::new(&self.classes, None, &self.transform);
        let epochs = [
            Input::file(&self.before).text(&self.text).edits(Edits { transform: None, ..edits }),
            Input::file(&self.after).edits(edits),
        ];
        let core = self.core.as_deref().map(Input::file);
        let options = self.options.clone().report(self.report.is_some());
        let done = Pipeline::for_files(self.index_options, self.overwrite)
            .report(self.report.as_deref(), self.command.as_deref())
            .run(progress, |pipeline| {
                super::run(pipeline, epochs, core, &options, self.output.as_deref())
            })?;
        Ok(done.summary)
    }
}
