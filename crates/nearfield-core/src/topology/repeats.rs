//! Finds faces that repeat an earlier one.

use foldhash::HashMap;

use super::{Corners, Edges};
use crate::stop::checkpoint;

/// For each face, the first with the same cycle of corners; and for each first face with a given
/// order of corners, how many have it.
pub fn find(corners: &Corners, edges: &Edges) -> (Vec<u32>, Vec<u32>) {
    let count = corners.0.len();
    // A repeat walks its edges the same way as its original, which clears nearly every face.
    let mut suspect: Vec<bool> = (0..count).map(|face| corners.is_collapsed(face)).collect();
    for uses in edges.iter() {
        let clear = match *uses {
            [_] => true,
            [a, b] => edges.ascends[a as usize] != edges.ascends[b as usize],
            _ => false,
        };
        if !clear {
            uses.iter().for_each(|&half_edge| suspect[half_edge as usize / 3] = true);
        }
    }

    let mut original: Vec<u32> = (0..count as u32).collect();
    let mut copies = vec![1; count];
    let (mut by_cycle, mut by_order) = (HashMap::default(), HashMap::default());
    for face in (0..count).filter(|&face| suspect[face]) {
        checkpoint();
        let [a, b, c] = corners.0[face];
        let cycle = [a, b, c].min([b, c, a]).min([c, a, b]);
        original[face] = *by_cycle.entry(cycle).or_insert(face as u32);
        copies[face] = 0;
        copies[*by_order.entry([a, b, c]).or_insert(face)] += 1;
    }
    (original, copies)
}
