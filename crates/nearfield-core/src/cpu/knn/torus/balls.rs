//! Ball searches. The count pass notes its hits as bits, which the fill pass expands.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use fearless_simd::f64x8;
use fearless_simd::prelude::*;

use super::super::CpuCloud;
use super::traversal::{Packet, block, within};
use crate::bvh::cloud::{Bvh, WIDTH};
use crate::cloud::distance_sq;
use crate::cloud::links::{Layout, Limits, Links, Writer};
use crate::cloud::torus::Torus;
use crate::cpu::set_bits;
use crate::runtime::limits::has_room;
use crate::runtime::prelude::*;
use crate::runtime::shortage::Shortage;

/// The most packets of one task.
const MAX_TASK_PACKETS: usize = 64;
/// A packet that meets more leaves is only counted, and searched again to be filled. So pairs that
/// cannot fit are refused before much memory is taken.
const MAX_KEPT_LEAVES: usize = 96;
/// Fewer pairs are counted to the end before they are refused.
const MIN_CHECKED_PAIRS: u64 = 1 << 26;
/// The packets from which the number of pairs that were refused is estimated.
const SAMPLED_PACKETS: usize = 256;
/// The leaves whose lanes fit in a word.
const GROUP: usize = 4;

/// Both clouds are finite and lie in the torus. These run on the threads of the caller's pool.
impl CpuCloud {
    /// The number of points within the limit of each query.
    pub fn ball_counts(&self, queries: &Self, torus: Torus, limits: Limits<'_>) -> Vec<u64> {
        let search = Search { cloud: self, queries: &queries.bvh, torus, limits, is_half: false };
        let counts = large_zeroed::<AtomicU64>(queries.bvh.finite);
        search.packets().for_each(|leaf| {
            let found = search.search(leaf, 0, &mut Vec::new());
            for (&row, count) in queries.bvh.leaves[leaf].index.iter().zip(found.counts) {
                // An unused lane has no row.
                counts.get(row as usize).inspect(|slot| slot.store(count.into(), Relaxed));
            }
        });
        counts.into_iter().map(AtomicU64::into_inner).collect()
    }

    /// The pairs within the limits, in an order that only the clouds decide. For
    /// [`Layout::Pairs`], the queries are this cloud.
    pub fn balls(&self, queries: &Self, torus: Torus, limits: Limits<'_>, layout: Layout) -> Links {
        let (queries, is_half) = (&queries.bvh, layout == Layout::Pairs);
        let search = Search { cloud: self, queries, torus, limits, is_half };
        let tasks = search.count_all(layout.pair_bytes());

        let packets = tasks.iter().flat_map(|task| &task.packets).zip(&queries.leaves);
        let rows = packets.flat_map(|(found, leaf)| leaf.index.into_iter().zip(found.counts));
        let len = tasks.iter().fold(0, |len: usize, task| len.saturating_add(task.pairs));
        let mut links = layout.allocate(len, queries.finite, rows.take(queries.finite));
        let mut rest = Writer::new(&mut links, layout);
        let parts: Vec<_> =
            tasks.into_iter().map(|task| (rest.split_off(task.pairs), task)).collect();
        parts.into_par_iter().with_max_len(1).for_each(|(mut writer, task)| {
            let has_distances = layout.has_distances();
            dispatch!(self.simd.level, simd => search.fill(simd, &task, has_distances, &mut writer));
        });
        links
    }
}

/// Some leaves, and for each query a bit for each of their points that it finds.
#[derive(Clone, Copy, Default)]
struct Hits {
    leaves: [u32; GROUP],
    found: [u64; WIDTH],
}

/// What the queries of a packet have found.
struct Found {
    counts: [u32; WIDTH],
    /// The number of its [`Hits`], if they were kept.
    groups: Option<usize>,
}

impl Found {
    fn pairs(&self) -> usize {
        self.counts.iter().map(|&count| count as usize).sum()
    }
}

/// Consecutive packets, between the two passes.
struct Task {
    first: usize,
    pairs: usize,
    packets: Vec<Found>,
    hits: Vec<Hits>,
}

struct Search<'a> {
    cloud: &'a CpuCloud,
    queries: &'a Bvh,
    torus: Torus,
    limits: Limits<'a>,
    /// Whether the cloud searches itself, and a query finds only the points after it in the BVH.
    is_half: bool,
}

impl Search<'_> {
    fn task_len(&self) -> usize {
        let tasks = if current_threads() == 1 { 1 } else { 8 * current_threads() };
        (self.queries.leaves.len() / tasks).clamp(1, MAX_TASK_PACKETS)
    }

    fn packets(&self) -> impl IndexedParallelIterator<Item = usize> {
        (0..self.queries.leaves.len()).into_par_iter().with_max_len(self.task_len())
    }

    /// The count pass. It raises a shortage as soon as the pairs so far cannot fit.
    fn count_all(&self, pair_bytes: usize) -> Vec<Task> {
        let (task_len, total) = (self.task_len(), AtomicU64::new(0));
        let count = |first| {
            let task = self.count_task(first, task_len);
            let before = total.fetch_add(task.pairs as u64, Relaxed);
            let after = before + task.pairs as u64;
            // A look at the free memory is too slow for every task.
            let has_doubled = after.leading_zeros() < before.max(MIN_CHECKED_PAIRS).leading_zeros();
            (!has_doubled || has_room(u128::from(after) * pair_bytes as u128)).then_some(task)
        };
        let starts = (0..self.queries.leaves.len()).into_par_iter().step_by(task_len);
        starts.with_max_len(1).map(count).collect::<Option<_>>().unwrap_or_else(|| {
            let pairs = self.estimate().max(total.into_inner().into());
            let what = format_args!("about {:.1e} pairs within the radius", pairs as f64);
            Shortage::new(pairs * pair_bytes as u128, what).raise()
        })
    }

    /// The number of pairs, from a sample of the packets.
    fn estimate(&self) -> u128 {
        let packets = self.queries.leaves.len();
        let sample = (0..packets).step_by(packets.div_ceil(SAMPLED_PACKETS));
        let pairs =
            sample.clone().map(|leaf| self.search(leaf, 0, &mut Vec::new()).pairs() as u128);
        pairs.sum::<u128>() * packets as u128 / sample.len() as u128
    }

    fn count_task(&self, first: usize, len: usize) -> Task {
        let leaves = first..self.queries.leaves.len().min(first + len);
        let mut hits = Vec::with_capacity(4 * leaves.len());
        let packets: Vec<_> =
            leaves.map(|leaf| self.search(leaf, MAX_KEPT_LEAVES, &mut hits)).collect();
        require(bytes_of(&hits) + bytes_of(&packets), format_args!("the counts of the pairs"));
        Task { first, pairs: packets.iter().map(Found::pairs).sum(), packets, hits }
    }

    /// Appends a packet's hits, unless they are in more than `max_leaves`.
    #[inline(never)]
    fn search(&self, leaf: usize, max_leaves: usize, hits: &mut Vec<Hits>) -> Found {
        checkpoint();
        dispatch!(self.cloud.simd.level, simd => self.search_in(simd, leaf, max_leaves, hits))
    }

    #[inline(always)]
    fn search_in<S: Simd>(
        &self,
        simd: S,
        leaf: usize,
        max_leaves: usize,
        hits: &mut Vec<Hits>,
    ) -> Found {
        let bvh = &self.cloud.bvh;
        let limits_sq = match self.limits {
            Limits::Same(limit_sq) => [limit_sq; WIDTH],
            Limits::Each(all) => self.queries.leaves[leaf]
                .index
                .map(|row| all.get(row as usize).copied().unwrap_or(0.0)),
        };
        let all_limits_sq = block(simd, &limits_sq);
        let greatest = all_limits_sq[0].max(all_limits_sq[1]).reduce_max();
        let packet = Packet::new(simd, self.queries, leaf, self.torus, greatest);
        let (mut counts, mut group, mut leaves) = ([0; WIDTH], Hits::default(), 0usize);
        let start = hits.len();
        packet.traverse(
            bvh,
            self.is_half.then_some(leaf),
            #[inline(always)]
            |child| {
                let mut cutting = child.queries & within(child.near_sq, all_limits_sq);
                if leaves >= max_leaves && !child.is_own {
                    let whole = cutting & within(child.far_sq, all_limits_sq);
                    for query in set_bits(whole) {
                        counts[query % WIDTH] += bvh.points_in(child.level, child.number) as u32;
                    }
                    cutting &= !whole;
                }
                if child.level > 0 || cutting == 0 {
                    return cutting;
                }
                let (points, shift) = (&bvh.leaves[child.number], leaves % GROUP * WIDTH);
                let mut any = 0;
                for query in set_bits(cutting).map(|query| query % WIDTH) {
                    let limit_sq = [f64x8::splat(simd, limits_sq[query]); 2];
                    let later = if child.is_own { !1 << query } else { u32::MAX };
                    let found = within(packet.squares(query, points), limit_sq) & later;
                    counts[query] += found.count_ones();
                    group.found[query] |= u64::from(found) << shift;
                    any |= found;
                }
                group.leaves[leaves % GROUP] = child.number as u32;
                leaves += usize::from(any != 0);
                if any != 0 && leaves.is_multiple_of(GROUP) && leaves < max_leaves {
                    hits.push(std::mem::take(&mut group));
                }
                0
            },
        );
        if leaves >= max_leaves {
            hits.truncate(start);
            return Found { counts, groups: None };
        }
        if !leaves.is_multiple_of(GROUP) {
            hits.push(group);
        }
        Found { counts, groups: Some(hits.len() - start) }
    }

    #[inline(always)]
    fn fill<S: Simd>(&self, simd: S, task: &Task, has_distances: bool, writer: &mut Writer<'_>) {
        let room = task.packets.iter().map(Found::pairs).max().unwrap_or(0).next_multiple_of(8);
        let mut points = large_zeroed::<u32>(room);
        let mut distances = large_zeroed::<f64>(if has_distances { room } else { 0 });
        let (torus, is_open) = (self.torus, self.torus == Torus::OPEN);
        let (mut kept, mut again) = (&task.hits[..], Vec::new());
        for (leaf, found) in (task.first..).zip(&task.packets) {
            checkpoint();
            let hits = match found.groups.and_then(|groups| kept.split_off(..groups)) {
                Some(hits) => hits,
                None => {
                    again.clear();
                    self.search(leaf, usize::MAX, &mut again);
                    &again
                }
            };
            let (queries, all) = (&self.queries.leaves[leaf], &self.cloud.bvh.leaves[..]);
            let mut len = 0;
            for query in 0..WIDTH {
                let at = queries.point(query);
                for hits in hits {
                    let mut bits = hits.found[query];
                    while bits != 0 {
                        let bit = bits.trailing_zeros() as usize;
                        let leaf = &all[hits.leaves[bit / WIDTH % GROUP] as usize];
                        points[len] = leaf.index[bit % WIDTH];
                        if let Some(square) = distances.get_mut(len) {
                            *square = match is_open {
                                true => distance_sq(at, leaf.point(bit % WIDTH)),
                                false => torus.distance_sq(at, leaf.point(bit % WIDTH)),
                            };
                        }
                        (bits, len) = (bits & (bits - 1), len + 1);
                    }
                }
            }
            for some in distances.chunks_exact_mut(8).take(len.div_ceil(8)) {
                f64x8::from_slice(simd, some).sqrt().store_slice(some);
            }
            let mut start = 0;
            for (&query, count) in queries.index.iter().zip(found.counts) {
                let row = start..start + count as usize;
                start = row.end;
                writer.push_row(
                    query,
                    &points[row.clone()],
                    distances.get(row).unwrap_or_default(),
                );
            }
        }
    }
}
