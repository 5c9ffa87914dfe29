//! Finds the clearance between the meshes of two files.

use std::ops::ControlFlow;
use std::path::PathBuf;

use super::{ClearanceOptions, ClearanceReport};
use crate::base::{Error, Progress};
use crate::device::IndexOptions;
use crate::files::{ModelOptions, Transform, UnitOptions};
use crate::pipeline::{Pipeline, job};

job! {
    /// [`MeshIndex::clearance`](crate::MeshIndex::clearance) for files, which may be in different
    /// units. Both must fit in memory.
    pub struct ClearanceJob {
        /// The mesh that stays. Lengths are in its unit.
        a: PathBuf = a.into(),
        /// The mesh that the transforms move.
        b: PathBuf = b.into(),
        /// The rigid poses of the second mesh. If there is none, it stays where it is.
        transforms: Vec<Transform>,
        /// The parts of a mesh that are read, and how finely its curved faces are cut.
        model_options: ModelOptions,
        /// Patterns for the parts of the second mesh. Those of `model_options` are then the first's.
        other_parts: Vec<String>,
        /// The unit of files that declare none, and whether degrees may be measured.
        units: UnitOptions,
        /// The minimum, and whether only the surfaces count.
        options: ClearanceOptions,
        /// The device and the threads.
        index_options: IndexOptions,
    }

    /// A job with the default settings.
    pub fn new(a: impl Into<PathBuf>, b: impl Into<PathBuf>);
}

impl ClearanceJob {
    /// Does the work. `progress` is called between chunks, and can cancel it.
    pub fn run(
        &self,
        progress: impl FnMut(Progress) -> ControlFlow<()>,
    ) -> Result<ClearanceReport, Error> {
        Pipeline::for_files(self.index_options, false)
            .units(self.units)
            .model_options(&self.model_options)
            .run(progress, |pipeline| super::run(pipeline, self))
    }
}
