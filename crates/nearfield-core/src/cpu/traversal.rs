//! Depth-first traversal of the mesh BVH for one query, lowest score first.

use fearless_simd::prelude::*;
use fearless_simd::{f32x16, u32x16};

use crate::bvh::mesh::{Block, Bvh, MAX_LEVELS, WIDTH};

/// The callbacks of a query.
pub trait Visitor<S: Simd> {
    /// A lower bound for each child of a node: never negative, and infinite for an unused lane.
    fn score(&self, simd: S, node: &Block) -> f32x16<S>;

    /// The finite score above which a child cannot matter. It may only fall. Zero keeps only hits.
    #[inline(always)]
    fn cutoff(&self) -> f32 {
        0.0
    }

    /// Whether to skip a block whatever its score.
    fn skips(&self, _block: u32) -> bool {
        false
    }

    /// Visits the faces of a leaf.
    fn visit(&mut self, simd: S, block: u32, leaf: &Block);
}

/// The nodes on the way down that have children left, with those children's keys.
#[repr(align(64))]
struct Stack {
    keys: [[u32; WIDTH]; MAX_LEVELS],
    nodes: [u32; MAX_LEVELS],
}

/// The bits of a key that hold its lane.
pub const LANE_BITS: u32 = WIDTH as u32 - 1;
/// The number of each lane.
pub const LANES: [u32; WIDTH] = [0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15];

/// A key is a score's bits, which sort as the score does, with the lane in the last four.
#[inline(always)]
pub fn keys<S: Simd>(simd: S, scores: f32x16<S>) -> u32x16<S> {
    (scores.to_bits() & !LANE_BITS) | u32x16::load_array(simd, LANES)
}

/// Visits every leaf that the visitor's scores and cut-off do not cull.
#[inline(always)]
pub fn traverse<S: Simd>(simd: S, bvh: &Bvh, visitor: &mut impl Visitor<S>) {
    let mut stack = Stack { keys: [[0; _]; _], nodes: [0; _] };
    let (mut node, mut depth) = (0, 0);
    let mut left = keys(simd, visitor.score(simd, &bvh.blocks[0]));
    let mut limit = visitor.cutoff().to_bits() | LANE_BITS;
    loop {
        let open = left.simd_le(limit).to_bitmask();
        let lane = if open & open.wrapping_sub(1) != 0 {
            let least = left.reduce_min();
            left = left.simd_eq(least).select(u32x16::splat(simd, u32::MAX), left);
            (stack.keys[depth], stack.nodes[depth]) = (left.to_array(), node);
            depth += 1;
            least & LANE_BITS
        } else {
            open.trailing_zeros()
        };
        if open != 0 {
            let child = bvh.blocks[node as usize].links[(lane & LANE_BITS) as usize];
            if !visitor.skips(child) {
                let block = &bvh.blocks[child as usize];
                if child < bvh.first_leaf {
                    (node, left) = (child, keys(simd, visitor.score(simd, block)));
                    continue;
                }
                visitor.visit(simd, child, block);
                limit = visitor.cutoff().to_bits() | LANE_BITS;
            }
        }
        if depth == 0 {
            return;
        }
        depth -= 1;
        (node, left) = (stack.nodes[depth], u32x16::load_array(simd, stack.keys[depth]));
    }
}

/// The lanes whose score is at most `cutoff`.
#[inline(always)]
pub fn lanes<S: Simd>(scores: f32x16<S>, cutoff: f32) -> impl Iterator<Item = usize> {
    set_bits(scores.simd_le(cutoff).to_bitmask() as u32).map(|lane| lane % WIDTH)
}

/// The positions of the bits that are set, lowest first.
#[inline(always)]
pub fn set_bits(mut bits: u32) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let position = (bits != 0).then(|| bits.trailing_zeros() as usize % 32);
        bits &= bits.wrapping_sub(1);
        position
    })
}
