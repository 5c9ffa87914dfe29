//! The boundary of weighted faces: the edges that they run along more often one way than the other.

use bytemuck::{Pod, Zeroable};

use super::{Corners, Kind, NONE, Stitched, Topology};
use crate::geometry::Vec3;
use crate::mesh::peaks;
use crate::runtime::prelude::*;

/// The half-edges of one task.
const TASK_EDGES: usize = 1 << 14;
/// The edges at a vertex among which a loop looks for its sharpest turn.
const TURNS_TRIED: usize = 8;

/// What a face adds to a winding number.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Pod, Zeroable)]
#[repr(C)]
pub struct Weight {
    /// How often it counts: negative if the other way round, and zero for a later copy.
    pub count: i32,
    /// The faces of a group have a winding number of their own.
    pub group: u32,
}

impl Weight {
    /// How often the face counts for a group.
    #[inline(always)]
    pub fn count_in(self, group: u32) -> i32 {
        if self.group == group { self.count } else { 0 }
    }
}

/// A half-edge, and in the last bit whether it is reversed.
#[derive(Clone, Copy)]
pub struct Edge(u32);

impl Edge {
    pub fn along(half_edge: u32) -> Self {
        Self(half_edge << 1)
    }

    pub fn half_edge(self) -> u32 {
        self.0 >> 1
    }

    pub fn face(self) -> usize {
        self.half_edge() as usize / 3
    }

    pub fn reversed(self) -> Self {
        Self(self.0 ^ 1)
    }

    /// The vertices that it leads from and to.
    #[inline(always)]
    pub fn ends(self, corners: &Corners) -> (u32, u32) {
        let (from, to) = corners.ends(self.half_edge());
        if self.0 & 1 == 0 { (from, to) } else { (to, from) }
    }

    /// The corner that it leads from.
    #[inline(always)]
    pub fn start(self) -> usize {
        3 * self.face() + (self.half_edge() + (self.0 & 1)) as usize % 3
    }
}

impl Topology {
    /// The boundary of each group, one group after the other. An edge is listed as often as it is
    /// unbalanced.
    pub fn boundary(&self, weights: &[Weight]) -> Vec<Edge> {
        unbalanced(self, &self.corners, weights, |half_edge| self.is_free(half_edge), |_| NONE)
    }
}

impl Stitched<'_> {
    /// As [`Topology::boundary`], once the vertices on the two sides of each crack are one.
    pub fn boundary(&self, weights: &[Weight]) -> Vec<Edge> {
        if self.seams.is_empty() {
            return self.topology.boundary(weights);
        }
        let mutual = |half_edge: u32| match self.seams.mate(half_edge) {
            mate if self.seams.mate(mate) == half_edge => mate,
            _ => NONE,
        };
        unbalanced(self.topology, self.corners(), weights, |_| false, mutual)
    }
}

/// The boundary edges. Most half-edges cancel on a plain edge or with their `mate`, or are known to
/// be unshared. The rest are matched by sorting.
fn unbalanced(
    topology: &Topology,
    corners: &Corners,
    weights: &[Weight],
    is_unshared: impl Fn(u32) -> bool + Sync,
    mate: impl Fn(u32) -> u32 + Sync,
) -> Vec<Edge> {
    peaks::BOUNDARY.require_for(topology);
    let weight = |half_edge: u32| weights[half_edge as usize / 3];
    let is_left = |half_edge: u32| {
        let own = weight(half_edge);
        let (from, to) = corners.ends(half_edge);
        let other = mate(half_edge);
        let cancels = other != NONE && {
            let (ends, count) = (corners.ends(other), weight(other).count_in(own.group));
            (ends == (to, from) && count == own.count)
                || (ends == (from, to) && count == -own.count)
        };
        own.count != 0 && from != to && !cancels
    };
    let is_like_its_shell = |(own, &first): (&Weight, &u32)| {
        weights.get(first as usize).is_none_or(|first| first == own)
    };
    let faces = weights.par_iter().zip(&topology.shells.label).with_min_len(TASK_EDGES);
    let only_odd_edges =
        topology.odd.half_edges().len() < weights.len() / 4 && faces.all(is_like_its_shell);
    let (shared, mut unshared): (Vec<u32>, Vec<u32>) = if only_odd_edges {
        let left = topology.odd.half_edges().iter().filter(|&&own| is_left(own));
        left.partition(|&&own| !is_unshared(own))
    } else {
        let tasks =
            topology.kinds.par_chunks(TASK_EDGES).zip(topology.across.par_chunks(TASK_EDGES));
        let parts = tasks.enumerate().with_checkpoints().map(|(task, (kinds, across))| {
            let mut left = [Vec::new(), Vec::new()];
            for ((&kind, &partner), own) in
                kinds.iter().zip(across).zip((task * TASK_EDGES) as u32..)
            {
                let is_plain = kind == Kind::Plain && partner != NONE;
                if !(is_plain && weight(own) == weight(partner)) && is_left(own) {
                    left[usize::from(is_unshared(own))].push(own);
                }
            }
            left
        });
        let (shared, unshared): (Vec<_>, Vec<_>) = parts.map(<(_, _)>::from).unzip();
        (concat_large(&shared), concat_large(&unshared))
    };

    // The order decides how a winding number rounds, so it is one that a GPU can give too.
    unshared.par_sort_unstable();
    let mut edges = large_vec(unshared.len() + shared.len());
    let mut add = |half_edge: u32, count: i32| {
        let edge = Edge(half_edge << 1 | u32::from(count < 0));
        edges.extend(std::iter::repeat_n(edge, count.unsigned_abs() as usize));
    };
    unshared.into_iter().for_each(|half_edge| add(half_edge, weight(half_edge).count));
    let keyed = shared.into_par_iter().map(|half_edge| {
        let (from, to) = corners.ends(half_edge);
        ([from.min(to), from.max(to), weight(half_edge).group], half_edge)
    });
    let mut keyed: Vec<_> = keyed.collect();
    keyed.par_sort_unstable();
    for uses in keyed.chunk_by(|a, b| a.0 == b.0) {
        let first = uses[0].1;
        let along_first = |&(_, half_edge): &(_, u32)| {
            let count = weight(half_edge).count;
            if corners.ascends(half_edge) == corners.ascends(first) { count } else { -count }
        };
        add(first, uses.iter().map(along_first).sum());
    }
    let group = |edge: &Edge| weights[edge.face()].group;
    if !edges.is_sorted_by_key(group) {
        edges.par_sort_by_key(group);
    }
    edges
}

/// A boundary, cut into loops that pass no vertex twice. Those of a group are consecutive.
pub struct Loops {
    edges: Vec<Edge>,
    starts: Vec<usize>,
}

impl Loops {
    /// Where loops meet, each takes the sharpest turn, which keeps to one hole or one crack.
    pub fn new(
        boundary: &[Edge],
        weights: &[Weight],
        corners: &Corners,
        position: impl Fn(usize) -> Vec3,
    ) -> Self {
        let mut loops = Self { edges: large_vec(boundary.len()), starts: vec![0] };
        let vertex_count = boundary.iter().map(|edge| edge.ends(corners).0 as usize + 1).max();
        // For each vertex the unused edges that leave it, as a linked list, and its place in the path.
        let mut first = large_filled(NONE, vertex_count.unwrap_or(0));
        let mut place = first.clone();
        let mut next = large_filled(NONE, boundary.len());
        let mut path = Vec::<Edge>::new();
        let mut done = 0;
        let direction = |edge: Edge| {
            (position(edge.reversed().start()) - position(edge.start())).unit_or_zero()
        };
        for group in boundary.chunk_by(|a, b| weights[a.face()].group == weights[b.face()].group) {
            for (at, edge) in group.iter().enumerate().rev() {
                let head = &mut first[edge.ends(corners).0 as usize];
                next[done + at] = std::mem::replace(head, (done + at) as u32);
            }
            done += group.len();
            for edge in group {
                let mut vertex = edge.ends(corners).0 as usize;
                while first[vertex] != NONE {
                    checkpoint();
                    let (mut before, mut chosen) = (NONE, first[vertex]);
                    if let Some(&last) = path.last().filter(|_| next[chosen as usize] != NONE) {
                        let follow = |&(_, at): &(u32, u32)| {
                            Some((at, next[at as usize])).filter(|pair| pair.1 != NONE)
                        };
                        let arriving = direction(last);
                        let ahead = |at: u32| direction(boundary[at as usize]).dot(arriving);
                        let choices = std::iter::successors(Some((before, chosen)), follow);
                        (before, chosen) = (choices.take(TURNS_TRIED))
                            .min_by(|a, b| ahead(a.1).total_cmp(&ahead(b.1)))
                            .unwrap_or((before, chosen));
                    }
                    let after = next[chosen as usize];
                    *next.get_mut(before as usize).unwrap_or(&mut first[vertex]) = after;
                    place[vertex] = path.len() as u32;
                    path.push(boundary[chosen as usize]);
                    vertex = boundary[chosen as usize].ends(corners).1 as usize;
                    if place[vertex] != NONE {
                        for edge in path.drain(place[vertex] as usize..) {
                            place[edge.ends(corners).0 as usize] = NONE;
                            loops.edges.push(edge);
                        }
                        loops.starts.push(loops.edges.len());
                    }
                }
            }
        }
        loops
    }

    pub fn get(&self, number: usize) -> &[Edge] {
        &self.edges[self.starts[number]..self.starts[number + 1]]
    }

    pub fn iter(&self) -> impl Iterator<Item = &[Edge]> {
        self.starts.windows(2).map(|range| &self.edges[range[0]..range[1]])
    }
}
