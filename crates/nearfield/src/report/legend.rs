//! The key to the colours, as SVG. Widths are percentages, so its text keeps its size on any page.

use maud::{Markup, html};
use nearfield_render::{NO_VALUE, share_of, ticks};

use super::Section;
use super::numbers::{across, exact};
use super::scale::{Band, Scale, hex};

/// A value written under the bar.
struct Label {
    /// From 0 to 1.
    place: f64,
    text: String,
    is_limit: bool,
}

/// `number` tells the gradients of the sections apart.
pub fn legend(section: &Section, scale: &Scale, has_gaps: bool, number: usize) -> Markup {
    // Bands are equally wide, so a tolerance can be read however narrow it is.
    let width = 1.0 / scale.bands.len() as f64;
    html! {
        div.legend {
            div.key {
                b { (section.quantity) }
                @if has_gaps {
                    span {
                        svg.swatch { rect width="100%" height="100%" fill=(hex(NO_VALUE)) {} }
                        "not measured"
                    }
                }
            }
            svg.bar role="img" aria-label="The colour scale" {
                @for (place, band) in scale.bands.iter().enumerate() {
                    @let id = format!("band-{number}-{place}");
                    (gradient(band, &id))
                    rect x=(across(place as f64 * width)) y="4" width=(across(width)) height="14"
                        fill={ "url(#" (id) ")" } {}
                }
                @for label in labels(section, scale) {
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
        let range = bands[0].range;
        let label = |(value, text)| Label { place: share_of(value, range), text, is_limit: false };
        return ticks(range).into_iter().map(label).collect();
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
