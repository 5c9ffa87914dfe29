//! What lets a search between two meshes skip ties, which no float32 bound can.

use super::{Block, Bvh};
use crate::geometry::{Bounds, Triangle};
use crate::runtime::prelude::*;

/// The faces below a block.
#[derive(Clone, Copy)]
pub struct Extent {
    /// The exact box around them, in the coordinates of the input.
    pub bounds: Bounds,
    /// The lowest of their numbers.
    pub first_face: u32,
}

impl Extent {
    const EMPTY: Self = Self { bounds: Bounds::EMPTY, first_face: u32::MAX };

    fn union(self, other: Self) -> Self {
        let first_face = self.first_face.min(other.first_face);
        Self { bounds: self.bounds.union(other.bounds), first_face }
    }
}

impl Bvh {
    /// The extent of each block, on the current thread pool.
    pub fn extents(&self, faces: &[Triangle]) -> Vec<Extent> {
        let of_face = |face: u32| Extent {
            bounds: Bounds::around(faces[face as usize].corners),
            first_face: face,
        };
        let nodes = self.first_leaf as usize;
        let of_leaf = |(at, block): (usize, &Block)| match at < nodes {
            true => Extent::EMPTY,
            false => block.used_links().map(of_face).fold(Extent::EMPTY, Extent::union),
        };
        let mut extents =
            collect_large(self.blocks.par_iter().enumerate().with_checkpoints().map(of_leaf));
        for node in (0..nodes).rev() {
            let children = self.blocks[node].used_links().map(|child| extents[child as usize]);
            extents[node] = children.fold(Extent::EMPTY, Extent::union);
        }
        extents
    }
}
