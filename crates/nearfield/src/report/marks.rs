//! What is drawn over a picture, as SVG: the numbers of the worst places, and the axes.

use std::f64::consts::TAU;

use maud::{Markup, html};
use nearfield_core::geometry::Vec3;
use nearfield_core::picture::View;

// In pixels of the picture, which the page shows at about two thirds of their size.
const RING: f64 = 6.0;
const BADGE: f64 = 13.0;
const AXIS: f64 = 24.0;
/// The directions in which a badge tries to stand from its place.
const TURNS: u32 = 12;

/// A worst place, as one picture sees it.
pub struct Mark {
    /// From 1.
    pub number: usize,
    /// In pixels from the top left corner.
    pub at: [f64; 2],
    /// Whether it lies behind what the picture shows.
    pub is_hidden: bool,
}

/// Each badge stands beside its place, so that it covers no defect.
pub fn overlay(view: &View, marks: &[&Mark]) -> Markup {
    let size = [view.width, view.height].map(f64::from);
    let origin = [AXIS + 22.0, size[1] - AXIS - 24.0];
    let mut taken: Vec<_> = marks.iter().map(|mark| mark.at).chain([origin]).collect();
    // The picture's name stands at its top left.
    taken.extend([1.0, 3.0, 5.0, 7.0].map(|step| [step * BADGE, 0.5 * BADGE]));
    let badges = marks.iter().map(|mark| {
        let badge = free_spot(mark.at, &taken, size);
        taken.push(badge);
        (mark, badge)
    });
    let badges: Vec<_> = badges.collect();
    html! {
        svg viewBox={ "0 0 " (view.width) " " (view.height) } aria-hidden="true" {
            (axes(view, origin))
            @for (mark, badge) in badges {
                @let [dx, dy] = [badge[0] - mark.at[0], badge[1] - mark.at[1]];
                @let [x, y] = mark.at.map(brief);
                @let [badge_x, badge_y] = badge.map(brief);
                @let to_ring = RING / dx.hypot(dy);
                @let [ring_x, ring_y] = [mark.at[0] + to_ring * dx, mark.at[1] + to_ring * dy].map(brief);
                g.mark.hidden[mark.is_hidden] {
                    @for class in ["halo", "ink"] {
                        g class=(class) {
                            circle cx=(x) cy=(y) r=(RING) {}
                            line x1=(ring_x) y1=(ring_y) x2=(badge_x) y2=(badge_y) {}
                        }
                    }
                    circle.badge cx=(badge_x) cy=(badge_y) r=(BADGE) {}
                    text x=(badge_x) y=(badge_y) { (mark.number) }
                }
            }
        }
    }
}

fn brief(pixels: f64) -> String {
    format!("{pixels:.1}")
}

/// The nearest spot in the picture where a badge clears all that is `taken`, or else the roomiest.
fn free_spot(at: [f64; 2], taken: &[[f64; 2]], size: [f64; 2]) -> [f64; 2] {
    let around = |reach: f64| {
        (0..TURNS).map(move |turn| {
            let (sin, cos) = (TAU * (f64::from(turn) / f64::from(TURNS) - 0.125)).sin_cos();
            [at[0] + reach * BADGE * cos, at[1] + reach * BADGE * sin]
        })
    };
    let room = |[x, y]: [f64; 2]| {
        let to_edge = x.min(y).min(size[0] - x).min(size[1] - y) + BADGE;
        let gaps = taken.iter().map(|other| (x - other[0]).hypot(y - other[1]));
        gaps.fold(to_edge.min(2.1 * BADGE), f64::min)
    };
    let spots = [2.4, 3.8, 5.2].into_iter().flat_map(around);
    spots.reduce(|best, spot| if room(spot) > room(best) { spot } else { best }).unwrap_or(at)
}

/// The axes that neither point at the eye nor lie along an earlier one.
fn axes(view: &View, [x, y]: [f64; 2]) -> Markup {
    let ways = Vec3::AXES.map(|axis| [axis.dot(view.right), axis.dot(view.down)]);
    let is_clear = |axis: usize| {
        let [dx, dy] = ways[axis];
        let overlaps = |&[x, y]: &[f64; 2]| x * dx + y * dy > 0.1 && (x * dy - y * dx).abs() < 0.1;
        dx.hypot(dy) > 0.3 && !ways[..axis].iter().any(overlaps)
    };
    html! {
        g.axes {
            @for (axis, name) in ["x", "y", "z"].into_iter().enumerate() {
                @if is_clear(axis) {
                    @let [dx, dy] = ways[axis];
                    @let label = AXIS + 9.0 / dx.hypot(dy);
                    line x1=(x) y1=(y) x2=(brief(x + AXIS * dx)) y2=(brief(y + AXIS * dy)) {}
                    text x=(brief(x + label * dx)) y=(brief(y + label * dy)) { (name) }
                }
            }
        }
    }
}
