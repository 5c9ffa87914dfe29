//! Writes a cloud or a mesh again, in another format or another place.

mod result;

use std::num::NonZeroUsize;
use std::ops::ControlFlow;
use std::path::PathBuf;

use nearfield_core::runtime::threads::Threads;

pub use result::ConvertReport;

use crate::base::{Error, Progress, Transform, progress};
use crate::device::Device;
use crate::files::TextOptions;
use crate::pipeline::files::check_output;
use crate::pipeline::source::{Edits, PointSource};
use crate::pipeline::stream::{finish, stream};

/// Copies a file into the format that the output's extension names, with all that this can hold.
/// A cloud is streamed, so memory does not depend on its size.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct ConvertJob {
    /// A cloud or a mesh.
    pub input: PathBuf,
    /// Where to write it. With `overwrite` it may be the input.
    pub output: PathBuf,
    /// Whether an existing output may be replaced.
    pub overwrite: bool,
    /// Keeps only the points whose `classification` is one of these.
    pub classes: Option<Vec<u8>>,
    /// Multiplies the coordinates, to change their unit.
    pub scale: Option<f64>,
    /// Moves the points, after the scale.
    pub transform: Option<Transform>,
    /// The layout of the input, if it is delimited text.
    pub text: TextOptions,
    /// The number of threads; by default one for each core.
    pub threads: Option<NonZeroUsize>,
}

impl ConvertJob {
    /// A job that changes nothing but the format.
    pub fn new(input: impl Into<PathBuf>, output: impl Into<PathBuf>) -> Self {
        Self {
            input: input.into(),
            output: output.into(),
            overwrite: false,
            classes: None,
            scale: None,
            transform: None,
            text: TextOptions::default(),
            threads: None,
        }
    }

    /// Does the work. `progress` is called between chunks, and can cancel it.
    pub fn run(
        &self,
        progress: impl FnMut(Progress) -> ControlFlow<()>,
    ) -> Result<ConvertReport, Error> {
        progress::observe(progress, || {
            let (classes, transform) = (self.classes.as_deref(), self.transform.as_ref());
            let edits = Edits { classes, scale: self.scale, transform };
            let mut feed =
                PointSource::open(&self.input, &self.text, edits, Threads(self.threads))?;
            check_output(&self.output, transform.and_then(Transform::source))?;
            let mut writer = feed.create_output(&self.output, &[], self.overwrite)?;
            stream(&mut feed, Some(&mut writer), |flow| {
                flow.each(|_| Ok((Vec::new(), Device::Cpu)))
            })?;
            if feed.left_out > 0 {
                feed.check_not_empty()?;
            }
            Ok(ConvertReport {
                warnings: finish(&feed, Some(writer))?,
                points: feed.extent.finite,
                skipped: feed.extent.skipped,
                other_classes: feed.left_out,
                triangles: feed.triangles,
            })
        })
    }
}
