//! Fills the rows of a run of nearby queries, packet by packet.

use fearless_simd::prelude::*;

use super::batch::Run;
use super::closest::NearestOne;
use super::decide::Ranks;
use super::packet::Packet;
use super::quick;
use super::single::Single;
use crate::bvh::cloud::{Bvh, WIDTH};
use crate::cloud::{NO_POINT, Table};
use crate::geometry::points::Points;
use crate::runtime::cancel::checkpoint;

/// Longer rows are filled one at a time, as merging costs the square of their length.
const MAX_PACKET_K: usize = 512;
/// Fewer queries are too far apart to share a traversal.
pub const MIN_PACKET_QUERIES: usize = 16;

/// The inputs and the output that all the runs of a batch share.
pub struct Task<'a> {
    pub bvh: &'a Bvh,
    pub table: &'a Table<'a>,
    pub radius: f64,
    pub exclude_self: bool,
}

impl Task<'_> {
    /// Fills the rows of all the queries, as they come.
    ///
    /// # Safety
    /// No other thread may use the table.
    #[inline(always)]
    pub unsafe fn fill_few<S: Simd>(&self, simd: S, queries: Points<'_>) {
        for number in 0..queries.len() {
            checkpoint();
            // SAFETY: the caller has the table to itself, and the last row has been let go.
            let (row, query) = (unsafe { self.table.row(number) }, queries.at(number));
            let unfilled = match row.index.len() {
                _ if !query.is_finite() => {
                    row.fill(std::iter::empty());
                    None
                }
                1..=quick::MAX_K => quick::search(simd, self.bvh, query, self.radius, row),
                _ => Some(row),
            };
            if let Some(row) = unfilled {
                Single::default().search(simd, self.bvh, query, self.radius, u32::MAX, row);
            }
        }
    }

    /// # Safety
    /// No other thread may use the rows of this run.
    #[inline(always)]
    pub unsafe fn fill<S: Simd>(&self, simd: S, mut run: Run<'_>) {
        let Self { bvh, table, radius, exclude_self } = *self;
        // SAFETY: the caller has these rows to itself, and each is let go before the next is taken.
        let row = |number: usize| unsafe { table.row(number) };
        let mut single = Single::default();
        let mut search_single = |query, number: usize| {
            checkpoint();
            let excluded = if exclude_self { number as u32 } else { u32::MAX };
            single.search(simd, bvh, query, radius, excluded, row(number));
        };
        if run.len() < MIN_PACKET_QUERIES || bvh.finite == 0 {
            while let Some((&[query], &[number])) = run.next(1) {
                search_single(query, number);
            }
            return;
        }

        let mut packet = Packet::new(simd, bvh);
        let mut ranks = Ranks::new();
        let mut closest = NearestOne::new();
        while let Some((queries, rows)) = run.next(WIDTH) {
            let longest = rows.iter().map(|&number| row(number).prefetch()).max().unwrap_or(0);
            let k = longest + usize::from(exclude_self);
            let failed = match longest {
                0 => continue,
                1 if !exclude_self => {
                    let failed = closest.search(simd, &mut packet.traversal, queries, radius);
                    for (lane, (&query, &number)) in queries.iter().zip(rows).enumerate() {
                        if failed >> lane & 1 == 0 {
                            row(number).fill(closest.found(lane).into_iter());
                        } else {
                            search_single(query, number);
                        }
                    }
                    continue;
                }
                1..=MAX_PACKET_K => packet.search(simd, queries, k, radius),
                _ => u32::MAX,
            };
            for (lane, (&query, &number)) in queries.iter().zip(rows).enumerate() {
                if lane % S::f64s::LEN == 0 && failed != u32::MAX {
                    let own = |at| {
                        rows.get(lane + at)
                            .filter(|_| exclude_self)
                            .map_or(NO_POINT, |&row| row as i64)
                    };
                    ranks.decide(simd, &packet, lane, radius, S::i64s::from_fn(simd, own));
                }
                if failed >> lane & 1 == 0 {
                    ranks.write(lane, row(number));
                } else {
                    search_single(query, number);
                }
            }
        }
    }
}
