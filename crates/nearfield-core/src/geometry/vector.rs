//! Vectors and axis-aligned boxes, with a fixed order of operations and no fused multiply-add.

use std::hint::select_unpredictable;
use std::ops::{Add, Div, Mul, Neg, Sub};

use bytemuck::{Pod, Zeroable};

use super::LARGEST_COORDINATE;

/// A point or a direction.
#[derive(Clone, Copy, Debug, Default, PartialEq, Pod, Zeroable)]
#[repr(C)]
#[allow(missing_docs)]
pub struct Vec3 {
    pub x: f64,
    pub y: f64,
    pub z: f64,
}

impl Vec3 {
    /// The origin.
    pub const ZERO: Self = Self::new(0.0, 0.0, 0.0);
    /// The unit vectors along x, y and z.
    pub const AXES: [Self; 3] =
        [Self::new(1.0, 0.0, 0.0), Self::new(0.0, 1.0, 0.0), Self::new(0.0, 0.0, 1.0)];

    /// A vector from its components.
    #[inline(always)]
    pub const fn new(x: f64, y: f64, z: f64) -> Self {
        Self { x, y, z }
    }

    /// The components, x first.
    #[inline(always)]
    pub fn to_array(self) -> [f64; 3] {
        [self.x, self.y, self.z]
    }

    /// A slice of vectors as rows of components.
    pub fn as_rows(all: &[Self]) -> &[[f64; 3]] {
        bytemuck::cast_slice(all)
    }

    /// The components, rounded to float32.
    #[inline(always)]
    pub fn to_f32(self) -> [f32; 3] {
        [self.x as f32, self.y as f32, self.z as f32]
    }

    /// The scalar product.
    #[inline(always)]
    pub fn dot(self, other: Self) -> f64 {
        self.x * other.x + self.y * other.y + self.z * other.z
    }

    /// The vector product.
    #[inline(always)]
    pub fn cross(self, other: Self) -> Self {
        Self::new(
            self.y * other.z - self.z * other.y,
            self.z * other.x - self.x * other.z,
            self.x * other.y - self.y * other.x,
        )
    }

    /// The squared length.
    #[inline(always)]
    pub fn length_sq(self) -> f64 {
        self.dot(self)
    }

    /// The length.
    #[inline(always)]
    pub fn length(self) -> f64 {
        self.length_sq().sqrt()
    }

    /// The unit vector in this direction, or zero where there is no direction.
    #[inline(always)]
    pub fn unit_or_zero(self) -> Self {
        let length_sq = self.length_sq();
        if length_sq >= f64::MIN_POSITIVE { self / length_sq.sqrt() } else { Self::ZERO }
    }

    /// A unit vector at a right angle to this unit vector.
    pub fn perpendicular(self) -> Self {
        let axis = if self.x.abs() < 0.7 { Self::AXES[0] } else { Self::AXES[1] };
        self.cross(axis).unit_or_zero()
    }

    /// The largest magnitude among the components.
    #[inline(always)]
    pub fn max_abs(self) -> f64 {
        larger(larger(self.x.abs(), self.y.abs()), self.z.abs())
    }

    /// The axis of the component with the largest magnitude.
    #[inline(always)]
    pub fn major_axis(self) -> usize {
        let (x, y, z) = (self.x.abs(), self.y.abs(), self.z.abs());
        usize::from((x < y) | (x < z)) * (1 + usize::from(y < z))
    }

    /// The components in their cyclic order, with that of axis `last` at the end.
    #[inline(always)]
    pub fn cycled(self, last: usize) -> Self {
        let Self { x, y, z } = self;
        let pick =
            |a, b, c| select_unpredictable(last == 0, a, select_unpredictable(last == 1, b, c));
        Self::new(pick(y, z, x), pick(z, x, y), pick(x, y, z))
    }

    /// Whether every component is finite and within [`LARGEST_COORDINATE`].
    #[inline(always)]
    pub fn is_finite(self) -> bool {
        let finite = |value: f64| value.abs() <= LARGEST_COORDINATE;
        finite(self.x) & finite(self.y) & finite(self.z)
    }
}

impl From<[f64; 3]> for Vec3 {
    #[inline(always)]
    fn from([x, y, z]: [f64; 3]) -> Self {
        Self { x, y, z }
    }
}

impl From<[f32; 3]> for Vec3 {
    #[inline(always)]
    fn from([x, y, z]: [f32; 3]) -> Self {
        Self::new(x.into(), y.into(), z.into())
    }
}

impl Add for Vec3 {
    type Output = Self;
    #[inline(always)]
    fn add(self, other: Self) -> Self {
        Self::new(self.x + other.x, self.y + other.y, self.z + other.z)
    }
}

impl Sub for Vec3 {
    type Output = Self;
    #[inline(always)]
    fn sub(self, other: Self) -> Self {
        Self::new(self.x - other.x, self.y - other.y, self.z - other.z)
    }
}

impl Mul<f64> for Vec3 {
    type Output = Self;
    #[inline(always)]
    fn mul(self, factor: f64) -> Self {
        Self::new(self.x * factor, self.y * factor, self.z * factor)
    }
}

impl Div<f64> for Vec3 {
    type Output = Self;
    #[inline(always)]
    fn div(self, divisor: f64) -> Self {
        Self::new(self.x / divisor, self.y / divisor, self.z / divisor)
    }
}

impl Neg for Vec3 {
    type Output = Self;
    #[inline(always)]
    fn neg(self) -> Self {
        Self::new(-self.x, -self.y, -self.z)
    }
}

// One instruction each, where `f64::max` and `f64::min` spend more on NaN.
#[inline(always)]
fn larger(a: f64, b: f64) -> f64 {
    if a > b { a } else { b }
}

#[inline(always)]
fn smaller(a: f64, b: f64) -> f64 {
    if a < b { a } else { b }
}

/// An axis-aligned box.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Bounds {
    /// The lowest corner.
    pub min: Vec3,
    /// The highest corner.
    pub max: Vec3,
}

impl Bounds {
    /// The box around no point.
    pub const EMPTY: Self = Self {
        min: Vec3::new(f64::INFINITY, f64::INFINITY, f64::INFINITY),
        max: Vec3::new(f64::NEG_INFINITY, f64::NEG_INFINITY, f64::NEG_INFINITY),
    };

    /// The box around finite points.
    #[inline(always)]
    pub fn around(points: impl IntoIterator<Item = Vec3>) -> Self {
        points
            .into_iter()
            .fold(Self::EMPTY, |all, point| all.union(Self { min: point, max: point }))
    }

    /// The box that leaves out the lowest and the highest `share` of the points on each axis.
    pub fn trimmed(points: &[Vec3], share: f64) -> Self {
        if points.is_empty() {
            return Self::EMPTY;
        }
        let cut = ((points.len() - 1) as f64 * share) as usize;
        let [x, y, z] = [0, 1, 2].map(|axis| {
            let mut values: Vec<f64> = points.iter().map(|point| point.to_array()[axis]).collect();
            [cut, points.len() - 1 - cut]
                .map(|rank| *values.select_nth_unstable_by(rank, f64::total_cmp).1)
        });
        Self { min: Vec3::new(x[0], y[0], z[0]), max: Vec3::new(x[1], y[1], z[1]) }
    }

    /// The box around both.
    #[inline(always)]
    pub fn union(self, other: Self) -> Self {
        let pick = |a: Vec3, b: Vec3, choose: fn(f64, f64) -> f64| {
            Vec3::new(choose(a.x, b.x), choose(a.y, b.y), choose(a.z, b.z))
        };
        Self { min: pick(self.min, other.min, smaller), max: pick(self.max, other.max, larger) }
    }

    /// The squared distance between the nearest points of two boxes.
    #[inline(always)]
    pub fn gap_sq(self, other: Self) -> f64 {
        let (past, short) = (self.min - other.max, other.min - self.max);
        let gap = |past, short| larger(larger(past, short), 0.0);
        Vec3::new(gap(past.x, short.x), gap(past.y, short.y), gap(past.z, short.z)).length_sq()
    }

    /// The edge lengths.
    #[inline(always)]
    pub fn size(self) -> Vec3 {
        self.max - self.min
    }

    /// The middle.
    #[inline(always)]
    pub fn centre(self) -> Vec3 {
        (self.min + self.max) * 0.5
    }
}
