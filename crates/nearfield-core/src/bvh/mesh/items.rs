//! The faces while they are sorted into leaves.

use bytemuck::{Pod, Zeroable};
use fearless_simd::prelude::*;
use fearless_simd::{Level, f32x4};

use super::local::LocalSpace;
use super::split::BLURRED;
use crate::geometry::{Bounds, Triangle, Vec3};
use crate::runtime::cancel::checkpoint;

/// A face reference, and the centre that it is sorted by.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, align(16))]
pub struct Item {
    /// In local units, from an origin that the items of a group share.
    pub centre: [f32; 3],
    pub face: u32,
}

/// The faces that items refer to, and the BVH's space.
#[derive(Clone, Copy)]
pub struct LocalFaces<'a> {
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
pub fn bulk(items: &[Item]) -> Bounds {
    let sample = items.iter().step_by((items.len() / 64) | 1);
    Bounds::trimmed(&sample.map(|item| item.centre.into()).collect::<Vec<_>>(), 0.25)
}

/// Moves the items that lie below a coordinate to the front, and counts them.
#[inline(always)]
pub fn partition(items: &mut [Item], axis: usize, limit: f32) -> usize {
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
/// The pivot is interpolated: a surface spreads its faces evenly enough for that to land near the
/// rank.
pub fn select(mut items: &mut [Item], mut rank: usize, axis: usize, bounds: Bounds) {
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
