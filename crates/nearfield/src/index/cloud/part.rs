//! Answers queries a part at a time, so that the neighbours of all are never in memory at once.

use std::ops::Range;

use nearfield_core::cloud::{self, NO_POINT};
use nearfield_core::runtime::parallel::*;

use super::{CloudIndex, Nearest, Queries, Within};
use crate::base::{Error, Vec3, memory};

/// The most neighbours that a part should have.
pub const PART_ENTRIES: usize = 1 << 24;
/// For a larger `k` with a radius, a count pass first finds how long the rows need to be.
const MAX_UNCOUNTED_K: usize = 64;

/// The queries of a part, if each has `k` neighbours.
pub fn part_len(k: usize) -> usize {
    (PART_ENTRIES / k).max(1)
}

/// Consecutive queries. Its answers are the same rows of the answer to all of them.
pub struct Part<'a> {
    index: &'a CloudIndex,
    queries: Queries<'a>,
    rows: Range<usize>,
}

/// One query and the points that it found, nearest first.
pub(crate) struct Neighborhood<'a> {
    pub query: Vec3,
    pub points: &'a [Vec3],
    pub distance: &'a [f64],
    pub index: &'a [i64],
}

impl CloudIndex {
    /// Some rows of `queries`: at least one.
    pub(crate) fn part<'a>(&'a self, queries: Queries<'a>, rows: Range<usize>) -> Part<'a> {
        Part { index: self, queries, rows }
    }

    /// `k`, clamped to the cloud's length so that no row has entries that must stay empty.
    pub(crate) fn clamped_k(&self, k: usize) -> usize {
        if self.periodic_cell().is_some() { k } else { k.min(self.len()).max(1) }
    }

    /// A value for each query, from its `k` nearest points within `radius`.
    pub(crate) fn map_neighborhoods<T: Send>(
        &self,
        queries: Queries<'_>,
        k: usize,
        radius: Option<f64>,
        value: impl Fn(Neighborhood<'_>) -> T + Sync,
    ) -> Result<Vec<T>, Error> {
        let len = queries.0.len(self.len());
        let mut k = self.clamped_k(k);
        let mut values = memory::rows(len, 1)?;
        if let Some(radius) = radius.filter(|radius| k > MAX_UNCOUNTED_K && radius.is_finite()) {
            let max_count = self.count_within(queries, radius)?.into_iter().max();
            k = max_count.unwrap_or(0).clamp(1, k as u64) as usize;
        }
        let cloud = self.points()?;
        for first in (0..len).step_by(part_len(k)) {
            let rows = first..len.min(first + part_len(k));
            let found = self.part(queries, rows.clone()).nearest(k, radius)?;
            let of_row = |points: &mut Vec<Vec3>, row: usize| {
                // The count may be that of a query which another thread has changed since.
                let mut entries = found.row(row - first);
                if found.index[entries.clone()].last() == Some(&NO_POINT) {
                    entries.end = entries.start;
                }
                let (distance, index) =
                    (&found.distance[entries.clone()], &found.index[entries.clone()]);
                points.clear();
                points.extend(index.iter().map(|&index| cloud[index as usize]));
                if let Some(cell) = self.periodic_cell() {
                    for (point, &shift) in points.iter_mut().zip(&found.shift[entries]) {
                        *point = *point + cell.lattice.translation(shift);
                    }
                }
                let query = match queries.0 {
                    cloud::Queries::Given(given) => given.at(row),
                    cloud::Queries::Own { .. } => cloud[row],
                };
                value(Neighborhood { query, points, distance, index })
            };
            let rows = rows.into_par_iter().with_min_len(256);
            self.options().pool().run(|| values.par_extend(rows.map_init(Vec::new, of_row)))?;
        }
        Ok(values)
    }
}

impl Part<'_> {
    /// As [`CloudIndex::nearest`].
    pub fn nearest(&self, k: usize, radius: Option<f64>) -> Result<Nearest, Error> {
        if !self.finds_unwanted_self() {
            return self.ask(|queries| self.index.nearest(queries, k, radius));
        }
        let mut found = self.ask(|queries| self.index.nearest(queries, k + 1, radius))?;
        for (row, own) in self.rows.clone().enumerate() {
            let entries = found.row(row);
            let others = keep_others(&mut found.distance, &mut found.index, own, row * k, entries);
            // Duplicates with lower indices may have crowded the point out of its own row.
            let kept = others.min(k);
            found.distance[row * k + kept..(row + 1) * k].fill(f64::INFINITY);
            found.index[row * k + kept..(row + 1) * k].fill(NO_POINT);
            found.count[row] = kept as u64;
        }
        found.distance.truncate(self.rows.len() * k);
        found.index.truncate(self.rows.len() * k);
        Ok(Nearest { k, ..found })
    }

    /// As [`CloudIndex::within`].
    pub fn within(&self, radius: f64) -> Result<Within, Error> {
        let mut found = self.ask(|queries| self.index.within(queries, radius))?;
        if self.finds_unwanted_self() {
            let mut end = 0;
            for (row, own) in self.rows.clone().enumerate() {
                let entries = found.row(row);
                found.offsets[row] = end as u64;
                end += keep_others(&mut found.distance, &mut found.index, own, end, entries);
            }
            found.offsets[self.rows.len()] = end as u64;
            found.distance.truncate(end);
            found.index.truncate(end);
        }
        Ok(found)
    }

    /// As [`CloudIndex::count_within`].
    pub fn count_within(&self, radius: f64) -> Result<Vec<u64>, Error> {
        let mut counts = self.ask(|queries| self.index.count_within(queries, radius))?;
        if self.finds_unwanted_self() {
            // A point that is not finite has not found itself.
            counts.iter_mut().for_each(|count| *count = count.saturating_sub(1));
        }
        Ok(counts)
    }

    /// Runs `query` on these rows. A self-query covers the whole cloud, so a part of the cloud is
    /// passed as ordinary points.
    fn ask<T>(&self, query: impl FnOnce(Queries<'_>) -> Result<T, Error>) -> Result<T, Error> {
        match self.queries.0 {
            cloud::Queries::Given(points) => query(points.slice(self.rows.clone()).into()),
            cloud::Queries::Own { .. } if self.rows.len() == self.index.len() => {
                query(self.queries)
            }
            cloud::Queries::Own { .. } => {
                query(Vec3::as_rows(&self.index.points()?[self.rows.clone()]).into())
            }
        }
    }

    fn finds_unwanted_self(&self) -> bool {
        self.queries.0.excludes_self() && self.rows.len() < self.index.len()
    }
}

/// Moves the `entries` other than point `own` back to `start`, and counts them.
fn keep_others(
    distance: &mut [f64],
    index: &mut [i64],
    own: usize,
    start: usize,
    entries: Range<usize>,
) -> usize {
    let mut end = start;
    for entry in entries {
        (distance[end], index[end]) = (distance[entry], index[entry]);
        end += usize::from(index[entry] != own as i64);
    }
    end - start
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_part_has_the_rows_of_the_whole() {
        let mut points = vec![[1.0, 0.0, 0.0]; 6];
        points.extend([[f64::NAN; 3], [0.0; 3], [2.0, 0.0, 0.0], [9.0; 3], [1.0, 0.0, 0.0]]);
        let cloud = CloudIndex::new(&points).unwrap();
        for queries in [Queries::OWN, Queries::OWN_EXCLUDING_SELF, (&points).into()] {
            for rows in [0..1, 2..10, 5..11, 0..11] {
                let part = cloud.part(queries, rows.clone());
                for (k, radius) in [(1, None), (3, None), (7, Some(1.0)), (12, None)] {
                    let all = cloud.nearest(queries, k, radius).unwrap();
                    let entries = rows.start * k..rows.end * k;
                    let (distance, index) =
                        (all.distance[entries.clone()].into(), all.index[entries].into());
                    let count = all.count[rows.clone()].into();
                    let expected = Nearest { k, distance, index, count, shift: Vec::new() };
                    assert_eq!(part.nearest(k, radius).unwrap(), expected);
                }
                let (all, some) = (cloud.within(queries, 1.0).unwrap(), part.within(1.0).unwrap());
                let entries = all.row(rows.start).start..all.row(rows.end - 1).end;
                assert_eq!(some.index, all.index[entries.clone()]);
                assert_eq!(some.distance, all.distance[entries]);
                let counts = &cloud.count_within(queries, 1.0).unwrap()[rows];
                assert!(
                    some.offsets
                        .windows(2)
                        .map(|ends| ends[1] - ends[0])
                        .eq(counts.iter().copied())
                );
                assert_eq!(part.count_within(1.0).unwrap(), counts);
            }
        }
    }
}
