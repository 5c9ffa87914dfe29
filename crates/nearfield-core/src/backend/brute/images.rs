//! Every query against every periodic image of every point that could be within its radius.

use super::{BruteCloud, each_row};
use crate::backend::{DeviceResult, ImageBackend};
use crate::cloud::cell::{CELL_ROUNDING, Shift};
use crate::cloud::pairs::Pairs;
use crate::cloud::{Queries, Radius, Table};
use crate::geometry::Bounds;
use crate::runtime::prelude::*;
use crate::runtime::shortage::push;

/// The bits of a distance, an index and a shift.
type Entry = (u64, u32, Shift);

impl BruteCloud {
    fn each_image(
        &self,
        queries: Queries<'_>,
        row: usize,
        radius: f64,
        mut take: impl FnMut(Entry),
    ) {
        let (cell, query) = (&self.cell, self.query(queries, row));
        let finite =
            self.points.iter().zip(0..).filter(|own| own.0.is_finite() && query.is_finite());
        for (&point, index) in finite {
            let back = cell.fractions(query - point);
            let along = |axis: usize| cell.translation(cell.steps[axis]) * back.to_array()[axis];
            // No shift shortens the part of the offset that is across the periodic axes.
            let across = (point - query + along(0) + along(1) + along(2)).length();
            let bound = radius.min(1e150);
            let margin = cell.margin(point.max_abs() + query.max_abs(), bound);
            let reach_sq = (bound + margin).powi(2) - (across - margin).max(0.0).powi(2);
            let reach = reach_sq.max(0.0).sqrt() + bound * CELL_ROUNDING.sqrt() + margin;
            cell.steps_into(Bounds { min: back, max: back }, reach).for_each(|steps| {
                checkpoint();
                let shift = cell.shift(steps);
                let distance = cell.distance_sq(query, point, shift).sqrt();
                let is_self = queries.excludes_self() && (index as usize, shift) == (row, [0; 3]);
                if distance <= radius && !is_self {
                    take((distance.to_bits(), index, shift));
                }
            });
        }
    }

    fn images(&self, queries: Queries<'_>, row: usize, radius: f64) -> Vec<Entry> {
        let mut entries = Vec::new();
        self.each_image(queries, row, radius, |entry| push(&mut entries, entry));
        entries
    }

    /// At least the `k` nearest images within `radius`, from a ball that grows until it has them.
    fn nearest_images(
        &self,
        queries: Queries<'_>,
        row: usize,
        k: usize,
        radius: f64,
    ) -> Vec<Entry> {
        if self.cell.axes == 0 {
            return self.images(queries, row, radius);
        }
        let query = self.query(queries, row);
        let finite = self.points.iter().filter(|point| point.is_finite() && query.is_finite());
        let nearest =
            finite.map(|&point| self.cell.nearest_image_sq(query, point)).reduce(f64::min);
        let Some(nearest_sq) = nearest else { return Vec::new() };
        let mut aside = self.cell.lengths[0] / 2.0;
        loop {
            let ball = radius.min((nearest_sq + aside * aside).sqrt());
            let entries = self.images(queries, row, ball);
            if entries.len() >= k || ball == radius {
                return entries;
            }
            aside *= 1.5;
        }
    }
}

impl ImageBackend for BruteCloud {
    fn count_images(&self, queries: Queries<'_>, radius: Radius<'_>) -> DeviceResult<Vec<u64>> {
        each_row(self.threads, queries.len(self.points.len()), |row| {
            let mut count = 0;
            self.each_image(queries, row, radius.of(row), |_| count += 1);
            count
        })
    }

    fn fill_images(
        &self,
        queries: Queries<'_>,
        radius: f64,
        table: &mut Table<'_>,
    ) -> DeviceResult<()> {
        let table = &*table;
        each_row(self.threads, queries.len(self.points.len()), |row| {
            let mut found =
                self.nearest_images(queries, row, table.rows.entries(row).len(), radius);
            found.sort_unstable();
            // SAFETY: each row comes up once.
            let (entries, shifts) = unsafe { (table.row(row), table.shifts(row)) };
            entries.fill(found.iter().map(|entry| (f64::from_bits(entry.0), entry.1)));
            shifts.iter_mut().zip(found).for_each(|(shift, entry)| *shift = entry.2);
        })
    }

    fn pairs(&self, radius: f64, is_full: bool) -> DeviceResult<Pairs> {
        let others = Queries::Own { exclude_self: true };
        let both_ways: u64 = self.count_images(others, radius.into())?.iter().sum();
        let mut pairs = Pairs::zeroed((both_ways >> u32::from(!is_full)) as usize)?;
        let mut at = 0;
        self.threads.run(|| {
            for first in 0..self.points.len() {
                let mut found = self.images(others, first, radius);
                found.retain(|entry| is_full || (entry.1 as usize, entry.2) > (first, [0; 3]));
                found.sort_unstable_by_key(|entry| (entry.1, entry.2));
                for (distance, second, shift) in found {
                    (pairs.first[at], pairs.second[at]) = (first as i64, second.into());
                    (pairs.distance[at], pairs.shift[at]) = (f64::from_bits(distance), shift);
                    at += 1;
                }
            }
        })?;
        Ok(pairs)
    }
}
