//! The pairs of a cloud, by a count pass and a fill pass of images.cu.

use nearfield_core::backend::DeviceError;
use nearfield_core::backend::arrays::{CountedPairs, DeviceStream, PairArrays};
use nearfield_core::cloud::cell::Shift;
use nearfield_core::cloud::pairs::{PAIR_BYTES, Pairs, refuse_by_samples, too_many};

use super::CudaCloud;
use super::arrays::Totals;
use super::images::sort_rows;
use super::search::Search;
use crate::driver::{Current, DeviceBuffer, Output, Result, queued, run};
use crate::kernels::images::{ImageSearch, TableView};

/// All the pairs of fewer points are soon counted, whether they fit or not.
const MIN_SAMPLED_ROWS: usize = 1 << 19;

/// What the count pass hands to the fill pass.
pub struct Counted<'a> {
    cloud: &'a CudaCloud,
    radius: f64,
    is_full: bool,
    offsets: DeviceBuffer<u64>,
    len: usize,
}

impl<'a> Counted<'a> {
    /// Waits for the count pass. Pairs that the GPU could never hold are refused.
    pub fn new(
        current: &Current,
        cloud: &'a CudaCloud,
        radius: f64,
        is_full: bool,
    ) -> Result<Self> {
        current.check_may_wait()?;
        current.set_long(true);
        let rows = cloud.bvh.sorted.len;
        let offsets = DeviceBuffer::<u64>::filled(current, rows + 1, 0)?;
        // SAFETY: the offsets outlive all the work that is queued here.
        let counts = unsafe { offsets.part(1..rows + 1) };
        let fits = |bytes| Ok::<_, DeviceError>(bytes <= current.gpu.info.memory_bytes as u128);
        let totals = cloud.search_for_pairs(radius, true).wrapped(current, |search| {
            let (bvh, packets) = (search.bvh().view, rows.div_ceil(32));
            let view = ImageSearch { counts: counts.address, ..search.view };
            let count_every = |stride: usize| {
                let view = ImageSearch { stride: stride as u32, ..view };
                counts.clear(current.stream(), rows)?;
                // SAFETY: each point has a count.
                unsafe {
                    run!(current, images::count_images, 32 * packets.div_ceil(stride); bvh, view)
                }?;
                Ok(Totals::of(current, &counts)?.entries as u64)
            };
            if rows >= MIN_SAMPLED_ROWS {
                refuse_by_samples(packets, is_full, count_every, fits)?;
            }
            // SAFETY: as above.
            unsafe {
                match is_full {
                    true => run!(current, images::count_images, rows; bvh, view),
                    false => run!(current, images::count_later, rows; bvh, view),
                }
            }?;
            Totals::of(current, &counts)
        })?;
        let len = totals.entries;
        if !fits(len as u128 * PAIR_BYTES as u128)? {
            return Err(too_many("the", len as u128).into());
        }
        totals.accumulate(current, &counts)?;
        Ok(Self { cloud, radius, is_full, offsets, len })
    }

    /// Queues the fill pass, into arrays that have room for the pairs.
    fn queue(
        &self,
        current: &Current,
        [first, second]: [&DeviceBuffer<i64>; 2],
        distance: &DeviceBuffer<f64>,
        shift: &DeviceBuffer<Shift>,
    ) -> Result<()> {
        assert_eq!([first.len, second.len, distance.len, shift.len], [self.len; 4]);
        current.set_long(true);
        let rows = self.offsets.len - 1;
        let table = TableView {
            offsets: self.offsets.address,
            distance: distance.address,
            index: second.address,
            shift: shift.address,
            longest: 0,
        };
        self.cloud.search_for_pairs(self.radius, self.is_full).wrapped(current, |search| {
            let view = ImageSearch { table, ..search.view };
            // SAFETY: the arrays have the rows that were counted.
            unsafe {
                run!(current, images::list_pairs, rows; search.bvh().view, view)?;
                sort_rows(current, table, rows, [first.address, 0])
            }
        })
    }

    /// The fill pass, and a copy to the host.
    pub fn download(&self, current: &Current) -> Result<Pairs> {
        let mut pairs = Pairs::zeroed(self.len)?;
        let first = DeviceBuffer::pooled(current, self.len)?;
        let second = DeviceBuffer::pooled(current, self.len)?;
        let distance = DeviceBuffer::pooled(current, self.len)?;
        let shift = DeviceBuffer::pooled(current, self.len)?;
        self.queue(current, [&first, &second], &distance, &shift)?;
        first.download(current, &mut pairs.first)?;
        second.download(current, &mut pairs.second)?;
        distance.download(current, &mut pairs.distance)?;
        shift.download(current, &mut pairs.shift)?;
        Ok(pairs)
    }
}

impl CudaCloud {
    fn search_for_pairs(&self, radius: f64, is_full: bool) -> Search<'_> {
        self.search(None, radius, is_full.then_some(0))
    }
}

impl CountedPairs for Counted<'_> {
    fn pairs(&self) -> usize {
        self.len
    }

    fn fill(&self, stream: DeviceStream, out: PairArrays) -> Result<()> {
        let (gpu, all) = (self.cloud.gpu, || 0..self.len);
        let first = Output::new(gpu, out.first, self.len, 1)?.part(all());
        let second = Output::new(gpu, out.second, self.len, 1)?.part(all());
        let distance = Output::new(gpu, out.distance, self.len, 1)?.part(all());
        let shift = super::arrays::shifts(gpu, out.shift, self.len)?;
        queued(gpu, stream, |current| self.queue(current, [&first, &second], &distance, &shift))
    }
}
