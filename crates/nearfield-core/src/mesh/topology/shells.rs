//! Connected components of faces by union-find, and a consistent orientation for each.

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use super::{Corners, NONE};
use crate::runtime::prelude::*;

/// Sets of faces that are joined across edges.
#[derive(Default)]
pub struct Components {
    /// For each face the first of its set, or [`NONE`].
    pub label: Vec<u32>,
    /// The number of sets.
    pub count: usize,
}

/// Lock-free union-find: for each member a lower one of its set, or itself. Every value that a
/// thread can see is such a member, so relaxed ordering suffices.
pub struct UnionFind(Vec<AtomicU32>);

impl UnionFind {
    /// `len` sets of one member each.
    pub fn new(len: usize) -> Self {
        Self(collect_large((0..len as u32).into_par_iter().map(AtomicU32::new)))
    }

    /// The sets of some components, with a set of its own for each face that is in none.
    pub fn of(components: &Components) -> Self {
        let faces = components.label.par_iter().enumerate();
        Self(collect_large(faces.map(|(face, &label)| label.min(face as u32).into())))
    }

    /// For each member the number of its set, in the order of their first members, and their count.
    pub fn numbered(&self) -> (Vec<u32>, usize) {
        let members = (0..self.0.len() as u32).into_par_iter().with_checkpoints();
        let mut numbers = collect_large(members.map(|member| self.root(member)));
        let mut count = 0;
        for member in 0..numbers.len() {
            let root = numbers[member] as usize;
            numbers[member] = if root == member { count } else { numbers[root] };
            count += u32::from(root == member);
        }
        (numbers, count as usize)
    }

    /// The first member of a set. Halves the path on the way.
    #[inline(always)]
    pub fn root(&self, mut face: u32) -> u32 {
        loop {
            let parent = self.0[face as usize].load(Relaxed);
            let above = self.0[parent as usize].load(Relaxed);
            if above == parent {
                return parent;
            }
            self.0[face as usize].store(above, Relaxed);
            face = above;
        }
    }

    #[inline(always)]
    pub fn unite(&self, mut a: u32, mut b: u32) {
        loop {
            (a, b) = (self.root(a), self.root(b));
            let (low, high) = (a.min(b), a.max(b));
            if a == b || self.0[high as usize].compare_exchange(high, low, Relaxed, Relaxed).is_ok()
            {
                return;
            }
        }
    }
}

impl Components {
    /// Joins the `included` faces along the half-edge pairs of `across`.
    pub fn new(across: &[u32], included: &[bool]) -> Self {
        let faces = || (0..included.len() as u32).into_par_iter().with_checkpoints();
        // The lower neighbors of a face, lowest first, with the face itself for any other.
        let lower = |face: u32| {
            let [a, b, c] = [0, 1, 2].map(|i| {
                let other = face.min(across[3 * face as usize + i] / 3);
                let joins = included[face as usize] & included[other as usize];
                std::hint::select_unpredictable(joins, other, face)
            });
            let (low, high) = (a.min(b), a.max(b));
            [low.min(c), low.max(c).min(high), high.max(c)]
        };
        let forest = UnionFind(collect_large(faces().map(|face| AtomicU32::new(lower(face)[0]))));
        faces().for_each(|face| {
            let [first, second, third] = lower(face);
            if second < face {
                forest.unite(first, second);
                if third < face {
                    forest.unite(first, third);
                }
            }
        });
        let label = |face: u32| if included[face as usize] { forest.root(face) } else { NONE };
        let label = collect_large(faces().map(label));
        Self { count: faces().filter(|&face| label[face as usize] == face).count(), label }
    }

    /// The faces that disagree with most of their set. In a draw its first face decides.
    pub fn minority(&self, corners: &Corners, across: &[u32]) -> Vec<bool> {
        let mut opposed = vec![false; self.label.len()];
        let (mut seen, mut members) = (opposed.clone(), Vec::new());
        let mut pending = Vec::new();
        for seed in (0..self.label.len()).filter(|&face| self.label[face] as usize == face) {
            seen[seed] = true;
            pending.push(seed);
            while let Some(face) = pending.pop() {
                checkpoint();
                members.push(face);
                for (half_edge, &partner) in (3 * face as u32..).zip(&across[3 * face..][..3]) {
                    let next = partner as usize / 3;
                    if partner != NONE && !std::mem::replace(&mut seen[next], true) {
                        let same_way = corners.ascends(half_edge) == corners.ascends(partner);
                        opposed[next] = opposed[face] != same_way;
                        pending.push(next);
                    }
                }
            }
            if 2 * members.iter().filter(|&&face| opposed[face]).count() > members.len() {
                members.iter().for_each(|&face| opposed[face] ^= true);
            }
            members.clear();
        }
        opposed
    }
}
