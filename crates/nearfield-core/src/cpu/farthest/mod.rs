//! Farthest point sampling in a cloud's BVH, all in float64.
//!
//! Each node knows the largest gap below each of its children. A new sample shrinks no gap in a box
//! that is farther than that, so sample k visits about one point in k.

mod gaps;
mod space;

use super::CpuCloud;
use crate::backend::farthest::{Chart, FarthestBackend};
use crate::backend::{DeviceResult, NeighborBackend};
use crate::bvh::cloud::{Bvh, Columns, Leaf, WIDTH};
use crate::cloud::NO_POINT;
use crate::cloud::cell::Cell;
use crate::geometry::Vec3;
use crate::runtime::prelude::*;
use gaps::{Gaps, Owner};
use space::PeriodicSample;

impl FarthestBackend for CpuCloud {
    fn farthest(&self, cell: &Cell, start: usize, samples: &mut [i64]) -> DeviceResult<()> {
        let Some(chart) = &Chart::of(cell).filter(|_| samples.len() > 1) else {
            sample(&self.bvh, start, samples, |gaps, last| {
                let point = &self.bvh.at(last.slot()).0;
                dispatch!(self.simd.level, simd => gaps.shrink(simd, point))
            });
            return Ok(());
        };
        let points = &self.points()?;
        let (bvh, given) = &self.threads.run(|| {
            let places = points.par_iter().with_checkpoints().map(|&point| chart.place(point));
            let bvh = Bvh::new(Vec3::as_rows(&collect_large(places)).into());
            let leaves = bvh.leaves.par_iter().with_checkpoints();
            let given = collect_large(leaves.map(|leaf| columns_of(points, leaf)));
            (bvh, given)
        })?;
        sample(bvh, start, samples, |gaps, last| {
            let (point, place) = (points[last.index() as usize], bvh.at(last.slot()).0.to_array());
            let last = &PeriodicSample { cell, chart, given, point, place };
            dispatch!(self.simd.level, simd => gaps.shrink(simd, last))
        });
        Ok(())
    }
}

/// The points that a leaf names. Its unused lanes repeat the first.
fn columns_of(points: &[Vec3], leaf: &Leaf) -> Columns<f64> {
    let first = &points[leaf.index[0] as usize];
    let own = leaf.index.map(|index| points.get(index as usize).unwrap_or(first).to_array());
    [0, 1, 2].map(|axis| own.map(|point| point[axis]))
}

/// Fills `samples` on this thread. `shrink` takes in the latest sample, and gives the next.
fn sample(
    bvh: &Bvh,
    start: usize,
    samples: &mut [i64],
    mut shrink: impl FnMut(&mut Gaps, Owner) -> Option<Owner>,
) {
    let (samples, missing) = samples.split_at_mut(samples.len().min(bvh.finite));
    missing.fill(NO_POINT);
    let Some(mut last) = first_finite(bvh, start).filter(|_| !samples.is_empty()) else { return };
    samples[0] = last.index().into();
    let mut gaps = Gaps::new(bvh);
    for taken in 1..samples.len() {
        let Some(next) = shrink(&mut gaps, last) else {
            return fill_with_duplicates(bvh, samples, taken);
        };
        (last, samples[taken]) = (next, next.index().into());
    }
}

/// The first finite point from `start` on, or else the first of all.
fn first_finite(bvh: &Bvh, start: usize) -> Option<Owner> {
    let is_start = |(number, leaf): (usize, &Leaf)| {
        let lane = leaf.index.iter().position(|&index| index as usize == start)?;
        Some(Owner::new(leaf.index[lane], number * WIDTH + lane))
    };
    bvh.leaves.iter().enumerate().find_map(is_start).or_else(|| {
        let all = (0..bvh.finite).map(|slot| Owner::new(bvh.at(slot).1, slot));
        all.min_by_key(|owner| (owner.index() as usize).wrapping_sub(start))
    })
}

/// Once every gap is zero, all the points that are left tie, and follow the `taken` ones by index.
fn fill_with_duplicates(bvh: &Bvh, samples: &mut [i64], taken: usize) {
    let (taken, rest) = samples.split_at_mut(taken);
    let mut is_left = large_filled(true, bvh.len());
    taken.iter().for_each(|&index| is_left[index as usize] = false);
    bvh.non_finite.iter().for_each(|&index| is_left[index as usize] = false);
    let left = (0..bvh.len()).filter(|&index| is_left[index]);
    rest.iter_mut().zip(left).for_each(|(sample, index)| *sample = index as i64);
}
