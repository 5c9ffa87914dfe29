//! Adjacency: the half-edges of each vertex, and of each edge, gathered at its lower vertex.

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use fearless_simd::prelude::*;
use fearless_simd::u32x8;

use super::{Corners, NONE, previous};
use crate::bvh::order::radix::{distribute, entry};
use crate::cpu::{SimdLevel, set_bits};
use crate::runtime::prelude::*;

/// The vertices of one task.
const TASK_VERTICES: usize = 1024;
/// The most corners of a vertex whose edges are matched without sorting.
const SMALL_STAR: usize = 8;

/// Some edges of a mesh, each as the list of its half-edges.
pub struct Edges {
    uses: Vec<u32>,
    /// Empty if each edge has one half-edge.
    starts: Vec<u32>,
}

/// The edges of some vertices.
#[derive(Default)]
struct Part {
    uses: Vec<u32>,
    lengths: Vec<u32>,
    /// The half-edges of one vertex, each with its other end.
    waiting: Vec<u64>,
}

impl Part {
    /// Adds the edges of a star to higher vertices, but for the plain ones, if those go to `across`.
    fn add(&mut self, corners: &Corners, star: &[u32], across: Option<&[AtomicU32]>) {
        // Each vertex of a soup has one face, whose two edges there are unshared.
        if let [leaving] = *star
            && !corners.is_collapsed(leaving as usize / 3)
        {
            let ((vertex, ahead), behind) =
                (corners.ends(leaving), corners.ends(previous(leaving)).0);
            for (other, half_edge) in [(ahead, leaving), (behind, previous(leaving))] {
                if other > vertex {
                    self.uses.push(half_edge);
                    self.lengths.push(1);
                }
            }
            return;
        }
        for half_edge in star.iter().flat_map(|&leaving| [leaving, previous(leaving)]) {
            let (vertex, (from, to)) = (corners.ends(star[0]).0, corners.ends(half_edge));
            self.waiting.extend((from.max(to) > vertex).then(|| entry(from.max(to), half_edge)));
        }
        self.waiting.sort_unstable();
        for edge in self.waiting.chunk_by(|a, b| a >> 32 == b >> 32) {
            match (across, edge) {
                (Some(across), &[a, b]) if is_plain(corners, a as u32, b as u32) => {
                    join(across, a as u32, b as u32);
                }
                _ => {
                    self.uses.extend(edge.iter().map(|&entry| entry as u32));
                    self.lengths.push(edge.len() as u32);
                }
            }
        }
        self.waiting.clear();
    }
}

/// Whether the only two half-edges of an edge make it a plain one.
fn is_plain(corners: &Corners, a: u32, b: u32) -> bool {
    corners.ascends(a) != corners.ascends(b) && a / 3 != b / 3
}

#[inline(always)]
fn join(across: &[AtomicU32], a: u32, b: u32) {
    across[a as usize].store(b, Relaxed);
    across[b as usize].store(a, Relaxed);
}

/// Joins the edges from a vertex to higher ones if they are few and all plain, and says whether so.
#[inline(always)]
fn join_small_star<S: Simd>(
    simd: S,
    corners: &Corners,
    star: &[u32],
    across: &[AtomicU32],
) -> bool {
    if star.len() > SMALL_STAR || star.len() == 1 {
        return false;
    }
    // Spare lanes repeat the last corner, so that the number of corners takes no branch.
    let (mut ahead, mut behind, vertex) =
        ([0; SMALL_STAR], [0; SMALL_STAR], corners.ends(star[0]).0);
    for lane in 0..SMALL_STAR {
        let leaving = star[lane.min(star.len() - 1)];
        ahead[lane] = corners.ends(leaving).1;
        behind[lane] = corners.0.as_flattened()[previous(leaving) as usize];
    }
    let (to, from) = (u32x8::load_array(simd, ahead), u32x8::load_array(simd, behind));
    let used = |lanes: u64| lanes as u32 & !(u32::MAX << star.len());
    let (leaving, mut arriving) =
        (used(to.simd_gt(vertex).to_bitmask()), used(from.simd_gt(vertex).to_bitmask()));
    let mut partners = [0; SMALL_STAR];
    let collapsed = used((to.simd_eq(from) | to.simd_eq(vertex)).to_bitmask());
    if collapsed != 0 || leaving.count_ones() != arriving.count_ones() {
        return false;
    }
    // The edges are plain if each that leaves meets one that arrives, and together they meet all.
    let mut are_single = true;
    for lane in set_bits(leaving).map(|lane| lane % SMALL_STAR) {
        let met = used(from.simd_eq(ahead[lane]).to_bitmask());
        (arriving, partners[lane]) = (arriving & !met, met.trailing_zeros());
        are_single &= met.is_power_of_two();
    }
    if are_single && arriving == 0 {
        for lane in set_bits(leaving).map(|lane| lane % SMALL_STAR) {
            join(across, star[lane], previous(star[partners[lane] as usize]));
        }
    }
    are_single && arriving == 0
}

impl Edges {
    /// The half-edges of all these edges.
    pub fn half_edges(&self) -> &[u32] {
        &self.uses
    }

    /// All the edges.
    pub fn all(corners: &Corners, stars: &Stars) -> Self {
        Self::gather(corners, stars, None)
    }

    /// The odd edges, and for each half-edge its partner on a plain one, or else [`NONE`]. A plain
    /// edge has just two faces, which run along it in opposite directions. Those are always proper.
    pub fn odd(corners: &Corners, stars: &Stars) -> (Self, Vec<u32>) {
        let half_edges = (0..3 * corners.0.len()).into_par_iter().with_min_len(16 * TASK_VERTICES);
        let across = collect_large(half_edges.map(|_| AtomicU32::new(NONE)));
        let odd = Self::gather(corners, stars, Some(&across));
        (odd, across.into_iter().map(AtomicU32::into_inner).collect())
    }

    fn gather(corners: &Corners, stars: &Stars, across: Option<&[AtomicU32]>) -> Self {
        let count = stars.vertex_count();
        let level = SimdLevel::for_building();
        let part = |first: usize| {
            checkpoint();
            let mut part = Part::default();
            dispatch!(level, simd => for vertex in first..count.min(first + TASK_VERTICES) {
                for &corner in stars.ahead_of(vertex) {
                    prefetch_line(corners.0.as_ptr().cast::<u32>().wrapping_add(corner as usize));
                }
                let star = stars.of(vertex);
                match across {
                    Some(across) if join_small_star(simd, corners, star, across) => {}
                    _ => part.add(corners, star, across),
                }
            });
            part
        };
        let parts: Vec<Part> =
            (0..count).into_par_iter().step_by(TASK_VERTICES).map(part).collect();
        let total = |len: fn(&Part) -> usize| parts.iter().map(len).sum::<usize>();
        let (uses, count) = (total(|part| part.uses.len()), total(|part| part.lengths.len()));
        let mut edges = Self { uses: large_vec(uses), starts: Vec::new() };
        if count < uses {
            edges.starts.reserve_exact(count + 1);
            let lengths = parts.iter().flat_map(|part| &part.lengths);
            let mut end = 0;
            edges
                .starts
                .extend([&0].into_iter().chain(lengths).map(|length| (end += length, end).1));
        }
        parts.iter().for_each(|part| edges.uses.extend(&part.uses));
        edges
    }

    pub fn memory_bytes(&self) -> usize {
        bytes_of(&self.uses) + bytes_of(&self.starts)
    }

    /// Each edge's half-edges, in ascending order.
    pub fn iter(&self) -> impl Iterator<Item = &[u32]> {
        let count = self.starts.len().checked_sub(1).unwrap_or(self.uses.len());
        (0..count as u32).inspect(|_| checkpoint()).map(|edge| self.uses(edge))
    }

    /// The half-edges of the edge at this place in [`Edges::iter`].
    pub fn uses(&self, edge: u32) -> &[u32] {
        let start = |edge: u32| *self.starts.get(edge as usize).unwrap_or(&edge) as usize;
        &self.uses[start(edge)..start(edge + 1)]
    }
}

/// For each vertex the half-edges that leave it, in ascending order, in CSR form.
pub struct Stars {
    half_edges: Vec<u32>,
    /// Where each vertex's list ends.
    ends: Vec<u32>,
}

impl Stars {
    /// A counting sort of the corners: first into ranges of vertices that fit in a cache, and then
    /// within each range.
    pub fn new(corners: &Corners, vertex_count: usize) -> Self {
        let shift = vertex_count.ilog2().saturating_sub(10).max(10);
        let range = 1 << shift;
        let vertices = corners.0.as_flattened();
        let (entries, sizes) =
            distribute(vertices, |at| at as u32, shift, vertex_count.div_ceil(range));

        let (mut half_edges, mut ends) = (large_zeroed(entries.len()), large_zeroed(vertex_count));
        let mut rest = &mut half_edges[..];
        let mut end = 0;
        let parts: Vec<_> = (sizes.iter().map(|&size| size as usize))
            .filter_map(|size| {
                end += size;
                Some((end - size, rest.split_off_mut(..size)?))
            })
            .collect();
        ends.par_chunks_mut(range).zip(parts).for_each(|(ends, (first, half_edges))| {
            checkpoint();
            let entries = &entries[first..][..half_edges.len()];
            let vertex = |entry: u64| (entry >> 32) as usize & (range - 1);
            entries.iter().for_each(|&entry| ends[vertex(entry)] += 1);
            let begin = |start: u32, count: &mut u32| start + std::mem::replace(count, start);
            ends.iter_mut().fold(first as u32, begin);
            for &entry in entries {
                let end = &mut ends[vertex(entry)];
                half_edges[*end as usize - first] = entry as u32;
                *end += 1;
            }
        });
        Self { half_edges, ends }
    }

    pub fn memory_bytes(&self) -> usize {
        bytes_of(&self.half_edges) + bytes_of(&self.ends)
    }

    pub fn vertex_count(&self) -> usize {
        self.ends.len()
    }

    /// About a vertex's worth of half-edges to prefetch, for a loop over the vertices.
    #[inline(always)]
    pub fn ahead_of(&self, vertex: usize) -> &[u32] {
        let later = self.half_edges.get(self.ends[vertex] as usize + 32..);
        later.and_then(<[u32]>::first_chunk::<6>).map_or(&[], |some| some)
    }

    #[inline(always)]
    pub fn of(&self, vertex: usize) -> &[u32] {
        let start = self.ends.get(vertex.wrapping_sub(1)).map_or(0, |&end| end as usize);
        &self.half_edges[start..self.ends[vertex] as usize]
    }
}
