//! The top-down build of the hierarchy: which faces share a leaf, and which leaves a node.
//!
//! Splits are at the median of the longest axis, moved to a multiple of a full subtree so that
//! leaves and nodes fill up. Outliers are split off first, since every query would enter a box that
//! held both them and the bulk.

use std::ops::Range;

use rayon::prelude::*;

use super::WIDTH;
use super::items::{Item, LocalFaces, bulk, partition, select};

/// Only this many levels may set outliers apart, which bounds the depth.
pub const GAP_LEVELS: usize = 4;
/// Fewer faces than this are neither worth a task of their own nor a search for outliers.
pub const MANY: usize = 1024;
/// Faces have outliers if they span this many times what their bulk does.
pub const SPECK: f64 = 64.0;
/// Items that span less than this share of their coordinates have too few digits left to sort by,
/// and get a nearer origin.
pub const BLURRED: f64 = 1.0 / (1 << 14) as f64;

/// A lane of a node.
pub(super) struct Child {
    /// The node that it leads to, or `None` for a leaf.
    pub node: Option<u32>,
    /// All the leaves below it.
    pub leaves: Range<usize>,
}

/// The structure of a BVH, without its geometry.
#[derive(Default)]
pub(super) struct Hierarchy {
    pub nodes: Vec<Vec<Child>>,
    /// The items of each leaf.
    pub leaves: Vec<Range<usize>>,
}

enum Part {
    Leaf { len: usize },
    Node(Vec<Part>),
}

impl Hierarchy {
    /// Reorders `items` so that each leaf's are consecutive.
    pub(super) fn new(mesh: LocalFaces<'_>, items: &mut [Item]) -> Self {
        let mut hierarchy = Self::default();
        hierarchy.add(node(mesh, items, 0));
        hierarchy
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

/// The most faces below each child of a node of `len` faces.
pub fn capacity(len: usize) -> usize {
    let mut capacity = WIDTH;
    while capacity * WIDTH < len {
        capacity *= WIDTH;
    }
    capacity
}

/// Where to split `len` faces, so that the low side is whole runs of `capacity`.
pub fn middle(len: usize, capacity: usize) -> usize {
    len.div_ceil(capacity) / 2 * capacity
}

fn node(mesh: LocalFaces<'_>, items: &mut [Item], level: usize) -> Part {
    let tasks = 1 + MANY * WIDTH / items.len();
    let mut groups =
        if level < GAP_LEVELS { apart_from_outliers(mesh, items) } else { vec![items] };
    if groups.len() == 1 {
        let items = groups.remove(0);
        let capacity = capacity(items.len());
        sort_into_groups(mesh, items, capacity);
        groups = items.chunks_mut(capacity).collect();
    }
    let part = |group: &mut [Item]| match group.len() {
        len @ ..=WIDTH => Part::Leaf { len },
        _ => node(mesh, group, level + 1),
    };
    Part::Node(groups.into_par_iter().with_min_len(tasks).map(part).collect())
}

/// Orders the items so that each run of `capacity` is compact.
fn sort_into_groups(mesh: LocalFaces<'_>, items: &mut [Item], capacity: usize) {
    if items.len() <= capacity {
        return;
    }
    let middle = middle(items.len(), capacity);
    let bounds = mesh.bounds(items);
    select(items, middle, bounds.size().major_axis(), bounds);
    let (low, high) = items.split_at_mut(middle);
    let sort = |half| sort_into_groups(mesh, half, capacity);
    if middle > MANY {
        rayon::join(|| sort(low), || sort(high));
    } else {
        sort(low);
        sort(high);
    }
}

/// Splits off outliers at the spatial median, while the items span far more than their bulk.
fn apart_from_outliers<'a>(mesh: LocalFaces<'_>, mut items: &'a mut [Item]) -> Vec<&'a mut [Item]> {
    let mut groups = Vec::new();
    while items.len() >= MANY && groups.len() + 1 < WIDTH {
        let all = mesh.bounds(items);
        if all.size().max_abs() <= SPECK * bulk(items).size().max_abs() {
            break;
        }
        let axis = all.size().major_axis();
        let below = partition(items, axis, all.centre().to_f32()[axis]);
        if below == 0 {
            break;
        }
        let (low, high) = std::mem::take(&mut items).split_at_mut(below);
        let (outliers, rest) = if low.len() < high.len() { (low, high) } else { (high, low) };
        groups.push(outliers);
        items = rest;
    }
    groups.push(items);
    groups.sort_by_key(|group| group.as_ptr());
    groups
}
