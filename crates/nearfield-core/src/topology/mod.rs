//! How the faces of a mesh hang together, judged by positions and not by indices.
//!
//! Half-edge `3 * face + i` leaves corner `i` of that face.

mod edges;
mod repeats;
mod shells;
mod stars;
mod weld;

use std::hint::select_unpredictable;

use rayon::prelude::*;

pub use edges::Edges;
pub use shells::Components;
pub use stars::Stars;
pub use weld::{Welded, weld};

use crate::memory::collect_large;
use crate::stop::Stoppable;
use repeats::Suspect;

/// No half-edge, no vertex or no component.
pub const NONE: u32 = u32::MAX;

/// The half-edge of the same face that leads to the start of this one.
#[inline(always)]
fn previous(half_edge: u32) -> u32 {
    select_unpredictable(half_edge.is_multiple_of(3), half_edge + 2, half_edge.wrapping_sub(1))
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

/// Everything that follows from which corners coincide.
pub struct Topology {
    pub corners: Corners,
    pub stars: Stars,
    /// The edges that are not plain: see [`Edges::odd`].
    pub odd: Edges,
    /// Among them are the faces that repeat an earlier one.
    pub suspects: Vec<Suspect>,
    /// How many faces have the same corners in the same order: given for the first, else zero.
    pub copies: Vec<u32>,
    /// Whether a face is part of a shell: it is neither collapsed nor a repeat.
    pub proper: Vec<bool>,
    /// For each half-edge, its partner on an edge of just two proper faces, else [`NONE`].
    pub across: Vec<u32>,
    /// Whether a vertex is on an edge that has only one proper face.
    pub on_boundary: Vec<bool>,
    /// The number of those edges, and of those that have more than two.
    pub boundary_edges: usize,
    pub non_manifold_edges: usize,
    /// Whether a face disagrees with most of its shell.
    pub turned: Vec<bool>,
    /// Whether no face does, nor would on a shell that has only one side.
    pub is_consistent: bool,
}

impl Topology {
    pub fn new(corners: Corners, vertex_count: usize) -> Self {
        let (stars, face_count) = (Stars::new(&corners, vertex_count), corners.0.len());
        let faces = || (0..face_count as u32).into_par_iter().stoppable();
        let ((odd, across), (collapsed, copies)) = rayon::join(
            || Edges::odd(&corners, &stars),
            || {
                let collapsed = faces().filter(|&face| corners.is_collapsed(face as usize));
                (collapsed.collect(), collect_large(faces().map(|_| 1)))
            },
        );
        let mut topology = Self {
            suspects: repeats::find(&corners, &odd, collapsed),
            corners,
            stars,
            odd,
            copies,
            proper: vec![true; face_count],
            across,
            on_boundary: vec![false; vertex_count],
            boundary_edges: 0,
            non_manifold_edges: 0,
            turned: vec![false; face_count],
            is_consistent: true,
        };
        topology.settle_odd_edges();
        if !topology.is_consistent {
            topology.turned = topology.shells().minority(&topology.corners, &topology.across);
            for &Suspect { face, original, .. } in &topology.suspects {
                topology.turned[face as usize] = topology.turned[original as usize];
            }
        }
        topology
    }

    fn settle_odd_edges(&mut self) {
        for &Suspect { face, original, copies } in &self.suspects {
            self.proper[face as usize] =
                original == face && !self.corners.is_collapsed(face as usize);
            self.copies[face as usize] = copies;
        }
        for uses in self.odd.iter() {
            let mut uses = uses.iter().filter(|&&half_edge| self.proper[half_edge as usize / 3]);
            match (uses.next(), uses.next(), uses.next()) {
                (None, ..) => {}
                (Some(&only), None, _) => {
                    let (from, to) = self.corners.ends(only);
                    (self.on_boundary[from as usize], self.on_boundary[to as usize]) = (true, true);
                    self.boundary_edges += 1;
                }
                (Some(&a), Some(&b), None) => {
                    (self.across[a as usize], self.across[b as usize]) = (b, a);
                    self.is_consistent &= self.corners.ascends(a) != self.corners.ascends(b);
                }
                _ => self.non_manifold_edges += 1,
            }
        }
    }

    /// The sets of proper faces that are joined by edges of just two.
    pub fn shells(&self) -> Components {
        Components::new(&self.across, &self.proper)
    }

    /// The proper faces among those of an edge's half-edges.
    pub fn proper_faces(&self, uses: &[u32]) -> impl Iterator<Item = usize> {
        uses.iter().map(|&half_edge| half_edge as usize / 3).filter(|&face| self.proper[face])
    }

    /// The faces that repeat an earlier one.
    pub fn repeats(&self) -> impl Iterator<Item = &Suspect> {
        self.suspects.iter().filter(|suspect| suspect.original != suspect.face)
    }

    /// The edges that the faces, once turned, walk more often one way than the other: each in that
    /// direction, as often as the difference. A closed mesh has none.
    pub fn unbalanced_edges(&self) -> Vec<(u32, u32)> {
        let mut unbalanced = Vec::new();
        let mut weigh = |uses: &[u32]| {
            let step = |&h: &u32| {
                if self.corners.ascends(h) != self.turned[h as usize / 3] { 1 } else { -1 }
            };
            let surplus: i32 = uses.iter().map(step).sum();
            let (a, b) = self.corners.ends(uses[0]);
            let edge = if (a < b) == (surplus > 0) { (a, b) } else { (b, a) };
            unbalanced.extend(std::iter::repeat_n(edge, surplus.unsigned_abs() as usize));
        };
        self.odd.iter().for_each(&mut weigh);
        // Only turning can upset a plain edge.
        if !self.is_consistent {
            let mut plain = self.across.clone();
            self.odd.iter().flatten().for_each(|&half_edge| plain[half_edge as usize] = NONE);
            let pairs = (0..).zip(plain).filter(|&(half_edge, partner)| partner < half_edge);
            pairs.for_each(|pair| weigh(&<[u32; 2]>::from(pair)));
        }
        unbalanced
    }
}
