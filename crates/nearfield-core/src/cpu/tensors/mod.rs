//! Padded batches on the CPU: all the items in one parallel call.

mod distances;
mod graphs;
mod neighbors;
mod small;
mod views;

use super::SimdLevel;
use crate::backend::batch::{
    BatchBackend, BatchError, DistanceBatch, DistanceGradients, Edges, GraphBatch, Measured,
    Meshes, NeighborBatch, NeighborGradients, RefitState, SampleBatch,
};
use crate::backend::{DeviceResult, Search};
use crate::runtime::prelude::*;

/// The neighbours or the terms of a gradient that make a task worth another thread.
const TASK_STEPS: u64 = 2048;

/// Answers batches that are on the host.
#[allow(missing_docs)]
pub struct CpuBatches {
    pub threads: Threads,
    pub simd: SimdLevel,
}

impl BatchBackend for CpuBatches {
    unsafe fn neighbors(&self, batch: &NeighborBatch) -> DeviceResult<()> {
        // SAFETY: the caller answers for the arrays.
        unsafe { self.search_items(batch) }
    }

    unsafe fn neighbor_gradients(&self, batch: &NeighborGradients) -> DeviceResult<()> {
        let is_shared = batch.queries.items.min(batch.points.items) < batch.items;
        // SAFETY: as above, and items run side by side only if they add to different rows.
        self.each_item(
            batch.items,
            u64::from(batch.queries.rows) * batch.k,
            is_shared,
            |item| unsafe { neighbors::add_gradients(batch, item) },
        )
    }

    unsafe fn farthest(&self, batch: &SampleBatch) -> DeviceResult<()> {
        // SAFETY: the caller answers for the arrays.
        unsafe { self.sample_items(batch) }
    }

    unsafe fn count_edges(&self, graph: &GraphBatch, counts: u64) -> DeviceResult<()> {
        // SAFETY: as above.
        unsafe { self.count_items(graph, counts) }
    }

    unsafe fn fill_edges(&self, graph: &GraphBatch, edges: &Edges) -> DeviceResult<()> {
        // SAFETY: as above.
        unsafe { self.fill_items(graph, edges) }
    }

    unsafe fn distances(
        &self,
        meshes: &Meshes,
        batch: &DistanceBatch,
        search: Search,
        earlier: Option<&RefitState>,
    ) -> Result<Measured, BatchError> {
        // SAFETY: the caller answers for the arrays.
        self.threads.run(|| unsafe { self.measure_items(meshes, batch, search, earlier) })?
    }

    unsafe fn distance_gradients(&self, batch: &DistanceGradients) -> DeviceResult<()> {
        let is_shared = (batch.of_points.start != 0 && batch.point_step == 0)
            || (batch.of_vertices.start != 0 && batch.vertex_step == 0);
        // SAFETY: as for the neighbours.
        self.each_item(batch.items, batch.rows.into(), is_shared, |item| unsafe {
            distances::add_gradients(batch, item)
        })
    }
}

impl CpuBatches {
    /// For items that each take one thread, in about so many `steps`. Those that add to one gradient
    /// take turns, so that its sums have a fixed order.
    fn each_item(
        &self,
        items: u32,
        steps: u64,
        in_turn: bool,
        work: impl Fn(usize) + Sync,
    ) -> DeviceResult<()> {
        let items = items as usize;
        let run = if in_turn { items.max(1) } else { TASK_STEPS.div_ceil(steps.max(1)) as usize };
        let task = |task: usize| (task * run..items.min((task + 1) * run)).for_each(&work);
        Ok(self.threads.with_helpers(items.div_ceil(run), &task)?)
    }
}
