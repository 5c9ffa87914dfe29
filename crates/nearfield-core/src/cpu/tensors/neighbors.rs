//! The neighbours in a batch of clouds, and their gradients.

use super::views::{direction_of, place, term_of};
use super::{CpuBatches, small};
use crate::backend::batch::{NeighborBatch, NeighborGradients};
use crate::backend::{DeviceResult, NeighborBackend};
use crate::cloud::{NO_POINT, Queries, Rows, Table};
use crate::cpu::CpuCloud;
use crate::geometry::Vec3;
use crate::runtime::prelude::*;

type Fill<'a> = &'a (dyn Fn(usize, Queries<'_>, f64, &mut Table<'_>) -> DeviceResult<()> + Sync);

impl CpuBatches {
    pub(super) unsafe fn search_items(&self, batch: &NeighborBatch) -> DeviceResult<()> {
        if small::is_faster(batch) {
            let fill: Fill<'_> = &|item, queries, radius, table| {
                // SAFETY: the caller answers for the arrays.
                let points = unsafe { batch.points.item(item) };
                dispatch!(self.simd.level, simd => small::fill(simd, points, queries, radius, table));
                Ok(())
            };
            let steps = u64::from(batch.queries.rows) * batch.k;
            // SAFETY: as above.
            return self.each_item(batch.items, steps, false, |item| unsafe {
                search_item(batch, item, fill).expect("brute force does not fail");
            });
        }
        // SAFETY: the caller answers for the arrays.
        let build =
            |item| CpuCloud::new(unsafe { batch.points.item(item) }, self.threads, self.simd);
        let shared = (batch.points.items == 1).then(|| build(0)).transpose()?;
        // SAFETY: as above.
        unsafe {
            self.neighbors_by(batch, &|item, queries, radius, table| match &shared {
                Some(cloud) => cloud.fill(queries, radius, table),
                None => build(item)?.fill(queries, radius, table),
            })
        }
    }

    /// Has `fill` search each item, as [`NeighborBackend::fill`] does.
    ///
    /// # Safety
    /// The batch's arrays must be on the host.
    pub unsafe fn neighbors_by(&self, batch: &NeighborBatch, fill: Fill<'_>) -> DeviceResult<()> {
        // SAFETY: the caller answers for the arrays.
        let search = |item: usize| unsafe { search_item(batch, item, fill) };
        let items = (0..batch.items as usize).into_par_iter();
        self.threads.run(|| items.try_for_each(search))?
    }
}

/// Writes the rows of one item.
unsafe fn search_item(batch: &NeighborBatch, item: usize, fill: Fill<'_>) -> DeviceResult<()> {
    let (k, rows) = (batch.k as usize, batch.queries.rows as usize);
    if rows == 0 {
        return Ok(());
    }
    // SAFETY: the caller answers for the arrays, and each item has rows of its own.
    unsafe {
        let (points, first) = (batch.queries.item(item), item * rows * k);
        let index = std::slice::from_raw_parts_mut(place(batch.index, first), rows * k);
        let radius = (batch.radii != 0).then(|| place::<f64>(batch.radii, item).read());
        let is_good = batch.queries.length(item).and(batch.points.length(item)).is_some()
            && radius.is_none_or(|radius| radius >= 0.0);
        let (index, padding) = index.split_at_mut(if is_good { points.len() * k } else { 0 });
        let mut distance = large_zeroed(index.len());
        let own = Queries::Own { exclude_self: batch.excludes_self != 0 };
        let queries = if batch.is_own != 0 { own } else { Queries::Given(points) };
        if !index.is_empty() {
            let table = &mut Table::new(Rows::Even(k), &mut distance, index);
            fill(item, queries, radius.unwrap_or(batch.radius), table)?;
        }
        padding.fill(NO_POINT);
        let written =
            distance.iter().map(|&d| batch.scale * if batch.is_squared != 0 { d * d } else { d });
        let written = written.chain(std::iter::repeat(if is_good {
            batch.padding_distance
        } else {
            f64::NAN
        }));
        (first..first + rows * k).zip(written).for_each(|(at, d)| batch.distance.set(at, d));
        Ok(())
    }
}

/// The twin of the kernel `neighbor_gradients`.
pub unsafe fn add_gradients(batch: &NeighborGradients, item: usize) {
    let [first_query, first_point] =
        [batch.queries, batch.points].map(|clouds| clouds.own(item) * clouds.rows as usize);
    let k = batch.k as usize;
    // SAFETY: the caller answers for the arrays, and the indices are checked.
    unsafe {
        let (queries, points) = (batch.queries.item(item), batch.points.item(item));
        let share =
            if batch.mean_share != 0.0 { batch.mean_share / queries.len() as f64 } else { 1.0 };
        for row in 0..queries.len() {
            let first = (item * batch.queries.rows as usize + row) * k;
            let indices =
                (0..k).map(|rank| place::<i64>(batch.index, first + rank).read() as usize);
            let mut sum = Vec3::ZERO;
            for (rank, index) in indices.take_while(|&index| index < points.len()).enumerate() {
                let offset = queries.at(row) - points.at(index);
                let way = if batch.is_squared != 0 { offset * 2.0 } else { direction_of(offset) };
                let term = term_of(way, share * batch.slope.number(item, row, rank));
                sum = sum + term;
                batch.of_points.add(first_point + index, -term);
            }
            batch.of_queries.add(first_query + row, sum);
        }
    }
}
