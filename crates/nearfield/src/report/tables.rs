//! The tables of the page. A `data-key` names a figure as `--json` does.

use maud::{Markup, html};

use super::maps::Maps;
use super::{Figure, InputFile, Section, Worst, suffix};
use crate::files::{Stretch, Unit};
use crate::statistics::Tolerance;
use crate::statistics::numbers::{coordinate, count, exact, measured, share, significant};

const PERCENTILES: [f64; 7] = [1.0, 5.0, 25.0, 50.0, 75.0, 95.0, 99.0];
/// The significant digits of a percentile, which is right to 0.1%.
const PERCENTILE_DIGITS: usize = 4;

/// How many points were measured and left out, and how they lie against the tolerance.
pub fn counts(section: &Section) -> Markup {
    let Section { statistics, total, .. } = section;
    let total = statistics.count().max(*total);
    let zone = |name: &str, key: &str, part: u64| {
        html! {
            tr { th { (name) } td data-key=(key) { (count(part)) } td { (share(part, total)) } }
        }
    };
    html! {
        div {
            table.numbers {
                caption { "Points" }
                tr { th { "Measured" } td data-key="count" { (count(statistics.count())) } }
                @for (name, number) in &section.counts {
                    tr { th { (name) } td { (count(*number)) } }
                }
            }
            @if let Some(limits) = statistics.tolerance().filter(|_| statistics.count() > 0) {
                table.numbers {
                    caption { "Tolerance: " (describe(limits)) (section.unit_suffix()) }
                    (zone("Within", "within", statistics.within()))
                    (zone("Above", "above", statistics.above()))
                    (zone("Below", "below", statistics.below()))
                    @if total > statistics.count() {
                        (zone("No value", "unmeasured", total - statistics.count()))
                    }
                }
            }
        }
    }
}

fn describe(Tolerance { lower, upper }: Tolerance) -> String {
    match (lower.is_finite(), upper.is_finite()) {
        (true, true) => format!("{} to {}", exact(lower), exact(upper)),
        (true, false) => format!("at least {}", exact(lower)),
        (false, true) => format!("at most {}", exact(upper)),
        (false, false) => "any value".into(),
    }
}

pub fn figure(figure: &Figure, unit: Option<Unit>) -> Markup {
    let length = |text: String, value: f64| text + &suffix(unit.filter(|_| !value.is_nan()));
    match figure {
        Figure::Length(value) => html! { (length(measured(*value), *value)) },
        Figure::Rough(value) => html! { (length(significant(*value, 3), *value)) },
        Figure::Limits(limits) => html! { (length(describe(*limits), 0.0)) },
        Figure::Number(value) => html! { (measured(*value)) },
        Figure::Text(text) => html! { (text) },
        Figure::Code(text) => html! { @for line in text.lines() { code { (line) } br; } },
    }
}

pub fn statistics(section: &Section) -> Markup {
    let statistics = &section.statistics;
    let rows = [
        ("Minimum", "min", statistics.min()),
        ("Maximum", "max", statistics.max()),
        ("Mean", "mean", statistics.mean()),
        ("RMS", "rms", statistics.rms()),
        ("Standard deviation", "std", statistics.std()),
        ("Mean of positive", "positive_mean", statistics.positive_mean()),
        ("Mean of negative", "negative_mean", statistics.negative_mean()),
    ];
    html! {
        table.numbers {
            caption { (section.with_unit("Statistics")) }
            @for (name, key, value) in rows {
                tr { th { (name) } td data-key=(key) { (measured(value)) } }
            }
        }
        table.numbers {
            caption { (section.with_unit("Percentiles")) }
            @for rank in PERCENTILES {
                tr {
                    th { (rank) "%" @if rank == 50.0 { " (median)" } }
                    td { (significant(statistics.percentile(rank), PERCENTILE_DIGITS)) }
                }
            }
        }
    }
}

pub fn places(section: &Section, maps: &Maps) -> Markup {
    let rule = section.sample.rule;
    let defects = section.defects.as_deref();
    let stretch = section.stretch.unwrap_or_default();
    let is_stored = stretch == Stretch::NONE;
    let limits = section.statistics.tolerance();
    let is_pictured = |number| {
        maps.pictures.iter().flat_map(|picture| &picture.marks).any(|mark| mark.number == number)
    };
    let order = match rule {
        Worst::Farthest => "the farthest from zero",
        Worst::Outside(_) => "the farthest outside the tolerance, then the nearest to a limit",
        Worst::Lowest => "the lowest",
    };
    html! {
        @if !maps.places.is_empty() { figure.places {
            h3 { @if defects.is_some() { "Defects" } @else { "Worst places" } }
            div.scroll {
                table.numbers {
                    thead { tr {
                        th { "No." } th { (section.with_unit(&section.quantity)) }
                        @if limits.is_some() { th { (section.with_unit("Against the tolerance")) } }
                        @if defects.is_some() { th { "Area" @if let Some(unit) = section.unit { " (" (unit) "²)" } } }
                        @for axis in ["x", "y", "z"] { th { (if is_stored { section.with_unit(axis) } else { axis.into() }) } }
                        @if section.has_rows { th { "Row" } }
                    } }
                    @for (place, number) in maps.places.iter().zip(1..) {
                        tr {
                            th { span.number { (number) } @if !is_pictured(number) { " *" } }
                            td { (if defects.is_some() { significant(place.value, 3) } else { measured(place.value) }) }
                            @if let Some(limits) = limits { (judgement(place.value, limits)) }
                            @if let Some(defects) = defects { td { (significant(defects[number - 1].area, 3)) } }
                            @for part in stretch.undo(place.at.to_array()) { td { (coordinate(part, maps.size * if defects.is_some() { 1000.0 } else { 1.0 })) } }
                            @if section.has_rows { td { (place.row) } }
                        }
                    }
                }
            }
            figcaption {
                @match defects {
                    Some(all) if all.len() > maps.places.len() => { "These are the worst of " (count(all.len() as u64)) "." }
                    Some(_) => "The worst comes first.",
                    None => { "First comes " (order) "." }
                }
                @if section.has_rows { " Rows count from 0." }
                @if !(1..=maps.places.len()).all(is_pictured) { " * Outside the pictures." }
            }
        } }
    }
}

fn judgement(value: f64, Tolerance { lower, upper }: Tolerance) -> Markup {
    html! {
        @if value > upper { td.out { (significant(value - upper, 3)) " above" } }
        @else if value < lower { td.out { (significant(lower - value, 3)) " below" } }
        @else { td { "within" } }
    }
}

pub fn input(input: &InputFile) -> Markup {
    html! {
        tr {
            th { (input.role) }
            td {
                bdi.name { (input.path.display()) }
                @if let Some(content) = &input.content {
                    small { (count(content.bytes)) " bytes, SHA-256 " code { (content.sha256) } }
                }
            }
        }
    }
}
