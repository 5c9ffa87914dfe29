//! The BVH over a cloud, built and kept on the GPU: build.cu sorts the points along a Hilbert
//! curve, and bounds runs of them.

use std::ops::Range;

use bytemuck::{Pod, Zeroable};
use nearfield_core::backend::DeviceError;
use nearfield_core::backend::arrays::Strided;
use nearfield_core::backend::batch::Clouds;
use nearfield_core::bvh::order::MAX_CELL_POINTS;
use nearfield_core::geometry::Vec3;

use crate::constants::{MEMBERS_PER_THREAD, SAMPLES};
use crate::driver::{Current, DeviceBuffer, Result, launch};
use crate::kernels::build::{Gather, Items, Level, Round, Unsort};
use crate::kernels::knn::BvhView;
use crate::kernels::{Bounds, Crowd, Frame, Point};
use crate::radix::Pairs;

pub struct Bvh {
    pub sorted: SortedPoints,
    pub view: BvhView,
    levels: Vec<DeviceBuffer<Bounds>>,
}

impl Bvh {
    /// One for each item.
    pub fn over(current: &Current, sorted: SortedPoints) -> Result<Self> {
        let items = sorted.items;
        let mut levels = Vec::<DeviceBuffer<Bounds>>::new();
        let mut count = sorted.finite;
        while levels.is_empty() || count > 32 {
            let box_count = count.div_ceil(32).max(1).next_multiple_of(32);
            let boxes = DeviceBuffer::pooled(current, items * box_count)?;
            let level = Level {
                points: if levels.is_empty() { sorted.points.address } else { 0 },
                children: levels.last().map_or(0, |below| below.address),
                boxes: boxes.address,
                count: count as u32,
                box_count: box_count as u32,
                item_children: (levels.last().map_or(sorted.points.len, |below| below.len) / items)
                    as u64,
            };
            // SAFETY: the level below has `count` children.
            unsafe { launch!(current, build::bound_level, 32 * box_count, for items; level) }?;
            levels.push(boxes);
            count = count.div_ceil(32);
        }
        let view = BvhView {
            points: sorted.points.address,
            levels: std::array::from_fn(|level| levels.get(level).map_or(0, |boxes| boxes.address)),
            top: levels.len() as u32 - 1,
            finite: sorted.finite as u32,
            item_points: sorted.item_points(),
        };
        Ok(Self { sorted, view, levels })
    }

    /// The points with these indices. A non-finite one is at infinity.
    pub fn points(&self, current: &Current, indices: Range<usize>) -> Result<DeviceBuffer<Vec3>> {
        let points = DeviceBuffer::pooled(current, indices.len())?;
        let unsort = Unsort {
            sorted: self.sorted.points.address,
            points: points.address,
            len: self.sorted.len as u32,
            first: indices.start as u32,
            count: indices.len() as u32,
            padding: 0,
        };
        // SAFETY: the arrays have `len` and `count` points.
        unsafe { launch!(current, build::unsort_points, self.sorted.len; unsort) }?;
        Ok(points)
    }

    pub fn memory_bytes(&self) -> usize {
        self.sorted.points.bytes() + self.levels.iter().map(DeviceBuffer::bytes).sum::<usize>()
    }
}

/// The bits of a cell number on each axis. With one more for non-finite points, five passes sort them.
const AXIS_BITS: u32 = 13;

/// What a round of the sort tells the host. A crowd is a cell with more than [`MAX_CELL_POINTS`] points, which
/// are its members; the next round sorts each crowd on a grid of its own.
#[derive(Clone, Copy, Default, Pod, Zeroable)]
#[repr(C)]
pub struct RoundSummary {
    pub members: u32,
    crowds: u32,
    pub non_finite: u32,
    pub has_duplicates: u32,
    /// Whether some crowd of this round has points that differ.
    pub has_spread: u32,
    pub padding: u32,
}

/// Points in the order of the curve, with the non-finite ones last.
pub struct SortedPoints {
    /// Each item is filled up to whole leaves.
    pub points: DeviceBuffer<Point>,
    pub items: usize,
    /// The points of an item.
    pub len: usize,
    /// Those that are finite; from [`SortedPoints::of_items`], only an upper bound.
    pub finite: usize,
    /// Whether there are more than [`MAX_CELL_POINTS`] duplicates of some point.
    pub has_duplicates: bool,
}

impl SortedPoints {
    /// Sorts each item on one grid, with no wait for the GPU.
    ///
    /// # Safety
    /// The arrays must be on the GPU until the call's work is done.
    pub unsafe fn of_items(current: &Current, clouds: Clouds) -> Result<Self> {
        let (items, len) = (clouds.items as usize, clouds.rows as usize);
        // A surface then has hundreds of cells for each point. The last pass is filled up with more.
        let other_bits = 1 + items.next_power_of_two().ilog2();
        let key_bits = (3 * (len.max(1).ilog2() / 2 + 4) + other_bits).next_multiple_of(8).min(64);
        let frames = DeviceBuffer::<Frame>::pooled(current, items)?;
        let mut pairs = Pairs::new(current, items * len)?;
        let points = DeviceBuffer::pooled(current, items * len.max(1).next_multiple_of(32))?;
        let view = |pairs: &Pairs| Items {
            clouds,
            frames: frames.address,
            keys: pairs.keys(),
            indices: pairs.indices(),
            sorted: points.address,
            axis_bits: (key_bits - other_bits) / 3,
            padding: 0,
        };
        // SAFETY: the caller answers for the clouds, and the other arrays have room for them.
        unsafe {
            launch!(current, build::frame_items, 1 => SAMPLES, for items; view(&pairs))?;
            launch!(current, build::code_items, len, for items; view(&pairs))?;
            pairs.sort(current, items * len, key_bits)?;
            launch!(current, build::gather_sorted, len, for items; view(&pairs))?;
        }
        Ok(Self { points, items, len, finite: len, has_duplicates: false })
    }

    /// For the queries of a search: as [`SortedPoints::new`] if the call may wait anyway.
    pub fn of_queries(current: &Current, points: &DeviceBuffer<Vec3>) -> Result<Self> {
        if current.is_timed() {
            return Self::new(current, points);
        }
        let rows = points.len as u32;
        let clouds =
            Clouds { points: Strided::dense(points.address, 0), lengths: 0, items: 1, rows };
        // SAFETY: the pool frees the points in the order of this stream.
        unsafe { Self::of_items(current, clouds) }
    }

    /// The points from one item to the next, or zero if one serves all.
    pub fn item_points(&self) -> u64 {
        if self.items == 1 { 0 } else { (self.points.len / self.items) as u64 }
    }

    /// Sorts one cloud, however uneven it is, and waits for each round.
    pub fn new(current: &Current, points: &DeviceBuffer<Vec3>) -> Result<Self> {
        let len = points.len;
        let order = DeviceBuffer::pooled(current, len)?;
        let copies = DeviceBuffer::pooled(current, len)?;
        let summary =
            if len > 0 { sort(current, points, &order, &copies)? } else { RoundSummary::default() };
        let sorted = Self {
            points: DeviceBuffer::pooled(current, len.next_multiple_of(32))?,
            items: 1,
            len,
            finite: len - summary.non_finite as usize,
            has_duplicates: summary.has_duplicates != 0,
        };
        let gather = Gather {
            points: points.address,
            order: order.address,
            copies: if sorted.has_duplicates { copies.address } else { 0 },
            sorted: sorted.points.address,
            len: len as u32,
            finite: sorted.finite as u32,
        };
        // SAFETY: each array has `len` values, and the sorted one whole leaves.
        unsafe { launch!(current, build::gather_points, len; gather) }?;
        Ok(sorted)
    }
}

/// Fills `order` with the indices of some points, and `copies` too if there are duplicates.
fn sort(
    current: &Current,
    points: &DeviceBuffer<Vec3>,
    order: &DeviceBuffer<u32>,
    copies: &DeviceBuffer<u32>,
) -> Result<RoundSummary> {
    let len = points.len;
    let stream = current.stream();
    let mut pairs = Pairs::new(current, len)?;
    let on_gpu = DeviceBuffer::<RoundSummary>::pooled(current, 1)?;
    let mut crowds = DeviceBuffer::<Crowd>::pooled(current, 1)?;
    crowds.clear(stream, 1)?;

    let mut summary = RoundSummary { members: len as u32, crowds: 1, ..RoundSummary::default() };
    let mut is_first = true;
    while summary.crowds > 0 {
        let members = summary.members as usize;
        let next_crowds = DeviceBuffer::pooled(current, members / (MAX_CELL_POINTS + 1))?;
        let number_bits = summary.crowds.next_power_of_two().ilog2().max(1);
        let mut round = Round {
            points: points.address,
            order: order.address,
            copies: copies.address,
            keys: pairs.keys(),
            indices: pairs.indices(),
            crowds: crowds.address,
            next_crowds: next_crowds.address,
            summary: on_gpu.address,
            crowd_count: summary.crowds,
            members: summary.members,
            axis_bits: AXIS_BITS.min((64 - number_bits) / 3),
            is_first: is_first.into(),
        };
        let mut read_summary = || {
            let latest = on_gpu.value(current, 0)?;
            summary = RoundSummary {
                non_finite: latest.non_finite.max(summary.non_finite),
                has_duplicates: latest.has_duplicates | summary.has_duplicates,
                ..latest
            };
            Ok::<_, DeviceError>(summary)
        };
        on_gpu.clear(stream, 1)?;
        // SAFETY: there is room for all the points as members, and for as many crowds as they form.
        unsafe {
            launch!(current, build::bound_crowds, members.div_ceil(32 * MEMBERS_PER_THREAD) * 32; round)?;
            launch!(current, build::code_members, members; round)?;
            if !is_first && read_summary()?.has_spread == 0 {
                break;
            }
            pairs.sort(current, members, 3 * round.axis_bits + number_bits)?;
            (round.keys, round.indices) = (pairs.keys(), pairs.indices());
            launch!(current, build::place_members, members; round)?;
        }
        if read_summary()?.crowds > 0 && is_first {
            copies.clear(stream, len)?;
        }
        crowds = next_crowds;
        is_first = false;
    }
    Ok(summary)
}
