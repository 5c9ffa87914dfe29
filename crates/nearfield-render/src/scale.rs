//! Colour scales, and round ticks for their ranges.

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

/// A range has at most this many steps.
const MAX_STEPS: f64 = 8.0;

/// The multiples of 1, 2 or 5 times a power of ten. Labels have the digits that tell them apart.
pub fn ticks([low, high]: [f64; 2]) -> Vec<(f64, String)> {
    let min_step = high / MAX_STEPS - low / MAX_STEPS;
    let power = min_step.log10().floor().clamp(-307.0, 307.0) as i32;
    let (step, power) = [(1.0, power), (2.0, power), (5.0, power)]
        .into_iter()
        .find(|&(factor, _)| factor * 10f64.powi(power) >= min_step)
        .unwrap_or((1.0, power + 1));
    let step = step * 10f64.powi(power);
    let leading = low.abs().max(high.abs()).log10().floor().max(f64::from(power)) as i32;
    let label = |value: f64| match leading {
        _ if value == 0.0 => "0".into(),
        -4..=6 => format!("{value:.*}", (-power).max(0) as usize),
        _ => {
            let digits = (leading - power) as usize;
            format!("{:.digits$}e{leading}", value / 10f64.powi(leading))
        }
    };
    // An end that is round must not be lost to the rounding of these quotients.
    let (first, last) = ((low / step - 1e-9).ceil(), (high / step + 1e-9).floor());
    let multiples = (0..=MAX_STEPS as u32).map(|count| first + f64::from(count));
    let values = multiples.take_while(|&multiple| multiple <= last).map(|multiple| multiple * step);
    values.map(|value| (value, label(value).replace('-', "\u{2212}"))).collect()
}

#[cfg(test)]
mod tests {
    use super::ticks;

    fn labels(low: f64, high: f64) -> String {
        let labels: Vec<_> = ticks([low, high]).into_iter().map(|tick| tick.1).collect();
        labels.join(" ").replace('\u{2212}', "-")
    }

    #[test]
    fn ticks_are_round_at_any_scale_and_offset() {
        assert_eq!(labels(-0.3, 0.3), "-0.3 -0.2 -0.1 0 0.1 0.2 0.3");
        assert_eq!(labels(3.0, 255.0), "50 100 150 200 250");
        assert_eq!(labels(0.0, 2e-9), "0 0.5e-9 1.0e-9 1.5e-9 2.0e-9");
        assert_eq!(labels(-1e9, 1e9), "-1.0e9 -0.5e9 0 0.5e9 1.0e9");
        assert_eq!(labels(5_412_345.1, 5_412_346.9), "5412345.5 5412346.0 5412346.5");
    }

    #[test]
    fn extreme_ranges_have_few_ticks() {
        for range in [[-f64::MAX, f64::MAX], [0.0, 5e-324], [1.0, 1.0 + f64::EPSILON]] {
            assert!(ticks(range).len() <= 9);
        }
    }
}
