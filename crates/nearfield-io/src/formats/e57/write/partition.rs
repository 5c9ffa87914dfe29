//! Divides the points into scans, and copies the records of an E57 input where it can.
//!
//! Undoing a pose or a spherical conversion in floating point does not give back the stored
//! numbers, so they are read again. A record is copied only if it gives the point and all its
//! values.

use std::ops::Range;
use std::sync::Arc;

use super::plan::ScanStats;
use crate::formats::counted;
use crate::formats::e57::Records;
use crate::formats::e57::field::Encoding;
use crate::formats::e57::pages::PageReader;
use crate::formats::e57::project::Project;
use crate::formats::e57::scan::Scan;
use crate::formats::ptx::Stations;
use crate::{Chunk, Column, Fault, Losses, Result, Schema, Stored};

/// Consecutive points of one scan. There is at least one.
pub(super) struct Run<'a> {
    /// The number of the scan in the input.
    pub(super) scan: usize,
    pub(super) rows: Range<usize>,
    pub(super) points: &'a [[f64; 3]],
    pub(super) columns: &'a [&'a Column],
    /// Where records are copied, the codes of these rows for each field of the input.
    pub(super) codes: Vec<Vec<u64>>,
}

#[derive(Clone, Copy, PartialEq)]
enum Strategy {
    /// The records of an E57 input, with their poses and types.
    Copied,
    /// World coordinates, in a scan for each value of this column.
    Split(usize),
    /// World coordinates in one scan.
    Whole,
}

pub(super) struct ScanPartition<'a> {
    pub(super) project: Option<&'a Arc<Project>>,
    /// For each column, its position among the attributes that were read.
    pub(super) sources: Vec<Option<usize>>,
    /// The number of scans in the input, and the column that tells them apart.
    scans: usize,
    scan_column: Option<usize>,
    strategy: Strategy,
}

impl<'a> ScanPartition<'a> {
    /// Chooses the strategy that loses least, of those that the points allow. It gives at least one
    /// scan.
    pub(super) fn choose(
        schema: &'a Schema,
        stored: &mut Stored,
    ) -> Result<(Self, Vec<ScanStats>)> {
        let metadata = &schema.metadata;
        let project = schema.metadata.native::<Arc<Project>>();
        let stations = metadata.native::<Stations>().map(|stations| stations.scans);
        let scans = project.map(|project| project.scans.len()).or(stations);
        let scans = scans.unwrap_or(metadata.scanners.len().max(1));
        let mut sources = vec![None; schema.attributes.len()];
        for (source, attribute) in
            sources.iter_mut().zip(&schema.attributes[..schema.carried.len()])
        {
            *source = metadata.attributes.iter().position(|read| read == attribute);
        }
        let last = metadata.attributes.len().checked_sub(1).filter(|_| scans > 1);
        let scan_column =
            last.and_then(|last| sources.iter().position(|&source| source == Some(last)));
        let mut partition =
            Self { project, sources, scans, scan_column, strategy: Strategy::Whole };

        // The points need not be known to be as read, since each is compared with its record.
        let may_copy = !metadata.is_moved && stored.stats.points > 0;
        let copied = (may_copy && partition.has_whole_normals()).then_some(Strategy::Copied);
        let mut scan_stats: Vec<ScanStats> = Vec::new();
        for strategy in
            [copied, scan_column.map(Strategy::Split), Some(Strategy::Whole)].into_iter().flatten()
        {
            partition.strategy = strategy;
            scan_stats.clear();
            let is_possible = partition.for_each_run(stored, |run| {
                if scan_stats.last().is_none_or(|stats| stats.scan != run.scan) {
                    scan_stats.push(ScanStats::new(run.scan, schema));
                }
                let current = scan_stats.len() - 1;
                scan_stats[current].add(run, partition.copied(run.scan));
                Ok(())
            })?;
            if is_possible {
                break;
            }
        }
        if scan_stats.is_empty() {
            scan_stats.push(ScanStats::new(0, schema));
        }
        Ok((partition, scan_stats))
    }

    /// A part of a normal cannot be turned without the others.
    fn has_whole_normals(&self) -> bool {
        self.project.iter().flat_map(|project| &project.scans).all(|scan| {
            let is_kept = |&part: &usize| {
                scan.columns[part].is_some() && self.sources.contains(&scan.columns[part])
            };
            matches!(scan.normal.iter().flatten().filter(|part| is_kept(part)).count(), 0 | 3)
        })
    }

    /// The scan of the input whose name and details a scan takes.
    pub(super) fn source(&self, scan: usize) -> Option<&'a Scan> {
        let keeps_scans = self.strategy != Strategy::Whole || self.scans == 1;
        self.project?.scans.get(scan).filter(|_| keeps_scans)
    }

    /// The scan of the input whose records a scan takes.
    pub(super) fn copied(&self, scan: usize) -> Option<&'a Scan> {
        self.source(scan).filter(|_| self.strategy == Strategy::Copied)
    }

    /// Which of the input's scanners took all the points of a scan.
    pub(super) fn scanner(&self, scan: usize, scanners: &[[f64; 3]]) -> Option<[f64; 3]> {
        let position = match (scanners, self.strategy) {
            ([only], _) => only,
            (_, Strategy::Whole) => return None,
            _ => scanners.get(scan)?,
        };
        position.iter().all(|value| value.is_finite()).then_some(*position)
    }

    /// Whether a column needs no field of its own: it is copied, or is the number of the scan.
    pub(super) fn covers(&self, column: usize) -> bool {
        match self.strategy {
            Strategy::Copied => self.sources[column].is_some(),
            Strategy::Split(numbers) => column == numbers,
            Strategy::Whole => false,
        }
    }

    /// Visits all the points, by rising scan number. False if they do not allow this strategy.
    pub(super) fn for_each_run(
        &self,
        stored: &mut Stored,
        mut visit: impl FnMut(&Run) -> Result<()>,
    ) -> Result<bool> {
        let project = self.project.filter(|_| self.strategy == Strategy::Copied);
        let mut origin = project.and_then(|project| InputRecords::open(project, &self.sources));
        if self.strategy == Strategy::Copied && origin.is_none() {
            return Ok(false);
        }
        let mut is_possible = true;
        let mut latest = 0;
        stored.each(|points, columns| {
            if let Some(origin) = &mut origin {
                is_possible = is_possible && origin.follow(points, columns, &mut visit)?;
                return Ok(());
            }
            let scan_of = |row| match self.strategy {
                Strategy::Split(column) => columns[column].number(row).unwrap_or_default() as usize,
                _ => 0,
            };
            let mut first = 0;
            while first < points.len() && is_possible {
                let scan = scan_of(first);
                let end =
                    (first..points.len()).find(|&row| scan_of(row) != scan).unwrap_or(points.len());
                is_possible = scan >= latest && scan < self.scans.max(1);
                visit(&Run { scan, rows: first..end, points, columns, codes: Vec::new() })?;
                (first, latest) = (end, scan);
            }
            Ok(())
        })?;
        Ok(is_possible)
    }

    pub(super) fn note_losses(&self, scan_stats: &[ScanStats], losses: &mut Losses) {
        if self.strategy == Strategy::Whole && self.scans > 1 {
            let kept = if self.scan_column.is_some() { ", except as an attribute" } else { "" };
            losses.add(format!("the division into {} scans{kept}", self.scans));
        } else if self.scans > scan_stats.len() {
            losses.add(counted((self.scans - scan_stats.len()) as u64, "empty scan"));
        }
        let Some(project) = self.project.filter(|_| self.strategy != Strategy::Copied) else {
            return;
        };
        project.poses().into_iter().for_each(|poses| losses.add(poses));
        let is_plain = |scan: &Scan| {
            !scan.is_spherical
                && scan.coordinates.iter().all(|&at| scan.fields[at].encoding == Encoding::Double)
        };
        if !project.scans.iter().all(is_plain) {
            losses.add("the stored type of the coordinates (they are now Cartesian float64)");
        }
    }
}

pub(super) fn changed() -> Fault {
    Fault::content("the E57 input changed while this file was being written")
}

struct InputRecords<'a> {
    records: Records,
    /// For each column of the output, the column of the input that it came from.
    sources: &'a [Option<usize>],
    /// A batch of the input, its codes, and the first row that has not been passed.
    chunk: Chunk,
    codes: Vec<Vec<u64>>,
    next: usize,
}

impl<'a> InputRecords<'a> {
    fn open(project: &Arc<Project>, sources: &'a [Option<usize>]) -> Option<Self> {
        let pages = PageReader::open(project.source.open()?).ok()?;
        let records = Records::new(pages, project.clone());
        let chunk = Chunk::with_capacity(&project.attributes, 0);
        Some(Self { records, sources, chunk, codes: Vec::new(), next: 0 })
    }

    /// Visits the next points with their codes. False if one is not in the rest of the input.
    fn follow(
        &mut self,
        points: &[[f64; 3]],
        columns: &[&Column],
        visit: &mut impl FnMut(&Run) -> Result<()>,
    ) -> Result<bool> {
        let mut row = 0;
        while row < points.len() {
            if self.next == self.chunk.points.len() {
                self.chunk.truncate(0);
                let Ok(Some(codes)) = self.records.batch(&mut self.chunk, usize::MAX) else {
                    return Ok(false);
                };
                self.codes = codes;
                self.next = 0;
            }
            let mut found = Vec::new();
            while row < points.len() && self.next < self.chunk.points.len() {
                if self.matches(points[row], columns, row) {
                    found.push(self.next);
                    row += 1;
                }
                self.next += 1;
            }
            if !found.is_empty() {
                let pick = |codes: &Vec<u64>| found.iter().map(|&at| codes[at]).collect();
                let codes = self.codes.iter().map(pick).collect();
                let rows = row - found.len()..row;
                visit(&Run { scan: self.records.scan, rows, points, columns, codes })?;
            }
        }
        Ok(true)
    }

    fn matches(&self, point: [f64; 3], columns: &[&Column], row: usize) -> bool {
        let is_same = |a: f64, b: f64| a.to_bits() == b.to_bits() || (a.is_nan() && b.is_nan());
        let has_value = |column: &Column, source: usize| match (column, &self.chunk.columns[source])
        {
            (Column::I64(a), Column::I64(b)) => a[row] == b[self.next],
            (Column::U64(a), Column::U64(b)) => a[row] == b[self.next],
            (a, b) => a.number(row).zip(b.number(self.next)).is_some_and(|(a, b)| is_same(a, b)),
        };
        let mut pairs = columns.iter().zip(self.sources);
        point.iter().zip(self.chunk.points[self.next]).all(|(&a, b)| is_same(a, b))
            && pairs.all(|(column, source)| source.is_none_or(|source| has_value(column, source)))
    }
}
