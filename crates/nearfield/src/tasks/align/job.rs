//! Aligns the cloud of a file with a reference, and writes the matrix and the moved cloud.

use std::ops::ControlFlow;
use std::path::PathBuf;

use nearfield_core::geometry::Vec3;
use nearfield_core::runtime::threads::Threads;
use nearfield_io::WholeFile;

use super::{AlignOptions, Alignment, align_picks};
use crate::base::sample::Picks;
use crate::base::{Error, Progress, Transform, progress};
use crate::device::{Device, IndexOptions};
use crate::files::TextOptions;
use crate::pipeline::files::{check_apart, check_output};
use crate::pipeline::shape::Shape;
use crate::pipeline::source::{Edits, PointSource};
use crate::pipeline::stream::{finish, stream};

/// [`align`](crate::tasks::align) from file to file. Only a sample of the cloud is in memory.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct AlignJob {
    /// The file with the points.
    pub cloud: PathBuf,
    /// The file to align them with: a mesh if it has faces, and otherwise a cloud.
    pub reference: PathBuf,
    /// Where to write the moved points with their attributes, in the reference's coordinate system
    /// if it has one. With `overwrite` it may be the cloud.
    pub output: Option<PathBuf>,
    /// Where to write the matrix. It moves the cloud once that is scaled.
    pub save_transform: Option<PathBuf>,
    /// Whether existing outputs may be replaced.
    pub overwrite: bool,
    /// Fits only the points whose `classification` is one of these. All are written.
    pub classes: Option<Vec<u8>>,
    /// Multiplies the cloud's coordinates, to change their unit.
    pub scale: Option<f64>,
    /// The layout of the cloud, if it is delimited text.
    pub text: TextOptions,
    /// The start and the limits.
    pub options: AlignOptions,
    /// The device and the threads.
    pub index_options: IndexOptions,
}

impl AlignJob {
    /// A job with the default settings, which writes nothing.
    pub fn new(cloud: impl Into<PathBuf>, reference: impl Into<PathBuf>) -> Self {
        Self {
            cloud: cloud.into(),
            reference: reference.into(),
            output: None,
            save_transform: None,
            overwrite: false,
            classes: None,
            scale: None,
            text: TextOptions::default(),
            options: AlignOptions::default(),
            index_options: IndexOptions::default(),
        }
    }

    /// Does the work. `progress` is called between steps and chunks, and can cancel it.
    pub fn run(
        &self,
        progress: impl FnMut(Progress) -> ControlFlow<()>,
    ) -> Result<Alignment, Error> {
        progress::observe(progress, || {
            self.options.check()?;
            let open = |classes, transform| {
                let edits = Edits { classes, scale: self.scale, transform };
                PointSource::open(
                    &self.cloud,
                    &self.text,
                    edits,
                    Threads(self.index_options.threads),
                )
            };
            let mut feed = open(self.classes.as_deref(), None)?;
            let matrix = self.start_outputs(&mut open(None, None)?)?;
            let shape = Shape::load(&self.reference, self.index_options)?;
            let mut picks = Picks::new(self.options.samples);
            feed.drain(|points| {
                picks.add(points.into_iter().map(Vec3::from));
                true
            })?;
            feed.check_not_empty()?;
            let aligned = align_picks(picks, shape.reference(), &self.options);
            let mut done = aligned.map_err(|error| error.in_file(&self.cloud))?;
            let typical = done.typical_distance([feed.extent.bounds, shape.frame.bounds]);
            done.warnings.extend(shape.warnings_beside(&feed, typical));

            let mut moved = open(None, Some(&done.transform))?;
            moved.moved_into.clone_from(&shape.frame.crs);
            let warnings = match &self.output {
                Some(output) => {
                    let mut writer = moved.create_output(output, &[], self.overwrite)?;
                    stream(&mut moved, Some(&mut writer), |flow| {
                        flow.each(|_| Ok((Vec::new(), Device::Cpu)))
                    })?;
                    finish(&moved, Some(writer))?
                }
                None => feed.warnings(),
            };
            matrix.map(|file| file.finish(done.transform.text().as_bytes())).transpose()?;
            done.warnings.extend(warnings);
            Ok(done)
        })
    }

    /// Refuses a bad output before the work, and starts the matrix's file.
    fn start_outputs(&self, feed: &mut PointSource<'_>) -> Result<Option<WholeFile>, Error> {
        check_apart(self.output.as_deref(), self.save_transform.as_deref())?;
        if let Some(output) = &self.output {
            let start = self.options.transform.as_ref().and_then(Transform::source);
            check_output(output, [&self.reference].into_iter().chain(start))?;
            feed.create_output(output, &[], self.overwrite)?;
        }
        let Some(matrix) = &self.save_transform else { return Ok(None) };
        check_output(matrix, [&self.cloud, &self.reference])?;
        Ok(Some(WholeFile::create(matrix, self.overwrite)?))
    }
}
