//! Finds faces that repeat an earlier one.

use foldhash::HashMap;

use super::{Corners, Edges};
use crate::stop::checkpoint;

/// A face that is collapsed, or that shares an edge as a repeat and its original do.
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
    let (mut by_cycle, mut by_order) = (HashMap::default(), HashMap::default());
    by_cycle.reserve(faces.len());
    by_order.reserve(faces.len());
    for (at, face) in faces.into_iter().enumerate() {
        checkpoint();
        let [a, b, c] = corners.0[face as usize];
        let cycle = [a, b, c].min([b, c, a]).min([c, a, b]);
        let original = *by_cycle.entry(cycle).or_insert(face);
        suspects.push(Suspect { face, original, copies: 0 });
        suspects[*by_order.entry([a, b, c]).or_insert(at)].copies += 1;
    }
    suspects
}
