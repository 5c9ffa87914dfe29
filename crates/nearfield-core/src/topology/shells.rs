//! Connected sets of faces, and which way each face points within its set.

use super::{Edges, NONE};
use crate::stop::checkpoint;

/// Sets of faces that are joined across edges.
pub struct Components {
    /// The set of each face, or [`NONE`].
    pub label: Vec<u32>,
    /// The number of sets.
    pub count: usize,
    /// Whether a face points the other way from the first face of its set.
    opposed: Vec<bool>,
}

impl Components {
    /// Joins the `included` faces along the half-edge pairs of `across`.
    pub fn new(edges: &Edges, across: &[u32], included: &[bool]) -> Self {
        let mut label = vec![NONE; included.len()];
        let mut opposed = vec![false; included.len()];
        let (mut count, mut pending) = (0, Vec::new());
        for seed in (0..included.len()).filter(|&face| included[face]) {
            if label[seed] != NONE {
                continue;
            }
            label[seed] = count;
            pending.push(seed);
            while let Some(face) = pending.pop() {
                checkpoint();
                for (half_edge, &partner) in (3 * face..).zip(&across[3 * face..][..3]) {
                    let next = partner as usize / 3;
                    if partner != NONE && included[next] && label[next] == NONE {
                        let same_way = edges.ascends[half_edge] == edges.ascends[partner as usize];
                        label[next] = count;
                        opposed[next] = opposed[face] != same_way;
                        pending.push(next);
                    }
                }
            }
            count += 1;
        }
        Self { label, count: count as usize, opposed }
    }

    /// The faces that disagree with most of their set. In a draw its first face decides.
    pub fn minority(&self) -> Vec<bool> {
        let faces = || self.label.iter().zip(&self.opposed);
        let mut lead_of_opposed = vec![0i32; self.count];
        for (&label, &opposed) in faces().filter(|&(&label, _)| label != NONE) {
            lead_of_opposed[label as usize] += if opposed { 1 } else { -1 };
        }
        let outvoted = |(&label, &opposed): (&u32, &bool)| {
            label != NONE && opposed != (lead_of_opposed[label as usize] > 0)
        };
        faces().map(outvoted).collect()
    }
}
