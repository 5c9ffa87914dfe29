//! The tree over a cloud: full leaves of consecutive points along the curve, and full nodes above
//! them. The children of node `i` are blocks `16 i` to `16 i + 15` of the level below.

use bytemuck::Zeroable;
use rayon::prelude::*;

use crate::geometry::{Bounds, Vec3};
use crate::memory::{collect_large, large_zeroed};
use crate::order::Order;
use crate::points::Points;

/// The points of a leaf, and the children of a node.
pub const WIDTH: usize = 16;
/// The levels of nodes above 2^32 points.
pub const MOST_LEVELS: usize = 7;

/// One number for each lane of a block, on each axis.
pub type Columns<T> = [[T; WIDTH]; 3];

/// Points. An unused lane lies at infinity.
#[derive(Clone, Copy, Zeroable)]
#[repr(C)]
pub struct Leaf {
    pub position: Columns<f64>,
    pub index: [u32; WIDTH],
}

impl Leaf {
    #[inline(always)]
    pub fn point(&self, lane: usize) -> Vec3 {
        Vec3::new(self.position[0][lane], self.position[1][lane], self.position[2][lane])
    }
}

/// The boxes of some blocks. An unused lane has an empty one, which is infinitely far.
#[derive(Clone, Copy)]
#[repr(C, align(64))]
pub struct Node {
    pub min: Columns<f64>,
    pub max: Columns<f64>,
    /// The lowest index in each, which settles ties without a visit.
    pub least_index: [u32; WIDTH],
    /// The lowest of [`Tree::copies`] in each.
    pub least_copies: [u16; WIDTH],
}

/// What a node holds of one child.
type Summary = (Bounds, u32, u16);
const NOTHING: Summary = (Bounds::EMPTY, u32::MAX, u16::MAX);

fn join(a: Summary, b: Summary) -> Summary {
    (a.0.union(b.0), a.1.min(b.1), a.2.min(b.2))
}

impl Node {
    const EMPTY: Self = Self {
        min: [[f64::INFINITY; WIDTH]; 3],
        max: [[f64::NEG_INFINITY; WIDTH]; 3],
        least_index: [NOTHING.1; WIDTH],
        least_copies: [NOTHING.2; WIDTH],
    };

    fn new(children: impl Iterator<Item = Summary>) -> Self {
        let mut node = Self::EMPTY;
        for (lane, (bounds, index, copies)) in children.enumerate() {
            for axis in 0..3 {
                node.min[axis][lane] = bounds.min.to_array()[axis];
                node.max[axis][lane] = bounds.max.to_array()[axis];
            }
            (node.least_index[lane], node.least_copies[lane]) = (index, copies);
        }
        node
    }

    fn summary(&self) -> Summary {
        let corner =
            |columns: &Columns<f64>, lane: usize| Vec3::from(columns.map(|column| column[lane]));
        let child = |lane| {
            let bounds = Bounds { min: corner(&self.min, lane), max: corner(&self.max, lane) };
            (bounds, self.least_index[lane], self.least_copies[lane])
        };
        (0..WIDTH).map(child).fold(NOTHING, join)
    }
}

/// A cloud's usable points, and the boxes around them.
pub struct Tree {
    pub leaves: Vec<Leaf>,
    /// From the parents of the leaves up to the root, which is always there.
    pub levels: Vec<Vec<Node>>,
    /// For each point, at most the number of its copies that have a lower index. A point with k of
    /// them is never among the nearest k. Empty if the cloud has no heap of copies.
    pub copies: Vec<u16>,
    /// The number of points in the leaves.
    pub usable: usize,
    /// The indices of the other points.
    pub unusable: Vec<u32>,
}

impl Tree {
    pub fn new(points: Points<'_>) -> Self {
        let Order { indices, usable, heaps } = Order::new(points);
        let mut copies = vec![0; if heaps.is_empty() { 0 } else { usable.next_multiple_of(WIDTH) }];
        for heap in heaps {
            let counts = (0..u16::MAX).chain(std::iter::repeat(u16::MAX));
            copies[heap].iter_mut().zip(counts).for_each(|(slot, count)| *slot = count);
        }

        let mut leaves = large_zeroed::<Leaf>(usable.div_ceil(WIDTH));
        let fill = |(number, leaf): (usize, &mut Leaf)| {
            let slots = number * WIDTH..usable.min((number + 1) * WIDTH);
            let ahead = indices.iter().skip(slots.start + 2 * WIDTH).take(WIDTH);
            ahead.for_each(|&index| points.prefetch(index as usize));
            *leaf = Leaf { position: [[f64::INFINITY; WIDTH]; 3], index: [u32::MAX; WIDTH] };
            let place = |(lane, &index): (usize, &u32)| {
                let point = points.at(index as usize);
                (0..3).for_each(|axis| leaf.position[axis][lane] = point.to_array()[axis]);
                leaf.index[lane] = index;
                (Bounds { min: point, max: point }, index, u16::MAX)
            };
            let (bounds, index, _) =
                indices[slots.clone()].iter().enumerate().map(place).fold(NOTHING, join);
            (
                bounds,
                index,
                copies.get(slots).and_then(|copies| copies.iter().copied().min()).unwrap_or(0),
            )
        };
        let parents = leaves.par_chunks_mut(WIDTH).enumerate().with_min_len(WIDTH);
        let parents =
            parents.map(|(node, leaves)| Node::new((node * WIDTH..).zip(leaves).map(fill)));
        let mut level = if usable == 0 { vec![Node::EMPTY] } else { collect_large(parents) };

        let mut levels = Vec::new();
        while level.len() > 1 {
            let above = level.par_chunks(WIDTH).with_min_len(WIDTH);
            let above = above.map(|nodes| Node::new(nodes.iter().map(Node::summary))).collect();
            levels.push(std::mem::replace(&mut level, above));
        }
        levels.push(level);
        Self { leaves, levels, copies, usable, unusable: indices[usable..].to_vec() }
    }

    /// The number of points, usable or not.
    pub fn len(&self) -> usize {
        self.usable + self.unusable.len()
    }

    /// The point at a place along the curve, and its index.
    #[inline(always)]
    pub fn at(&self, slot: usize) -> (Vec3, u32) {
        let leaf = &self.leaves[slot / WIDTH];
        (leaf.point(slot % WIDTH), leaf.index[slot % WIDTH])
    }

    pub fn memory_bytes(&self) -> usize {
        let nodes: usize = self.levels.iter().map(|level| size_of_val(level.as_slice())).sum();
        nodes
            + size_of_val(self.leaves.as_slice())
            + size_of_val(self.copies.as_slice())
            + size_of_val(self.unusable.as_slice())
    }
}
