//! Gives the values of a section their colours.

use nearfield_render::gradients::{SPECTRAL, VIRIDIS};
use nearfield_render::{NO_VALUE, Rgb, share_of};

use super::numbers::rounded;
use crate::statistics::{Statistics, Tolerance};

/// The percentage of the values at each end that the colours need not tell apart.
const TAIL: f64 = 1.0;
/// Values are outliers beyond this many times the width of the middle 90% from it.
const FENCE: f64 = 1.5;
/// A narrower range, as a share of its values, would show their rounding or that of the percentiles.
const NARROWEST: f64 = 1e-3;

// Each ramp runs away from zero or from its limit. Those outside are darker than those within, so
// that the limits also show in grey and to the colour-blind.
const WARM: [Rgb; 3] = [[250, 150, 30], [222, 52, 36], [128, 8, 38]];
const COLD: [Rgb; 3] = [[66, 150, 245], [44, 78, 208], [58, 22, 128]];
const WITHIN_UP: [Rgb; 2] = [[204, 238, 196], [142, 204, 62]];
const WITHIN_DOWN: [Rgb; 2] = [[204, 238, 196], [88, 202, 166]];

/// Where values lie against the tolerance.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Zone {
    Below,
    /// Also all values, if there is no tolerance.
    Within,
    Above,
}

/// A run of colours, spread evenly over a range of values.
#[derive(Clone, Debug)]
pub struct Band {
    pub zone: Zone,
    pub range: [f64; 2],
    pub colors: Vec<Rgb>,
}

/// Bands that adjoin, from low to high. The colour jumps at a limit.
#[derive(Clone, Debug)]
pub struct Scale {
    pub bands: Vec<Band>,
    pub tolerance: Option<Tolerance>,
}

impl Scale {
    /// For statistics that have a value.
    pub fn of(statistics: &Statistics) -> Self {
        let [low, high] = usual_range(statistics, TAIL);
        let (is_signed, reach) = (statistics.min() < 0.0, rounded(high.max(-low), 2));
        let tolerance = statistics.tolerance();
        let bands = match tolerance {
            Some(limits) if is_signed => judged(limits, [-reach, reach], true),
            Some(limits) => judged(limits, [low.max(0.0), high], false),
            None => {
                let (gradient, range, order) = match is_signed {
                    true => (SPECTRAL, [-reach, reach], (|step| 32 - step) as fn(usize) -> usize),
                    false => (VIRIDIS, [low.max(0.0), high], (|step| step) as _),
                };
                let color = |step| gradient.eval_rational(order(step), 33).into_array();
                vec![Band { zone: Zone::Within, range, colors: (0..33).map(color).collect() }]
            }
        };
        Self { bands, tolerance }
    }

    /// A value beyond the bands has the colour of their end, and one that is not finite is grey.
    pub fn color(&self, value: f64) -> Rgb {
        let zone = match self.tolerance {
            Some(limits) if value < limits.lower => Zone::Below,
            Some(limits) if value > limits.upper => Zone::Above,
            _ => Zone::Within,
        };
        let own = self.bands.iter().filter(|band| band.zone == zone);
        let band = own.reduce(|lower, band| if value > band.range[0] { band } else { lower });
        band.filter(|_| value.is_finite()).map_or(NO_VALUE, |band| band.color(value))
    }
}

impl Band {
    fn color(&self, value: f64) -> Rgb {
        let steps = self.colors.len() - 1;
        // An empty range gives NaN, which `max` drops.
        let place = (share_of(value, self.range) * steps as f64).max(0.0).min(steps as f64);
        let step = (place as usize).min(steps - 1);
        let [from, to] = [step, step + 1].map(|step| self.colors[step].map(f64::from));
        [0, 1, 2].map(|i| (from[i] + (to[i] - from[i]) * (place - step as f64)).round() as u8)
    }
}

/// The bands for a tolerance, and values that usually lie from `low` to `high`.
fn judged(limits: Tolerance, [low, high]: [f64; 2], is_signed: bool) -> Vec<Band> {
    let Tolerance { lower, upper } = limits;
    // Unsigned values never lie below a limit that is not positive.
    let has_lower = lower.is_finite() && (is_signed || lower > 0.0);
    let floor = if is_signed { f64::MIN } else { 0.0 };
    let spread = high - low;
    let brief = |end: f64, width: f64| {
        rounded(end, 2 + ((end / width).abs().log10().ceil() as usize).min(14))
    };
    let from = match has_lower {
        true => lower,
        false if is_signed => brief(low.min(upper - 0.5 * spread), spread),
        false => upper.min(0.0),
    };
    let to = if upper.is_finite() { upper } else { brief(high.max(from + 0.5 * spread), spread) };
    let margin = if from < to { 0.5 * (to - from) } else { spread };

    let band = |zone, [inner, outer]: [f64; 2], colors: &[Rgb]| match inner <= outer {
        true => Band { zone, range: [inner, outer], colors: colors.to_vec() },
        false => {
            Band { zone, range: [outer, inner], colors: colors.iter().rev().copied().collect() }
        }
    };
    let mut bands = Vec::new();
    if has_lower {
        // Red is for the only way to fail, such as a wall that is too thin.
        let colors = if upper.is_finite() { COLD } else { WARM };
        let end = brief(low.min(from - margin), margin).max(floor);
        bands.push(band(Zone::Below, [from, end], &colors));
    }
    if from < 0.0 {
        bands.push(band(Zone::Within, [to.min(0.0), from], &WITHIN_DOWN));
    }
    if to > 0.0 || from >= 0.0 {
        bands.push(band(Zone::Within, [from.max(0.0), to], &WITHIN_UP));
    }
    if upper.is_finite() {
        bands.push(band(Zone::Above, [to, brief(high.max(to + margin), margin)], &WARM));
    }
    bands
}

/// A rising range that leaves out the percentage `tail` of the values at each end, and outliers
/// even if they are more.
pub fn usual_range(statistics: &Statistics, tail: f64) -> [f64; 2] {
    let without = |tail: f64| [tail, 100.0 - tail].map(|rank| statistics.percentile(rank));
    let ([low, high], [first, last]) = (without(tail), without(5.0));
    let fence = if first < last { FENCE * (last - first) } else { f64::INFINITY };
    let (min, max) = (statistics.min(), statistics.max());
    let margin = if min.is_normal() { 0.5 * min.abs() } else { 1.0 };
    let ranges = [[low.max(first - fence), high.min(last + fence)], [min, max]];
    let shows = |[low, high]: &[f64; 2]| high - low > NARROWEST * low.abs().max(high.abs());
    ranges.into_iter().find(shows).unwrap_or([min - margin, max + margin])
}

/// A colour as CSS writes it.
pub fn hex([red, green, blue]: Rgb) -> String {
    format!("#{red:02x}{green:02x}{blue:02x}")
}
