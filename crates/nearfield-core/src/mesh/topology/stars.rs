//! The corners at each vertex.

use rayon::prelude::*;

use super::Corners;
use crate::bvh::order::buckets::distribute;
use crate::runtime::cancel::checkpoint;
use crate::runtime::memory::{bytes_of, large_zeroed};

/// For each vertex the half-edges that leave it, in ascending order, in CSR form.
pub struct Stars {
    half_edges: Vec<u32>,
    /// Where each vertex's list ends.
    ends: Vec<u32>,
}

impl Stars {
    /// A counting sort of the corners: first into ranges of vertices that fit in a cache, and then
    /// within each range.
    pub fn new(corners: &Corners, vertex_count: usize) -> Self {
        let shift = vertex_count.ilog2().saturating_sub(10).max(10);
        let range = 1 << shift;
        let vertices = corners.0.as_flattened();
        let (entries, sizes) =
            distribute(vertices, |at| at as u32, shift, vertex_count.div_ceil(range));

        let (mut half_edges, mut ends) = (large_zeroed(entries.len()), large_zeroed(vertex_count));
        let mut rest = &mut half_edges[..];
        let mut end = 0;
        let parts: Vec<_> = (sizes.iter().map(|&size| size as usize))
            .filter_map(|size| {
                end += size;
                Some((end - size, rest.split_off_mut(..size)?))
            })
            .collect();
        ends.par_chunks_mut(range).zip(parts).for_each(|(ends, (first, half_edges))| {
            checkpoint();
            let entries = &entries[first..][..half_edges.len()];
            let vertex = |entry: u64| (entry >> 32) as usize & (range - 1);
            entries.iter().for_each(|&entry| ends[vertex(entry)] += 1);
            let begin = |start: u32, count: &mut u32| start + std::mem::replace(count, start);
            ends.iter_mut().fold(first as u32, begin);
            for &entry in entries {
                let end = &mut ends[vertex(entry)];
                half_edges[*end as usize - first] = entry as u32;
                *end += 1;
            }
        });
        Self { half_edges, ends }
    }

    pub fn memory_bytes(&self) -> usize {
        bytes_of(&self.half_edges) + bytes_of(&self.ends)
    }

    pub fn vertex_count(&self) -> usize {
        self.ends.len()
    }

    /// The half-edges to prefetch: about a vertex's worth, which a loop over the vertices soon
    /// reaches.
    #[inline(always)]
    pub fn ahead_of(&self, vertex: usize) -> &[u32] {
        let later = self.half_edges.get(self.ends[vertex] as usize + 32..);
        later.and_then(<[u32]>::first_chunk::<6>).map_or(&[], |some| some)
    }

    #[inline(always)]
    pub fn of(&self, vertex: usize) -> &[u32] {
        let start = self.ends.get(vertex.wrapping_sub(1)).map_or(0, |&end| end as usize);
        &self.half_edges[start..self.ends[vertex] as usize]
    }
}
