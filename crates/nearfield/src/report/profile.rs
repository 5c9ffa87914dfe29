//! A section through the model with its deviations magnified, as SVG.

use std::fmt::Write;

use maud::{Markup, html};
use nearfield_render::NO_VALUE;

use super::scale::{Scale, hex};
use super::{Profile, ProfileSegment, Section};
use crate::base::range_of;
use crate::statistics::numbers::exact;

// In pixels.
const WIDTH: f64 = 960.0;
const MAX_HEIGHT: f64 = 560.0;
/// The room around the outline, at which a deviation is cut off.
const MARGIN: f64 = 64.0;
/// The most that the tolerance is magnified to.
const TOLERANCE: f64 = 14.0;
const FOOTER: f64 = 30.0;

/// The greatest of 1, 2, 5, 10 and so on that is no greater.
fn round_down(value: f64) -> f64 {
    let power = 10f64.powi(value.log10().floor() as i32);
    [5.0, 2.0].map(|factor| factor * power).into_iter().find(|&own| own <= value).unwrap_or(power)
}

pub fn figure(profile: &Profile, section: &Section, scale: &Scale) -> Markup {
    let ends = || profile.segments.iter().flat_map(|segment| segment.ends);
    let [[left, right], [bottom, top]] =
        [0, 1].map(|i| range_of(ends().map(|end| end[i])).unwrap_or([0.0, 1.0]));
    let per_unit =
        ((WIDTH - 2.0 * MARGIN) / (right - left)).min((MAX_HEIGHT - 2.0 * MARGIN) / (top - bottom));
    let height = ((top - bottom) * per_unit + 2.0 * MARGIN + FOOTER).round();
    let limits =
        scale.tolerance.iter().flat_map(|own| [own.lower, own.upper]).filter(|own| own.is_finite());
    let reach = limits.clone().fold(0.0, |reach: f64, limit| reach.max(limit.abs()));
    let times = round_down((TOLERANCE / (reach * per_unit)).max(1.0));
    let at = |segment: &ProfileSegment, end: usize, value: f64| {
        let out = (value * times * per_unit).clamp(-MARGIN + 4.0, MARGIN - 4.0);
        let ([x, y], [across, up]) = (segment.ends[end], segment.outward);
        let x = 0.5 * WIDTH + (x - left.midpoint(right)) * per_unit + across * out;
        format!("{x:.1} {:.1}", MARGIN + (top - y) * per_unit - up * out)
    };
    let line = |value: f64, is_drawn: &dyn Fn(f64) -> bool| {
        let drawn = profile.segments.iter().filter(|segment| is_drawn(segment.value));
        drawn.fold(String::new(), |mut path, own| {
            let _ = write!(path, "M{}L{}", at(own, 0, value), at(own, 1, value));
            path
        })
    };
    let bar = round_down(0.2 * WIDTH / per_unit);
    let base = height - 12.0;
    html! {
        figure.profile {
            h3 { "Section " (profile.name) (section.unit_suffix()) }
            svg viewBox={ "0 0 " (WIDTH) " " (height) } role="img" aria-label={ "Section " (profile.name) } {
                @for own in profile.segments.iter().filter(|own| !own.value.is_nan()) {
                    @let color = hex(scale.color(own.value));
                    @let corners = [(0, 0.0), (1, 0.0), (1, own.value), (0, own.value)].map(|(end, value)| at(own, end, value));
                    path d={ "M" (corners.join("L")) "z" } fill=(color) stroke=(color) {}
                }
                @for limit in limits { path.band d=(line(limit, &|value| !value.is_nan())) {} }
                path.outline d=(line(0.0, &f64::is_nan)) stroke=(hex(NO_VALUE)) {}
                path.outline.seen d=(line(0.0, &|value| !value.is_nan())) {}
                path.outline.seen d={ "M16 " (base) "h" (format!("{:.1}", bar * per_unit)) } {}
                text x="16" y=(base - 7.0) { (exact(bar)) (section.unit_suffix()) }
                text x=(WIDTH - 16.0) y=(base) text-anchor="end" {
                    (profile.axes[0]) " to the right, " (profile.axes[1]) " upwards"
                }
            }
            figcaption {
                "Deviations are magnified " (exact(times)) " times, and the largest are cut short. "
                "Thin lines are the limits. Where the outline is grey, it was not seen."
            }
        }
    }
}
