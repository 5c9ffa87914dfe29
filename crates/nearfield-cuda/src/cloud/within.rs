//! All the neighbours within a radius, for queries on the card. The lender can make the arrays of
//! the result only when the rows are counted, so the work has two halves.

use std::ops::Range;

use nearfield_core::backend::DeviceError;
use nearfield_core::stop::pause;

use super::CudaCloud;
use super::lent::{CHUNK_ROWS, CardQueries, accumulate};
use super::order::Sorted;
use super::search::{DeviceTable, Search};
use crate::card::Card;
use crate::lent::{CardBytes, finished};
use crate::transfer::chunks;

/// What the first half hands to the second.
pub struct CountedRows {
    /// The card of the queries.
    pub card: &'static Card,
    /// The entries of all the rows.
    pub entries: usize,
    longest: usize,
    len: usize,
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

impl CudaCloud {
    /// Fills the int64 offsets of the rows within `radius`, one more than there are queries.
    pub fn offsets_lent(
        &self,
        queries: CardQueries<'_>,
        radius: f64,
        offsets: CardBytes<'_>,
    ) -> Result<CountedRows, DeviceError> {
        let (card, len) = (self.card, self.rows_of(queries));
        let offsets = offsets.rows::<u64>(card, len + 1, 1)?;
        finished(card, |current| {
            offsets.part(0..1).clear(current.stream(), 1)?;
            let queries = match queries {
                CardQueries::Own { exclude_self } => SortedQueries::Own { exclude_self },
                CardQueries::Given(points) => SortedQueries::Given(
                    chunks(len, CHUNK_ROWS)
                        .map(|rows| Sorted::new(current, &points.rows(current, rows)?))
                        .collect::<Result<_, _>>()?,
                ),
            };
            self.each_search(&queries, radius, |search, rows| {
                search.count_into(current, &offsets.part(rows.start + 1..rows.end + 1))
            })?;
            let [entries, longest] = accumulate(current, &offsets.part(1..len + 1))?;
            Ok(CountedRows { card, entries, longest, len, radius, queries })
        })
    }

    /// Fills the float64 distances and the int64 indices of those rows.
    ///
    /// # Safety
    /// The offsets and `counted` must come from one call of this cloud's [`CudaCloud::offsets_lent`].
    pub unsafe fn within_lent(
        &self,
        counted: &CountedRows,
        [offsets, distance, index]: [CardBytes<'_>; 3],
    ) -> Result<(), DeviceError> {
        let &CountedRows { card, entries, longest, len, radius, ref queries } = counted;
        let offsets = offsets.rows::<u64>(card, len + 1, 1)?;
        let (distance, index) = (distance.rows(card, entries, 1)?, index.rows(card, entries, 1)?);
        finished(card, |current| {
            let mut first = 0;
            self.each_search(queries, radius, |search, rows| {
                let offsets = offsets.part(rows.start..rows.end + 1);
                let end = match rows.end == len {
                    true => entries,
                    false => offsets.value(current, rows.len())? as usize,
                };
                let (distance, index) = (distance.part(first..end), index.part(first..end));
                first = end;
                let table = DeviceTable { offsets: Some(offsets), longest, distance, index };
                search.fill(current, &table)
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
