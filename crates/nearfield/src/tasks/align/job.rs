//! Aligns the cloud of a file with a reference, and writes the matrix and the moved cloud.

use std::ops::ControlFlow;
use std::path::PathBuf;

use nearfield_io::WholeFile;

use super::{AlignOptions, Alignment, declare, measure};
use crate::base::{Error, Progress};
use crate::device::IndexOptions;
use crate::files::{ModelOptions, TextOptions, UnitOptions};
use crate::pipeline::{Edits, Input, Output, Pipeline, job};

job! {
    /// [`align`](crate::inspection::align) from file to file. Only a sample of the cloud is in memory.
    /// It writes nothing unless the result has `converged`.
    pub struct AlignJob {
        /// The file with the points.
        cloud: PathBuf = cloud.into(),
        /// The file to align them with: a mesh if it has faces, and otherwise a cloud.
        reference: PathBuf = reference.into(),
        /// Where to write the moved points with their attributes, in the reference's coordinate system
        /// if it has one. With `overwrite` it may be the cloud.
        output: Option<PathBuf>,
        /// Where to write the matrix. It moves the cloud once that is scaled.
        save_transform: Option<PathBuf>,
        /// Whether existing outputs may be replaced.
        overwrite: bool,
        /// Fits only the points whose `classification` is one of these. All are written.
        classes: Option<Vec<u8>>,
        /// Multiplies the cloud's coordinates, to change their unit.
        scale: Option<f64>,
        /// The layout of the cloud, if it is delimited text.
        text: TextOptions,
        /// Likewise that of the reference.
        second_text: TextOptions,
        /// The parts of a mesh that are read, and how finely its curved faces are cut.
        model_options: ModelOptions,
        /// The unit of files that declare none, and whether degrees may be measured.
        units: UnitOptions,
        /// The start and the limits.
        options: AlignOptions,
        /// The device and the threads.
        index_options: IndexOptions,
    }

    /// A job with the default settings, which writes nothing.
    pub fn new(cloud: impl Into<PathBuf>, reference: impl Into<PathBuf>);
}

impl AlignJob {
    /// Does the work. `progress` is called between steps and chunks, and can cancel it.
    pub fn run(
        &self,
        progress: impl FnMut(Progress) -> ControlFlow<()>,
    ) -> Result<Alignment, Error> {
        Pipeline::for_files(self.index_options, self.overwrite)
            .units(self.units)
            .model_options(&self.model_options)
            .run(progress, |pipeline| self.align(pipeline))
    }

    fn align(&self, pipeline: &mut Pipeline) -> Result<Alignment, Error> {
        let chosen = Edits::new(&self.classes, self.scale, &None);
        let cloud = Input::file(&self.cloud).text(&self.text).edits(chosen);
        let reference = Input::file(&self.reference).text(&self.second_text);
        let inputs = declare(pipeline, cloud.clone(), reference, &self.options)?;
        let cloud = cloud.called("Cloud", "the cloud").model(&inputs[0].model);
        let all_points =
            |transform| cloud.clone().edits(Edits { classes: None, transform, ..chosen });
        // A trial, so that a bad output is refused before the work.
        let unmoved = pipeline.source(&all_points(None))?;
        pipeline.output(self.output.as_deref(), &unmoved, &[])?;
        drop(unmoved);
        let start = |path| pipeline.start(path, Some("Start"), WholeFile::create);
        let matrix = self.save_transform.as_deref().map(start).transpose()?;

        let (done, crs) = measure(pipeline, &inputs, &self.options)?;
        if !done.converged {
            return Ok(done);
        }
        if let Some(path) = &self.output {
            let mut moved = pipeline.source(&all_points(Some(&done.transform)))?;
            moved.moved_into = crs;
            let output = Output::create(path, &moved, &[], self.overwrite)?;
            pipeline.stream(&mut moved, Some(output), |stream| stream.copy())?;
        }
        if let Some(file) = matrix {
            let text = done.transform.text();
            pipeline.stage(move || file.stage(text.as_bytes()));
        }
        Ok(done)
    }
}
