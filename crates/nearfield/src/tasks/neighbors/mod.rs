//! Writes the neighbours that the points of a file have in a cloud.

mod count_pass;
mod options;
mod queries;
mod result;

use std::fmt::Arguments;
use std::ops::ControlFlow;
use std::path::PathBuf;

use nearfield_core::runtime::threads::Threads;
use nearfield_io::NeighborWriter;

pub use options::NeighborSearch;
pub use result::NeighborsReport;

use crate::base::{Error, Progress, memory, progress};
use crate::device::{Chunks, IndexOptions, main_device};
use crate::files::{OpenFile, TextOptions};
use crate::index::cloud::{Part, part_len};
use crate::index::{CloudIndex, Queries};
use crate::pipeline::files::{IndexedCloud, check_output, open_second};
use crate::pipeline::mismatch;
use count_pass::PairCounts;
use queries::QuerySource;

/// The share of a radius search's work that goes into counting first.
const COUNTING_SHARE: f64 = 0.25;
const ADVICE: &str = "ask for fewer, or count them instead";

/// Searches a cloud file, and writes the result as NPZ or CSV. Memory depends on the cloud alone.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct NeighborsJob {
    /// The file with the points that are found.
    pub cloud: PathBuf,
    /// The file with the points whose neighbours are wanted. Without it the cloud searches itself.
    pub queries: Option<PathBuf>,
    /// Whether a point of a cloud that searches itself leaves itself out. Its copies stay.
    pub exclude_self: bool,
    /// Which neighbours are wanted.
    pub search: NeighborSearch,
    /// A name that ends in `.npz` or `.csv`. It is never an input.
    pub output: PathBuf,
    /// Whether an existing output may be replaced.
    pub overwrite: bool,
    /// The layout of the cloud, if it is delimited text.
    pub text: TextOptions,
    /// The device and the threads.
    pub index_options: IndexOptions,
}

impl NeighborsJob {
    /// A job in which the cloud searches itself, with the default settings.
    pub fn new(
        cloud: impl Into<PathBuf>,
        search: NeighborSearch,
        output: impl Into<PathBuf>,
    ) -> Self {
        Self {
            cloud: cloud.into(),
            queries: None,
            exclude_self: false,
            search,
            output: output.into(),
            overwrite: false,
            text: TextOptions::default(),
            index_options: IndexOptions::default(),
        }
    }

    /// Does the work. `progress` is called between chunks, and can cancel it.
    pub fn run(
        &self,
        progress: impl FnMut(Progress) -> ControlFlow<()>,
    ) -> Result<NeighborsReport, Error> {
        progress::observe(progress, || {
            let (search, source) = (self.search.check()?, self.source()?);
            check_output(&self.output, self.queries.iter().chain([&self.cloud]))?;
            let mut writer = NeighborWriter::create(&self.output, search.layout(), self.overwrite)?;
            let input =
                OpenFile::open(&self.cloud, &self.text, Threads(self.index_options.threads))?;
            let cloud = IndexedCloud::load(input, self.index_options)?;
            let mut warnings = cloud.warnings.clone();
            if let QuerySource::File(path, options) = source {
                let queries = open_second(path, options)?;
                warnings.extend(mismatch::of_systems(
                    path,
                    queries.reader.metadata().crs.as_ref(),
                    &cloud.frame,
                ));
            }
            let (index, pair_counts) = (&cloud.index, self.admit(&cloud, source, &writer)?);

            let (row_len, most) = match search {
                NeighborSearch::Nearest { k, .. } => (k, part_len(k)),
                _ => (pair_counts.mean_row(), usize::MAX),
            };
            progress::start_pass(1.0);
            // Nothing tells how long a count will take.
            let chunks =
                if self.queries.is_none() && !matches!(search, NeighborSearch::CountWithin(_)) {
                    Chunks::whole_if_within(index.len(), part_len(row_len))
                } else {
                    Chunks::default()
                };
            let (mut pairs, mut empty) = (0, 0);
            let max_len_from = |row| pair_counts.max_len_from(row).min(most);
            warnings.extend(source.pass(index, chunks, max_len_from, |part| {
                let counts = self.write_part(index, &part, &mut writer)?;
                pairs += counts.iter().sum::<u64>();
                empty += counts.iter().filter(|&&count| count == 0).count() as u64;
                Ok(())
            })?);
            writer.finish()?;

            if cloud.finite == 0 {
                warnings.push(format!("{}: the cloud has no finite point", self.cloud.display()));
            }
            Ok(NeighborsReport {
                points: cloud.finite,
                skipped: index.len() as u64 - cloud.finite,
                queries: progress::points_by_device().iter().sum(),
                empty,
                pairs,
                device: main_device(index.device()),
                warnings,
            })
        })
    }

    fn source(&self) -> Result<QuerySource<'_>, Error> {
        match (&self.queries, self.exclude_self) {
            (None, false) => Ok(QuerySource::Own(Queries::OWN)),
            (None, true) => Ok(QuerySource::Own(Queries::OWN_EXCLUDING_SELF)),
            // A wrong name should show before a large cloud is read.
            (Some(path), false) => open_second(path, self.index_options)
                .map(|_| QuerySource::File(path, self.index_options)),
            (Some(_), true) => Err(Error::Argument(
                "exclude_self is for a cloud that searches itself, and cannot go with queries"
                    .into(),
            )),
        }
    }

    /// Refuses a result that is too large. Only a radius search needs a count pass for that.
    fn admit(
        &self,
        cloud: &IndexedCloud,
        source: QuerySource<'_>,
        writer: &NeighborWriter,
    ) -> Result<PairCounts, Error> {
        let (index, mut pair_counts) = (&cloud.index, PairCounts::default());
        match self.search {
            NeighborSearch::Nearest { k, radius } => {
                let queries = source.len(index)?;
                // A radius may leave nothing of a row.
                let row = if radius.is_some() { 0 } else { cloud.finite.min(k as u64) };
                let lack = writer.lacks_room(queries, u128::from(queries) * u128::from(row));
                self.admit_to_disk(
                    lack,
                    format_args!("{k} neighbours for each of {queries} queries"),
                )?;
            }
            NeighborSearch::Within(radius) => {
                progress::start_pass(COUNTING_SHARE);
                source.pass(
                    index,
                    Chunks::default(),
                    |_| usize::MAX,
                    |part| part.count_within(radius).map(|counts| pair_counts.add(&counts)),
                )?;
                let PairCounts { queries, pairs, .. } = pair_counts;
                let what = format_args!("the {pairs} pairs within a radius of {radius}");
                // They would pass through in parts, but nothing here could load them again.
                memory::admit(pairs * size_of::<(f64, i64)>() as u128, what, ADVICE)
                    .map_err(|error| Error::TooManyNeighbors(error.to_string()))?;
                self.admit_to_disk(writer.lacks_room(queries, pairs), what)?;
            }
            NeighborSearch::CountWithin(_) => {}
        }
        Ok(pair_counts)
    }

    fn admit_to_disk(&self, lack: Option<u128>, what: Arguments<'_>) -> Result<(), Error> {
        let Some(bytes) = lack else { return Ok(()) };
        let (output, size) = (self.output.display(), memory::describe(bytes));
        Err(Error::TooManyNeighbors(format!(
            "{output}: {what} need about {size}, more than is free on the disk; {ADVICE}"
        )))
    }

    /// Searches and writes. Gives the number of neighbours of each query.
    fn write_part(
        &self,
        index: &CloudIndex,
        part: &Part<'_>,
        writer: &mut NeighborWriter,
    ) -> Result<Vec<u64>, Error> {
        match self.search {
            NeighborSearch::Nearest { k, radius } => {
                let found = part.nearest(index.useful_k(k), radius)?;
                let rows = (0..found.count.len()).map(|query| found.row(query));
                writer.write_rows(
                    rows.map(|row| (&found.distance[row.clone()], &found.index[row])),
                )?;
                Ok(found.count)
            }
            NeighborSearch::Within(radius) => {
                let found = part.within(radius)?;
                let rows = (0..found.offsets.len() - 1).map(|query| found.row(query));
                writer.write_rows(
                    rows.clone().map(|row| (&found.distance[row.clone()], &found.index[row])),
                )?;
                Ok(rows.map(|row| row.len() as u64).collect())
            }
            NeighborSearch::CountWithin(radius) => {
                let counts = part.count_within(radius)?;
                writer.write_counts(&counts)?;
                Ok(counts)
            }
        }
    }
}
