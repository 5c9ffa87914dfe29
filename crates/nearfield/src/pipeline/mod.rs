//! The one path of every task, from the command line, Rust, Python or Dask.
//!
//! A task declares its [`Input`]s, which brings them into one unit. It opens them as a
//! [`PointSource`] or an index, streams the points past its algorithm, and compares their
//! [`Frame`]s. The [`Pipeline`] gathers the warnings and the finished outputs meanwhile. When the
//! task returns, it draws the page and commits the files.

mod commit;
mod declare;
mod folder;
mod input;
mod load;
mod misdeclared;
pub mod mismatch;
mod output;
mod scanners;
mod source;
mod stream;
mod terrain;
mod tessellation;

use std::ops::ControlFlow;
use std::path::{Path, PathBuf};

use nearfield_core::runtime::threads::Threads;

use commit::Outputs;
use declare::InputFile;
pub use input::{Edits, Input};
pub use load::Loaded;
pub use mismatch::Frame;
pub use output::Output;
pub use scanners::{Facing, Scanners};
pub use source::{PointSource, find_normal};
pub use tessellation::tessellation_for;

use crate::base::memory::within_memory;
use crate::base::{Error, Progress, progress};
use crate::device::IndexOptions;
use crate::files::model::coarser;
use crate::files::{ModelOptions, Stretch, TileChecks, Unit, UnitOptions};
use crate::report::{Grade, HtmlReport, ReportFile};
use crate::statistics::Check;
use crate::statistics::numbers::{exact, rounded};

/// A task's result, which receives the warnings.
pub trait Outcome {
    /// The task's own warnings, and after the run all of them.
    fn warnings(&mut self) -> &mut Vec<String>;

    /// The place of its report page, if it can have one.
    fn page(&mut self) -> Option<&mut Option<HtmlReport>> {
        None
    }
}

/// Implements [`Outcome`] by naming the field of the warnings, and that of the page if there is one.
macro_rules! outcome {
    ($type:ty: $($warnings:ident).+ $(, $page:ident)?) => {
        impl $crate::pipeline::Outcome for $type {
            fn warnings(&mut self) -> &mut Vec<String> {
                &mut self.$($warnings).+
            }

            $(fn page(&mut self) -> Option<&mut Option<$crate::report::HtmlReport>> {
                Some(&mut self.$page)
            })?
        }
    };
}
pub(crate) use outcome;

/// Declares a task's file job. `new` sets a field to the value after its `=`, or else to its default.
macro_rules! job {
    (
        $(#[$doc:meta])* pub struct $name:ident {
            $($(#[$field_doc:meta])* $field:ident: $type:ty $(= $value:expr)?,)+
        }
        $(#[$new_doc:meta])* pub fn new($($argument:ident: $argument_type:ty),+);
    ) => {
        $(#[$doc])*
        #[derive(Clone, Debug)]
        #[non_exhaustive]
        pub struct $name {
            $($(#[$field_doc])* pub $field: $type,)+
        }

        impl $name {
            $(#[$new_doc])*
            pub fn new($($argument: $argument_type),+) -> Self {
                Self { $($field: job!(@or_default $($value)?),)+ }
            }
        }
    };
    (@or_default) => { Default::default() };
    (@or_default $value:expr) => { $value };
}
pub(crate) use job;

/// A length for a message.
fn length(length: f64, unit: Option<Unit>) -> String {
    let unit = unit.map(|unit| format!(" {unit}")).unwrap_or_default();
    format!("{}{unit}", exact(rounded(length, 3)))
}

/// One run of one task.
#[derive(Default)]
pub struct Pipeline {
    index_options: IndexOptions,
    /// Whether the result has a row for each point. Without rows, a cloud must have a point.
    keeps_rows: bool,
    overwrite: bool,
    inputs: Vec<InputFile>,
    tile_checks: TileChecks,
    units: UnitOptions,
    /// For the files of all inputs, unless those bring their own.
    model_options: Option<ModelOptions>,
    /// The coarsest of the meshes that have been opened, in the unit of measuring.
    tessellation: Option<f64>,
    /// The coarsest that the task's tolerance allows.
    tessellation_limit: Option<f64>,
    /// That of all lengths, if it is known.
    unit: Option<Unit>,
    /// Of the inputs that are measured, in their order.
    stretches: Vec<Stretch>,
    outputs: Outputs,
    page_path: Option<PathBuf>,
    page_file: Option<ReportFile>,
    command: Option<String>,
    /// The inputs' edits, as the page lists them.
    edits: Vec<(String, String)>,
    warnings: Vec<String>,
    /// Those of the warnings that a file's reader gave.
    reader_warnings: Vec<String>,
}

impl Pipeline {
    /// For a task whose rows go to files.
    pub fn for_files(index_options: IndexOptions, overwrite: bool) -> Self {
        Self { index_options, overwrite, ..Self::default() }
    }

    /// For a task whose rows stay in memory.
    pub fn in_memory(index_options: IndexOptions) -> Self {
        Self { index_options, keeps_rows: true, ..Self::default() }
    }

    /// Lets outputs replace existing files.
    #[must_use]
    pub fn overwrite(self, overwrite: bool) -> Self {
        Self { overwrite, ..self }
    }

    /// Says how the inputs' coordinates are understood.
    #[must_use]
    pub fn units(self, units: UnitOptions) -> Self {
        Self { units, ..self }
    }

    /// Chooses the parts and the tessellation of the meshes that are read from files.
    #[must_use]
    pub fn model_options(self, options: &ModelOptions) -> Self {
        Self { model_options: Some(options.clone()), ..self }
    }

    /// Measures in this unit, and not in that of the first input.
    #[must_use]
    pub fn in_unit(self, unit: Option<Unit>) -> Self {
        Self { unit, ..self }
    }

    /// Writes the task's page to `path`, with the `command` that reproduces it.
    #[must_use]
    pub fn report(self, path: Option<&Path>, command: Option<&str>) -> Self {
        Self { page_path: path.map(Into::into), command: command.map(Into::into), ..self }
    }

    /// Runs a task and commits its outputs. `progress` is called between chunks, and can cancel.
    pub fn run<T: Outcome>(
        &mut self,
        progress: impl FnMut(Progress) -> ControlFlow<()>,
        task: impl FnOnce(&mut Self) -> Result<T, Error>,
    ) -> Result<T, Error> {
        let job = || {
            let mut done = task(self).map_err(|error| error.with_warnings(&self.warnings))?;
            self.check_tessellation();
            self.warn(std::mem::take(done.warnings()));
            if let Some(page) = done.page() {
                self.complete_page(page)?;
            }
            self.check_inputs_unchanged()?;
            self.commit()?;
            done.warnings().clone_from(&self.warnings);
            Ok(done)
        };
        progress::observe(progress, || within_memory(job))
    }

    /// Those of the result's warnings that say what a reader assumed or left out.
    pub fn reader_warnings(&self) -> &[String] {
        &self.reader_warnings
    }

    pub(crate) fn index_options(&self) -> IndexOptions {
        self.index_options
    }

    pub(crate) fn threads(&self) -> Threads {
        self.index_options.pool()
    }

    pub(crate) fn overwrites(&self) -> bool {
        self.overwrite
    }

    pub(crate) fn keeps_rows(&self) -> bool {
        self.keeps_rows
    }

    pub(crate) fn warnings(&self) -> &[String] {
        &self.warnings
    }

    /// The farthest that a face of the meshes so far lies from the curved surface that it stands for.
    pub(crate) fn tessellation(&self) -> Option<f64> {
        self.tessellation
    }

    /// Takes note of a mesh's tessellation, in the unit of measuring.
    pub(crate) fn note_tessellation(&mut self, tessellation: Option<f64>) {
        self.tessellation = coarser(self.tessellation, tessellation);
    }

    /// Whether a tile that cannot be read has been left out so far.
    pub(crate) fn has_failed_tiles(&self) -> bool {
        !self.tile_checks.failures().is_empty()
    }

    /// Fails a check that would pass although a tile was left out.
    pub(crate) fn judge(&self, check: Check) -> Check {
        if self.has_failed_tiles() { check.failing("a tile could not be read") } else { check }
    }

    /// Adds those that are new.
    pub(crate) fn warn(&mut self, warnings: impl IntoIterator<Item = String>) {
        for warning in warnings.into_iter().map(|text| nearfield_io::printable(&text)) {
            if !self.warnings.contains(&warning) {
                self.warnings.push(warning);
            }
        }
    }

    fn warn_of_reading(&mut self, warnings: Vec<String>) {
        self.reader_warnings.extend_from_slice(&warnings);
        self.warn(warnings);
    }

    /// A page with a file is drawn now, before an output can replace an input that it lists. One
    /// without stays in the result.
    fn complete_page(&mut self, place: &mut Option<HtmlReport>) -> Result<(), Error> {
        let Some(mut page) = place.take() else { return Ok(()) };
        page.warnings.clone_from(&self.warnings);
        for failure in self.tile_checks.failures() {
            page.warnings.push(format!("this tile is left out: {failure}"));
            if page.verdict.grade == Grade::Passed {
                page.verdict.grade = Grade::Incomplete;
                page.verdict.text += ", but a tile could not be read";
            }
        }
        page.set_unit(self.unit);
        page.set_stretches(self.stretches.iter().copied());
        let within = |error| format!("within {} of the curved faces", length(error, self.unit));
        page.set("Tessellation", self.tessellation.map(within));
        page.settings.append(&mut self.edits);
        let Some(mut file) = self.page_file.take() else {
            *place = Some(page);
            return Ok(());
        };
        page.command = self.command.take();
        for input in self.inputs.iter().filter(|input| input.is_listed) {
            match &input.held {
                Some(held) if held.tiles().is_none() => page.list_input(input.role, held),
                _ => {
                    page =
                        input.files().iter().fold(page, |page, path| page.input(input.role, path))
                }
            }
        }
        file.draw(&page, self.index_options)?;
        self.stage(|| file.stage());
        Ok(())
    }
}
