//! Batches of kNN queries: sorts them into coherent runs, shares those among threads, and fills
//! their rows packet by packet.

use std::ops::Range;

use fearless_simd::prelude::*;

use super::metric::Euclidean;
use super::nearest::NearestOne;
use super::packet::{Packet, Ranks};
use super::single::Single;
use super::small_k;
use crate::backend::DeviceResult;
use crate::bvh::cloud::{Bvh, WIDTH};
use crate::bvh::order::Order;
use crate::cloud::{NO_POINT, Queries, Rows, Table};
use crate::geometry::{Points, Vec3};
use crate::runtime::prelude::*;

/// The most queries of one task.
const MAX_RUN_QUERIES: usize = 4096;
/// The most queries that are sorted together, which bounds the extra memory.
const MAX_SORTED_QUERIES: usize = 1 << 26;

/// Finite queries in Hilbert order, which come out a packet at a time.
#[derive(Clone)]
pub struct Run<'a> {
    source: SortedQueries<'a>,
    slots: Range<usize>,
    points: [Vec3; WIDTH],
    rows: [usize; WIDTH],
    /// Gets a row that another thread has made non-finite since it was sorted.
    non_finite: NonFinite<'a>,
}

type NonFinite<'a> = &'a (dyn Fn(usize) + Sync);

#[derive(Clone, Copy)]
enum SortedQueries<'a> {
    /// The leaves hold the cloud's own points, sorted already.
    Own(&'a Bvh),
    /// The order of the points from row `first` on.
    Given { points: Points<'a>, order: &'a [u32], first: usize },
}

impl<'a> Run<'a> {
    /// The finite points that `order` lists.
    pub fn of(points: Points<'a>, order: &'a [u32]) -> Self {
        Self::new(SortedQueries::Given { points, order, first: 0 }, 0..order.len(), &|_| ())
    }

    fn new(source: SortedQueries<'a>, slots: Range<usize>, non_finite: NonFinite<'a>) -> Self {
        Self { source, slots, points: [Vec3::ZERO; _], rows: [0; _], non_finite }
    }

    /// The most queries that are left.
    pub fn len(&self) -> usize {
        self.slots.len()
    }

    /// Up to `max_len` queries, and the rows that their answers go to.
    #[inline(always)]
    pub fn next(&mut self, max_len: usize) -> Option<(&[Vec3], &[usize])> {
        checkpoint();
        let mut len = 0;
        while len < max_len.min(WIDTH)
            && let Some(slot) = self.slots.next()
        {
            (self.points[len], self.rows[len]) = match self.source {
                SortedQueries::Own(bvh) => {
                    let (point, index) = bvh.at(slot);
                    (point, index as usize)
                }
                SortedQueries::Given { points, order, first } => {
                    if let Some(&ahead) = order.get(slot + max_len) {
                        points.prefetch(first + ahead as usize);
                    }
                    let row = first + order[slot] as usize;
                    let point = points.at(row);
                    if !point.is_finite() {
                        (self.non_finite)(row);
                        continue;
                    }
                    (point, row)
                }
            };
            len += 1;
        }
        (len > 0).then(|| (&self.points[..len], &self.rows[..len]))
    }
}

/// Hands each row out once: to `work` in a run, or to `non_finite` if it can find nothing.
pub fn share(
    threads: Threads,
    bvh: &Bvh,
    queries: Queries<'_>,
    work: impl Fn(Run<'_>) + Sync,
    non_finite: impl Fn(usize) + Sync,
) -> DeviceResult<()> {
    let all = || match queries {
        Queries::Own { .. } => {
            in_runs(SortedQueries::Own(bvh), bvh.finite, &work, &non_finite);
            bvh.non_finite.iter().for_each(|&row| non_finite(row as usize));
        }
        Queries::Given(points) => {
            for first in (0..points.len()).step_by(MAX_SORTED_QUERIES) {
                let section = points.slice(first..points.len().min(first + MAX_SORTED_QUERIES));
                let Order { indices, finite, .. } = Order::new(section, bvh.line);
                let (sorted, rest) = indices.split_at(finite);
                // The rest is not finite either, unless another thread is changing the queries.
                let is_finite = |&index: &u32| section.at(index as usize).is_finite();
                let mut changed = Vec::new();
                for index in rest {
                    match is_finite(index) {
                        true => changed.push(*index),
                        false => non_finite(first + *index as usize),
                    }
                }
                for order in [sorted, &changed].into_iter().filter(|order| !order.is_empty()) {
                    let source = SortedQueries::Given { points, order, first };
                    in_runs(source, order.len(), &work, &non_finite);
                }
            }
        }
    };
    if queries.len(bvh.len()) <= WIDTH {
        all();
        return Ok(());
    }
    threads.run(all)
}

fn in_runs(
    source: SortedQueries<'_>,
    len: usize,
    work: &(impl Fn(Run<'_>) + Sync),
    non_finite: NonFinite<'_>,
) {
    let answer = |slots| work(Run::new(source, slots, non_finite));
    if len <= WIDTH {
        return answer(0..len);
    }
    let run = (len / (8 * current_threads())).clamp(WIDTH, MAX_RUN_QUERIES).next_multiple_of(WIDTH);
    let starts = (0..len).into_par_iter().step_by(run).with_max_len(2);
    starts.for_each(|start| answer(start..len.min(start + run)));
}

/// Longer rows are filled one at a time, as merging costs the square of their length.
const MAX_PACKET_K: usize = 512;
/// Fewer queries are too far apart to share a traversal.
const MIN_PACKET_QUERIES: usize = 16;
/// For a small k, so are up to this many, if the cloud has this many points for each of them.
const MAX_SPARSE_QUERIES: usize = 256;
const MIN_POINTS_PER_SPARSE_QUERY: usize = 32;

/// The inputs and the output that all the runs of a batch share.
pub struct Task<'a> {
    pub bvh: &'a Bvh,
    pub table: &'a Table<'a>,
    pub radius: f64,
    pub exclude_self: bool,
}

impl Task<'_> {
    /// Whether so many queries are answered sooner one by one, on the calling thread.
    pub fn has_few(&self, queries: usize) -> bool {
        let sparse = MAX_SPARSE_QUERIES.min(self.bvh.finite / MIN_POINTS_PER_SPARSE_QUERY);
        queries < MIN_PACKET_QUERIES
            || queries <= sparse && matches!(self.table.rows, Rows::Even(..=small_k::MAX_K))
    }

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
                1..=small_k::MAX_K => {
                    small_k::search(simd, Euclidean, self.bvh, query, self.radius, row)
                }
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
