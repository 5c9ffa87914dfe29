//! Streams core points past two epochs, and writes the change at each.

use std::ops::ControlFlow;
use std::path::PathBuf;

use super::{ChangeOptions, ChangeReport};
use crate::base::{Error, Progress};
use crate::device::IndexOptions;
use crate::files::{TextOptions, Transform, UnitOptions};
use crate::pipeline::{Edits, Input, Pipeline, job};

job! {
    /// [`change`](crate::inspection::change) from file to file. Both epochs must fit in memory.
    pub struct ChangeJob {
        /// The first epoch: a cloud, or the vertices of a mesh.
        before: PathBuf = before.into(),
        /// The second epoch.
        after: PathBuf = after.into(),
        /// The points to measure at: by default those of the first epoch.
        core: Option<PathBuf>,
        /// Where to write the core points with their attributes and results. With `overwrite` it may
        /// be their own file. A name in `.tif` gets a GeoTIFF of the change instead.
        output: Option<PathBuf>,
        /// Where to write the HTML report.
        report: Option<PathBuf>,
        /// The command that the report gives for reproducing it.
        command: Option<String>,
        /// Whether existing outputs may be replaced.
        overwrite: bool,
        /// Uses only the points of both epochs whose `classification` is one of these. A file of core
        /// points is used whole.
        classes: Option<Vec<u8>>,
        /// Moves the second epoch onto the first.
        transform: Option<Transform>,
        /// The layout of the first epoch, if it is delimited text.
        text: TextOptions,
        /// Likewise that of the second.
        second_text: TextOptions,
        /// The unit of files that declare none, and whether degrees may be measured.
        units: UnitOptions,
        /// The sizes, the registration error and the orientation.
        options: ChangeOptions,
        /// The device and the threads.
        index_options: IndexOptions,
    }

    /// A job with the default settings, which writes nothing.
    pub fn new(before: impl Into<PathBuf>, after: impl Into<PathBuf>);
}

impl ChangeJob {
    /// Does the work. `progress` is called between chunks, and can cancel it.
    pub fn run(
        &self,
        progress: impl FnMut(Progress) -> ControlFlow<()>,
    ) -> Result<ChangeReport, Error> {
        let edits = Edits::new(&self.classes, None, &self.transform);
        let epochs = [
            Input::file(&self.before).text(&self.text).edits(Edits { transform: None, ..edits }),
            Input::file(&self.after).text(&self.second_text).edits(edits),
        ];
        let core = self.core.as_deref().map(Input::file);
        let options = self.options.clone().report(self.report.is_some());
        let done = Pipeline::for_files(self.index_options, self.overwrite)
            .units(self.units)
            .report(self.report.as_deref(), self.command.as_deref())
            .run(progress, |pipeline| {
                super::run(pipeline, epochs, core, &options, self.output.as_deref())
            })?;
        Ok(done.summary)
    }
}
