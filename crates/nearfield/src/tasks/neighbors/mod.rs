//! Writes the neighbours that the points of a file have in a cloud.

mod passes;

use std::fmt::Arguments;
use std::ops::ControlFlow;
use std::path::PathBuf;

use nearfield_io::{NeighborLayout, NeighborWriter};

use crate::base::{Error, Progress, ensure, memory, progress};
use crate::device::{Chunks, Device, IndexOptions, main_device};
use crate::files::{TextOptions, Unit, UnitOptions};
use crate::index::cloud::{Part, check_k, check_radius, part_len};
use crate::index::{CloudIndex, Queries};
use crate::pipeline::{Input, Pipeline, job, outcome};
use crate::tasks::declared::results;
use passes::{PairCounts, QuerySource};

/// Which neighbours a [`NeighborsJob`](crate::NeighborsJob) writes.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub enum NeighborSearch {
    /// As [`CloudIndex::nearest`](crate::index::CloudIndex::nearest).
    Nearest {
        /// The most neighbours of a query.
        k: usize,
        /// The largest distance of a neighbour.
        radius: Option<f64>,
    },
    /// As [`CloudIndex::within`](crate::index::CloudIndex::within), with this radius.
    Within(f64),
    /// As [`CloudIndex::count_within`](crate::index::CloudIndex::count_within), with this radius.
    CountWithin(f64),
}

impl NeighborSearch {
    /// Whether these settings make sense.
    #[doc(hidden)]
    pub fn check(self) -> Result<Self, Error> {
        match self {
            Self::Nearest { k, radius } => check_k(k).and(check_radius(radius.unwrap_or(0.0))),
            Self::Within(radius) | Self::CountWithin(radius) => check_radius(radius),
        }
        .map(|_| self)
    }

    fn layout(self) -> NeighborLayout {
        match self {
            Self::Nearest { k, .. } => NeighborLayout::Nearest(k),
            Self::Within(_) => NeighborLayout::Within,
            Self::CountWithin(_) => NeighborLayout::Counts,
        }
    }
}

results! {
    /// The outcome of a [`NeighborsJob`](crate::NeighborsJob).
    pub struct NeighborsReport {
        /// The finite points of the cloud.
        pub points: u64,
        /// The points of the cloud that are withheld or not finite.
        pub skipped: u64,
        /// The queries, finite or not.
        pub queries: u64,
        /// The queries that found nothing.
        pub empty: u64,
        /// The neighbours of all the queries together.
        pub pairs: u64,
        /// The device that answered the most queries.
        pub device: Device,
        /// The unit of the lengths, if an input declares one.
        pub unit: Option<Unit>,
        /// What the user should know.
        pub warnings: Vec<String>,
    }
}

/// The share of a radius search's work that goes into counting first.
const COUNTING_SHARE: f64 = 0.25;
const ADVICE: &str = "ask for fewer, or count them instead";

outcome!(NeighborsReport: warnings);

job! {
    /// Searches a cloud file, and writes the result as NPZ or CSV. Memory depends on the cloud alone.
    pub struct NeighborsJob {
        /// The file with the points that are found.
        cloud: PathBuf = cloud.into(),
        /// The file with the points whose neighbours are wanted. Without it the cloud searches itself.
        queries: Option<PathBuf>,
        /// Whether a point of a cloud that searches itself leaves itself out. Its copies stay.
        exclude_self: bool,
        /// Which neighbours are wanted.
        search: NeighborSearch = search,
        /// A name that ends in `.npz` or `.csv`. It is never an input.
        output: PathBuf = output.into(),
        /// Whether an existing output may be replaced.
        overwrite: bool,
        /// The layout of the cloud, if it is delimited text.
        text: TextOptions,
        /// Likewise that of the queries.
        second_text: TextOptions,
        /// The unit of files that declare none, and whether degrees may be measured.
        units: UnitOptions,
        /// The device and the threads.
        index_options: IndexOptions,
    }

    /// A job in which the cloud searches itself, with the default settings.
    pub fn new(cloud: impl Into<PathBuf>, search: NeighborSearch, output: impl Into<PathBuf>);
}

impl NeighborsJob {
    /// Does the work. `progress` is called between chunks, and can cancel it.
    pub fn run(
        &self,
        progress: impl FnMut(Progress) -> ControlFlow<()>,
    ) -> Result<NeighborsReport, Error> {
        Pipeline::for_files(self.index_options, self.overwrite)
            .units(self.units)
            .run(progress, |pipeline| self.find(pipeline))
    }

    fn find(&self, pipeline: &mut Pipeline) -> Result<NeighborsReport, Error> {
        let search = self.search.check()?;
        ensure!(
            self.queries.is_none() || !self.exclude_self,
            "exclude_self is for a cloud that searches itself, and cannot go with queries"
        );
        let mut cloud = Input::file(&self.cloud).text(&self.text);
        if self.queries.is_some() {
            cloud = cloud.called("Reference", "the cloud");
        }
        let mut file =
            self.queries.as_deref().map(|path| Input::file(path).text(&self.second_text));
        pipeline.declare_measured([&mut cloud].into_iter().chain(&mut file))?;
        let queries = match (&file, self.exclude_self) {
            (None, false) => QuerySource::Own(Queries::OWN),
            (None, true) => QuerySource::Own(Queries::OWN_EXCLUDING_SELF),
            (Some(file), _) => QuerySource::File(file),
        };
        // A wrong name shows before a large cloud is read.
        let query_frame =
            file.as_ref().map(|file| pipeline.source(file).map(|source| source.frame()));
        let query_frame = query_frame.transpose()?;
        let create = |path: &_, overwrite| NeighborWriter::create(path, search.layout(), overwrite);
        let mut writer = pipeline.start(&self.output, None, create)?;
        let (index, frame) = pipeline.cloud_index(&cloud)?;
        if let Some(query_frame) = &query_frame {
            pipeline.check_systems(query_frame, &frame);
        }
        let pair_counts = self.admit(pipeline, &index, queries, &writer)?;

        let (row_len, max_part_len) = match search {
            NeighborSearch::Nearest { k, .. } => (k, part_len(k)),
            _ => (pair_counts.mean_row(), usize::MAX),
        };
        progress::start_pass(1.0);
        // A count starts with small chunks, as nothing tells how long it will take.
        let chunks = if file.is_none() && !matches!(search, NeighborSearch::CountWithin(_)) {
            Chunks::whole_if_within(index.len(), part_len(row_len))
        } else {
            Chunks::default()
        };
        let mut pairs = 0;
        let mut empty = 0;
        let max_len_from = |row| pair_counts.max_len_from(row).min(max_part_len);
        queries.pass(pipeline, &index, chunks, max_len_from, |part| {
            let counts = self.write_part(&index, &part, &mut writer)?;
            pairs += counts.iter().sum::<u64>();
            empty += counts.iter().filter(|&&count| count == 0).count() as u64;
            Ok(())
        })?;
        pipeline.stage(|| writer.stage());

        if index.finite() == 0 {
            pipeline.warn([cloud.about("the cloud has no finite point".into())]);
        }
        Ok(NeighborsReport {
            points: index.finite() as u64,
            skipped: (index.len() - index.finite()) as u64,
            queries: progress::points_by_device().iter().sum(),
            empty,
            pairs,
            device: main_device(index.device()),
            unit: pipeline.unit(),
            warnings: Vec::new(),
        })
    }

    /// Refuses a result that is too large. Only a radius search needs a count pass for that.
    fn admit(
        &self,
        pipeline: &mut Pipeline,
        index: &CloudIndex,
        source: QuerySource<'_>,
        writer: &NeighborWriter,
    ) -> Result<PairCounts, Error> {
        let mut pair_counts = PairCounts::default();
        match self.search {
            NeighborSearch::Nearest { k, radius } => {
                let queries = source.len(pipeline, index)?;
                // A radius may leave nothing of a row.
                let row = if radius.is_some() { 0 } else { index.finite().min(k) as u64 };
                let lack = writer.lacks_room(queries, u128::from(queries) * u128::from(row));
                self.admit_to_disk(
                    lack,
                    format_args!("{k} neighbours for each of {queries} queries"),
                )?;
            }
            NeighborSearch::Within(radius) => {
                progress::start_pass(COUNTING_SHARE);
                source.pass(
                    pipeline,
                    index,
                    Chunks::default(),
                    |_| usize::MAX,
                    |part| part.count_within(radius).map(|counts| pair_counts.add(&counts)),
                )?;
                let PairCounts { queries, pairs, .. } = pair_counts;
                let what = format_args!("the {pairs} pairs within a radius of {radius}");
                // The pairs are written in parts, but a file that exceeds the memory could not be loaded.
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
        let output = self.output.display();
        let size = memory::describe(bytes);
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
                let found = part.nearest(index.clamped_k(k), radius)?;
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
