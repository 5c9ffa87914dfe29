//! Mesh connectivity, judged by vertex positions and not by indices.
//!
//! Half-edge `3 * face + i` leaves corner `i` of that face. An edge is *plain* if it is manifold
//! and consistently oriented, *free* if it has one face, and *odd* unless it is plain. A face is
//! *proper* unless it is collapsed or a duplicate, and *turned* if its orientation must be flipped.
//! A *shell* is a connected component across edges of two faces, and a vertex's *star* is its
//! one-ring.

mod boundary;
mod cracks;
mod edges;
mod seams;
mod shells;
mod twins;
mod weld;

use std::hint::select_unpredictable;
use std::sync::OnceLock;

use foldhash::HashMap;

use super::surface::lazily;
use crate::geometry::{Triangle, Vec3};
use crate::mesh::peaks;
use crate::runtime::prelude::*;
pub use boundary::{Edge, Loops, Weight};
pub use edges::{Edges, Stars};
pub use seams::{Seams, Stitched};
pub use shells::{Components, UnionFind};
pub use twins::Twins;
pub use weld::{weld, weld_near};

/// No half-edge, no vertex or no component.
pub const NONE: u32 = u32::MAX;

/// The half-edge of the same face that leads to the start of this one.
#[inline(always)]
fn previous(half_edge: u32) -> u32 {
    select_unpredictable(half_edge.is_multiple_of(3), half_edge + 2, half_edge.wrapping_sub(1))
}

/// The positions that a half-edge leads from and to.
#[inline(always)]
pub fn segment(triangles: &[Triangle], half_edge: u32) -> [Vec3; 2] {
    let (corners, start) = (&triangles[half_edge as usize / 3].corners, half_edge as usize % 3);
    [corners[start], corners[(start + 1) % 3]]
}

/// The faces' corners, as numbers of distinct positions.
pub struct Corners(pub Vec<[u32; 3]>);

impl Corners {
    /// The vertices that a half-edge leads from and to.
    #[inline(always)]
    pub fn ends(&self, half_edge: u32) -> (u32, u32) {
        let (all, at) = (self.0.as_flattened(), half_edge as usize);
        (all[at], all[select_unpredictable(half_edge % 3 == 2, at.wrapping_sub(2), at + 1)])
    }

    /// Whether a half-edge leads to the higher of its two vertices.
    #[inline(always)]
    pub fn ascends(&self, half_edge: u32) -> bool {
        let (from, to) = self.ends(half_edge);
        from < to
    }

    /// Whether a face has fewer than three distinct corners.
    #[inline(always)]
    pub fn is_collapsed(&self, face: usize) -> bool {
        let [a, b, c] = self.0[face];
        a == b || b == c || c == a
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    /// See [`Edges::odd`].
    Plain,
    /// See [`Topology::free`].
    Free,
    Other,
}

/// Everything that follows from which corners coincide.
pub struct Topology {
    pub corners: Corners,
    pub vertex_count: usize,
    stars: OnceLock<Stars>,
    /// The edges that are not plain: see [`Edges::odd`].
    pub odd: Edges,
    /// The collapsed faces, and those that may be duplicates.
    pub suspects: Vec<Suspect>,
    /// Whether a face is part of a shell: it is neither collapsed nor a repeat.
    pub proper: Vec<bool>,
    /// For each half-edge, its partner on an edge of just two proper faces, else [`NONE`].
    pub across: Vec<u32>,
    /// The half-edges that are the only proper ones of their edges.
    pub free: Vec<u32>,
    /// What kind of edge each half-edge is on.
    kinds: Vec<Kind>,
    /// The number of edges that have more than two proper faces.
    pub non_manifold_edges: usize,
    /// Whether a face's orientation disagrees with most of its shell.
    pub turned: Vec<bool>,
    /// Whether the two faces of every manifold edge have the same orientation.
    pub is_consistent: bool,
    /// The sets of proper faces that are joined by edges of just two.
    pub shells: Components,
}

impl Topology {
    pub fn new(corners: Corners, vertex_count: usize) -> Self {
        peaks::TOPOLOGY.require(corners.0.len());
        let stars = Stars::new(&corners, vertex_count);
        let face_count = corners.0.len();
        let faces = || (0..face_count as u32).into_par_iter().with_checkpoints();
        let ((odd, across), collapsed) = join(
            || Edges::odd(&corners, &stars),
            || faces().filter(|&face| corners.is_collapsed(face as usize)).collect(),
        );
        // A soup's stars are large, and say nothing until its cracks are closed.
        let stars = if vertex_count > 2 * face_count { OnceLock::new() } else { stars.into() };
        let mut topology = Self {
            suspects: find_suspects(&corners, &odd, collapsed),
            corners,
            vertex_count,
            stars,
            odd,
            proper: vec![true; face_count],
            across,
            free: Vec::new(),
            kinds: vec![Kind::Plain; 3 * face_count],
            non_manifold_edges: 0,
            turned: vec![false; face_count],
            is_consistent: true,
            shells: Components::default(),
        };
        topology.settle_odd_edges();
        topology.free.shrink_to_fit();
        topology.shells = Components::new(&topology.across, &topology.proper);
        if !topology.is_consistent {
            topology.turned = topology.shells.minority(&topology.corners, &topology.across);
            for &Suspect { face, original, .. } in &topology.suspects {
                topology.turned[face as usize] = topology.turned[original as usize];
            }
        }
        topology
    }

    fn settle_odd_edges(&mut self) {
        for &Suspect { face, original, .. } in &self.suspects {
            self.proper[face as usize] =
                original == face && !self.corners.is_collapsed(face as usize);
        }
        for uses in self.odd.iter() {
            uses.iter().for_each(|&used| self.kinds[used as usize] = Kind::Other);
            let mut uses = uses.iter().filter(|&&half_edge| self.proper[half_edge as usize / 3]);
            match (uses.next(), uses.next(), uses.next()) {
                (None, ..) => {}
                (Some(&only), None, _) => {
                    self.kinds[only as usize] = Kind::Free;
                    self.free.push(only);
                }
                (Some(&a), Some(&b), None) => {
                    (self.across[a as usize], self.across[b as usize]) = (b, a);
                    self.is_consistent &= self.corners.ascends(a) != self.corners.ascends(b);
                }
                _ => self.non_manifold_edges += 1,
            }
        }
    }

    pub fn stars(&self) -> &Stars {
        lazily(&self.stars, || Stars::new(&self.corners, self.vertex_count))
    }

    /// Whether a half-edge is one of [`Topology::free`].
    #[inline(always)]
    pub fn is_free(&self, half_edge: u32) -> bool {
        self.kinds[half_edge as usize] == Kind::Free
    }

    /// The proper faces among those of an edge's half-edges.
    pub fn proper_faces(&self, uses: &[u32]) -> impl Iterator<Item = usize> {
        uses.iter().map(|&half_edge| half_edge as usize / 3).filter(|&face| self.proper[face])
    }

    /// Whether an edge's half-edges, as they are stored and with all their copies, run along it equally
    /// often both ways. That holds throughout a union of closed bodies.
    pub fn is_balanced(&self, uses: &[u32]) -> bool {
        2 * uses.iter().filter(|&&used| self.corners.ascends(used)).count() == uses.len()
    }

    /// The faces that repeat an earlier one.
    pub fn repeats(&self) -> impl Iterator<Item = &Suspect> {
        self.suspects.iter().filter(|suspect| suspect.original != suspect.face)
    }

    /// How often each face counts in the winding number of the whole mesh.
    pub fn weights(&self) -> Vec<Weight> {
        let once = |&turned: &bool| Weight { count: if turned { -1 } else { 1 }, group: 0 };
        let mut weights = collect_large(self.turned.par_iter().with_checkpoints().map(once));
        for &Suspect { face, copies, .. } in &self.suspects {
            let is_collapsed = self.corners.is_collapsed(face as usize);
            weights[face as usize].count *= if is_collapsed { 0 } else { copies as i32 };
        }
        weights
    }

    pub fn memory_bytes(&self) -> usize {
        let words = [&self.across, &self.free, &self.shells.label].map(bytes_of);
        let flags = [&self.proper, &self.turned].map(bytes_of);
        words.into_iter().chain(flags).sum::<usize>()
            + bytes_of(&self.corners.0)
            + bytes_of(&self.kinds)
            + bytes_of(&self.suspects)
            + self.stars.get().map_or(0, Stars::memory_bytes)
            + self.odd.memory_bytes()
    }
}

/// A face that is collapsed, or may be a duplicate as it shares an edge that is not plain.
pub struct Suspect {
    pub face: u32,
    /// The first face with the same cycle of corners.
    pub original: u32,
    /// How many faces have the same corners in the same order: given for the first, else zero.
    pub copies: u32,
}

/// The suspects in ascending order, given the collapsed `faces`. Any other face is unique.
fn find_suspects(corners: &Corners, odd: &Edges, mut faces: Vec<u32>) -> Vec<Suspect> {
    let shared = odd.iter().filter(|uses| uses.len() > 1);
    faces.extend(shared.flatten().map(|half_edge| half_edge / 3));
    faces.sort_unstable();
    faces.dedup();

    let mut suspects: Vec<Suspect> = Vec::with_capacity(faces.len());
    // For each cycle its first face, and the first suspect that starts at each of its corners.
    let mut by_cycle = HashMap::default();
    by_cycle.reserve(faces.len());
    for (at, face) in (0u32..).zip(faces) {
        checkpoint();
        let [a, b, c] = corners.0[face as usize];
        let (cycle, start) = ([a, b, c], 0).min(([b, c, a], 1)).min(([c, a, b], 2));
        let (original, firsts) = by_cycle.entry(cycle).or_insert((face, [NONE; 3]));
        suspects.push(Suspect { face, original: *original, copies: 0 });
        firsts[start] = at.min(firsts[start]);
        suspects[firsts[start] as usize].copies += 1;
    }
    suspects
}
