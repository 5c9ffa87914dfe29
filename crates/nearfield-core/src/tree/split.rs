//! Decides which faces share a leaf and which leaves share a node.
//!
//! Splits are at the median of the longest axis, moved to a multiple of a full subtree so that
//! leaves and nodes fill up. Faces far from the bulk are first set apart, since a box that held
//! both would reach every query.

use std::ops::Range;

use rayon::prelude::*;

use super::WIDTH;
use crate::geometry::{Bounds, Vec3};
use crate::stop::checkpoint;

/// Only this many levels may set outliers apart, which bounds the depth.
pub const GAP_LEVELS: usize = 4;
/// Fewer faces than this are neither worth a task of their own nor a search for outliers.
const MANY: usize = 1024;

/// A face, and the position that it is sorted by.
#[derive(Clone, Copy)]
pub struct Item {
    pub centre: Vec3,
    pub face: u32,
}

/// A lane of a node.
pub struct Child {
    /// The node that it leads to, or `None` for a leaf.
    pub node: Option<u32>,
    /// All the leaves below it.
    pub leaves: Range<usize>,
}

/// The structure of a tree, without its geometry.
#[derive(Default)]
pub struct Outline {
    pub nodes: Vec<Vec<Child>>,
    /// The items of each leaf.
    pub leaves: Vec<Range<usize>>,
}

enum Part {
    Leaf { len: usize },
    Node(Vec<Part>),
}

impl Outline {
    /// Reorders `items` so that each leaf's are consecutive.
    pub fn new(items: &mut [Item]) -> Self {
        let mut outline = Self::default();
        outline.add(node(items, 0));
        outline
    }

    fn add(&mut self, part: Part) -> Child {
        let first_leaf = self.leaves.len();
        let node = match part {
            Part::Leaf { len } => {
                let start = self.leaves.last().map_or(0, |previous| previous.end);
                self.leaves.push(start..start + len);
                None
            }
            Part::Node(parts) => {
                let node = self.nodes.len();
                self.nodes.push(Vec::new());
                self.nodes[node] = parts.into_iter().map(|part| self.add(part)).collect();
                Some(node as u32)
            }
        };
        Child { node, leaves: first_leaf..self.leaves.len() }
    }
}

/// The box around the middle half of the items on each axis, from a sample.
fn bulk(items: &[Item]) -> Bounds {
    let sample: Vec<Vec3> =
        items.iter().step_by((items.len() / 64) | 1).map(|i| i.centre).collect();
    Bounds::trimmed(&sample, 0.25)
}

/// The box around the items' centres.
pub fn bounds(items: &[Item]) -> Bounds {
    Bounds::around(items.iter().map(|item| item.centre))
}

fn node(items: &mut [Item], level: usize) -> Part {
    let tasks = 1 + MANY * WIDTH / items.len();
    let mut groups = if level < GAP_LEVELS { apart_from_outliers(items) } else { vec![items] };
    if groups.len() == 1 {
        let items = groups.remove(0);
        let mut capacity = WIDTH;
        while capacity * WIDTH < items.len() {
            capacity *= WIDTH;
        }
        sort_into_groups(items, capacity);
        groups = items.chunks_mut(capacity).collect();
    }
    let part = |group: &mut [Item]| match group.len() {
        len @ ..=WIDTH => Part::Leaf { len },
        _ => node(group, level + 1),
    };
    Part::Node(groups.into_par_iter().with_min_len(tasks).map(part).collect())
}

/// Orders the items so that each run of `capacity` is compact.
fn sort_into_groups(items: &mut [Item], capacity: usize) {
    if items.len() <= capacity {
        return;
    }
    let middle = items.len().div_ceil(capacity) / 2 * capacity;
    match bounds(items).size().major_axis() {
        0 => select(items, middle, |centre| centre.x),
        1 => select(items, middle, |centre| centre.y),
        _ => select(items, middle, |centre| centre.z),
    }
    let (low, high) = items.split_at_mut(middle);
    if middle > MANY {
        rayon::join(|| sort_into_groups(low, capacity), || sort_into_groups(high, capacity));
    } else {
        sort_into_groups(low, capacity);
        sort_into_groups(high, capacity);
    }
}

fn select(items: &mut [Item], rank: usize, key: impl Fn(&Vec3) -> f64) {
    checkpoint();
    // The centres are finite, so this is a total order.
    let order = |a: f64, b: f64| (a > b).cmp(&(a < b));
    items.select_nth_unstable_by(rank, |a, b| order(key(&a.centre), key(&b.centre)));
}

/// Halves the space around the items for as long as their bulk fills only a speck of it.
fn apart_from_outliers(mut items: &mut [Item]) -> Vec<&mut [Item]> {
    let mut groups = Vec::new();
    while items.len() >= MANY && groups.len() + 1 < WIDTH {
        let all = bounds(items);
        if all.size().max_abs() <= 64.0 * bulk(items).size().max_abs() {
            break;
        }
        let axis = all.size().major_axis();
        let (key, middle) = (|at: &Vec3| at.to_array()[axis], all.centre().to_array()[axis]);
        let below = items.iter().filter(|item| key(&item.centre) < middle).count();
        if below == 0 {
            break;
        }
        select(items, below, key);
        let (low, high) = std::mem::take(&mut items).split_at_mut(below);
        let (few, most) = if low.len() < high.len() { (low, high) } else { (high, low) };
        groups.push(few);
        items = most;
    }
    groups.push(items);
    groups.sort_by_key(|group| group.as_ptr());
    groups
}
