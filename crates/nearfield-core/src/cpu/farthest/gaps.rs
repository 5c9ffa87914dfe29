//! The gaps of a cloud's points, and the largest below each child of each node of its BVH.

use std::iter::once;

use fearless_simd::prelude::*;

use super::space::Sample;
use crate::bvh::cloud::{Bvh, WIDTH};
use crate::cpu::set_bits;
use crate::runtime::cancel::poll;
use crate::runtime::prelude::*;

/// The leaves that are visited between two polls.
const POLL_LEAVES: usize = 1 << 14;
/// So many nodes are read in less time than a sample would wait for one more level.
const MAX_TOP_NODES: usize = 4;
const PREFETCH_DISTANCE: usize = 6;

/// A point's index and then its slot in the BVH, so that the lowest wins a tie.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Owner(u64);

impl Owner {
    #[inline(always)]
    pub fn new(index: u32, slot: usize) -> Self {
        Self(u64::from(index) << 32 | slot as u64)
    }

    pub fn index(self) -> u32 {
        (self.0 >> 32) as u32
    }

    pub fn slot(self) -> usize {
        self.0 as u32 as usize
    }
}

/// A gap for each lane of a leaf or a node. That of a sample or of an unused lane is zero.
#[derive(Clone, Copy)]
#[repr(C, align(64))]
struct Lanes([f64; WIDTH]);

impl Lanes {
    /// The first `used` lanes have met no sample.
    fn new(used: usize) -> Self {
        Self(std::array::from_fn(|lane| if lane < used { f64::INFINITY } else { 0.0 }))
    }
}

/// The largest gap of up to [`MAX_TOP_NODES`] blocks, and the lowest owner that has it.
#[inline(always)]
fn largest<'a, S: Simd>(
    simd: S,
    blocks: impl Iterator<Item = &'a Lanes> + Clone,
    owner: impl Fn(usize) -> Owner,
) -> (f64, Owner) {
    let mut largest = S::f64s::splat(simd, 0.0);
    for block in blocks.clone() {
        for part in block.0.chunks_exact(S::f64s::LEN) {
            largest = largest.max(S::f64s::from_slice(simd, part));
        }
    }
    let gap_sq = largest.reduce_max();
    let (mut ties, mut first) = (0u64, 0);
    for block in blocks {
        for part in block.0.chunks_exact(S::f64s::LEN) {
            ties |= S::f64s::from_slice(simd, part).simd_eq(gap_sq).to_bitmask() << first;
            first += S::f64s::LEN;
        }
    }
    let mut lowest = owner(ties.trailing_zeros() as usize);
    while ties & ties.wrapping_sub(1) != 0 {
        ties &= ties - 1;
        lowest = lowest.min(owner(ties.trailing_zeros() as usize));
    }
    (gap_sq, lowest)
}

/// The largest gap below each child of a node, and the point that has it.
#[derive(Clone, Copy)]
struct Branch {
    gap_sq: Lanes,
    owner: [Owner; WIDTH],
}

pub struct Gaps<'a> {
    bvh: &'a Bvh,
    leaves: Vec<Lanes>,
    /// As the levels of the BVH, up to the first that has few nodes.
    levels: Vec<Vec<Branch>>,
    /// The children on each of those levels that the latest sample came near, and then all the
    /// nodes at the top.
    reached: Vec<Vec<u32>>,
    unpolled_leaves: usize,
}

impl<'a> Gaps<'a> {
    pub fn new(bvh: &'a Bvh) -> Self {
        fn blocks<T>(children: usize, block: impl Fn(Lanes) -> T) -> Vec<T> {
            let mut blocks = large_vec(children.div_ceil(WIDTH));
            let used = (0..children).step_by(WIDTH).map(|first| children - first);
            blocks.extend(used.map(Lanes::new).map(block));
            blocks
        }
        let branch = |gap_sq| Branch { gap_sq, owner: [Owner(0); WIDTH] };
        let height = 1 + bvh.levels.iter().filter(|nodes| nodes.len() > MAX_TOP_NODES).count();
        let children =
            || once(bvh.leaves.len()).chain(bvh.levels.iter().map(Vec::len)).take(height);
        let top = (0..bvh.levels[height - 1].len() as u32).collect();
        let reached = children().map(large_vec).chain([top]).collect();
        Self {
            bvh,
            leaves: blocks(bvh.finite, |lanes| lanes),
            levels: children().map(|children| blocks(children, branch)).collect(),
            reached,
            unpolled_leaves: 0,
        }
    }

    /// Takes in a new sample, and gives the point with the largest gap, unless that is zero. Level
    /// by level, the loads of many blocks overlap.
    #[inline(always)]
    pub fn shrink<S: Simd>(&mut self, simd: S, sample: &impl Sample) -> Option<Owner> {
        self.descend(simd, sample);
        for (place, &number) in self.reached[0].iter().enumerate() {
            if let Some(&ahead) = self.reached[0].get(place + PREFETCH_DISTANCE) {
                prefetch_all(&self.bvh.leaves[ahead as usize]);
                prefetch_all(&self.leaves[ahead as usize]);
            }
            let number = number as usize;
            let (leaf, gaps) = (&self.bvh.leaves[number], &mut self.leaves[number]);
            sample.measure(simd, number, leaf, &mut gaps.0);
            let owner = |lane| Owner::new(leaf.index[lane % WIDTH], number * WIDTH + lane);
            set_child(&mut self.levels[0], number, largest(simd, once(&*gaps), owner));
        }
        self.ascend(simd);
        let top = &self.levels[self.levels.len() - 1];
        let owner = |lane: usize| top[lane / WIDTH].owner[lane % WIDTH];
        let (gap_sq, owner) = largest(simd, top.iter().map(|branch| &branch.gap_sq), owner);
        (gap_sq > 0.0).then_some(owner)
    }

    /// Lists the blocks whose boxes are nearer to a sample than their largest gaps.
    #[inline(always)]
    fn descend<S: Simd>(&mut self, simd: S, sample: &impl Sample) {
        for (level, nodes) in self.bvh.levels[..self.levels.len()].iter().enumerate().rev() {
            let (below, above) = self.reached.split_at_mut(level + 1);
            let children = &mut below[level];
            children.clear();
            for &number in &above[0] {
                let node = &nodes[number as usize];
                let gaps = &self.levels[level][number as usize].gap_sq.0;
                for lane in set_bits(sample.reaches(simd, [&node.min, &node.max], gaps)) {
                    children.push(number * WIDTH as u32 + lane as u32);
                }
            }
        }
        self.unpolled_leaves += self.reached[0].len();
        if self.unpolled_leaves >= POLL_LEAVES {
            self.unpolled_leaves = 0;
            poll();
        }
    }

    /// Brings the nodes above the leaves that were reached up to date.
    #[inline(always)]
    fn ascend<S: Simd>(&mut self, simd: S) {
        for level in 1..self.levels.len() {
            for &number in &self.reached[level] {
                let branch = &self.levels[level - 1][number as usize];
                let largest =
                    largest(simd, once(&branch.gap_sq), |lane| branch.owner[lane % WIDTH]);
                set_child(&mut self.levels[level], number as usize, largest);
            }
        }
    }
}

#[inline(always)]
fn set_child(level: &mut [Branch], child: usize, (gap_sq, owner): (f64, Owner)) {
    let branch = &mut level[child / WIDTH];
    (branch.gap_sq.0[child % WIDTH], branch.owner[child % WIDTH]) = (gap_sq, owner);
}
