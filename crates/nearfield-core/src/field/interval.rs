//! Interval arithmetic.
//!
//! A range holds the values as they are computed. Rounding keeps the order of sums, products,
//! quotients and roots, so their ends need no margin.

use std::ops::{Add, Div, Mul, Neg, RangeInclusive};

use bytemuck::{Pod, Zeroable};

/// The lowest and the highest value. Both are NaN if nothing is known, or if a value may be NaN.
#[derive(Clone, Copy, Debug, PartialEq, Pod, Zeroable)]
#[repr(C)]
#[allow(missing_docs)]
pub struct Interval {
    pub low: f64,
    pub high: f64,
}

impl Interval {
    /// The interval of a value of which nothing is known.
    pub const UNKNOWN: Self = Self { low: f64::NAN, high: f64::NAN };

    /// Unknown unless `low <= high`.
    pub fn new(low: f64, high: f64) -> Self {
        if low <= high { Self { low, high } } else { Self::UNKNOWN }
    }

    /// The smallest range around some values; unknown if one is NaN.
    pub fn around<const N: usize>(values: [f64; N]) -> Self {
        if values.iter().any(|value| value.is_nan()) {
            return Self::UNKNOWN;
        }
        let low = values.into_iter().fold(f64::INFINITY, f64::min);
        Self::new(low, values.into_iter().fold(f64::NEG_INFINITY, f64::max))
    }

    /// Whether this is not [`Interval::UNKNOWN`].
    pub fn is_known(self) -> bool {
        self.low <= self.high
    }

    /// Whether the range is known and holds `value`.
    pub fn contains(self, value: f64) -> bool {
        self.low <= value && value <= self.high
    }

    /// The largest magnitude.
    pub fn reach(self) -> f64 {
        self.low.abs().max(self.high.abs())
    }

    /// The magnitudes.
    #[must_use]
    pub fn abs(self) -> Self {
        let ends = self.map(f64::abs);
        if self.contains(0.0) { Self::new(0.0, ends.high) } else { ends }
    }

    /// The image under a function that only rises or only falls.
    #[must_use]
    pub fn map(self, function: impl Fn(f64) -> f64) -> Self {
        Self::around([function(self.low), function(self.high)])
    }

    /// The image under a function that only rises or only falls with each of its two arguments.
    #[must_use]
    pub fn corners(self, other: Self, function: impl Fn(f64, f64) -> f64) -> Self {
        let (a, b) = (self, other);
        let pairs = [(a.low, b.low), (a.low, b.high), (a.high, b.low), (a.high, b.high)];
        Self::around(pairs.map(|(a, b)| function(a, b)))
    }

    /// The range with `margin` added at both ends.
    #[must_use]
    pub fn padded(self, margin: f64) -> Self {
        Self::new(self.low - margin, self.high + margin)
    }
}

impl Neg for Interval {
    type Output = Self;
    fn neg(self) -> Self {
        Self { low: -self.high, high: -self.low }
    }
}

impl Add for Interval {
    type Output = Self;
    fn add(self, other: Self) -> Self {
        self.corners(other, f64::add)
    }
}

impl Mul for Interval {
    type Output = Self;
    fn mul(self, other: Self) -> Self {
        let meets = |a: Self, b: Self| a.contains(0.0) && b.reach() == f64::INFINITY;
        let may_be_nan = meets(self, other) || meets(other, self);
        if may_be_nan { Self::UNKNOWN } else { self.corners(other, f64::mul) }
    }
}

impl Div for Interval {
    type Output = Self;
    fn div(self, other: Self) -> Self {
        if other.contains(0.0) { Self::UNKNOWN } else { self.corners(other, f64::div) }
    }
}

impl From<Option<RangeInclusive<f64>>> for Interval {
    fn from(range: Option<RangeInclusive<f64>>) -> Self {
        range.map_or(Self::UNKNOWN, |range| Self::new(*range.start(), *range.end()))
    }
}

impl From<Interval> for Option<RangeInclusive<f64>> {
    fn from(range: Interval) -> Self {
        range.is_known().then_some(range.low..=range.high)
    }
}
