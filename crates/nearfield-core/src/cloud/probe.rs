//! Moments of the points in a ball or a cylinder. `sums.cu` and `sums.comp` repeat the terms.
//!
//! The sums are in fixed point: each term is rounded to 2^-50 of its range and added as an integer.
//! So a sum does not depend on the order in which a traversal meets the points, and is the same
//! bits on every device.

use crate::geometry::Vec3;

/// Adding this to a number from -1 to 1 leaves its steps of 2^-50 in the last bits.
pub const ROUNDER: f64 = 6.0;
/// The unit of a fixed-point sum.
pub const STEP: f64 = 1.0 / (1u64 << 50) as f64;
/// A box is widened by this share of a cylinder's size, which is far more than the few roundings
/// of the test for a point, or of that for a box.
pub const PROBE_MARGIN: f64 = 1.0 / (1u64 << 40) as f64;
/// The least slope of an axis, so that its reciprocal is finite. The margin covers the change.
pub const MIN_SLOPE: f64 = 1.0 / (1u128 << 100) as f64;

/// The sums of a ball: of 1, x, y, z, xx, xy, xz, yy, yz and zz.
pub const BALL_SUMS: usize = 10;
/// The sums of a cylinder: of 1, of the position along the axis, and of its square.
pub const CYLINDER_SUMS: usize = 3;

/// The size of the balls or the cylinders of a batch. The layout is that of `Probe` in sums.cu.
#[derive(Clone, Copy, Debug, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
pub struct Probe {
    /// The radius.
    pub radius: f64,
    /// The largest square that is within it.
    pub limit_sq: f64,
    /// How far a cylinder reaches to either side of its centre.
    pub reach: f64,
    /// The power of two that offsets are multiplied by before they are summed.
    pub scale: f64,
}

impl Probe {
    /// A ball, of a radius from 1e-75 to 1e75.
    pub fn ball(radius: f64) -> Self {
        Self::cylinder(radius, radius)
    }

    /// A cylinder, with lengths in the same range.
    pub fn cylinder(radius: f64, reach: f64) -> Self {
        let scale = libm::scalbn(1.0, -libm::frexp(reach).1);
        Self { radius, limit_sq: super::largest_square(radius), reach, scale }
    }

    /// The terms of a point at `offset` from the centre, if it is in the ball.
    pub fn ball_terms(&self, offset: Vec3) -> Option<[f64; BALL_SUMS]> {
        let Vec3 { x, y, z } = offset * self.scale;
        let terms = [1.0, x, y, z, x * x, x * y, x * z, y * y, y * z, z * z];
        (offset.length_sq() <= self.limit_sq).then_some(terms)
    }

    /// The same for a cylinder along a unit `axis`.
    pub fn cylinder_terms(&self, offset: Vec3, axis: Vec3) -> Option<[f64; CYLINDER_SUMS]> {
        let along = offset.dot(axis);
        let (aside, scaled) = (offset - axis * along, along * self.scale);
        let is_within = along.abs() <= self.reach && aside.length_sq() <= self.limit_sq;
        is_within.then_some([1.0, scaled, scaled * scaled])
    }

    /// How far a cylinder's cross-section extends on each axis, with the margin, and the
    /// reciprocal slopes of its axis.
    pub fn outline(&self, axis: Vec3) -> [[f64; 3]; 2] {
        let [x, y, z] = axis.to_array();
        let margin = PROBE_MARGIN * (self.radius + self.reach);
        let extent = |a: f64, b: f64| self.radius * (a * a + b * b).sqrt() + margin;
        let inverse = |slope: f64| 1.0 / slope.abs().max(MIN_SLOPE).copysign(slope);
        [[extent(y, z), extent(z, x), extent(x, y)], [x, y, z].map(inverse)]
    }
}

/// The fixed-point sums of some terms: the reference for every back end.
pub fn sum_terms<const N: usize>(terms: impl Iterator<Item = [f64; N]>) -> [f64; N] {
    let steps = |term: f64| i128::from((term + ROUNDER).to_bits()) - i128::from(ROUNDER.to_bits());
    terms
        .fold([0; N], |sums, terms| std::array::from_fn(|i| sums[i] + steps(terms[i])))
        .map(of_steps)
}

/// The value of a fixed-point sum.
#[inline(always)]
pub fn of_steps(steps: i128) -> f64 {
    // The conversion of a wide integer is a slow call.
    i64::try_from(steps).map_or_else(|_| steps as f64, |steps| steps as f64) * STEP
}
