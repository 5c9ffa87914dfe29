//! The tables of the page. A `data-key` names a figure as `--json` does.

use maud::{Markup, html};

use super::maps::Maps;
use super::{Figure, InputFile, PartRow, Section, Worst, suffix};
use crate::files::{Stretch, Unit};
use crate::statistics::Tolerance;
use crate::statistics::numbers::{coordinate, count, exact, measured, share, significant};

const PERCENTILES: [f64; 7] = [1.0, 5.0, 25.0, 50.0, 75.0, 95.0, 99.0];
/// The significant digits of a percentile, which is right to 0.1%.
const PERCENTILE_DIGITS: usize = 4;
/// A longer list of parts shows only its faults at first, and only so many others at all.
const MAX_OPEN_PARTS: usize = 30;
const MAX_FOLDED_PARTS: usize = 5000;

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
    // A mesh may have values only between its vertices.
    let has_points = statistics.count() > 0;
    html! {
        table.numbers {
            caption { (section.with_unit("Statistics")) }
            @for &(name, key, value) in &rows[..if has_points { rows.len() } else { 2 }] {
                tr { th { (name) } td data-key=(key) { (measured(value)) } }
            }
        }
        @if has_points { table.numbers {
            caption { (section.with_unit("Percentiles")) }
            @for rank in PERCENTILES {
                tr {
                    th { (rank) "%" @if rank == 50.0 { " (median)" } }
                    td { (significant(statistics.percentile(rank), PERCENTILE_DIGITS)) }
                }
            }
        } }
    }
}

pub fn places(section: &Section, maps: &Maps) -> Markup {
    let rule = section.sample.rule;
    let defects = section.defects.as_deref();
    let stretch = section.stretch.unwrap_or_default();
    let is_stored = stretch == Stretch::NONE;
    let limits = section.statistics.tolerance();
    let is_pictured = |number| maps.marks().any(|mark| mark.number == number);
    let has_parts = !section.parts.is_empty();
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
                        th { "No." } @if has_parts { th.label { "Part" } } th { (section.with_unit(&section.quantity)) }
                        @if limits.is_some() { th { (section.with_unit("Against the tolerance")) } }
                        @if defects.is_some() { th { "Area" @if let Some(unit) = section.unit { " (" (unit) "²)" } } }
                        @for axis in ["x", "y", "z"] { th { (if is_stored { section.with_unit(axis) } else { axis.into() }) } }
                        @if section.has_rows { th { "Row" } }
                    } }
                    @for (place, number) in maps.places.iter().zip(1..) {
                        tr {
                            th { span.number { (number) } @if !is_pictured(number) { " *" } }
                            @if let Some(name) = defects.and_then(|all| all[number - 1].part.as_ref()) { td.label { bdi { (name) } } }
                            td { (if defects.is_some() { significant(place.value, 3) } else { measured(place.value) }) }
                            @if let Some(limits) = limits { (judgement(place.value, limits)) }
                            @if let Some(defects) = defects { td { (significant(defects[number - 1].area, 3)) } }
                            @for part in stretch.undo(place.at.to_array()) { td { (coordinate(part, maps.size * if defects.is_some() { 1000.0 } else { 1.0 })) } }
                            @if section.has_rows { td { @if section.sample.has_row(place) { (place.row) } @else { "on a face" } } }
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

/// The parts of a model, faults first. The others of a long list are folded away.
pub fn parts(section: &Section) -> Markup {
    const STATUSES: [&str; 4] = ["missing", "out", "within", "unseen"];
    let with =
        |status: &'static str| section.parts.iter().filter(move |part| part.status == status);
    let rows = Vec::from_iter(STATUSES.into_iter().flat_map(with));
    let faults = with("missing").count() + with("out").count();
    let (open, folded) =
        rows.split_at(if rows.len() > MAX_OPEN_PARTS { faults } else { rows.len() });
    let (listed, unlisted) = folded.split_at(folded.len().min(MAX_FOLDED_PARTS));
    let table = |rows: &[&PartRow]| {
        html! {
            div.scroll { table.numbers {
                thead { tr {
                    th { "Part" } th { "Status" } th { "Points" } th { "Coverage" }
                    @for name in ["Median", "Worst", "Offset"] { th { (section.with_unit(name)) } }
                } }
                @for part in rows {
                    tr {
                        th.label { bdi { (part.name) } @if !part.details.is_empty() { small { bdi { (part.details) } } } }
                        td.out[matches!(part.status, "missing" | "out")] { (part.status) }
                        td { (count(part.points)) }
                        td { ((100.0 * part.coverage).floor()) "%" }
                        @for length in part.lengths { td { @if !length.is_nan() { (significant(length, 3)) } } }
                    }
                }
            } }
        }
    };
    let tally = STATUSES.map(|status| format!("{} {status}", count(with(status).count() as u64)));
    html! {
        @if !rows.is_empty() { div #parts .places {
            h3 { "Parts: " (tally.join(", ")) }
            @if !open.is_empty() { (table(open)) }
            @if !listed.is_empty() {
                details {
                    summary { "The " (count(folded.len() as u64)) " that are within the tolerance or unseen" }
                    (table(listed))
                    @if !unlisted.is_empty() { small { "The table of --table has the last " (count(unlisted.len() as u64)) " too." } }
                }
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
