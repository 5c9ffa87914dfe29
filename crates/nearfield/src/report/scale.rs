//! The colour scale of a section, and its legend as SVG. The legend's widths are percentages, so
//! its text keeps its size on any page.

use maud::{Markup, html};
use nearfield_render::gradients::{SPECTRAL, VIRIDIS};
use nearfield_render::{NO_VALUE, Rgb, share_of, ticks};

use super::Section;
use crate::statistics::numbers::{across, exact, rounded};
use crate::statistics::{Statistics, Tolerance};

/// The percentage of the values at each end that the colours need not tell apart.
const TAIL: f64 = 1.0;

// Each ramp runs away from zero or from its limit. Ramps outside the tolerance are darker, so that
// the limits also show in greyscale and to the colour-blind.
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
    /// The statistics must have at least one value.
    pub fn of(statistics: &Statistics) -> Self {
        let [low, high] = statistics.usual_range(TAIL);
        let is_signed = statistics.min() < 0.0;
        let reach = rounded(high.max(-low), 2);
        let tolerance = statistics.tolerance();
        let bands = match tolerance {
            Some(limits) if is_signed => tolerance_bands(limits, [-reach, reach], true),
            Some(limits) => tolerance_bands(limits, [low.max(0.0), high], false),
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
fn tolerance_bands(limits: Tolerance, [low, high]: [f64; 2], is_signed: bool) -> Vec<Band> {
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

/// A colour as CSS writes it.
pub fn hex([red, green, blue]: Rgb) -> String {
    format!("#{red:02x}{green:02x}{blue:02x}")
}

/// A value written under the bar.
pub struct Label {
    /// From 0 to 1.
    place: f64,
    text: String,
    is_limit: bool,
}

/// `number` tells the gradients of the sections apart.
pub fn legend(section: &Section, scale: &Scale, has_gaps: bool, number: usize) -> Markup {
    html! {
        div.legend {
            div.key {
                b { (section.with_unit(&section.quantity)) }
                @if has_gaps {
                    span {
                        (swatch(NO_VALUE))
                        @if section.defects.is_some() { "not seen" } @else { "not measured" }
                    }
                }
            }
            (bar(scale, labels(section, scale), &number.to_string()))
        }
    }
}

/// A square of one colour, for a key.
pub fn swatch(color: Rgb) -> Markup {
    html! { svg.swatch { rect width="100%" height="100%" fill=(hex(color)) {} } }
}

/// The colours of a scale over their labels. `name` is unique on the page.
pub fn bar(scale: &Scale, labels: Vec<Label>, name: &str) -> Markup {
    // Bands are equally wide, so a tolerance can be read however narrow it is.
    let width = 1.0 / scale.bands.len() as f64;
    html! {
        svg.bar role="img" aria-label="The colour scale" {
            @for (place, band) in scale.bands.iter().enumerate() {
                @let id = format!("band-{name}-{place}");
                (gradient(band, &id))
                rect x=(across(place as f64 * width)) y="4" width=(across(width)) height="14"
                    fill={ "url(#" (id) ")" } {}
            }
            @for label in labels {
                @let x = across(label.place);
                @let top = if label.is_limit { 0 } else { 18 };
                line.limit[label.is_limit] x1=(x) x2=(x) y1=(top) y2="23" {}
                text.limit[label.is_limit] x=(x) y="35" text-anchor=(anchor(label.place)) {
                    (label.text)
                }
            }
        }
    }
}

/// Labels at round values.
pub fn ticked(range: [f64; 2]) -> Vec<Label> {
    let label = |(value, text)| Label { place: share_of(value, range), text, is_limit: false };
    ticks(range).into_iter().map(label).collect()
}

/// Keeps a label at either end of an axis on the page.
pub fn anchor(place: f64) -> &'static str {
    match place {
        ..0.03 => "start",
        0.97.. => "end",
        _ => "middle",
    }
}

fn gradient(band: &Band, id: &str) -> Markup {
    let steps = (band.colors.len() - 1) as f64;
    html! {
        linearGradient id=(id) {
            @for (step, &color) in band.colors.iter().enumerate() {
                stop offset=(across(step as f64 / steps)) stop-color=(hex(color)) {}
            }
        }
    }
}

fn labels(section: &Section, scale: &Scale) -> Vec<Label> {
    let bands = &scale.bands;
    if scale.tolerance.is_none() {
        return ticked(bands[0].range);
    }
    let ends = bands.iter().map(|band| band.range[0]).chain(bands.last().map(|band| band.range[1]));
    let label = |(end, value): (usize, f64)| {
        let zones = [end.saturating_sub(1), end.min(bands.len() - 1)].map(|band| bands[band].zone);
        let sign = match end {
            0 if section.statistics.min() < value => "≤ ",
            _ if end == bands.len() && section.statistics.max() > value => "≥ ",
            _ => "",
        };
        let text = format!("{sign}{}", exact(value).replace('-', "\u{2212}"));
        Label { place: end as f64 / bands.len() as f64, text, is_limit: zones[0] != zones[1] }
    };
    ends.enumerate().map(label).collect()
}
