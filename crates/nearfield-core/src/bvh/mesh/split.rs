//! The top-down build of the hierarchy: which faces share a leaf, and which leaves a node.
//!
//! Splits are at the median of the longest axis, moved to a multiple of a full subtree so that
//! leaves and nodes fill up. Outliers are split off first, since every query would enter a box that
//! held both them and the bulk.

use std::ops::Range;

use bytemuck::{Pod, Zeroable};
use fearless_simd::prelude::*;
use fearless_simd::{Level, f32x4};

use super::WIDTH;
use super::local::LocalSpace;
use crate::geometry::{Bounds, Triangle, Vec3};
use crate::runtime::prelude::*;

/// Only this many levels may set outliers apart, which bounds the depth.
pub const GAP_LEVELS: usize = 4;
/// Fewer faces than this are neither worth a task of their own nor a search for outliers.
const MIN_PARALLEL_FACES: usize = 1024;
/// Faces have outliers if they span this many times what their bulk does.
const OUTLIER_SPAN: f64 = 64.0;
/// Items that span less than this share of their coordinates have too few digits left to sort by,
/// and get a nearer origin.
const BLURRED: f64 = 1.0 / (1 << 14) as f64;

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
    let tasks = 1 + MIN_PARALLEL_FACES * WIDTH / items.len();
    let mut groups =
        if level < GAP_LEVELS { apart_from_outliers(mesh, items) } else { vec![items] };
    if groups.len() == 1 {
        let items = groups.remove(0);
        let capacity = capacity(items.len());
        split_recursively(items, capacity, MIN_PARALLEL_FACES, &|items| {
            let middle = middle(items.len(), capacity);
            let bounds = mesh.bounds(items);
            select(items, middle, bounds.size().major_axis(), bounds);
            middle
        });
        groups = items.chunks_mut(capacity).collect();
    }
    let part = |group: &mut [Item]| match group.len() {
        len @ ..=WIDTH => Part::Leaf { len },
        _ => node(mesh, group, level + 1),
    };
    Part::Node(groups.into_par_iter().with_min_len(tasks).map(part).collect())
}

/// Splits off outliers at the spatial median, while the items span far more than their bulk.
fn apart_from_outliers<'a>(mesh: LocalFaces<'_>, mut items: &'a mut [Item]) -> Vec<&'a mut [Item]> {
    let mut groups = Vec::new();
    while items.len() >= MIN_PARALLEL_FACES && groups.len() + 1 < WIDTH {
        let all = mesh.bounds(items);
        if all.size().max_abs() <= OUTLIER_SPAN * bulk(items).size().max_abs() {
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

/// A face reference, and the centre that it is sorted by.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, align(16))]
pub(super) struct Item {
    /// In local units, from an origin that the items of a group share.
    pub centre: [f32; 3],
    pub face: u32,
}

/// The faces that items refer to, and the BVH's space.
#[derive(Clone, Copy)]
pub(super) struct LocalFaces<'a> {
    pub faces: &'a [Triangle],
    pub space: LocalSpace,
}

impl LocalFaces<'_> {
    #[inline(always)]
    pub fn item(self, face: u32, origin: Vec3) -> Item {
        let centre = self.faces[face as usize].middle();
        Item { centre: ((centre - origin) * self.space.scale).to_f32(), face }
    }

    /// The box around the items' centres. If those are too far from their origin for float32 to
    /// tell apart, they first get an origin among them.
    pub fn bounds(self, items: &mut [Item]) -> Bounds {
        let all = bounds(items);
        if all.size().max_abs() >= BLURRED * all.min.max_abs() {
            return all;
        }
        let origin = self.faces[items[0].face as usize].middle();
        items.iter_mut().for_each(|item| *item = self.item(item.face, origin));
        bounds(items)
    }
}

fn bounds(items: &[Item]) -> Bounds {
    dispatch!(Level::baseline(), simd => {
        let load = |item: &Item| f32x4::load_array(simd, bytemuck::cast(*item));
        let (mut min, mut max) = (load(&items[0]), load(&items[0]));
        for [a, b] in items[items.len() % 2..].as_chunks().0 {
            (min, max) = (min.min(load(a).min(load(b))), max.max(load(a).max(load(b))));
        }
        Bounds { min: [min[0], min[1], min[2]].into(), max: [max[0], max[1], max[2]].into() }
    })
}

/// The interquartile box of a sample of the items.
fn bulk(items: &[Item]) -> Bounds {
    let sample = items.iter().step_by((items.len() / 64) | 1);
    Bounds::trimmed(&sample.map(|item| item.centre.into()).collect::<Vec<_>>(), 0.25)
}

/// Moves the items that lie below a coordinate to the front, and counts them.
#[inline(always)]
fn partition(items: &mut [Item], axis: usize, limit: f32) -> usize {
    let mut below = 0;
    for at in 0..items.len() {
        let is_below = items[at].centre[axis % 3] < limit;
        items.swap(at, below);
        below += usize::from(is_below);
    }
    below
}

/// Quickselect: moves the `rank` lowest items along an axis to the front. All lie within `bounds`.
///
/// The pivot is interpolated, which lands near the rank as a surface spreads its faces evenly.
fn select(mut items: &mut [Item], mut rank: usize, axis: usize, bounds: Bounds) {
    checkpoint();
    let [mut low, mut high] = [bounds.min, bounds.max].map(|end| end.to_f32()[axis]);
    for _ in 0..6 {
        if rank == 0 || rank == items.len() {
            return;
        }
        // Erring towards the middle mostly leaves the shorter side to go on with.
        let share = 0.1 + 0.8 * rank as f32 / items.len() as f32;
        let guess = low + (high - low) * share;
        let below = partition(items, axis, guess);
        let (front, back) = items.split_at_mut(below);
        if below <= rank {
            (items, rank, low) = (back, rank - below, guess);
        } else {
            (items, high) = (front, guess);
        }
    }
    if rank > 0 && rank < items.len() {
        items.select_nth_unstable_by(rank, |a, b| a.centre[axis].total_cmp(&b.centre[axis]));
    }
}
