//! Stitches cracks and T-junctions. Only signs use the stitched mesh.

use std::sync::OnceLock;

use super::cracks::{find_mates, relative_gap};
use super::{Corners, Edge, Loops, NONE, Stars, Topology, UnionFind, Weight, segment};
use crate::geometry::{Triangle, Vec3};
use crate::mesh::surface::lazily;
use crate::runtime::prelude::*;

/// An end of an edge merges with its mate's if they are nearer than this share of the shorter edge.
const SAME_END: f64 = 0.25;
/// Faces are turned to suit those across a crack only if it is this share of their boundary.
const MIN_SEAM_SHARE: f64 = 0.3;
/// Faces that agree across a crack are joined at once if its [`relative_gap`] is below this.
const MAX_SURE_GAP: f64 = 0.1;

/// What joins the faces across cracks. An edge's mate is the boundary edge on the other side.
#[derive(Default)]
pub struct Seams {
    /// See [`find_mates`]. All the fields are empty if this is.
    mates: Vec<u32>,
    /// The faces' corners, with one number for the vertices that only a crack keeps apart.
    corners: Option<Corners>,
    /// The mean position of the vertices of each such number.
    positions: Vec<Vec3>,
    stars: OnceLock<Stars>,
    /// Whether a face disagrees with most of those that edges and cracks join it to.
    turned: Vec<bool>,
}

/// A mesh with its seams.
#[derive(Clone, Copy)]
pub struct Stitched<'a> {
    pub triangles: &'a [Triangle],
    pub topology: &'a Topology,
    pub seams: &'a Seams,
}

impl Seams {
    pub fn new(triangles: &[Triangle], topology: &Topology) -> Self {
        let mates = find_mates(triangles, topology);
        if mates.is_empty() {
            return Self::default();
        }
        let forest = UnionFind::new(topology.vertex_count);
        let opposes = |own: u32, mate: u32| {
            let ([a, b], [c, d]) = (segment(triangles, own), segment(triangles, mate));
            (b - a).dot(d - c) < 0.0
        };
        let agrees = |own: u32, mate: u32| {
            let turned = |half_edge: u32| topology.turned[half_edge as usize / 3];
            opposes(own, mate) == (turned(own) == turned(mate))
        };
        let stitch = |&own: &u32| {
            let mate = mates[own as usize];
            if mate == NONE || (mate < own && mates[mate as usize] == own) {
                return true;
            }
            let ([a, b], [mut c, mut d]) = (segment(triangles, own), segment(triangles, mate));
            let ((from, to), (mut near_from, mut near_to)) =
                (topology.corners.ends(own), topology.corners.ends(mate));
            if opposes(own, mate) {
                (c, d, near_from, near_to) = (d, c, near_to, near_from);
            }
            let near_sq = SAME_END * SAME_END * (b - a).length_sq().min((d - c).length_sq());
            // The short edges of long faces may be moved apart by more than their length.
            let is_shifted = ((b - a) - (d - c)).length_sq() <= 0.1 * near_sq;
            for (vertex, other, offset) in [(from, near_from, c - a), (to, near_to, d - b)] {
                if is_shifted || offset.length_sq() <= near_sq {
                    forest.unite(vertex, other);
                }
            }
            agrees(own, mate)
        };
        let all_agree =
            topology.free.par_iter().with_checkpoints().map(stitch).reduce(|| true, |a, b| a & b);

        let (numbers, count) = forest.numbered();
        let renumbered = |corners: &[u32; 3]| corners.map(|vertex| numbers[vertex as usize]);
        let (corners, positions) = join(
            || collect_large(topology.corners.0.par_iter().with_checkpoints().map(renumbered)),
            || mean_positions(triangles, topology, &numbers, count),
        );
        let turned =
            if all_agree { Vec::new() } else { turned(triangles, topology, &mates, agrees) };
        Self { mates, corners: Some(Corners(corners)), positions, stars: OnceLock::new(), turned }
    }

    pub fn is_empty(&self) -> bool {
        self.mates.is_empty()
    }

    /// The boundary edge that lies along a half-edge, or [`NONE`].
    #[inline(always)]
    pub fn mate(&self, half_edge: u32) -> u32 {
        self.mates.get(half_edge as usize).copied().unwrap_or(NONE)
    }

    pub fn memory_bytes(&self) -> usize {
        bytes_of(&self.mates)
            + self.corners.as_ref().map_or(0, |corners| bytes_of(&corners.0))
            + bytes_of(&self.positions)
            + self.stars.get().map_or(0, Stars::memory_bytes)
            + bytes_of(&self.turned)
    }
}

/// The position of each merged vertex. A running mean leaves an unmerged one exactly where it is.
fn mean_positions(
    triangles: &[Triangle],
    topology: &Topology,
    numbers: &[u32],
    count: usize,
) -> Vec<Vec3> {
    let (mut means, mut counts) = (large_zeroed::<Vec3>(count), large_zeroed::<u32>(count));
    let mut is_seen = vec![false; numbers.len()];
    for (corner, &vertex) in topology.corners.0.as_flattened().iter().enumerate() {
        checkpoint();
        if std::mem::replace(&mut is_seen[vertex as usize], true) {
            continue;
        }
        let number = numbers[vertex as usize] as usize;
        let position = triangles[corner / 3].corners[corner % 3];
        let (mean, count) = (&mut means[number], &mut counts[number]);
        *count += 1;
        *mean = *mean + (position - *mean) * f64::from(*count).recip();
    }
    means
}

/// Joins the faces that surely agree across cracks, then those sets by their surest seams, and turns
/// them to suit most of the area.
fn turned(
    triangles: &[Triangle],
    topology: &Topology,
    mates: &[u32],
    agrees: impl Fn(u32, u32) -> bool + Sync,
) -> Vec<bool> {
    let forest = UnionFind::of(&topology.shells);
    let relative_gap = |own: u32| relative_gap(triangles, topology, [own, mates[own as usize]]);
    let joins = |&own: &u32| {
        let mate = mates[own as usize];
        let joins = mate != NONE && agrees(own, mate) && relative_gap(own) < MAX_SURE_GAP;
        if joins {
            forest.unite(own / 3, mate / 3);
        }
        joins
    };
    let open: Vec<u32> =
        topology.free.par_iter().with_checkpoints().copied().filter(|own| !joins(own)).collect();
    let (sets, count) = forest.numbered();
    let set = |half_edge: u32| sets[half_edge as usize / 3];

    // For each set, by how much its opposed seams exceed the minimum share of its boundary.
    let (mut excess, mut areas) = (vec![0.0; count], vec![0.0; count]);
    let mut seams = Vec::new();
    for own in open {
        checkpoint();
        let [a, b] = segment(triangles, own);
        let mate = mates[own as usize];
        if mate == NONE || !agrees(own, mate) {
            excess[set(own) as usize] +=
                (f64::from(mate != NONE) - MIN_SEAM_SHARE) * (b - a).length();
        }
        if mate != NONE && set(own) != set(mate) {
            seams.push((relative_gap(own).to_bits(), own, mate));
        }
    }
    seams.par_sort_unstable();
    // Member `2 * set` is a set as it is, and the next one is that set turned.
    let ways = UnionFind::new(2 * count);
    for (_, own, mate) in seams {
        checkpoint();
        let [a, b] = [set(own), set(mate)];
        let opposed = u32::from(!agrees(own, mate));
        let is_telling = opposed == 0 || excess[a as usize].max(excess[b as usize]) > 0.0;
        if is_telling && ways.root(2 * a) != ways.root(2 * b + 1 - opposed) {
            ways.unite(2 * a, 2 * b + opposed);
            ways.unite(2 * a + 1, 2 * b + 1 - opposed);
        }
    }
    let ways: Vec<u32> = (0..count as u32).map(|set| ways.root(2 * set)).collect();
    for (triangle, &set) in triangles.iter().zip(&sets) {
        let way = ways[set as usize] as usize;
        areas[way / 2] += if way.is_multiple_of(2) { triangle.area() } else { -triangle.area() };
    }
    let is_turned = |(&set, &turned): (&u32, &bool)| {
        let way = ways[set as usize] as usize;
        turned ^ (way.is_multiple_of(2) == (areas[way / 2] < 0.0))
    };
    let mut turned: Vec<bool> = sets.par_iter().zip(&topology.turned).map(is_turned).collect();
    for repeat in topology.repeats() {
        turned[repeat.face as usize] = turned[repeat.original as usize];
    }
    turned
}

impl<'a> Stitched<'a> {
    #[inline(always)]
    pub fn corners(&self) -> &'a Corners {
        self.seams.corners.as_ref().unwrap_or(&self.topology.corners)
    }

    pub fn stars(&self) -> &'a Stars {
        match &self.seams.corners {
            Some(corners) => {
                lazily(&self.seams.stars, || Stars::new(corners, self.seams.positions.len()))
            }
            None => self.topology.stars(),
        }
    }

    #[inline(always)]
    pub fn turned(&self) -> &'a [bool] {
        if self.seams.turned.is_empty() { &self.topology.turned } else { &self.seams.turned }
    }

    /// Where corner `3 * face + i` lies once the cracks are closed.
    #[inline(always)]
    pub fn position(&self, corner: usize) -> Vec3 {
        match &self.seams.corners {
            Some(corners) => self.seams.positions[corners.0.as_flattened()[corner] as usize],
            None => self.triangles[corner / 3].corners[corner % 3],
        }
    }

    /// The half-edge on the other side of an edge of two faces or of a crack, or [`NONE`].
    #[inline(always)]
    pub fn partner(&self, half_edge: u32) -> u32 {
        self.topology.across[half_edge as usize].min(self.seams.mate(half_edge))
    }

    /// The shells, joined across cracks. A repeat is with its original, and a collapsed face with a
    /// neighbor.
    pub fn shells(&self) -> UnionFind {
        let topology = self.topology;
        let forest = UnionFind::of(&self.topology.shells);
        topology.free.par_iter().with_checkpoints().for_each(|&own| match self.seams.mate(own) {
            NONE => {}
            mate => forest.unite(own / 3, mate / 3),
        });
        for suspect in topology.suspects.iter().filter(|one| !topology.proper[one.face as usize]) {
            let corners = topology.corners.0[suspect.face as usize];
            let mut around =
                corners.iter().flat_map(|&at| topology.stars().of(at as usize)).take(64);
            let neighbor = match suspect.original == suspect.face {
                true => around.find(|&&corner| topology.proper[corner as usize / 3]),
                false => None,
            };
            forest.unite(suspect.face, neighbor.map_or(suspect.original, |corner| corner / 3));
        }
        forest
    }

    /// The loops of [`Stitched::boundary`].
    pub fn loops(&self, boundary: &[Edge], weights: &[Weight]) -> Loops {
        Loops::new(boundary, weights, self.corners(), |corner| self.position(corner))
    }

    /// The number of connected seams.
    pub fn count_cracks(&self) -> usize {
        let forest = UnionFind::new(self.seams.positions.len());
        let corners = self.corners();
        let mated = || self.topology.free.par_iter().filter(|&&own| self.seams.mate(own) != NONE);
        mated().for_each(|&own| {
            let (from, to) = corners.ends(own);
            forest.unite(from, to);
            forest.unite(from, corners.ends(self.seams.mate(own)).0);
        });
        let ends = mated().flat_map_iter(|&own| <[u32; 2]>::from(corners.ends(own)));
        let mut roots: Vec<u32> = ends.filter(|&vertex| forest.root(vertex) == vertex).collect();
        roots.sort_unstable();
        roots.dedup();
        roots.len()
    }
}
