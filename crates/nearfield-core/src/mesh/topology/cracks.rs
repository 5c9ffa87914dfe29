//! Crack detection: pairs each boundary edge with its mate, which lies along it across a crack.
//!
//! Edges with the same two ends, but for a gap, meet in a hash grid. The few that are left, as at
//! T-junctions, search a BVH. Every tolerance is a share of the size of the faces.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use super::{NONE, Topology, segment};
use crate::bvh::boxes::BoxBvh;
use crate::bvh::order::radix::{distribute, entry};
use crate::geometry::{Bounds, Triangle, Vec3};
use crate::mesh::peaks;
use crate::runtime::prelude::*;

/// The widest crack, as a share of the length of its edges.
const MAX_GAP: f64 = 0.05;
/// At the short edge of a long face it may be this share of the face's length instead.
const MAX_GAP_AT_TIP: f64 = 0.02;
/// A crack is at most this share of the width of the wider face, so that a slot is none.
const MAX_GAP_OF_WIDTH: f64 = 0.25;
/// A gap below this share of an edge's length is a crack whatever the faces are like.
const HAIRLINE: f64 = 1e-5;
/// If the faces' orientations disagree, a gap counts this many times, once [`ROUNDING`] of the
/// length is added.
const DISAGREEMENT: f64 = 4.0;
const ROUNDING: f64 = 1e-9;
/// The most edges that one is compared with: in its cell, and in the BVH.
const NEIGHBORS_IN_CELL: usize = 24;
const MAX_CANDIDATES: usize = 256;
/// The edges of one task.
const TASK_EDGES: usize = 4096;
const CELL_SHIFT: f64 = (1u64 << 36) as f64;
const NO_MATCH: u64 = u64::MAX;

/// One side of a possible crack.
#[derive(Clone, Copy)]
struct CrackSide<'a> {
    half_edge: u32,
    /// In the direction in which the face, once turned, runs along it.
    ends: [Vec3; 2],
    length: f64,
    triangle: &'a Triangle,
    turned: bool,
}

impl<'a> CrackSide<'a> {
    #[inline(always)]
    fn new(triangles: &'a [Triangle], topology: &Topology, half_edge: u32) -> Self {
        let ([a, b], face) = (segment(triangles, half_edge), half_edge as usize / 3);
        let turned = !topology.is_consistent && topology.turned[face];
        let ends = if turned { [b, a] } else { [a, b] };
        Self { half_edge, ends, length: (b - a).length(), triangle: &triangles[face], turned }
    }

    #[inline(always)]
    fn middle(&self) -> Vec3 {
        (self.ends[0] + self.ends[1]) * 0.5
    }

    #[inline(always)]
    fn along(&self) -> Vec3 {
        self.ends[1] - self.ends[0]
    }

    /// How far the face reaches from the edge.
    fn width(&self) -> f64 {
        2.0 * self.triangle.area() / self.length
    }

    /// Whether the faces could be neighbors on one surface, with this `gap` across their edges.
    #[inline(always)]
    fn continues(&self, other: &Self, gap: f64) -> bool {
        let agrees = self.along().dot(other.along()) < 0.0;
        let same_way = agrees == (self.turned == other.turned);
        let normal = if same_way { other.triangle.normal } else { -other.triangle.normal };
        // About the angle of the wedge that the faces form, where that is small.
        let opening = (self.triangle.normal + normal).length();
        if self.half_edge / 3 == other.half_edge / 3 || (!agrees && opening < 0.02) {
            return false;
        }
        gap <= HAIRLINE * self.length.max(other.length) || {
            let (own, others) = (self.width(), other.width());
            gap <= MAX_GAP_OF_WIDTH
                * if opening < 0.5 { opening * own.min(others) } else { own.max(others) }
        }
    }

    /// The distance of a point from this edge's line.
    #[inline(always)]
    fn distance_from_line(&self, point: Vec3) -> f64 {
        (self.along() / self.length).cross(point - self.ends[0]).length()
    }

    /// A key that sorts matches by their gap.
    #[inline(always)]
    fn rank(&self, other: &Self, gap: f64) -> u64 {
        let (disagrees, share) = (self.along().dot(other.along()) >= 0.0, gap / self.length);
        let share = if disagrees { DISAGREEMENT * (share + ROUNDING) } else { share };
        entry((share as f32).to_bits(), other.half_edge)
    }

    /// The larger gap between the ends of two edges, if they are the two sides of a crack.
    #[inline(always)]
    fn gap_between_ends(&self, other: &Self) -> Option<f64> {
        let ([a, b], [c, d]) = (self.ends, other.ends);
        let widest = MAX_GAP * self.length.min(other.length);
        if (self.middle() - other.middle()).length_sq() > widest * widest {
            return None;
        }
        let farther = |p: Vec3, q: Vec3| p.length_sq().max(q.length_sq());
        let gap = farther(a - d, b - c).min(farther(a - c, b - d)).sqrt();
        (gap <= widest && self.continues(other, other.distance_from_line(self.middle())))
            .then_some(gap)
    }

    /// The gap to an edge that passes the middle of this one, if that is a crack.
    fn gap_at_middle(&self, other: &Self) -> Option<f64> {
        let along = other.along() / other.length;
        let middle = self.middle();
        let is_beside = (0.0..=other.length).contains(&along.dot(middle - other.ends[0]));
        if !is_beside || along.dot(self.along()).abs() < 0.95 * self.length {
            return None;
        }
        let gap = other.distance_from_line(middle);
        let length = self.length.max(other.length);
        let widest = (MAX_GAP * length).max(MAX_GAP_AT_TIP * self.width().max(other.width()));
        (gap <= widest && self.continues(other, gap)).then_some(gap)
    }

    /// The keys of the cells that an edge with the same ends must share one of.
    #[inline(always)]
    fn cells(&self, origin: Vec3, found: &mut impl FnMut(u32)) {
        // The factor keeps round lengths away from the borders between levels.
        let level = |length: f64| (length * 1.37).to_bits() >> 52;
        let (reach, middle) = (0.5 * MAX_GAP * self.length, self.middle() - origin);
        for level in level(self.length * (1.0 - MAX_GAP))..level(self.length * (1.0 + MAX_GAP)) + 1
        {
            let per_cell = f64::from_bits((2046 - level) << 52);
            let [xs, ys, zs] = middle.to_array().map(|at| {
                // The shift lets the cast round down, and keeps round positions off the borders.
                let cell = |at: f64| (at * per_cell + (CELL_SHIFT + 0.37)) as i64;
                cell(at - reach)..cell(at + reach).saturating_add(1)
            });
            for x in xs {
                for y in ys.clone() {
                    zs.clone().for_each(|z| found(cell_key(level, [x, y, z])));
                }
            }
        }
    }
}

/// A hash of a block of cells, and then the cell's place in it. Sorted keys keep each block
/// together, whose faces are then read from memory once.
#[inline(always)]
fn cell_key(level: u64, cell: [i64; 3]) -> u32 {
    let mix = |hash: u64, at: i64| {
        (hash ^ (at >> 3) as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15).rotate_left(32)
    };
    let block = cell.into_iter().fold(level << 40, mix) as u32;
    cell.into_iter().fold(block >> 9, |key, at| key << 3 | (at & 7) as u32)
}

/// The gap between two mates over the width of the narrower face. It is about 1 if they were matched
/// across a needle or a thin wall.
pub fn relative_gap(triangles: &[Triangle], topology: &Topology, edges: [u32; 2]) -> f64 {
    let [own, mate] = edges.map(|half_edge| CrackSide::new(triangles, topology, half_edge));
    mate.distance_from_line(own.middle()) / own.width().min(mate.width()).max(f64::MIN_POSITIVE)
}

/// For each half-edge the boundary edge that lies along it, or [`NONE`]. It is empty if none does.
/// Where several do, as at a T-junction, it is the one at its middle.
pub fn find_mates(triangles: &[Triangle], topology: &Topology) -> Vec<u32> {
    if topology.free.is_empty() {
        return Vec::new();
    }
    peaks::SEAMS.require_with(triangles.len(), peaks::FREE_EDGE * topology.free.len());
    let side = |half_edge: u32| CrackSide::new(triangles, topology, half_edge);
    let half_edges = (0..3 * triangles.len()).into_par_iter();
    let best = collect_large(half_edges.map(|_| AtomicU64::new(NO_MATCH)));
    match_ends(triangles, topology, &best);

    // An edge beside a needle also matches the needle's far side, which has a much better mate.
    let share = |rank: u64| f64::from(f32::from_bits((rank >> 32) as u32));
    let settled = |(half_edge, rank): (usize, &AtomicU64)| {
        let rank = rank.load(Relaxed);
        let theirs = best.get(rank as u32 as usize).map(|rank| rank.load(Relaxed));
        let is_fair = |theirs: u64| {
            theirs as u32 as usize == half_edge || share(rank) <= 4.0 * share(theirs) + ROUNDING
        };
        if theirs.is_some_and(is_fair) { rank as u32 } else { NONE }
    };
    let mut mates = collect_large(best.par_iter().enumerate().with_checkpoints().map(settled));
    drop(best);

    let left = topology.free.par_iter().filter(|&&half_edge| mates[half_edge as usize] == NONE);
    let boxes = left.map(|&half_edge| (Bounds::around(segment(triangles, half_edge)), half_edge));
    let bvh = BoxBvh::new(boxes.collect());
    let search = |&(_, half_edge): &(Bounds, u32)| {
        let own = side(half_edge);
        let mut best = NO_MATCH;
        let mut candidates = 0;
        let middle = Bounds::around([own.middle()]);
        let reach = (MAX_GAP_OF_WIDTH * own.length).max(MAX_GAP_AT_TIP * own.width());
        bvh.descend(&mut |bounds, items| {
            let is_near = bounds.gap_sq(middle) <= reach * reach && candidates < MAX_CANDIDATES;
            if is_near && items.len() == 1 && bvh.items[items.start].1 / 3 != half_edge / 3 {
                let other = side(bvh.items[items.start].1);
                let rank = own.gap_at_middle(&other).map(|gap| own.rank(&other, gap));
                best = best.min(rank.unwrap_or(NO_MATCH));
                candidates += 1;
            }
            is_near
        });
        (best != NO_MATCH).then_some((half_edge, best as u32))
    };
    let found: Vec<_> = bvh.items.par_iter().with_checkpoints().filter_map(search).collect();
    if found.is_empty() && bvh.items.len() == topology.free.len() {
        return Vec::new();
    }
    found.iter().for_each(|&(half_edge, mate)| mates[half_edge as usize] = mate);
    for (half_edge, mate) in found {
        // The middle of the longer edge may face the gap between two shorter ones.
        if mates[mate as usize] == NONE && 4.0 * side(half_edge).length >= side(mate).length {
            mates[mate as usize] = half_edge;
        }
    }
    mates
}

/// Lowers the rank in `best` for each two edges whose ends nearly meet.
fn match_ends(triangles: &[Triangle], topology: &Topology, best: &[AtomicU64]) {
    let side = |half_edge: u32| CrackSide::new(triangles, topology, half_edge);
    let origin = segment(triangles, topology.free.iter().copied().min().unwrap_or(0))[0];
    let list = |edges: &[u32]| {
        let mut lists = [(); 2].map(|()| Vec::with_capacity(edges.len() * 3 / 2));
        for &half_edge in edges {
            side(half_edge).cells(origin, &mut |cell| {
                lists[0].push(cell);
                lists[1].push(half_edge);
            });
        }
        <(_, _)>::from(lists)
    };
    let (cells, edges): (Vec<_>, Vec<_>) =
        topology.free.par_chunks(TASK_EDGES).with_checkpoints().map(list).unzip();
    let (cells, edges) = join(|| concat_large(&cells), || concat_large(&edges));
    let bits = (cells.len() / 512).max(2).ilog2().min(14);
    let (mut entries, sizes) = distribute(&cells, |at| edges[at], 32 - bits, 1 << bits);
    let mut rest = &mut entries[..];
    let buckets: Vec<_> =
        sizes.iter().filter_map(|&size| rest.split_off_mut(..size as usize)).collect();

    buckets.into_par_iter().for_each_init(
        <(Vec<_>, Vec<_>)>::default,
        |(sides, offers), bucket| {
            checkpoint();
            bucket.sort_unstable();
            let mut done = 0;
            for cell in bucket.chunk_by(|a, b| a >> 32 == b >> 32) {
                for &later in bucket.iter().skip(done + 16).take(cell.len()) {
                    prefetch(&triangles[later as u32 as usize / 3]);
                    prefetch(&best[later as u32 as usize]);
                }
                done += cell.len();
                if cell.len() == 1 {
                    continue;
                }
                sides.clear();
                sides.extend(cell.iter().map(|&entry| side(entry as u32)));
                if sides.len() > NEIGHBORS_IN_CELL {
                    // The edges of a fan crowd a cell. Along its longest side, mates are near each other.
                    let spread = Bounds::around(sides.iter().map(CrackSide::middle)).size();
                    let along =
                        |side: &CrackSide<'_>| side.middle().to_array()[spread.major_axis()];
                    sides.sort_by(|a, b| along(a).total_cmp(&along(b)));
                }
                for (at, own) in sides.iter().enumerate() {
                    for other in sides[at + 1..].iter().take(NEIGHBORS_IN_CELL) {
                        if let Some(gap) = own.gap_between_ends(other) {
                            offers.extend(
                                [(own, other), (other, own)]
                                    .map(|(a, b)| (a.half_edge, a.rank(b, gap))),
                            );
                        }
                    }
                }
            }
            // An atomic update waits for all earlier loads, so these come last.
            for (half_edge, rank) in offers.drain(..) {
                if rank < best[half_edge as usize].load(Relaxed) {
                    best[half_edge as usize].fetch_min(rank, Relaxed);
                }
            }
        },
    );
}
