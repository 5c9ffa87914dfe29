//! Writes the points of a file that pass a filter, and those that do not.

use std::ops::ControlFlow;
use std::path::PathBuf;

use super::{Fate, FilterOptions, FilterPlaces, FilterReport, Filtered, Task};
use crate::base::{Error, Progress, progress};
use crate::files::{ModelOptions, TextOptions, Transform, UnitOptions};
use crate::pipeline::{Edits, Input, Output, Pipeline, job};

job! {
    /// [`filter`](crate::inspection::filter) from file to file, with the points' attributes.
    ///
    /// Crops and the tests against a reference stream in constant memory. Duplicates and thinning hold the
    /// positions that they keep, and the tests for outliers and among stations all positions.
    pub struct FilterJob {
        /// The file with the points.
        cloud: PathBuf = cloud.into(),
        /// Where to write those that are kept. With `overwrite` it may be the cloud.
        output: PathBuf = output.into(),
        /// Where to write the others.
        rejected: Option<PathBuf>,
        /// The mesh or the cloud for `within`, `beyond` and `moving`.
        reference: Option<PathBuf>,
        /// Whether existing outputs may be replaced.
        overwrite: bool,
        /// Reads only the points whose `classification` is one of these.
        classes: Option<Vec<u8>>,
        /// Multiplies the cloud's coordinates, to change their unit.
        scale: Option<f64>,
        /// Moves the cloud, after the scale, before it is tested and written.
        transform: Option<Transform>,
        /// The layout of the cloud, if it is delimited text.
        text: TextOptions,
        /// Likewise that of the reference.
        second_text: TextOptions,
        /// The parts of a mesh that are read, and how finely its curved faces are cut.
        model_options: ModelOptions,
        /// The unit of files that declare none, and whether degrees may be measured.
        units: UnitOptions,
        /// The tests, the device and the threads.
        options: FilterOptions,
        /// The region to crop to, and where the reference's scanner stood.
        places: FilterPlaces,
    }

    /// A job that still needs a test.
    pub fn new(cloud: impl Into<PathBuf>, output: impl Into<PathBuf>);
}

impl FilterJob {
    /// Does the work. `progress` is called between chunks, and can cancel it. It is an error if no
    /// point is kept, unless `beyond` was asked for.
    pub fn run(
        &self,
        progress: impl FnMut(Progress) -> ControlFlow<()>,
    ) -> Result<FilterReport, Error> {
        let done = Pipeline::for_files(self.options.index_options, self.overwrite)
            .units(self.units)
            .model_options(&self.model_options)
            .run(progress, |pipeline| self.filter(pipeline))?;
        Ok(done.summary)
    }

    fn filter(&self, pipeline: &mut Pipeline) -> Result<Filtered, Error> {
        let edits = Edits::new(&self.classes, self.scale, &self.transform);
        let cloud = Input::file(&self.cloud).text(&self.text).edits(edits);
        let reference =
            self.reference.as_deref().map(|path| Input::file(path).text(&self.second_text));
        let task = Task::declare(pipeline, cloud, reference, &self.options, &self.places)?;
        let cloud = &task.cloud;
        let mut source = pipeline.source(cloud)?;
        source.is_filtered = true;
        let mut output = pipeline.output(Some(&self.output), &source, &[])?;
        if let Some((output, path)) = output.as_mut().zip(self.rejected.as_deref()) {
            let create = |path: &_, overwrite| Output::create(path, &source, &[], overwrite);
            output.rejected = Some(pipeline.start(path, None, create)?.into());
        }

        let mut done = task.run(pipeline, |task, pipeline, filter| {
            let mut known = None;
            if task.needs_whole_cloud() {
                // The file is read twice, so that its attributes need not be kept.
                known = Some(task.whole(pipeline, filter)?.0.into_iter());
            }
            progress::start_pass(1.0);
            pipeline.stream(&mut source, output, |stream| {
                stream.filter(|points| {
                    let fates = match &mut known {
                        Some(known) => known.take(points.len()).collect(),
                        None => filter.next(points)?,
                    };
                    if fates.len() < points.len() {
                        return Err(cloud.refuse("the file changed while it was read".into()));
                    }
                    let keep = fates.into_iter().map(|fate| fate == Fate::Kept);
                    Ok((keep.collect(), filter.device()))
                })
            })?;
            Ok((Vec::new(), source.frame()))
        })?;
        done.summary.other_classes = source.other_classes;
        if done.summary.count(Fate::Kept) == 0 && self.options.beyond.is_none() {
            return Err(cloud.refuse(nothing_left(&done.summary, pipeline.warnings())));
        }
        Ok(done)
    }
}

fn nothing_left(done: &FilterReport, warnings: &[String]) -> String {
    let dropped = Fate::ALL.iter().filter(|&&fate| done.count(fate) > 0);
    let counts: Vec<_> = dropped.map(|&fate| format!("{} {fate}", done.count(fate))).collect();
    let cause =
        format!("no point passes the filter ({}), so nothing is written", counts.join(", "));
    warnings.iter().fold(cause, |text, note| format!("{text} (note: {note})"))
}
