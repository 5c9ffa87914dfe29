//! Farthest point sampling: queues the rounds of sampling.cu.

use nearfield_core::backend::arrays::{DeviceSlice, DeviceStream};
use nearfield_core::backend::farthest::{Chart, FarthestBackend};
use nearfield_core::cloud::cell::Cell;
use nearfield_core::geometry::Vec3;
use nearfield_core::runtime::cancel::poll;

use super::CudaCloud;
use super::bvh::{Bvh, SortedPoints};
use crate::driver::{Current, DeviceBuffer, Launch, Output, Result, queued};
use crate::kernels::Address;
use crate::kernels::sampling::{
    PeriodicSpace, Sampling, Standing, place_points, sample_farthest, sample_periodic,
};
use crate::kernels::{BUCKETS, Buckets};

const THREADS: usize = 4 * BUCKETS;
const MAX_CANDIDATES: usize = 2 * THREADS;
/// The steps of a round.
const SHRINK: u32 = 1;
const BOUND: u32 = 2;
const COLLECT: u32 = 4;
const CHOOSE: u32 = 8;
/// Up to this size, one block does a round in less time than four launches take.
const MAX_POINTS_OF_ONE_BLOCK: usize = 1 << 14;
/// The rounds between two looks at whether all the items are done.
const ROUNDS_PER_WAIT: u32 = 16;

/// What is wanted of each item of a BVH: see `SampleBatch`.
pub(crate) struct Request {
    pub samples: Address,
    pub count: usize,
    /// For all items, if `starts` is null.
    pub start: usize,
    pub starts: Address,
    pub counts: Address,
    /// If there is one, the BVH is of places on its chart.
    pub periodic: Option<PeriodicSpace>,
}

/// Queues the sampling. It waits for large clouds, as their number of rounds depends on the data.
///
/// # Safety
/// The request's arrays must be on the GPU until the call's work is done.
pub(crate) unsafe fn sample(current: &Current, bvh: &Bvh, request: Request) -> Result<()> {
    let Request { samples, count, start, starts, counts, periodic } = request;
    let (items, slots) = (bvh.sorted.items, bvh.sorted.finite.next_multiple_of(32));
    if count == 0 {
        return Ok(());
    }
    let is_large = slots > MAX_POINTS_OF_ONE_BLOCK && !current.is_capturing();
    let resident = 2 * current.gpu.info.processors as usize / items;
    let blocks = if is_large { resident.clamp(1, slots / MAX_CANDIDATES) } else { 1 };

    let standings = DeviceBuffer::<Standing>::filled(current, items, 0)?;
    let gaps = DeviceBuffer::<f64>::pooled(current, items * slots)?;
    let lists = DeviceBuffer::<u32>::pooled(current, items * slots.min(MAX_CANDIDATES))?;
    let dealers = if slots > MAX_CANDIDATES { items * blocks } else { 0 };
    let maxima = DeviceBuffer::<Buckets>::pooled(current, dealers)?;
    let sampling = Sampling {
        standings: standings.address,
        gaps: gaps.address,
        maxima: maxima.address,
        lists: lists.address,
        starts,
        counts,
        samples,
        start: start.try_into().unwrap_or(u32::MAX),
        count: count as u32,
        leaves: (slots / 32) as u32,
        blocks: blocks as u32,
    };
    let launch = |blocks, steps, rounds| {
        let launch = Launch::blocks(current, blocks, THREADS).each(items);
        // SAFETY: the caller answers for the request, and the other arrays have the kernel's sizes.
        unsafe {
            match periodic {
                None => sample_farthest(launch, bvh.view, sampling, steps, rounds),
                Some(space) => sample_periodic(launch, bvh.view, sampling, space, steps, rounds),
            }
        }
    };

    let all_steps = SHRINK | BOUND | COLLECT | CHOOSE;
    if !is_large && !current.is_timed() {
        return launch(1, all_steps, u32::MAX);
    }
    loop {
        if blocks == 1 {
            launch(1, all_steps, ROUNDS_PER_WAIT)?;
        } else {
            let round = [(blocks, SHRINK), (1, BOUND), (blocks, COLLECT), (1, CHOOSE)];
            let mut steps = (0..ROUNDS_PER_WAIT).flat_map(|_| round);
            steps.try_for_each(|(blocks, step)| launch(blocks, step, 1))?;
        }
        if standings.read(current)?.iter().all(|standing| standing.is_done != 0) {
            return Ok(());
        }
        poll();
    }
}

impl CudaCloud {
    /// Queues the sampling of this cloud into an array that outlasts the work.
    fn sample_into(
        &self,
        current: &Current,
        cell: &Cell,
        start: usize,
        samples: &DeviceBuffer<i64>,
    ) -> Result<()> {
        let (samples, count) = (samples.address, samples.len);
        let request = Request { samples, count, start, starts: 0, counts: 0, periodic: None };
        let Some(chart) = Chart::of(cell).filter(|_| count > 1) else {
            // SAFETY: the array has room for the samples.
            return unsafe { sample(current, &self.bvh, request) };
        };
        let points = self.points_on_gpu(current)?;
        let places = DeviceBuffer::<Vec3>::pooled(current, points.len)?;
        let space = PeriodicSpace { cell: *cell, chart, points: points.address };
        // SAFETY: as above, there is a place for each point, and both are freed behind the work.
        unsafe {
            place_points(
                Launch::new(current, points.len),
                space,
                points.len as u32,
                places.address,
            )?;
            let bvh = Bvh::over(current, SortedPoints::of_queries(current, &places)?)?;
            sample(current, &bvh, Request { periodic: Some(space), ..request })
        }
    }
}

impl FarthestBackend for CudaCloud {
    fn farthest(&self, cell: &Cell, start: usize, samples: &mut [i64]) -> Result<()> {
        self.gpu.work(self.threads, |current| {
            let on_gpu = DeviceBuffer::pooled(current, samples.len())?;
            self.sample_into(current, cell, start, &on_gpu)?;
            on_gpu.download(current, samples)
        })
    }

    fn farthest_into(
        &self,
        stream: DeviceStream,
        cell: &Cell,
        count: usize,
        start: usize,
        samples: DeviceSlice<i64>,
    ) -> Result<()> {
        let samples = Output::new(self.gpu, samples, count, 1)?;
        queued(self.gpu, stream, |current| {
            self.sample_into(current, cell, start, &samples.part(0..count))
        })
    }
}
