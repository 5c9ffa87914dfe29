//! Writes a cloud again, with a normal for each point.

mod result;

use std::ops::ControlFlow;
use std::path::PathBuf;

use nearfield_core::runtime::threads::Threads;
use nearfield_io::{Attribute, Column};

pub use result::NormalsReport;

use crate::base::{Error, Progress, progress};
use crate::device::{Chunks, IndexOptions, main_device};
use crate::files::{OpenFile, TextOptions};
use crate::index::cloud::part_len;
use crate::index::{NormalOptions, Queries};
use crate::pipeline::files::IndexedCloud;
use crate::pipeline::source::{Edits, PointSource};
use crate::pipeline::stream::{finish, stream};

/// Adds the fields `nx`, `ny` and `nz` to the points of a file, in place of any normals that it has.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct NormalsJob {
    /// The file with the points.
    pub cloud: PathBuf,
    /// Where to write the points with their attributes and normals. With `overwrite` it may be
    /// the input.
    pub output: PathBuf,
    /// Whether an existing output may be replaced.
    pub overwrite: bool,
    /// The layout of the cloud, if it is delimited text.
    pub text: TextOptions,
    /// The neighbours and the orientation.
    pub options: NormalOptions,
    /// The device and the threads.
    pub index_options: IndexOptions,
}

impl NormalsJob {
    /// A job with the default settings.
    pub fn new(cloud: impl Into<PathBuf>, output: impl Into<PathBuf>) -> Self {
        let (options, index_options) = Default::default();
        Self {
            cloud: cloud.into(),
            output: output.into(),
            overwrite: false,
            text: TextOptions::default(),
            options,
            index_options,
        }
    }

    /// Does the work. `progress` is called between chunks, and can cancel it.
    pub fn run(
        &self,
        progress: impl FnMut(Progress) -> ControlFlow<()>,
    ) -> Result<NormalsReport, Error> {
        progress::observe(progress, || {
            let options = self.options.check()?;
            let threads = Threads(self.index_options.threads);
            let mut feed = PointSource::open(&self.cloud, &self.text, Edits::default(), threads)?;
            let mut writer =
                feed.create_output(&self.output, &Attribute::normal(), self.overwrite)?;
            // The file is read twice, so that its attributes need not be kept.
            let input = OpenFile::open(&self.cloud, &self.text, threads)?;
            let IndexedCloud { index, finite, .. } = IndexedCloud::load(input, self.index_options)?;

            let mut count = 0;
            stream(&mut feed, Some(&mut writer), |flow| {
                flow.chunks =
                    Chunks::whole_if_within(index.len(), part_len(index.useful_k(options.k)));
                flow.each(|points| {
                    let queries =
                        if points.len() == index.len() { Queries::OWN } else { points.into() };
                    let normals = index.normals(queries, options)?;
                    count += normals.iter().filter(|normal| !normal[0].is_nan()).count() as u64;
                    let column = |axis: usize| {
                        Column::F64(normals.iter().map(|normal| normal[axis]).collect())
                    };
                    Ok(([0, 1, 2].map(column).into(), index.device()))
                })
            })?;
            feed.check_not_empty()?;
            Ok(NormalsReport {
                warnings: finish(&feed, Some(writer))?,
                count,
                skipped: index.len() as u64 - finite,
                degenerate: finite.saturating_sub(count),
                device: main_device(index.device()),
            })
        })
    }
}
