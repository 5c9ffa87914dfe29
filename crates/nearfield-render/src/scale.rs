//! Gives each value a colour.

use colorous::Gradient;

/// A colour in sRGB.
pub type Rgb = [u8; 3];

const GRADIENT_STEPS: usize = 1024;
/// The colour of NaN.
pub const NO_VALUE: Rgb = [150; 3];

/// A gradient, laid over a range of values.
#[derive(Clone, Debug)]
pub struct ColorScale {
    /// The values at its ends: finite, and rising.
    pub range: [f64; 2],
    colors: Vec<Rgb>,
}

impl ColorScale {
    /// A gradient that runs evenly from low to high.
    pub fn sequential(gradient: Gradient, range: [f64; 2]) -> Self {
        Self::tabulate(gradient, range, |share| share)
    }

    /// A gradient that starts at the high end, and has its middle at zero if that is in the range.
    pub fn diverging(gradient: Gradient, range: [f64; 2]) -> Self {
        let zero = Some(share_of(0.0, range)).filter(|&zero| zero > 0.0 && zero < 1.0);
        let zero = zero.unwrap_or(0.5);
        Self::tabulate(gradient, range, |share| {
            0.5 - 0.5 * (share - zero) / if share < zero { zero } else { 1.0 - zero }
        })
    }

    /// The same colours from high to low.
    #[must_use]
    pub fn reversed(mut self) -> Self {
        self.colors.reverse();
        self
    }

    fn tabulate(gradient: Gradient, range: [f64; 2], place: impl Fn(f64) -> f64) -> Self {
        let color = |step| {
            gradient.eval_continuous(place(step as f64 / GRADIENT_STEPS as f64)).into_array()
        };
        Self { range, colors: (0..=GRADIENT_STEPS).map(color).collect() }
    }

    /// A value beyond the range has the colour of its end, and NaN is grey.
    #[inline]
    pub fn color(&self, value: f64) -> Rgb {
        if value.is_nan() { NO_VALUE } else { self.color_at(share_of(value, self.range)) }
    }

    #[inline]
    pub(crate) fn color_at(&self, share: f64) -> Rgb {
        self.colors[((share * GRADIENT_STEPS as f64 + 0.5) as usize).min(GRADIENT_STEPS)]
    }
}

/// Where a value lies in a range, from 0 to 1. Halves keep the widest range from overflowing.
#[inline]
pub fn share_of(value: f64, [low, high]: [f64; 2]) -> f64 {
    (0.5 * value - 0.5 * low) / (0.5 * high - 0.5 * low)
}
