//! All the neighbours within a radius, for queries on the GPU. The caller can allocate the CSR
//! result only once the rows are counted, so there is a count pass and a fill pass.

use std::ops::Range;

use nearfield_core::backend::DeviceError;
use nearfield_core::backend::arrays::{CountedRows, DeviceQueries, WithinArrays};
use nearfield_core::runtime::cancel::poll;

use super::CudaCloud;
use super::arrays::CHUNK_ROWS;
use super::order::SortedPoints;
use super::search::{DeviceTable, Search};
use crate::constants::SCAN_TILE;
use crate::driver::arrays::{Output, finished, gather};
use crate::driver::gpu::Current;
use crate::driver::memory::DeviceBuffer;
use crate::driver::module::launch;
use crate::driver::transfer::chunks;

/// What the count pass hands to the fill pass.
pub(super) struct Counted<'a> {
    cloud: &'a CudaCloud,
    entries: usize,
    longest: usize,
    offsets: DeviceBuffer<u64>,
    radius: f64,
    queries: SortedQueries,
}

enum SortedQueries {
    /// Each chunk of them.
    Given(Vec<SortedPoints>),
    Own {
        exclude_self: bool,
    },
}

/// The sum of some counts, and the largest.
pub(super) struct Totals {
    entries: usize,
    pub longest: usize,
    /// `entries` and `longest`, and then the sum of each tile.
    on_gpu: DeviceBuffer<u64>,
}

impl Totals {
    /// Waits for the counts.
    pub fn of(current: &Current, counts: &DeviceBuffer<u64>) -> Result<Self, DeviceError> {
        let tiles = counts.len.div_ceil(SCAN_TILE);
        let on_gpu = DeviceBuffer::<u64>::pooled(current, 2 + tiles)?;
        on_gpu.clear(current.stream(), 2)?;
        // SAFETY: there is a warp and a total for each tile.
        unsafe {
            launch!(current, arrays::sum_counts, 32 * tiles;
                counts.address, counts.len as u64, on_gpu.address)
        }?;
        let mut sizes = [0; 2];
        on_gpu.download(current, &mut sizes)?;
        Ok(Self { entries: sizes[0] as usize, longest: sizes[1] as usize, on_gpu })
    }

    /// Queues an inclusive scan of the same counts, in place.
    fn accumulate(&self, current: &Current, counts: &DeviceBuffer<u64>) -> Result<(), DeviceError> {
        let tiles = self.on_gpu.len - 2;
        assert_eq!(tiles, counts.len.div_ceil(SCAN_TILE));
        // SAFETY: as above.
        unsafe {
            launch!(current, arrays::accumulate_counts, 32 * tiles;
                counts.address, counts.len as u64, self.on_gpu.address)
        }
    }
}

impl CudaCloud {
    /// Counts the rows within `radius`.
    pub(super) fn count_rows(
        &self,
        queries: DeviceQueries<'_>,
        radius: f64,
    ) -> Result<Counted<'_>, DeviceError> {
        let gpu = self.gpu;
        let len = self.rows_of(queries);
        let offsets = DeviceBuffer::<u64>::pooled(&gpu.enter()?, len + 1)?;
        // SAFETY: the offsets outlive all the work that is queued here.
        let counts = |rows: Range<usize>| unsafe { offsets.part(rows.start + 1..rows.end + 1) };
        let (queries, totals) = finished(gpu, |current| {
            let queries = match queries {
                DeviceQueries::Own { exclude_self, .. } => SortedQueries::Own { exclude_self },
                DeviceQueries::Given(points) => SortedQueries::Given(
                    chunks(len, CHUNK_ROWS)
                        .map(|rows| SortedPoints::new(current, &gather(current, points, rows)?))
                        .collect::<Result<_, _>>()?,
                ),
            };
            offsets.clear(current.stream(), 1)?;
            self.each_search(&queries, radius, |search, rows| {
                search.count_into(current, &counts(rows))
            })?;
            Ok((queries, Totals::of(current, &counts(0..len))?))
        })?;
        // This touches none of the caller's arrays, so it runs while the caller allocates.
        totals.accumulate(&gpu.enter()?, &counts(0..len))?;
        let Totals { entries, longest, .. } = totals;
        Ok(Counted { cloud: self, entries, longest, offsets, radius, queries })
    }

    fn each_search(
        &self,
        queries: &SortedQueries,
        radius: f64,
        mut queue: impl FnMut(Search<'_>, Range<usize>) -> Result<(), DeviceError>,
    ) -> Result<(), DeviceError> {
        let (parts, first_own) = match queries {
            SortedQueries::Given(parts) => (&parts[..], None),
            SortedQueries::Own { exclude_self } => {
                (std::slice::from_ref(&self.bvh.sorted), exclude_self.then_some(0))
            }
        };
        let mut first = 0;
        for queries in parts.iter().filter(|queries| queries.len > 0) {
            poll();
            let rows = first..first + queries.len;
            first = rows.end;
            queue(Search::new(&self.bvh, Some(queries), radius, first_own), rows)?;
        }
        Ok(())
    }
}

impl CountedRows for Counted<'_> {
    fn entries(&self) -> usize {
        self.entries
    }

    fn fill(&self, out: WithinArrays) -> Result<(), DeviceError> {
        let &Self { cloud, entries, longest, ref offsets, radius, ref queries } = self;
        let starts = Output::<u64>::new(cloud.gpu, out.offsets, offsets.len, 1)?;
        let distance = Output::new(cloud.gpu, out.distance, entries, 1)?;
        let index = Output::new(cloud.gpu, out.index, entries, 1)?;
        finished(cloud.gpu, |current| {
            starts.part(0..offsets.len).copy_from(current, offsets)?;
            let mut first = 0;
            cloud.each_search(queries, radius, |search, rows| {
                let end = match rows.end + 1 == offsets.len {
                    true => entries,
                    false => offsets.value(current, rows.end)? as usize,
                };
                let distance = distance.part(first..end);
                let index = index.part(first..end);
                let offsets = Some(starts.part(rows.start..rows.end + 1));
                first = end;
                search.fill(current, &DeviceTable { offsets, longest, distance, index })
            })
        })
    }
}
