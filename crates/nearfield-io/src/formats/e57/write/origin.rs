//! Finds the records that points were read from.
//!
//! Undoing a pose or a spherical conversion in floating point does not give back the stored
//! numbers, so they are read again. A record counts only if it gives the point and all its values.

use std::sync::Arc;

use super::partition::Run;
use crate::cloud::{Chunk, Column};
use crate::error::{Fault, Result};
use crate::formats::e57::pages::PageReader;
use crate::formats::e57::project::Project;
use crate::formats::e57::read::Records;

pub(super) fn changed() -> Fault {
    Fault::content("the E57 input changed while this file was being written")
}

pub(super) struct InputRecords<'a> {
    records: Records,
    /// For each column of the output, the column of the input that it came from.
    sources: &'a [Option<usize>],
    /// A batch of the input, its codes, and the first row that has not been passed.
    chunk: Chunk,
    codes: Vec<Vec<u64>>,
    next: usize,
}

impl<'a> InputRecords<'a> {
    pub(super) fn open(project: &Arc<Project>, sources: &'a [Option<usize>]) -> Option<Self> {
        let pages = PageReader::open(project.source.open()?).ok()?;
        let (records, chunk) =
            (Records::new(pages, project.clone()), Chunk::with_capacity(&project.attributes, 0));
        Some(Self { records, sources, chunk, codes: Vec::new(), next: 0 })
    }

    /// Hands over the next points with their codes. False if one is not in the rest of the input.
    pub(super) fn follow(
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
                (self.codes, self.next) = (codes, 0);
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
                visit(&Run {
                    scan: self.records.scan,
                    rows: row - found.len()..row,
                    points,
                    columns,
                    codes,
                })?;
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
        point.iter().zip(self.chunk.points[self.next]).all(|(&a, b)| is_same(a, b))
            && columns
                .iter()
                .zip(self.sources)
                .all(|(column, source)| source.is_none_or(|source| has_value(column, source)))
    }
}
