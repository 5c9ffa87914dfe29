//! Finds faces that repeat an earlier one.

use foldhash::HashMap;

use super::{Corners, Edges, NONE};
use crate::runtime::cancel::checkpoint;

/// A face that is collapsed, or may be a duplicate as it shares an edge that is not plain.
pub struct Suspect {
    pub face: u32,
    /// The first face with the same cycle of corners.
    pub original: u32,
    /// How many faces have the same corners in the same order: given for the first, else zero.
    pub copies: u32,
}

/// The suspects in ascending order, given the collapsed `faces`. Any other face is unique.
pub fn find(corners: &Corners, odd: &Edges, mut faces: Vec<u32>) -> Vec<Suspect> {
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
