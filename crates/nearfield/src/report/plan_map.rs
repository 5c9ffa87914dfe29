//! Draws a [`Plan`]: the cells as a PNG, under a scale bar and a polygon in SVG.

use base64::prelude::{BASE64_STANDARD, Engine};
use maud::{Markup, html};
use nearfield_render::{NO_VALUE, Rgb};

use super::maps::encode;
use super::scale::{Band, Scale, Zone, bar, hex, swatch, ticked};
use super::{Plan, suffix};
use crate::files::Unit;
use crate::statistics::numbers::{coordinate, exact, rounded};

/// The frame, in pixels. It is lower for a map that is wide.
const WIDTH: f64 = 960.0;
const MAX_HEIGHT: f64 = 720.0;
/// The room around the map, and that below it for the scale bar.
const MARGIN: f64 = 10.0;
const FOOT: f64 = 46.0;
/// The share of the significant values that may lie beyond the colours.
const TAIL: f64 = 0.005;

const UNCHANGED: Rgb = [240, 240, 231];
const INK: Rgb = [27, 36, 48];
const LOSS: [Rgb; 4] = [[40, 30, 130], [44, 98, 208], [110, 175, 245], [205, 230, 250]];
const GAIN: [Rgb; 4] = [[254, 228, 180], [250, 160, 60], [222, 62, 36], [128, 8, 38]];

/// The PNG takes about `bytes` at most.
pub fn figure(plan: &Plan, unit: Option<Unit>, bytes: usize) -> Markup {
    let scale = scale_of(plan);
    let [columns, rows] = [plan.columns, plan.rows()].map(|count| count as f64);
    let zoom = ((WIDTH - 2.0 * MARGIN) / columns).min(MAX_HEIGHT / rows);
    let size = [columns, rows].map(|count| (count * zoom).round().max(1.0));
    let left = (0.5 * (WIDTH - size[0])).floor();
    let height = size[1] + MARGIN + FOOT;
    let png = picture(plan, &scale, size.map(|side| side as usize), bytes);

    let per_length = zoom / plan.cell;
    let [west, north] = plan.north_west;
    let [east, south] = [west + columns * plan.cell, north - rows * plan.cell];
    let corner = |&[x, y]: &[f64; 2]| {
        format!("{:.1},{:.1} ", left + (x - west) * per_length, MARGIN + (north - y) * per_length)
    };
    let ring = |ring: &Vec<[f64; 2]>| format!("M{}Z", String::from_iter(ring.iter().map(corner)));
    let outline = String::from_iter(plan.outline.iter().map(ring));
    let place = |value| coordinate(value, 1e3 * (east - west).max(north - south));
    html! {
        figure #plan {
            svg.plan viewBox={ "0 0 " (WIDTH) " " (height) } role="img" aria-label={ (plan.quantity) " in plan" } {
                image x=(left) y=(MARGIN) width=(size[0]) height=(size[1]) preserveAspectRatio="none"
                    href={ "data:image/png;base64," (BASE64_STANDARD.encode(png)) } {}
                @if !outline.is_empty() {
                    svg width=(WIDTH) height=(size[1] + 2.0 * MARGIN) { path.polygon d=(outline) {} }
                }
                (scale_bar(per_length, height - 16.0, unit))
                text x=(WIDTH - MARGIN) y=(height - 16.0) text-anchor="end" { "↑ north (+y)" }
            }
            div.legend {
                div.key {
                    b { (plan.quantity) @if let Some(unit) = unit { " (" (unit) ")" } }
                    span { (swatch(UNCHANGED)) "not significant" }
                    span { (swatch(NO_VALUE)) "not measured" }
                }
                (bar(&scale, ticked(scale.bands[0].range), "plan"))
            }
            figcaption {
                "Significant change is coloured and outlined. "
                @if !outline.is_empty() { "The dashed line is the polygon. " }
                "The map spans x from " (place(west)) " to " (place(east))
                " and y from " (place(south)) " to " (place(north)) "."
            }
        }
    }
}

/// Symmetric about zero, and as wide as the significant values.
fn scale_of(plan: &Plan) -> Scale {
    let has_change = plan.significant.contains(&true);
    let shown = plan.values.iter().zip(&plan.significant);
    let shown = shown.filter(|&(value, &is)| value.is_finite() && is == has_change);
    let mut sizes = Vec::from_iter(shown.map(|(value, _)| f64::from(value.abs())));
    sizes.sort_unstable_by(|a, b| b.total_cmp(a));
    let reach = sizes.get((TAIL * sizes.len() as f64) as usize).filter(|&&size| size > 0.0);
    let reach = reach.map_or(1.0, |&size| rounded(size, 2));
    let colors = [&LOSS[..], &[UNCHANGED], &GAIN].concat();
    Scale {
        bands: vec![Band { zone: Zone::Within, range: [-reach, reach], colors }],
        tolerance: None,
    }
}

fn picture(plan: &Plan, scale: &Scale, [width, height]: [usize; 2], bytes: usize) -> Vec<u8> {
    // No cell may fall between two pixels.
    let [width, height] = [width.max(plan.columns), height.max(plan.rows())];
    let cell =
        |x: usize, y: usize| y * plan.rows() / height * plan.columns + x * plan.columns / width;
    let is_marked = |x: usize, y: usize| x < width && y < height && plan.significant[cell(x, y)];
    let pixel = |at: usize| {
        let [x, y] = [at % width, at / width];
        let value = plan.values[cell(x, y)];
        let around = [(x.wrapping_sub(1), y), (x + 1, y), (x, y.wrapping_sub(1)), (x, y + 1)];
        let [red, green, blue] = match is_marked(x, y) {
            true => scale.color(value.into()),
            false if around.iter().any(|&(x, y)| is_marked(x, y)) => INK,
            false if value.is_finite() => UNCHANGED,
            false => NO_VALUE,
        };
        [red, green, blue, 255]
    };
    encode(&Vec::from_iter((0..width * height).map(pixel)), [width as u32, height as u32], bytes)
}

/// A bar of a round length in four parts, with its base at `y`.
fn scale_bar(per_length: f64, y: f64, unit: Option<Unit>) -> Markup {
    let most = 0.3 * WIDTH / per_length;
    let power = 10f64.powf(most.log10().floor());
    let length = [5.0, 2.0].into_iter().map(|factor| factor * power).find(|&own| own <= most);
    let length = rounded(length.unwrap_or(power), 1);
    let part = 0.25 * length * per_length;
    let left = 2.0 * MARGIN + 8.0;
    html! {
        g #scale-bar role="img" aria-label="Scale bar" {
            text x=(left - 6.0) y=(y) text-anchor="end" { "0" }
            @for step in 0..4 {
                rect x=(format!("{:.2}", left + f64::from(step) * part)) y=(y - 9.0)
                    width=(format!("{part:.2}")) height="8" stroke=(hex(INK))
                    fill=(hex(if step % 2 == 0 { INK } else { [255; 3] })) {}
            }
            text x=(format!("{:.2}", left + 4.0 * part + 6.0)) y=(y) { (exact(length)) (suffix(unit)) }
        }
    }
}
