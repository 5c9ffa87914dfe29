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

    /// Lowers the gaps of the points of the leaf with this number to their squared distances.
    fn measure<S: Simd>(&self, simd: S, number: usize, leaf: &Leaf, gaps: &mut [f64; WIDTH]);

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
    fn measure<S: Simd>(&self, simd: S, _: usize, leaf: &Leaf, gaps: &mut [f64; WIDTH]) {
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
    /// The points of each leaf, and the sample, as they were given.
    pub given: &'a [Columns<f64>],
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
    fn measure<S: Simd>(&self, simd: S, number: usize, leaf: &Leaf, gaps: &mut [f64; WIDTH]) {
        let given = &self.given[number];
        // An image that is less than half the cell's least width away is the nearest.
        let [a, b, c] = self.chart.periods;
        let sure = (0.5 - 1e-6) * a.min(b).min(c) - self.chart.margin;
        let mut doubtful = 0;
        for (part, gaps) in gaps.chunks_exact_mut(S::f64s::LEN).enumerate() {
            let first = part * S::f64s::LEN;
            let distance_sq = self.rounded_image_sq(simd, load(simd, given, first));
            let is_sure = distance_sq.simd_lt(sure * sure.abs());
            let before = S::f64s::from_slice(simd, gaps);
            is_sure.select(distance_sq.min(before), before).store_slice(gaps);
            doubtful |= ((!is_sure).to_bitmask() as u32) << first;
        }
        if doubtful != 0 {
            for lane in set_bits(doubtful & self.reaches(simd, [&leaf.position; 2], gaps)) {
                let point = Vec3::new(given[0][lane], given[1][lane], given[2][lane]);
                gaps[lane] = gaps[lane].min(self.cell.nearest_image_sq(self.point, point));
            }
        }
    }
}

impl PeriodicSample<'_> {
    /// The first image that [`Cell::nearest_image_sq`] tries, measured with the same roundings.
    #[inline(always)]
    fn rounded_image_sq<S: Simd>(&self, simd: S, points: [S::f64s; 3]) -> S::f64s {
        let Cell { duals, steps, vectors, .. } = self.cell;
        let offset = difference(points, splat(simd, self.point.to_array()));
        let counts = [
            (-dot(offset, duals[0].to_array())).round_ties_even(),
            (-dot(offset, duals[1].to_array())).round_ties_even(),
            (-dot(offset, duals[2].to_array())).round_ties_even(),
        ];
        let shift = combination(counts, steps.map(|step| step.map(f64::from)));
        let [x, y, z] = combination(shift, vectors.map(Vec3::to_array));
        length_sq([offset[0] + x, offset[1] + y, offset[2] + z])
    }
}

#[inline(always)]
fn dot<S: Simd, V: SimdFloat<S, Element = f64>>([x, y, z]: [V; 3], [a, b, c]: [f64; 3]) -> V {
    x * a + y * b + z * c
}

/// The sum of three rows, each times its weight.
#[inline(always)]
fn combination<S: Simd, V: SimdFloat<S, Element = f64>>(
    weights: [V; 3],
    [a, b, c]: [[f64; 3]; 3],
) -> [V; 3] {
    [
        dot(weights, [a[0], b[0], c[0]]),
        dot(weights, [a[1], b[1], c[1]]),
        dot(weights, [a[2], b[2], c[2]]),
    ]
}
