//! The samples and the radius graph of each cloud of a batch.

use std::sync::OnceLock;

use super::CpuBatches;
use super::views::place;
use crate::backend::batch::{Clouds, Edges, GraphBatch, SampleBatch};
use crate::backend::farthest::FarthestBackend;
use crate::backend::{DeviceResult, NeighborBackend};
use crate::cloud::cell::Cell;
use crate::cloud::{NO_POINT, Queries, Rows, Table};
use crate::cpu::CpuCloud;
use crate::runtime::prelude::*;

/// Smaller items take one thread each, and do not wait for a pool while PyTorch's threads spin.
const MAX_SERIAL_ROWS: u32 = 2048;

/// An item's `len` values of a contiguous array, from the value `first` on.
unsafe fn part<'a, T>(start: u64, first: usize, len: usize) -> &'a mut [T] {
    // An empty array may be null.
    if len == 0 {
        &mut []
    } else {
        // SAFETY: the caller answers for the array.
        unsafe { std::slice::from_raw_parts_mut(place(start, first), len) }
    }
}

impl CpuBatches {
    /// Has `work` answer each item with its BVH.
    unsafe fn each_cloud(
        &self,
        clouds: &Clouds,
        work: impl Fn(usize, &CpuCloud) -> DeviceResult<()> + Sync,
    ) -> DeviceResult<()> {
        let answer = |item| {
            checkpoint();
            // SAFETY: the caller answers for the arrays.
            work(item, &CpuCloud::new(unsafe { clouds.item(item) }, self.threads, self.simd)?)
        };
        if clouds.rows > MAX_SERIAL_ROWS {
            let items = (0..clouds.items as usize).into_par_iter();
            return self.threads.run(|| items.try_for_each(answer))?;
        }
        let failure = OnceLock::new();
        self.each_item(clouds.items, clouds.rows.into(), false, |item| {
            serially(|| answer(item)).unwrap_or_else(|error| _ = failure.set(error));
        })?;
        failure.into_inner().map_or(Ok(()), Err)
    }

    pub(super) unsafe fn sample_items(&self, batch: &SampleBatch) -> DeviceResult<()> {
        let count = batch.count as usize;
        // SAFETY: the caller answers for the arrays, and each item has a row of its own.
        unsafe {
            self.each_cloud(&batch.points, |item, cloud| {
                let own = |array| (array != 0).then(|| place::<u64>(array, item).read() as usize);
                let wanted = own(batch.counts).map_or(count, |wanted| wanted.min(count));
                let (samples, rest) = part(batch.samples, item * count, count).split_at_mut(wanted);
                rest.fill(NO_POINT);
                cloud.farthest(&Cell::OPEN, own(batch.starts).unwrap_or(0), samples)
            })
        }
    }

    pub(super) unsafe fn count_items(&self, graph: &GraphBatch, counts: u64) -> DeviceResult<()> {
        let rows = graph.points.rows as usize;
        let queries = Queries::Own { exclude_self: graph.excludes_self };
        // SAFETY: as above.
        unsafe {
            self.each_cloud(&graph.points, |item, cloud| {
                let found = cloud.count(queries, graph.radius)?;
                let (own, padding) = part(counts, item * rows, rows).split_at_mut(found.len());
                own.copy_from_slice(&found);
                padding.fill(0);
                Ok(())
            })
        }
    }

    pub(super) unsafe fn fill_items(&self, graph: &GraphBatch, edges: &Edges) -> DeviceResult<()> {
        let rows = graph.points.rows as usize;
        let queries = Queries::Own { exclude_self: graph.excludes_self };
        // SAFETY: as above. Neighbouring items share an offset, which is only read.
        unsafe {
            self.each_cloud(&graph.points, |item, cloud| {
                let offset = |row| place::<u64>(edges.offsets, item * rows + row).read();
                let len = cloud.rows(queries);
                let offsets =
                    collect_large((0..len + 1).into_par_iter().map(|row| offset(row) - offset(0)));
                let (first, entries) = (offset(0) as usize, offsets[len] as usize);
                let (distance, index) =
                    (part(edges.distance, first, entries), part(edges.index, first, entries));
                cloud.fill(
                    queries,
                    graph.radius,
                    &mut Table::new(Rows::Ragged(&offsets), distance, index),
                )
            })
        }
    }
}
