//! Groups half-edges by their two ends.

use super::{Corners, NONE};
use crate::memory::large_filled;
use crate::stop::checkpoint;

/// The edges of a mesh, each as the list of half-edges that walk it.
pub struct Edges {
    /// Whether each half-edge leads to the higher of its two vertices.
    pub ascends: Vec<bool>,
    uses: Vec<u32>,
    starts: Vec<u32>,
}

impl Edges {
    /// Sorts by the lower end with a counting sort, then each short run by the higher end.
    pub fn new(corners: &Corners, vertex_count: usize) -> Self {
        let each_half_edge = || {
            let faces = corners.0.iter().inspect(|_| checkpoint());
            let ends = faces.flat_map(|&[a, b, c]| [(a, b), (b, c), (c, a)]);
            let real = ends.zip(0u32..).filter(|((from, to), _)| from != to);
            real.map(|((from, to), half_edge)| (from.min(to) as usize, from.max(to), half_edge))
        };
        let mut cursors = vec![0u32; vertex_count + 1];
        each_half_edge().for_each(|(low, ..)| cursors[low + 1] += 1);
        for vertex in 0..vertex_count {
            cursors[vertex + 1] += cursors[vertex];
        }
        let mut entries = large_filled(0u64, cursors[vertex_count] as usize);
        each_half_edge().for_each(|(low, high, half_edge)| {
            entries[cursors[low] as usize] = u64::from(high) << 32 | u64::from(half_edge);
            cursors[low] += 1;
        });

        let mut starts = Vec::with_capacity(entries.len() / 2 + 1);
        let mut start = 0;
        for &end in &cursors[..vertex_count] {
            checkpoint();
            let run = &mut entries[start as usize..end as usize];
            run.sort_unstable();
            for edge in run.chunk_by(|a, b| a >> 32 == b >> 32) {
                starts.push(start);
                start += edge.len() as u32;
            }
        }
        starts.push(start);
        let ascends = corners.0.iter().map(|&[a, b, c]| [a < b, b < c, c < a]);
        let ascends = ascends.collect::<Vec<_>>().into_flattened();
        Self { ascends, uses: entries.iter().map(|&entry| entry as u32).collect(), starts }
    }

    /// Each edge's half-edges, in ascending order.
    pub fn iter(&self) -> impl Iterator<Item = &[u32]> {
        let ranges = self.starts.windows(2).inspect(|_| checkpoint());
        ranges.map(|range| &self.uses[range[0] as usize..range[1] as usize])
    }

    /// The half-edges of the edge at this place in [`Edges::iter`].
    pub fn uses(&self, edge: u32) -> &[u32] {
        &self.uses[self.starts[edge as usize] as usize..self.starts[edge as usize + 1] as usize]
    }

    /// For each half-edge its partner, where an edge joins exactly two `proper` faces.
    pub fn partners(&self, proper: &[bool]) -> Vec<u32> {
        let mut across = large_filled(NONE, 3 * proper.len());
        for uses in self.iter() {
            let mut uses = uses.iter().filter(|&&half_edge| proper[half_edge as usize / 3]);
            if let (Some(&a), Some(&b), None) = (uses.next(), uses.next(), uses.next()) {
                (across[a as usize], across[b as usize]) = (b, a);
            }
        }
        across
    }
}
