//! How distances from a sample are bounded and measured: plainly, or to the nearest image.

use fearless_simd::prelude::*;

use crate::backend::farthest::Chart;
use crate::bvh::cloud::{Columns, Leaf, WIDTH};
use crate::cloud::cell::Cell;
use crate::cpu::knn::lanes::{difference, length_sq, load, splat, to_box};
use crate::cpu::set_bits;
use crate::geometry::Vec3;

/// A sample, among the points of a BVH.
pub trait Sample {
    /// No more than the squared distance to any point of each box.
    fn bound_sq<S: Simd>(&self, simd: S, min: [S::f64s; 3], max: [S::f64s; 3]) -> S::f64s;

    /// Lowers the gaps of a leaf's points to their squared distances.
    fn measure<S: Simd>(&self, simd: S, leaf: &Leaf, gaps: &mut [f64; WIDTH]);

    /// The boxes of a block that may hold a point which is nearer than their gaps.
    #[inline(always)]
    fn reaches<S: Simd>(
        &self,
        simd: S,
        [min, max]: [&Columns<f64>; 2],
        gaps: &[f64; WIDTH],
    ) -> u32 {
        let mut near = 0;
        for (part, gaps) in gaps.chunks_exact(S::f64s::LEN).enumerate() {
            let first = part * S::f64s::LEN;
            let bound_sq = self.bound_sq(simd, load(simd, min, first), load(simd, max, first));
            near |=
                (bound_sq.simd_lt(S::f64s::from_slice(simd, gaps)).to_bitmask() as u32) << first;
        }
        near
    }
}

impl Sample for Vec3 {
    #[inline(always)]
    fn bound_sq<S: Simd>(&self, simd: S, min: [S::f64s; 3], max: [S::f64s; 3]) -> S::f64s {
        length_sq(to_box(splat(simd, self.to_array()), min, max))
    }

    #[inline(always)]
    fn measure<S: Simd>(&self, simd: S, leaf: &Leaf, gaps: &mut [f64; WIDTH]) {
        let sample: [S::f64s; 3] = splat(simd, self.to_array());
        for (part, gaps) in gaps.chunks_exact_mut(S::f64s::LEN).enumerate() {
            let points = load(simd, &leaf.position, part * S::f64s::LEN);
            let distance_sq = length_sq(difference(points, sample));
            distance_sq.min(S::f64s::from_slice(simd, gaps)).store_slice(gaps);
        }
    }
}

/// A sample in a periodic cell, for a BVH of the points' places on the cell's chart.
pub struct PeriodicSample<'a> {
    pub cell: &'a Cell,
    pub chart: &'a Chart,
    /// The cloud as it was given, and the sample among it.
    pub points: &'a [Vec3],
    pub point: Vec3,
    /// The sample on the chart.
    pub place: [f64; 3],
}

impl Sample for PeriodicSample<'_> {
    #[inline(always)]
    fn bound_sq<S: Simd>(&self, simd: S, min: [S::f64s; 3], max: [S::f64s; 3]) -> S::f64s {
        let zero = S::f64s::splat(simd, 0.0);
        let mut sum = zero;
        for axis in 0..3 {
            let (low, high) = (min[axis] - self.place[axis], max[axis] - self.place[axis]);
            let direct = low.max(-high);
            let around = low.min(-high) + self.chart.periods[axis];
            let apart = (direct.min(around) - self.chart.margin).max(zero);
            sum += apart * apart;
        }
        sum * self.chart.factor
    }

    #[inline(always)]
    fn measure<S: Simd>(&self, simd: S, leaf: &Leaf, gaps: &mut [f64; WIDTH]) {
        for lane in set_bits(self.reaches(simd, [&leaf.position; 2], gaps)) {
            let point = self.points[leaf.index[lane] as usize];
            gaps[lane] = gaps[lane].min(self.cell.nearest_image_sq(self.point, point));
        }
    }
}
