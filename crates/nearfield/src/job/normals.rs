//! Writes a cloud again, with a normal for each point.

use std::ops::ControlFlow;
use std::path::PathBuf;

use nearfield_io::{Attribute, CloudReader, CloudWriter, Column, Contents};

use super::files::{IndexedCloud, check_output, finish_stream};
use super::pace::{Pace, Progress};
use crate::{Device, Error, IndexOptions, NormalOptions, Queries};

/// Adds the fields `nx`, `ny` and `nz` to the points of a file, in place of any normals that it has.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct NormalsJob {
    /// The file with the points.
    pub cloud: PathBuf,
    /// Where to write the points with their attributes and normals. It is never the input.
    pub output: PathBuf,
    /// Whether an existing output may be replaced.
    pub overwrite: bool,
    /// The neighbours and the orientation.
    pub normal_options: NormalOptions,
    /// The device and the threads.
    pub index_options: IndexOptions,
}

/// The outcome of a [`NormalsJob`].
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct NormalsReport {
    /// The points that have a normal.
    pub count: u64,
    /// The points that are not finite. Their normals are NaN.
    pub skipped: u64,
    /// The points whose neighbours determine no plane. Their normals are NaN.
    pub degenerate: u64,
    /// The device that searched for the most points.
    pub device: Device,
    /// What the user should know.
    pub warnings: Vec<String>,
}

impl NormalsJob {
    /// A job with the default settings.
    pub fn new(cloud: impl Into<PathBuf>, output: impl Into<PathBuf>) -> Self {
        let (normal_options, index_options) = Default::default();
        Self {
            cloud: cloud.into(),
            output: output.into(),
            overwrite: false,
            normal_options,
            index_options,
        }
    }

    /// Does the work. `progress` is called between chunks, and can cancel it.
    pub fn run(
        &self,
        mut progress: impl FnMut(Progress) -> ControlFlow<()>,
    ) -> Result<NormalsReport, Error> {
        let options = self.normal_options.check()?;
        let mut reader = CloudReader::open(&self.cloud)?;
        check_output(&self.output, [&self.cloud])?;
        let mut writer = CloudWriter::create(
            &self.output,
            Contents::new(reader.attributes(), &Attribute::normal()),
            self.overwrite,
        )?;
        // The file is read twice, so that its attributes need not be kept.
        let mut pace = Pace::new(&mut progress);
        let (IndexedCloud { index, finite }, _) =
            IndexedCloud::load(&self.cloud, self.index_options, &mut pace)?;

        pace.take_whole_if_small(index.len(), index.useful_k(options.k));
        let mut count = 0;
        while let Some(chunk) = reader.read(pace.next_len()?)? {
            let is_whole = chunk.points.len() == index.len();
            let queries = if is_whole { Queries::OWN } else { (&chunk.points).into() };
            let normals = index.normals(queries, options)?;
            count += normals.iter().filter(|normal| !normal[0].is_nan()).count() as u64;
            let column =
                |axis: usize| Column::F64(normals.iter().map(|normal| normal[axis]).collect());
            writer.write(&chunk, &[0, 1, 2].map(column))?;
            pace.record(normals.len(), reader.progress(), index.device());
        }
        Ok(NormalsReport {
            warnings: finish_stream(&self.cloud, &reader, Some(writer), pace.points())?,
            count,
            skipped: index.len() as u64 - finite,
            degenerate: finite.saturating_sub(count),
            device: pace.main_device(index.device()),
        })
    }
}
