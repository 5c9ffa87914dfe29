//! Writes the points of a file that pass a filter, and those that do not.

use std::ops::ControlFlow;
use std::path::PathBuf;

use nearfield_core::runtime::threads::Threads;
use nearfield_io::CloudWriter;

use super::{Fate, Filter, FilterOptions, FilterReport};
use crate::base::{Error, Progress, Transform, progress};
use crate::files::TextOptions;
use crate::pipeline::files::{check_apart, check_output};
use crate::pipeline::shape::Shape;
use crate::pipeline::source::{Edits, PointSource};
use crate::pipeline::stream::{finish, stream};

/// [`filter`](crate::tasks::filter) from file to file, with the points' attributes.
///
/// The tests against a reference stream in constant memory. Duplicates and thinning hold the
/// positions that they keep, and the tests for outliers all positions.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct FilterJob {
    /// The file with the points.
    pub cloud: PathBuf,
    /// Where to write those that are kept. With `overwrite` it may be the cloud.
    pub output: PathBuf,
    /// Where to write the others.
    pub rejected: Option<PathBuf>,
    /// The mesh or the cloud for `within` and `beyond`.
    pub reference: Option<PathBuf>,
    /// Whether existing outputs may be replaced.
    pub overwrite: bool,
    /// Reads only the points whose `classification` is one of these.
    pub classes: Option<Vec<u8>>,
    /// Multiplies the cloud's coordinates, to change their unit.
    pub scale: Option<f64>,
    /// Moves the cloud, after the scale, before it is tested and written.
    pub transform: Option<Transform>,
    /// The layout of the cloud, if it is delimited text.
    pub text: TextOptions,
    /// The tests, the device and the threads.
    pub options: FilterOptions,
}

impl FilterJob {
    /// A job that still needs a test.
    pub fn new(cloud: impl Into<PathBuf>, output: impl Into<PathBuf>) -> Self {
        Self {
            cloud: cloud.into(),
            output: output.into(),
            rejected: None,
            reference: None,
            overwrite: false,
            classes: None,
            scale: None,
            transform: None,
            text: TextOptions::default(),
            options: FilterOptions::default(),
        }
    }

    /// Does the work. `progress` is called between chunks, and can cancel it. It is an error if no
    /// point is kept, unless `beyond` was asked for.
    pub fn run(
        &self,
        progress: impl FnMut(Progress) -> ControlFlow<()>,
    ) -> Result<FilterReport, Error> {
        progress::observe(progress, || {
            self.options.check(self.reference.is_some())?;
            let on = self.options.index_options;
            let mut feed = self.open()?;
            let (mut writer, mut rejected) = self.create_outputs(&mut feed)?;
            let shape = self.reference.as_ref().map(|path| Shape::load(path, on)).transpose()?;
            let mut filter = Filter::new(shape.as_ref().map(Shape::reference), &self.options)?;

            // The file is read twice, so that its attributes need not be kept.
            let mut known = self
                .options
                .needs_whole_cloud()
                .then(|| self.judge(&mut filter))
                .transpose()?
                .map(Vec::into_iter);
            progress::start_pass(1.0);
            let reject = rejected
                .as_mut()
                .map(|file| |chunk| Ok(Threads(on.threads).run(|| file.write(&chunk, &[]))??));
            stream(&mut feed, Some(&mut writer), |flow| {
                flow.sift(reject, |points| {
                    let fates = match &mut known {
                        Some(known) => known.take(points.len()).collect(),
                        None => filter.next(points.into())?,
                    };
                    if fates.len() < points.len() {
                        return Err(Error::input(
                            &self.cloud,
                            "the file changed while it was read",
                        ));
                    }
                    Ok((
                        fates.into_iter().map(|fate| fate == Fate::Kept).collect(),
                        filter.device(),
                    ))
                })
            })?;
            feed.check_not_empty()?;

            let mut done = filter.report();
            done.other_classes = feed.left_out;
            done.warnings = shape
                .as_ref()
                .map_or(Vec::new(), |shape| shape.warnings_beside(&feed, done.typical_distance()));
            if done.count(Fate::Kept) == 0 && self.options.beyond.is_none() {
                return Err(Error::input(&self.cloud, nothing_left(&done)));
            }
            // The output comes last, as it may replace the cloud.
            for warning in [finish(&feed, rejected)?, finish(&feed, Some(writer))?].concat() {
                if !done.warnings.contains(&warning) {
                    done.warnings.push(warning);
                }
            }
            Ok(done)
        })
    }

    fn open(&self) -> Result<PointSource<'_>, Error> {
        let (classes, transform) = (self.classes.as_deref(), self.transform.as_ref());
        let (edits, threads) =
            (Edits { classes, scale: self.scale, transform }, self.options.index_options.threads);
        PointSource::open(&self.cloud, &self.text, edits, Threads(threads))
    }

    fn create_outputs(
        &self,
        feed: &mut PointSource<'_>,
    ) -> Result<(CloudWriter, Option<CloudWriter>), Error> {
        let others =
            || self.reference.iter().chain(self.transform.as_ref().and_then(Transform::source));
        check_apart(Some(&self.output), self.rejected.as_deref())?;
        check_output(&self.output, others())?;
        feed.is_sifted = true;
        let rejected = self.rejected.as_ref().map(|path| {
            check_output(path, others().chain([&self.cloud]))?;
            feed.create_output(path, &[], self.overwrite)
        });
        let rejected = rejected.transpose()?;
        Ok((feed.create_output(&self.output, &[], self.overwrite)?, rejected))
    }

    fn judge(&self, filter: &mut Filter<'_>) -> Result<Vec<Fate>, Error> {
        let mut feed = self.open()?;
        let all = feed.points()?;
        feed.check_not_empty()?;
        drop(feed);
        filter.whole((&all).into()).map_err(|error| error.in_file(&self.cloud))
    }
}

fn nothing_left(done: &FilterReport) -> String {
    let dropped = Fate::ALL.iter().filter(|&&fate| done.count(fate) > 0);
    let counts: Vec<_> = dropped.map(|&fate| format!("{} {fate}", done.count(fate))).collect();
    let cause =
        format!("no point passes the filter ({}), so nothing is written", counts.join(", "));
    done.warnings.iter().fold(cause, |text, note| format!("{text} (note: {note})"))
}
