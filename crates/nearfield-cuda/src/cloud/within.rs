//! All the neighbours within a radius, for queries on the card. The lender can make the arrays of
//! the result only when the rows are counted, so the work has two halves.

use std::ops::Range;

use nearfield_core::backend::DeviceError;
use nearfield_core::runtime::cancel::pause;

use super::CudaCloud;
use super::arrays::{CHUNK_ROWS, CardQueries};
use super::order::Sorted;
use super::search::{DeviceTable, Search};
use crate::constants::SCAN_TILE;
use crate::driver::arrays::{CardBytes, finished};
use crate::driver::gpu::{Card, Current};
use crate::driver::memory::DeviceBuffer;
use crate::driver::module::launch;
use crate::driver::transfer::chunks;

/// What the first half hands to the second.
pub struct CountedRows {
    /// The card of the queries.
    pub card: &'static Card,
    /// The entries of all the rows.
    pub entries: usize,
    longest: usize,
    offsets: DeviceBuffer<u64>,
    radius: f64,
    queries: SortedQueries,
}

enum SortedQueries {
    /// Each chunk of them.
    Given(Vec<Sorted>),
    Own {
        exclude_self: bool,
    },
}

/// The sum of some counts, and the largest.
pub(super) struct Totals {
    entries: usize,
    pub longest: usize,
    /// Those two, and then the sum of each tile.
    on_card: DeviceBuffer<u64>,
}

impl Totals {
    /// Waits for the counts.
    pub fn of(current: &Current, counts: &DeviceBuffer<u64>) -> Result<Self, DeviceError> {
        let tiles = counts.len.div_ceil(SCAN_TILE);
        let (on_card, mut sizes) = (DeviceBuffer::<u64>::pooled(current, 2 + tiles)?, [0; 2]);
        on_card.clear(current.stream(), 2)?;
        // SAFETY: these are the kernel's parameters, with a warp and a total for each tile.
        unsafe {
            launch!(current, ARRAYS, c"sum_counts", 32 * tiles;
                counts.address, counts.len as u64, on_card.address)
        }?;
        on_card.download(current, &mut sizes)?;
        Ok(Self { entries: sizes[0] as usize, longest: sizes[1] as usize, on_card })
    }

    /// Queues replacing each of those counts by the sum up to and with it.
    fn accumulate(&self, current: &Current, counts: &DeviceBuffer<u64>) -> Result<(), DeviceError> {
        let tiles = self.on_card.len - 2;
        assert_eq!(tiles, counts.len.div_ceil(SCAN_TILE));
        // SAFETY: as above.
        unsafe {
            launch!(current, ARRAYS, c"accumulate_counts", 32 * tiles;
                counts.address, counts.len as u64, self.on_card.address)
        }
    }
}

impl CudaCloud {
    /// Counts the rows within `radius`.
    pub fn count_rows_lent(
        &self,
        queries: CardQueries<'_>,
        radius: f64,
    ) -> Result<CountedRows, DeviceError> {
        let (card, len) = (self.card, self.rows_of(queries));
        let offsets = DeviceBuffer::<u64>::pooled(&card.enter()?, len + 1)?;
        // SAFETY: the offsets outlive all the work that is queued here.
        let counts = |rows: Range<usize>| unsafe { offsets.part(rows.start + 1..rows.end + 1) };
        let (queries, totals) = finished(card, |current| {
            let queries = match queries {
                CardQueries::Own { exclude_self } => SortedQueries::Own { exclude_self },
                CardQueries::Given(points) => SortedQueries::Given(
                    chunks(len, CHUNK_ROWS)
                        .map(|rows| Sorted::new(current, &points.rows(current, rows)?))
                        .collect::<Result<_, _>>()?,
                ),
            };
            offsets.clear(current.stream(), 1)?;
            self.each_search(&queries, radius, |search, rows| {
                search.count_into(current, &counts(rows))
            })?;
            Ok((queries, Totals::of(current, &counts(0..len))?))
        })?;
        // This touches nothing that is lent, so it runs while the lender makes the arrays.
        totals.accumulate(&card.enter()?, &counts(0..len))?;
        let Totals { entries, longest, .. } = totals;
        Ok(CountedRows { card, entries, longest, offsets, radius, queries })
    }

    /// Fills the int64 offsets of the rows that this cloud has counted, one more than there are
    /// queries, and their float64 distances and int64 indices.
    pub fn within_lent(
        &self,
        counted: &CountedRows,
        [starts, distance, index]: [CardBytes<'_>; 3],
    ) -> Result<(), DeviceError> {
        let &CountedRows { card, entries, longest, ref offsets, radius, ref queries } = counted;
        let starts = starts.rows::<u64>(card, offsets.len, 1)?;
        let (distance, index) = (distance.rows(card, entries, 1)?, index.rows(card, entries, 1)?);
        finished(card, |current| {
            starts.part(0..offsets.len).copy_from(current, offsets)?;
            let mut first = 0;
            self.each_search(queries, radius, |search, rows| {
                let end = match rows.end + 1 == offsets.len {
                    true => entries,
                    false => offsets.value(current, rows.end)? as usize,
                };
                let (distance, index) = (distance.part(first..end), index.part(first..end));
                let offsets = Some(starts.part(rows.start..rows.end + 1));
                first = end;
                search.fill(current, &DeviceTable { offsets, longest, distance, index })
            })
        })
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
                (std::slice::from_ref(&self.tree.sorted), exclude_self.then_some(0))
            }
        };
        let mut first = 0;
        for queries in parts.iter().filter(|queries| queries.len > 0) {
            pause();
            let rows = first..first + queries.len;
            first = rows.end;
            queue(Search { tree: &self.tree, queries, radius, first_own }, rows)?;
        }
        Ok(())
    }
}
