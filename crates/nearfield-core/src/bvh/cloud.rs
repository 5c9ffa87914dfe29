//! The cloud BVH: implicit and 16 wide, with full leaves of consecutive points in Hilbert order.
//! The children of node `i` are blocks `16 i` to `16 i + 15` of the level below.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use super::order::{Line, Order, steadily};
use crate::geometry::{Bounds, LARGEST_COORDINATE, Points, Vec3};
use crate::runtime::cancel::polled;
use crate::runtime::prelude::*;

/// The points of a leaf, and the children of a node.
pub const WIDTH: usize = 16;
/// The levels of nodes above 2^32 points.
pub const MAX_LEVELS: usize = 7;
/// The leaves that are worth a task.
const TASK_LEAVES: usize = 256;

/// One number for each lane of a block, on each axis.
pub type Columns<T> = [[T; WIDTH]; 3];

/// Points. An unused lane lies at infinity.
#[derive(Clone, Copy)]
#[repr(C, align(64))]
pub struct Leaf {
    pub position: Columns<f64>,
    pub index: [u32; WIDTH],
}

impl Leaf {
    fn new(points: Points<'_>, indices: &[u32]) -> Self {
        let mut leaf = Self { position: [[f64::INFINITY; WIDTH]; 3], index: [u32::MAX; WIDTH] };
        for (lane, &index) in indices.iter().enumerate().take(WIDTH) {
            let point = points.at(index as usize).to_array();
            (0..3).for_each(|axis| leaf.position[axis][lane] = point[axis]);
            leaf.index[lane] = index;
        }
        leaf
    }

    #[inline(always)]
    pub fn point(&self, lane: usize) -> Vec3 {
        Vec3::new(self.position[0][lane], self.position[1][lane], self.position[2][lane])
    }

    fn finite_coordinates(&self) -> usize {
        self.position
            .as_flattened()
            .iter()
            .filter(|value| value.abs() <= LARGEST_COORDINATE)
            .count()
    }

    fn summary(&self, copies: Option<&[u16]>) -> Summary {
        let mut bounds = Bounds {
            min: extreme(&self.position, |a, b| a < b),
            max: extreme(&self.position, |a, b| a > b),
        };
        if self.index[WIDTH - 1] == u32::MAX {
            bounds = Bounds::around(
                (0..WIDTH).map(|lane| self.point(lane)).filter(|point| point.is_finite()),
            );
        }
        let min_copies = copies.and_then(|copies| copies.iter().copied().min());
        (bounds, self.index.into_iter().fold(u32::MAX, u32::min), min_copies.unwrap_or(0))
    }
}

/// The number on each axis that `beats` the others. Halving keeps the comparisons independent.
#[inline(always)]
fn extreme(columns: &Columns<f64>, beats: impl Fn(f64, f64) -> bool) -> Vec3 {
    let mut extremes = [0.0; 3];
    for (extreme, &(mut column)) in extremes.iter_mut().zip(columns) {
        for half in [8, 4, 2, 1] {
            for lane in 0..half {
                let (a, b) = (column[lane], column[lane + half]);
                column[lane] = if beats(a, b) { a } else { b };
            }
        }
        *extreme = column[0];
    }
    extremes.into()
}

/// The boxes of some blocks. An unused lane has an empty one, which is infinitely far.
#[derive(Clone, Copy)]
#[repr(C, align(64))]
pub struct Node {
    pub min: Columns<f64>,
    pub max: Columns<f64>,
    /// The lowest point index in each child, which settles ties without a visit.
    pub min_index: [u32; WIDTH],
    /// The lowest of [`Bvh::copies`] in each child.
    pub min_copies: [u16; WIDTH],
}

/// What a node holds of one child.
type Summary = (Bounds, u32, u16);

impl Node {
    const EMPTY: Self = Self {
        min: [[f64::INFINITY; WIDTH]; 3],
        max: [[f64::NEG_INFINITY; WIDTH]; 3],
        min_index: [u32::MAX; WIDTH],
        min_copies: [u16::MAX; WIDTH],
    };

    fn new(children: impl Iterator<Item = Summary>) -> Self {
        let mut node = Self::EMPTY;
        for (lane, (bounds, index, copies)) in children.enumerate() {
            for axis in 0..3 {
                node.min[axis][lane] = bounds.min.to_array()[axis];
                node.max[axis][lane] = bounds.max.to_array()[axis];
            }
            (node.min_index[lane], node.min_copies[lane]) = (index, copies);
        }
        node
    }

    /// The box of a child.
    #[inline(always)]
    pub fn bounds(&self, lane: usize) -> Bounds {
        let corner = |[x, y, z]: &Columns<f64>| Vec3::new(x[lane], y[lane], z[lane]);
        Bounds { min: corner(&self.min), max: corner(&self.max) }
    }

    fn summary(&self) -> Summary {
        let bounds =
            Bounds { min: extreme(&self.min, |a, b| a < b), max: extreme(&self.max, |a, b| a > b) };
        let min_index = self.min_index.into_iter().fold(u32::MAX, u32::min);
        (bounds, min_index, self.min_copies.into_iter().fold(u16::MAX, u16::min))
    }
}

/// A cloud's finite points, and the boxes around them.
pub struct Bvh {
    pub leaves: Vec<Leaf>,
    /// From the parents of the leaves up to the root, which is always there.
    pub levels: Vec<Vec<Node>>,
    /// For each point, a lower bound on the number of its duplicates with a lower index. A point
    /// with k of them is never among the k nearest. Empty unless some point has many duplicates.
    pub copies: Vec<u16>,
    /// The number of points in the leaves.
    pub finite: usize,
    /// The indices of the other points.
    pub non_finite: Vec<u32>,
    /// The line that the points lie on, if they do. Queries are then sorted along it too.
    pub line: Option<Line>,
}

impl Bvh {
    pub fn new(points: Points<'_>) -> Self {
        steadily(points, Self::unless_changed)
    }

    /// `None` if another thread has changed which points are finite, or duplicates, since the sort.
    /// Any other change only makes the order a poor one.
    fn unless_changed(points: Points<'_>) -> Option<Self> {
        let line = Line::through(points);
        let Order { indices, finite, duplicates } = Order::unless_changed(points, line)?;
        let mut copies =
            vec![0; if duplicates.is_empty() { 0 } else { finite.next_multiple_of(WIDTH) }];
        for run in &duplicates {
            let counts = (0..u16::MAX).chain(std::iter::repeat(u16::MAX));
            copies[run.clone()].iter_mut().zip(counts).for_each(|(slot, count)| *slot = count);
        }

        let has_changed = AtomicBool::new(false);
        // Few enough tasks that a cancellation ends them all at once.
        let task_leaves = TASK_LEAVES.max(finite / WIDTH / 4096);
        let leaves = indices[..finite].par_chunks(WIDTH).enumerate().with_min_len(task_leaves).map(
            |(number, own)| {
                checkpoint();
                let ahead = indices.get((number + 3) * WIDTH..).unwrap_or_default();
                ahead.iter().take(WIDTH).for_each(|&index| points.prefetch(index as usize));
                let leaf = Leaf::new(points, own);
                if leaf.finite_coordinates() != 3 * own.len() {
                    has_changed.store(true, Relaxed);
                }
                leaf
            },
        );
        let leaves = collect_large(leaves);
        let at = |slot: usize| leaves[slot / WIDTH].point(slot % WIDTH);
        let differs = |run: &Range<usize>| run.clone().any(|slot| at(slot) != at(run.start));
        if has_changed.into_inner() || duplicates.par_iter().with_min_len(64).any(differs) {
            return None;
        }
        let summary = |(number, leaf): (usize, &Leaf)| {
            leaf.summary(copies.get(number * WIDTH..(number + 1) * WIDTH))
        };
        let parents = leaves.par_chunks(WIDTH).enumerate().with_min_len(TASK_LEAVES / WIDTH);
        let parents =
            parents.map(|(node, leaves)| Node::new((node * WIDTH..).zip(leaves).map(summary)));
        let mut level = if finite == 0 { vec![Node::EMPTY] } else { collect_large(parents) };

        let mut levels = Vec::new();
        while level.len() > 1 {
            let above = level.par_chunks(WIDTH).with_min_len(WIDTH);
            let above = above.map(|nodes| Node::new(nodes.iter().map(Node::summary))).collect();
            levels.push(std::mem::replace(&mut level, above));
        }
        levels.push(level);
        Some(Self { leaves, levels, copies, finite, non_finite: indices[finite..].to_vec(), line })
    }

    /// Counts only those duplicates that are also the same among some `originals`, from which its
    /// points were rounded.
    pub fn count_copies_of(&mut self, originals: &[Vec3]) {
        if self.copies.is_empty() {
            return;
        }
        let mut seen = HashMap::<[u64; 3], u16>::new();
        for slot in polled(0..self.finite).filter(|&slot| slot > 0) {
            if self.copies[slot] == 0 {
                seen = HashMap::new();
                continue;
            }
            let bits = |slot| originals[self.at(slot).1 as usize].to_array().map(f64::to_bits);
            let earlier = seen.entry(bits(slot - 1)).or_default();
            *earlier = earlier.saturating_add(1);
            self.copies[slot] = seen.get(&bits(slot)).copied().unwrap_or(0);
        }
        let least = |copies: &[u16]| copies.iter().copied().min().unwrap_or(0);
        let mut below: Vec<u16> = self.copies.chunks(WIDTH).map(least).collect();
        for level in &mut self.levels {
            for (node, children) in level.iter_mut().zip(below.chunks(WIDTH)) {
                node.min_copies[..children.len()].copy_from_slice(children);
            }
            below = level.iter().map(|node| least(&node.min_copies)).collect();
        }
    }

    /// The number of points, finite or not.
    pub fn len(&self) -> usize {
        self.finite + self.non_finite.len()
    }

    /// The point at a position in Hilbert order, and its index.
    #[inline(always)]
    pub fn at(&self, slot: usize) -> (Vec3, u32) {
        let leaf = &self.leaves[slot / WIDTH];
        (leaf.point(slot % WIDTH), leaf.index[slot % WIDTH])
    }

    /// The number of points in a child of a node of `level`.
    #[inline(always)]
    pub fn points_in(&self, level: usize, child: usize) -> usize {
        let full = WIDTH << (WIDTH.ilog2() as usize * level);
        full.min(self.finite - child * full)
    }

    /// A bit for each lane of a leaf that holds a point.
    #[inline(always)]
    pub fn used_lanes(&self, leaf: usize) -> u32 {
        !(u32::MAX << self.points_in(0, leaf))
    }

    pub fn memory_bytes(&self) -> usize {
        let nodes: usize = self.levels.iter().map(|level| size_of_val(level.as_slice())).sum();
        nodes
            + size_of_val(self.leaves.as_slice())
            + size_of_val(self.copies.as_slice())
            + size_of_val(self.non_finite.as_slice())
    }
}
