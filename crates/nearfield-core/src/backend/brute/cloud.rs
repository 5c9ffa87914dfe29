//! Every query against every point.

use super::each_row;
use crate::backend::{DeviceResult, NeighborBackend, SumBackend};
use crate::cloud::cell::Cell;
use crate::cloud::probe::{BALL_SUMS, CYLINDER_SUMS, Probe, sum_terms};
use crate::cloud::{Queries, Radius, Table, distance_sq};
use crate::geometry::{Points, Vec3};
use crate::runtime::prelude::*;

/// A back end for a cloud with no BVH and no float32.
pub struct BruteCloud {
    /// The cloud.
    pub points: Vec<Vec3>,
    /// The threads that share the queries.
    pub threads: Threads,
    /// The cell, for [`crate::backend::ImageBackend`].
    pub cell: Cell,
}

impl BruteCloud {
    /// Keeps a copy of the points.
    pub fn new(points: Points<'_>, threads: Threads) -> Self {
        let points = (0..points.len()).map(|index| points.at(index)).collect();
        Self { points, threads, cell: Cell::OPEN }
    }

    fn sums<const N: usize>(
        &self,
        centres: Points<'_>,
        terms: impl Fn(usize, Vec3) -> Option<[f64; N]> + Sync,
    ) -> DeviceResult<Vec<[f64; N]>> {
        let sums = |row| {
            let centre = centres.at(row);
            let finite = self.points.iter().filter(|point| point.is_finite() && centre.is_finite());
            sum_terms(finite.filter_map(|&point| terms(row, point - centre)))
        };
        each_row(self.threads, centres.len(), sums)
    }

    pub(super) fn query(&self, queries: Queries<'_>, row: usize) -> Vec3 {
        match queries {
            Queries::Given(points) => points.at(row),
            Queries::Own { .. } => self.points[row],
        }
    }

    /// The distance and the index of each point within `radius` of a row's query.
    fn within(&self, queries: Queries<'_>, row: usize, radius: f64) -> Vec<(f64, u32)> {
        let query = self.query(queries, row);
        (self.points.iter().zip(0..))
            .filter(|(point, _)| query.is_finite() && point.is_finite())
            .filter(|&(_, index)| !(queries.excludes_self() && index as usize == row))
            .map(|(&point, index)| (distance_sq(query, point).sqrt(), index))
            .filter(|&(distance, _)| distance <= radius)
            .collect()
    }
}

impl SumBackend for BruteCloud {
    fn distance_sums(&self, queries: Queries<'_>, k: usize) -> DeviceResult<Vec<f64>> {
        let sum = |row| {
            let mut found = self.within(queries, row, f64::INFINITY);
            found.sort_unstable_by_key(|entry| entry.0.to_bits());
            found.iter().take(k).fold(0.0, |sum, entry| sum + entry.0)
        };
        each_row(self.threads, queries.len(self.points.len()), sum)
    }

    fn ball_sums(&self, centres: Points<'_>, probe: Probe) -> DeviceResult<Vec<[f64; BALL_SUMS]>> {
        self.sums(centres, |_, offset| probe.ball_terms(offset))
    }

    fn cylinder_sums(
        &self,
        centres: Points<'_>,
        axes: Points<'_>,
        probe: Probe,
    ) -> DeviceResult<Vec<[f64; CYLINDER_SUMS]>> {
        self.sums(centres, |row, offset| probe.cylinder_terms(offset, axes.at(row)))
    }
}

impl NeighborBackend for BruteCloud {
    fn count(&self, queries: Queries<'_>, radius: f64) -> DeviceResult<Vec<u64>> {
        self.count_each(queries, radius.into())
    }

    fn count_each(&self, queries: Queries<'_>, radius: Radius<'_>) -> DeviceResult<Vec<u64>> {
        let count = |row| self.within(queries, row, radius.of(row)).len() as u64;
        each_row(self.threads, queries.len(self.points.len()), count)
    }

    fn fill(&self, queries: Queries<'_>, radius: f64, table: &mut Table<'_>) -> DeviceResult<()> {
        let table = &*table;
        let fill_row = |row| {
            let mut found = self.within(queries, row, radius);
            let wanted = table.rows.entries(row).len();
            let order = |&(distance, index): &(f64, u32)| (distance.to_bits(), index);
            if wanted < found.len() {
                found.select_nth_unstable_by_key(wanted, order);
                found.truncate(wanted);
            }
            found.sort_unstable_by_key(order);
            // SAFETY: each row comes up once.
            unsafe { table.row(row) }.fill(found.into_iter());
        };
        each_row(self.threads, queries.len(self.points.len()), fill_row)
    }

    fn points(&self) -> DeviceResult<Vec<Vec3>> {
        Ok(self.points.clone())
    }

    fn finite(&self) -> usize {
        self.points.iter().filter(|point| point.is_finite()).count()
    }

    fn memory_bytes(&self) -> usize {
        size_of_val(self.points.as_slice())
    }
}
