//! Chooses and queues the kernels of knn.cu for queries that are on the GPU.

use std::ops::Range;

use bytemuck::Zeroable;
use nearfield_core::backend::batch::{Floats, NeighborBatch};
use nearfield_core::cloud::cell::Shift;
use nearfield_core::cloud::{Radius, largest_square};

use super::bvh::{Bvh, SortedPoints};
use super::images::Tile;
use crate::constants::{BLOCK, SHARED_ENTRIES};
use crate::driver::{Current, DeviceBuffer, Launch, Result, Resumable};
use crate::kernels::Entry;
use crate::kernels::knn::{self, BatchView};

/// Longer rows get a warp each: their lists would leave too few packets on a multiprocessor.
const MAX_LIST_LEN: usize = 256;
/// The shared memory that every GPU grants a block.
const MAX_SHARED_BYTES: usize = 48 << 10;
/// The most scratch entries of all the warps of `search_single`, unless one row needs more.
const MAX_SCRATCH_ENTRIES: usize = 1 << 25;

/// The arrays of a result on the GPU.
pub struct DeviceTable {
    /// Where each row starts, counted from the first of them; none if all are the longest.
    pub(crate) offsets: Option<DeviceBuffer<u64>>,
    pub(crate) longest: usize,
    pub(crate) distance: DeviceBuffer<f64>,
    pub(crate) index: DeviceBuffer<i64>,
}

impl DeviceTable {
    /// Room for `k` entries in each row.
    pub fn even(current: &Current, rows: usize, k: usize) -> Result<Self> {
        Self::new(current, rows * k, k, None)
    }

    /// `offsets` must rise, and need not start at zero.
    pub fn ragged(current: &Current, offsets: &[u64]) -> Result<Self> {
        let longest = offsets.windows(2).map(|pair| pair[1] - pair[0]).max().unwrap_or(0);
        let on_gpu = DeviceBuffer::upload(current, offsets.len(), |row| offsets[row])?;
        let entries = offsets[offsets.len() - 1] - offsets[0];
        Self::new(current, entries as usize, longest as usize, Some(on_gpu))
    }

    fn new(
        current: &Current,
        entries: usize,
        longest: usize,
        offsets: Option<DeviceBuffer<u64>>,
    ) -> Result<Self> {
        let distance = DeviceBuffer::pooled(current, entries)?;
        let index = DeviceBuffer::pooled(current, entries)?;
        Ok(Self { offsets, longest, distance, index })
    }

    /// Room for the shifts of its entries, if they are `wanted`.
    pub(super) fn shifts(
        &self,
        current: &Current,
        wanted: bool,
    ) -> Result<Option<DeviceBuffer<Shift>>> {
        wanted.then(|| DeviceBuffer::pooled(current, self.index.len)).transpose()
    }
}

/// A search for sorted queries, which counts their neighbours or fills a table with them.
pub struct Search<'a> {
    pub(super) bvh: &'a Bvh,
    /// If the cloud is periodic.
    pub(super) tile: Option<&'a Tile>,
    pub queries: &'a SortedPoints,
    pub(super) radius: f64,
    /// The point that the first row leaves out, if the rows leave out their own.
    pub(super) first_own: Option<usize>,
}

impl<'a> Search<'a> {
    /// With no `queries`, they are the whole cloud.
    pub fn new(
        bvh: &'a Bvh,
        queries: Option<&'a SortedPoints>,
        radius: f64,
        first_own: Option<usize>,
    ) -> Self {
        Self { bvh, tile: None, queries: queries.unwrap_or(&bvh.sorted), radius, first_own }
    }

    fn view(&self) -> BatchView {
        BatchView {
            queries: self.queries.points.address,
            // Without its sign, a zero sorts by its bits.
            radius: self.radius.abs(),
            limit_sq: largest_square(self.radius),
            len: self.queries.len as u32,
            item_queries: self.queries.item_points(),
            first_own: self.first_own.unwrap_or(0) as u32,
            excludes_self: self.first_own.is_some().into(),
            scale: 1.0,
            ..BatchView::zeroed()
        }
    }

    /// As [`Search::count_into`], for some `rows` of the queries that a radius is for.
    pub(super) fn count_rows(
        &self,
        current: &Current,
        (radius, rows): (Radius<'_>, Range<usize>),
        counts: &DeviceBuffer<u64>,
    ) -> Result<()> {
        match radius {
            Radius::Same(_) => self.count_into(current, counts),
            Radius::Each(radii) => self.count_images(current, Some(&radii[rows]), counts),
        }
    }

    pub fn count_into(&self, current: &Current, counts: &DeviceBuffer<u64>) -> Result<()> {
        if self.tile.is_some() {
            return self.count_images(current, None, counts);
        }
        let SortedPoints { items, len, .. } = *self.queries;
        assert_eq!(counts.len, items * len);
        let view = BatchView { index: counts.address, ..self.view() };
        // SAFETY: there is a count for each query.
        Resumable::run(Launch::new(current, len).each(items), |launch: Launch<'_>, slice| unsafe {
            knn::count_within(launch, self.bvh.view, view, slice)
        })
    }

    pub fn fill(&self, current: &Current, table: &DeviceTable) -> Result<()> {
        self.fill_with_shifts(current, table, None)
    }

    /// Any `shift` has room for each entry.
    pub(super) fn fill_with_shifts(
        &self,
        current: &Current,
        table: &DeviceTable,
        shift: Option<&DeviceBuffer<Shift>>,
    ) -> Result<()> {
        shift.map_or(Ok(()), |shift| shift.clear(current.stream(), table.index.len))?;
        if self.tile.is_some() {
            return self.fill_images(current, table, shift);
        }
        let (len, longest) = (self.queries.items * self.queries.len, table.longest);
        let usual = match &table.offsets {
            Some(offsets) => {
                assert_eq!(offsets.len, len + 1);
                // The few rows that are far above the mean must not take shared memory from all.
                longest.min(4 * table.index.len / len.max(1)).min(MAX_LIST_LEN)
            }
            None => {
                assert_eq!(table.index.len, len * longest);
                longest
            }
        };
        let view = BatchView {
            offsets: table.offsets.as_ref().map_or(0, |offsets| offsets.address),
            distance: Floats { start: table.distance.address, is_single: 0 },
            index: table.index.address,
            longest: longest as u64,
            ..self.view()
        };
        // SAFETY: the table has a row for each query.
        unsafe { self.queue(current, view, self.queries.items, usual) }
    }

    /// The same into the arrays of a batch.
    ///
    /// # Safety
    /// They must be on the GPU until the call's work is done, and have a row for each query.
    pub unsafe fn fill_batch(&self, current: &Current, batch: &NeighborBatch) -> Result<()> {
        let &NeighborBatch { distance, index, radii, k, is_squared, scale, .. } = batch;
        let view =
            BatchView { distance, index, radii, longest: k, is_squared, scale, ..self.view() };
        // SAFETY: the caller answers for the arrays.
        unsafe { self.queue(current, view, batch.items as usize, k as usize) }
    }

    /// The packets take the rows of up to the `usual` length.
    unsafe fn queue(
        &self,
        current: &Current,
        view: BatchView,
        items: usize,
        usual: usize,
    ) -> Result<()> {
        let (len, longest) = (self.queries.len, view.longest as usize);
        let pending = DeviceBuffer::<u32>::pooled(current, items * (2 + len))?;
        let room = (2 * longest).min(self.bvh.sorted.finite) + 32;
        let warps = len
            .min(32 * current.gpu.info.processors as usize / items)
            .min(MAX_SCRATCH_ENTRIES / room / items)
            .max(1);
        // With scratch for only a few warps, each is a block of its own.
        let (block, warps) = if warps < 4 { (32, warps) } else { (BLOCK, warps / 4 * 4) };
        let scratch_len = if room > SHARED_ENTRIES { items * warps * room } else { 0 };
        let scratch = DeviceBuffer::<Entry>::pooled(current, scratch_len)?;

        let (list_len, max_leaves) = self.list_shape(usual);
        pending.clear(current.stream(), (items - 1) * (2 + len) + 2)?;
        let view = BatchView {
            pending: pending.address,
            scratch: scratch.address,
            room: room as u64,
            list_len: list_len as u32,
            max_leaves: max_leaves as u32,
            ..view
        };
        let single_launch = Launch { block, ..Launch::new(current, 32 * warps).each(items) };
        let search_after = |packets| {
            // SAFETY: the caller answers for the results, and each warp has its scratch.
            move |launch: Launch<'_>, slice| unsafe {
                knn::search_single(launch, self.bvh.view, view, packets, slice)
            }
        };
        if list_len == 0 {
            return Resumable::run(single_launch, search_after(0));
        }

        let bytes = 4 * packet_words(list_len, max_leaves);
        let warps = (MAX_SHARED_BYTES / bytes).min(2);
        let packet_launch = Launch {
            block: 32 * warps,
            shared_bytes: warps * bytes,
            ..Launch::new(current, len).each(items)
        };
        // SAFETY: as above, and each warp has its shared memory.
        let search_packets = |launch: Launch<'_>, slice| unsafe {
            knn::search_packets(launch, self.bvh.view, view, slice)
        };
        let packets = Resumable::new(packet_launch, true)?;
        let single = Resumable::new(single_launch, true)?;
        let search_single = search_after(packets.tally());
        // The packets mostly finish in one launch, so the next kernel is queued without waiting.
        packets.start(packet_launch, search_packets)?;
        single.start(single_launch, search_single)?;
        if packets.finish(packet_launch, search_packets)? {
            single.start(single_launch, search_single)?;
        }
        single.finish(single_launch, search_single).map(drop)
    }

    /// The keys of a packet's lists and the most leaves of its traversal, or zeros for no packets.
    fn list_shape(&self, k: usize) -> (usize, usize) {
        if k > MAX_LIST_LEN {
            return (0, 0);
        }
        // Ties with the last neighbour need room: a shell of a lattice, or up to k duplicates.
        let ties = if self.bvh.sorted.has_duplicates { k.clamp(22, 64) } else { 22 };
        ((k + ties).next_multiple_of(8), if k <= 64 { 128 } else { 256 })
    }
}

/// The shared memory of a packet: a shared point and 16 waiting keys a lane, the leaves, the lists.
fn packet_words(list_len: usize, max_leaves: usize) -> usize {
    (4 + 16) * 32 + max_leaves + list_len * 33
}
