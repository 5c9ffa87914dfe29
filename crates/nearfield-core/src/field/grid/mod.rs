//! Regular grids of samples, which are evaluated in bricks of neighbors.

mod descent;

use bytemuck::{Pod, Zeroable};

pub use descent::{Block, Finding, OctreeTraversal};

use super::Region;
use crate::geometry::Vec3;
use crate::runtime::prelude::*;

/// The samples along a side of a brick.
pub const SIDE: u32 = 4;
/// The samples of a brick. Those past the end of the grid repeat its last.
pub const BRICK: usize = (SIDE * SIDE * SIDE) as usize;

/// Sample (i, j, k) lies at `origin + spacing * (i, j, k)`, and k runs fastest. The layout is that
/// of `Lattice` in lattice.cuh.
#[derive(Clone, Copy, Debug, PartialEq, Pod, Zeroable)]
#[repr(C)]
#[allow(missing_docs)]
pub struct Lattice {
    pub origin: [f64; 3],
    pub spacing: [f64; 3],
    pub shape: [u32; 3],
    padding: u32,
}

/// The indices from `first` up to but not including `end`, the last axis fastest.
#[inline]
pub fn indices(first: [u32; 3], end: [u32; 3]) -> impl Iterator<Item = [u32; 3]> {
    (first[0]..end[0]).flat_map(move |i| {
        (first[1]..end[1]).flat_map(move |j| (first[2]..end[2]).map(move |k| [i, j, k]))
    })
}

/// The index of a brick's `n`th sample, which may lie past the end of the grid.
#[inline(always)]
pub fn sample_of([i, j, k]: [u32; 3], n: usize) -> [u32; 3] {
    let n = n as u32;
    [i * SIDE + n / (SIDE * SIDE), j * SIDE + n / SIDE % SIDE, k * SIDE + n % SIDE]
}

impl Lattice {
    /// Spacings are positive, and no axis is empty.
    pub fn new(origin: [f64; 3], spacing: [f64; 3], shape: [u32; 3]) -> Self {
        Self { origin, spacing, shape, padding: 0 }
    }

    /// The number of samples.
    #[allow(clippy::len_without_is_empty)]
    #[inline]
    pub fn len(&self) -> usize {
        self.shape[0] as usize * self.plane_len()
    }

    /// The number of samples that have the same i.
    #[inline]
    pub fn plane_len(&self) -> usize {
        self.shape[1] as usize * self.shape[2] as usize
    }

    /// The number of bricks along each axis.
    #[inline]
    pub fn bricks(&self) -> [u32; 3] {
        self.shape.map(|len| len.div_ceil(SIDE))
    }

    /// Where the samples with one index lie on that axis.
    #[inline(always)]
    pub fn coordinate(&self, axis: usize, index: u32) -> f64 {
        self.origin[axis] + self.spacing[axis] * f64::from(index)
    }

    /// Where a sample lies.
    #[inline(always)]
    pub fn position(&self, [i, j, k]: [u32; 3]) -> Vec3 {
        Vec3::new(self.coordinate(0, i), self.coordinate(1, j), self.coordinate(2, k))
    }

    /// Where a sample is stored.
    #[inline(always)]
    pub fn offset(&self, [i, j, k]: [u32; 3]) -> usize {
        (i as usize * self.shape[1] as usize + j as usize) * self.shape[2] as usize + k as usize
    }

    /// The nearest index within the grid.
    #[inline(always)]
    pub fn clamp(&self, [i, j, k]: [u32; 3]) -> [u32; 3] {
        [i.min(self.shape[0] - 1), j.min(self.shape[1] - 1), k.min(self.shape[2] - 1)]
    }

    /// The box around all the samples.
    pub fn region(&self) -> Region {
        Region { min: self.origin, max: self.position(self.clamp([u32::MAX; 3])).to_array() }
    }

    /// The first sample of a block of bricks, and the end of its samples.
    #[inline]
    pub fn samples_of(&self, block: Block) -> [[u32; 3]; 2] {
        let end = [0, 1, 2].map(|axis| (block.end[axis] * SIDE).min(self.shape[axis]));
        [block.first.map(|at| at * SIDE), end]
    }

    /// The box around the samples of a block of bricks.
    #[inline]
    pub fn region_of(&self, block: Block) -> Region {
        let [first, end] = self.samples_of(block);
        let [min, max] = [first, end.map(|end| end - 1)].map(|at| self.position(at).to_array());
        Region { min, max }
    }

    /// The positions of a brick's samples.
    pub fn points_of(&self, brick: [u32; 3]) -> [[f64; 3]; BRICK] {
        std::array::from_fn(|n| self.position(self.clamp(sample_of(brick, n))).to_array())
    }

    /// Those of some bricks' samples that lie within the grid, each with its value.
    #[inline]
    pub fn within(
        &self,
        bricks: &[[u32; 3]],
        values: &[f64],
    ) -> impl Iterator<Item = ([u32; 3], f64)> {
        let all = values
            .iter()
            .enumerate()
            .map(|(n, &value)| (sample_of(bricks[n / BRICK], n % BRICK), value));
        all.filter(|&(sample, _)| self.clamp(sample) == sample)
    }

    /// Fills whole planes from `first` on, a brick's first, with the values that `evaluate` gives
    /// for each brick, on the current thread pool.
    pub fn fill(
        &self,
        first: u32,
        values: &mut [f64],
        evaluate: impl Fn([u32; 3], &mut [f64; BRICK]) + Sync,
    ) {
        let side = SIDE as usize;
        let row_len = self.shape[2] as usize;
        // A task has the rows of one line of bricks.
        let mut lines = Vec::new();
        for (i, slab) in (first / SIDE..).zip(values.chunks_mut(side * self.plane_len())) {
            let start = lines.len();
            lines.extend((0..self.bricks()[1]).map(|j| (i, j, Vec::new())));
            for (n, row) in slab.chunks_mut(row_len).enumerate() {
                let (plane, j) = (n / self.shape[1] as usize, n % self.shape[1] as usize);
                lines[start + j / side].2.push(((plane * side + j % side) * side, row));
            }
        }
        lines.into_par_iter().with_max_len(1).for_each(|(i, j, mut rows)| {
            let mut brick = [0.0; BRICK];
            for (k, start) in (0..row_len).step_by(side).enumerate() {
                evaluate([i, j, k as u32], &mut brick);
                let len = side.min(row_len - start);
                for (from, row) in &mut rows {
                    row[start..][..len].copy_from_slice(&brick[*from..][..len]);
                }
            }
        });
    }
}
