//! A binary BVH of axis-aligned boxes in float64, for the small searches that prepare signs.

use std::ops::Range;

use crate::geometry::{Bounds, Vec3};
use crate::runtime::prelude::*;

/// The most items of a leaf.
const MAX_LEAF_ITEMS: usize = 4;
/// The items that are worth a task.
const TASK_ITEMS: usize = 4096;

/// Items in the order of median splits. Node `n` has the children `2n` and `2n + 1`.
#[derive(Default)]
pub struct BoxBvh {
    /// Each item's box and number. A node's items are consecutive.
    pub items: Vec<(Bounds, u32)>,
    nodes: Vec<Bounds>,
}

impl BoxBvh {
    pub fn new(mut items: Vec<(Bounds, u32)>) -> Self {
        split_recursively(&mut items, MAX_LEAF_ITEMS, TASK_ITEMS, &split_at_median);
        let nodes =
            vec![Bounds::EMPTY; 2 * items.len().div_ceil(MAX_LEAF_ITEMS).next_power_of_two()];
        let mut bvh = Self { items, nodes };
        bvh.fit(1, 0..bvh.items.len());
        bvh
    }

    fn fit(&mut self, node: usize, range: Range<usize>) -> Bounds {
        self.nodes[node] = match halves(&range) {
            Some([low, high]) => self.fit(2 * node, low).union(self.fit(2 * node + 1, high)),
            None => self.items[range].iter().fold(Bounds::EMPTY, |all, item| all.union(item.0)),
        };
        self.nodes[node]
    }

    /// Calls `opens` with each box and the range of its items, from the root down to single items.
    /// A box is entered only if that returns true.
    pub fn descend(&self, opens: &mut impl FnMut(Bounds, Range<usize>) -> bool) {
        if !self.items.is_empty() {
            self.visit(1, 0..self.items.len(), opens);
        }
    }

    fn visit(
        &self,
        node: usize,
        range: Range<usize>,
        opens: &mut impl FnMut(Bounds, Range<usize>) -> bool,
    ) {
        if !opens(self.nodes[node], range.clone()) || range.len() == 1 {
            return;
        }
        if let Some([low, high]) = halves(&range) {
            self.visit(2 * node, low, opens);
            self.visit(2 * node + 1, high, opens);
        } else {
            for at in range {
                opens(self.items[at].0, at..at + 1);
            }
        }
    }

    pub fn memory_bytes(&self) -> usize {
        size_of_val(&self.items[..]) + size_of_val(&self.nodes[..])
    }
}

fn halves(range: &Range<usize>) -> Option<[Range<usize>; 2]> {
    let middle = range.start + range.len() / 2;
    (range.len() > MAX_LEAF_ITEMS).then_some([range.start..middle, middle..range.end])
}

fn split_at_median(items: &mut [(Bounds, u32)]) -> usize {
    checkpoint();
    let twice_centre = |item: &(Bounds, u32)| item.0.min + item.0.max;
    let axis = Vec3::AXES[Bounds::around(items.iter().map(twice_centre)).size().major_axis()];
    let middle = items.len() / 2;
    let along = |item: &(Bounds, u32)| twice_centre(item).dot(axis);
    items.select_nth_unstable_by(middle, |a, b| along(a).total_cmp(&along(b)));
    middle
}
