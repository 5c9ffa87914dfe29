//! Writes a cloud or a mesh again, in another format or another place.

use std::num::NonZeroUsize;
use std::ops::ControlFlow;
use std::path::PathBuf;

use crate::base::{Error, Progress};
use crate::device::IndexOptions;
use crate::files::{ModelOptions, TextOptions, Transform};
use crate::pipeline::{Edits, Input, Pipeline, job, outcome};
use crate::tasks::declared::results;

results! {
    /// The outcome of a [`ConvertJob`](crate::ConvertJob).
    pub struct ConvertReport {
        /// The finite points, or vertices, that went to the output.
        pub points: u64,
        /// The points that are not finite. They keep their rows where the format allows.
        pub skipped: u64,
        /// The points that were left out for their class.
        pub other_classes: u64,
        /// The faces of the output, if it is a mesh.
        pub triangles: Option<u64>,
        /// The farthest that a triangle lies from the curved face that it stands for, if an input has any.
        pub tessellation: Option<f64>,
        /// What the user should know.
        pub warnings: Vec<String>,
    }
}

outcome!(ConvertReport: warnings);

job! {
    /// Copies a file into the format that the output's extension names, with all that this can hold.
    /// A cloud is streamed, so memory does not depend on its size.
    pub struct ConvertJob {
        /// A cloud or a mesh.
        input: PathBuf = input.into(),
        /// Where to write it. With `overwrite` it may be the input.
        output: PathBuf = output.into(),
        /// Whether an existing output may be replaced.
        overwrite: bool,
        /// Keeps only the points whose `classification` is one of these.
        classes: Option<Vec<u8>>,
        /// Multiplies the coordinates, to change their unit.
        scale: Option<f64>,
        /// Moves the points, after the scale.
        transform: Option<Transform>,
        /// The layout of the input, if it is delimited text.
        text: TextOptions,
        /// The parts of a mesh that are read, and how finely its curved faces are cut.
        model_options: ModelOptions,
        /// The number of threads; by default one for each core.
        threads: Option<NonZeroUsize>,
    }

    /// A job that changes nothing but the format.
    pub fn new(input: impl Into<PathBuf>, output: impl Into<PathBuf>);
}

impl ConvertJob {
    /// Does the work. `progress` is called between chunks, and can cancel it.
    pub fn run(
        &self,
        progress: impl FnMut(Progress) -> ControlFlow<()>,
    ) -> Result<ConvertReport, Error> {
        Pipeline::for_files(IndexOptions::default().threads(self.threads), self.overwrite)
            .run(progress, |pipeline| self.convert(pipeline))
    }

    fn convert(&self, pipeline: &mut Pipeline) -> Result<ConvertReport, Error> {
        let edits = Edits::new(&self.classes, self.scale, &self.transform);
        let input =
            Input::file(&self.input).text(&self.text).model(&self.model_options).edits(edits);
        pipeline.declare([&input])?;
        let mut source = pipeline.source(&input)?;
        source.may_be_empty = true;
        let output = pipeline.output(Some(&self.output), &source, &[])?;
        let triangles = output.as_ref().and_then(|output| output.triangles);
        pipeline.stream(&mut source, output, |stream| stream.copy())?;
        Ok(ConvertReport {
            points: source.extent.finite,
            skipped: source.extent.skipped,
            other_classes: source.other_classes,
            triangles,
            tessellation: pipeline.tessellation(),
            warnings: Vec::new(),
        })
    }
}
