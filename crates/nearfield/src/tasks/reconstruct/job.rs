//! Writes the mesh of a cloud's file.

use std::ops::ControlFlow;
use std::path::PathBuf;

use super::{ReconstructOptions, ReconstructReport, Reconstruction, declare, of_declared};
use crate::base::{Error, Progress};
use crate::files::{TextOptions, Transform, UnitOptions, stage};
use crate::pipeline::{Edits, Input, Pipeline, job};

job! {
    /// [`reconstruct`](crate::inspection::reconstruct) from file to file. The cloud's positions must
    /// fit in memory.
    pub struct ReconstructJob {
        /// The file with the points.
        cloud: PathBuf = cloud.into(),
        /// The mesh, in the format that its extension names.
        output: PathBuf = output.into(),
        /// Whether an existing output may be replaced.
        overwrite: bool,
        /// Reads only the points whose `classification` is one of these.
        classes: Option<Vec<u8>>,
        /// Multiplies the cloud's coordinates, to change their unit.
        scale: Option<f64>,
        /// Moves the cloud, after the scale.
        transform: Option<Transform>,
        /// The layout of the cloud, if it is delimited text.
        text: TextOptions,
        /// The unit of files that declare none, and whether degrees may be measured.
        units: UnitOptions,
        /// The spacing, the viewpoints, the device and the threads.
        options: ReconstructOptions,
    }

    /// A job with the default settings.
    pub fn new(cloud: impl Into<PathBuf>, output: impl Into<PathBuf>);
}

impl ReconstructJob {
    /// Does the work. `progress` is called between its steps, and can cancel it.
    pub fn run(
        &self,
        progress: impl FnMut(Progress) -> ControlFlow<()>,
    ) -> Result<ReconstructReport, Error> {
        let done = Pipeline::for_files(self.options.index_options, self.overwrite)
            .units(self.units)
            .run(progress, |pipeline| self.mesh(pipeline))?;
        Ok(done.summary)
    }

    fn mesh(&self, pipeline: &mut Pipeline) -> Result<Reconstruction, Error> {
        let edits = Edits::new(&self.classes, self.scale, &self.transform);
        let cloud = Input::file(&self.cloud).text(&self.text).edits(edits);
        let cloud = declare(pipeline, cloud, &self.options)?;
        pipeline.claim_for_mesh(&self.output)?;
        let mut done = of_declared(pipeline, &cloud, &self.options)?;
        let (mesh, Self { output, overwrite, .. }) = (std::mem::take(&mut done.mesh), self.clone());
        pipeline.stage(move || stage(&output, &mesh.into(), overwrite));
        Ok(done)
    }
}
