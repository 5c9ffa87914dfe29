//! The histogram, as SVG. Widths are percentages, so its text keeps its size on any page.

use std::ops::Range;

use maud::{Markup, html};
use nearfield_render::{share_of, ticks};

use super::Section;
use super::scale::{Scale, anchor, hex};
use crate::statistics::numbers::{across, count, exact};
use crate::statistics::{Statistics, Tolerance};

/// The percentage of the values at each end that may lie beyond the axis.
const TAIL: f64 = 0.2;
/// The axis leaves out a limit farther from the values than this many times their range.
const FARTHEST_LIMIT: f64 = 3.0;
const MAX_BARS: f64 = 100.0;
const MIN_BARS: f64 = 16.0;
/// The least width of a bar, as a share of its values: several of the statistics' fine bins.
const MIN_BAR_WIDTH: f64 = 0.005;
// In pixels from the top.
const TOP: f64 = 24.0;
const BASE: f64 = 140.0;

/// Bars of equal width, and the values to either side of them.
pub struct Histogram {
    pub edges: Vec<f64>,
    pub counts: Vec<u64>,
    pub beyond: [u64; 2],
}

impl Histogram {
    /// The statistics must have at least one value.
    pub fn of(statistics: &Statistics) -> Self {
        let [low, high] = axis(statistics);
        let least = ((high - low) / MAX_BARS).max(MIN_BAR_WIDTH * high.max(-low));
        let power = 10f64.powf(least.log10().floor());
        let steps = [1.0, 2.0, 2.5, 5.0].map(|factor| factor * power);
        let step = steps.into_iter().find(|&step| step >= least).unwrap_or(10.0 * power);
        let (first, last) = ((low / step).floor(), (high / step).floor() + 1.0);
        let spare = (0.5 * (MIN_BARS - (last - first))).ceil().max(0.0);
        let bars = ((last - first + 2.0 * spare) as usize).clamp(1, 2 * MAX_BARS as usize);
        let edges: Vec<_> = (0..=bars).map(|bar| (first - spare + bar as f64) * step).collect();
        let below = |&edge: &f64| match edge {
            _ if edge <= statistics.min() => 0,
            _ if edge > statistics.max() => statistics.count(),
            _ => statistics.count_below(edge),
        };
        let below: Vec<_> = edges.iter().map(below).collect();
        let counts = below.windows(2).map(|pair| pair[1].saturating_sub(pair[0])).collect();
        Self { edges, counts, beyond: [below[0], statistics.count() - below[bars]] }
    }

    /// The values of a bar that lie below, within and above the tolerance, as ranks in the bar with
    /// a value to colour them by. The exact counts divide the bar, as it may straddle a limit.
    pub fn layers(&self, bar: usize, statistics: &Statistics) -> Vec<(Range<u64>, f64)> {
        let [low, high] = [self.edges[bar], self.edges[bar + 1]];
        let count = self.counts[bar];
        let Some(Tolerance { lower, upper }) = statistics.tolerance() else {
            return vec![(0..count, low.midpoint(high))];
        };
        let before = self.beyond[0] + self.counts[..bar].iter().sum::<u64>();
        let [first, last] = [statistics.below(), statistics.below() + statistics.within()]
            .map(|rank| rank.saturating_sub(before).min(count));
        let layers = [
            (0..first, [f64::MIN, lower.next_down()]),
            (first..last, [lower, upper]),
            (last..count, [upper.next_up(), f64::MAX]),
        ];
        let middle = |[from, to]: [f64; 2]| low.midpoint(high).max(from).min(to);
        let layers = layers.into_iter().filter(|layer| !layer.0.is_empty());
        layers.map(|(ranks, zone)| (ranks, middle(zone))).collect()
    }
}

/// The values that the axis must span.
fn axis(statistics: &Statistics) -> [f64; 2] {
    let [low, high] = statistics.usual_range(TAIL);
    let width = high - low;
    let near = |value: &f64, widths: f64| (low - value).max(value - high) <= widths * width;
    let extremes = [statistics.min(), statistics.max()].into_iter().filter(|end| near(end, 0.25));
    let limits = limits(statistics).map(|limit| limit.1).filter(|at| near(at, FARTHEST_LIMIT));
    let around = limits.flat_map(|limit| [limit - 0.04 * width, limit + 0.04 * width]);
    let floor = if statistics.min() < 0.0 { f64::MIN } else { 0.0 };
    let [low, high] = extremes.chain(around).fold([low, high], |[a, b], at| [a.min(at), b.max(at)]);
    [low.max(floor), high]
}

/// The limits that the values could cross, with their names. Unsigned values cannot fall below 0.
fn limits(statistics: &Statistics) -> impl Iterator<Item = (&'static str, f64)> {
    let is_signed = statistics.min() < 0.0;
    let both = statistics.tolerance().map(|own| [("lower", own.lower), ("upper", own.upper)]);
    both.into_iter().flatten().filter(move |&(name, limit)| {
        limit.is_finite() && (is_signed || limit > 0.0 || name == "upper")
    })
}

pub fn histogram(section: &Section, scale: &Scale) -> Markup {
    let bars = Histogram::of(&section.statistics);
    let Histogram { edges, counts, beyond } = &bars;
    let range @ [low, high] = [edges[0], edges[counts.len()]];
    let x = |value: f64| across(share_of(value, range));
    let tallest = counts.iter().copied().fold(1, u64::max) as f64;
    let height = |count: f64| (BASE - TOP) * count / tallest;
    let (shown, distant): (Vec<_>, Vec<_>) =
        limits(&section.statistics).partition(|limit| (low..=high).contains(&limit.1));
    let levels = ticks([0.0, tallest]).into_iter().map(|tick| tick.0);
    html! {
        figure.histogram {
            h3 { "Histogram" }
            svg role="img" aria-label={ "Histogram: " (section.quantity) } {
                @for level in levels.filter(|level| level.fract() == 0.0) {
                    @let y = format!("{:.1}", BASE - height(level));
                    line.grid x1="0" x2="100%" y1=(y) y2=(y) {}
                    text x="-6" y=(y) dy="4" text-anchor="end" { (brief(level)) }
                }
                @for (bar, &values) in counts.iter().enumerate().filter(|bar| *bar.1 > 0) {
                    // Even one value leaves a mark.
                    @let each = height(values as f64).max(1.5) / values as f64;
                    @for (ranks, value) in bars.layers(bar, &section.statistics) {
                        rect x=(x(edges[bar])) width=(across(1.0 / counts.len() as f64))
                            y=(format!("{:.1}", BASE - each * ranks.end as f64))
                            height=(format!("{:.1}", each * (ranks.end - ranks.start) as f64))
                            fill=(hex(scale.color(value))) {
                            title { (count(ranks.end - ranks.start)) }
                        }
                    }
                }
                line x1="0" x2="100%" y1=(BASE) y2=(BASE) {}
                @for (value, text) in ticks(range) {
                    line x1=(x(value)) x2=(x(value)) y1=(BASE) y2=(BASE + 5.0) {}
                    text x=(x(value)) y=(BASE + 18.0) text-anchor=(anchor(share_of(value, range))) {
                        (text)
                    }
                }
                @for &(name, limit) in &shown {
                    line.limit x1=(x(limit)) x2=(x(limit)) y1="16" y2=(BASE) {}
                    // The labels face apart, so that close limits keep both legible.
                    @let side = match share_of(limit, range) {
                        ..0.1 => "start",
                        0.9.. => "end",
                        _ if name == "lower" => "end",
                        _ => "start",
                    };
                    text.limit x=(x(limit)) y="11" text-anchor=(side) {
                        (exact(limit).replace('-', "\u{2212}"))
                    }
                }
                text x="50%" y=(BASE + 36.0) text-anchor="middle" { (section.with_unit(&section.quantity)) }
            }
            figcaption {
                "Counts of values."
                @if !shown.is_empty() { " A dashed line is a limit." }
                @for (name, limit) in distant {
                    " The " (name) " limit, " (exact(limit)) (section.unit_suffix()) ", lies beyond the axis."
                }
                @if *beyond != [0; 2] {
                    " Beyond the axis: " (count(beyond[0])) " to the left and "
                    (count(beyond[1])) " to the right."
                }
            }
        }
    }
}

/// A round count that fits beside the axis.
fn brief(level: f64) -> String {
    match level {
        1e6.. => format!("{} M", level / 1e6),
        _ => count(level as u64),
    }
}
