//! Puts the page together.
//!
//! The templates escape all that they are given, and [`reveal`] goes over the result, so no text
//! has to be marked as the user's.

use base64::prelude::{BASE64_STANDARD, Engine};
use maud::{DOCTYPE, Markup, PreEscaped, html};
use nearfield_io::printable;
use sha2::{Digest, Sha256};

use super::histogram::histogram;
use super::maps::{Map, Maps};
use super::marks::{Mark, overlay};
use super::sample::REACH;
use super::scale::legend;
use super::{Drawing, Grade, HtmlReport, Section, Verdict, plan_map, profile, tables};

/// The bytes of PNG for the map.
pub const PLAN_BYTES: usize = 700_000;
const STYLE: &str = include_str!("style.css");
const MAKER: &str = concat!("nearfield ", env!("CARGO_PKG_VERSION"));

/// `maps` has an entry for each section.
pub fn compose(report: &HtmlReport, maps: &[Option<Maps>], date: &str) -> String {
    // A browser hashes the sheet with Unix line ends, whatever those of the checkout are.
    let style = STYLE.replace('\r', "");
    let policy = format!(
        "default-src 'none'; img-src data:; style-src 'sha256-{}'; base-uri 'none'; \
         form-action 'none'",
        BASE64_STANDARD.encode(Sha256::digest(&style))
    );
    let page = html! {
        (DOCTYPE)
        html lang="en-GB" {
            head {
                meta charset="utf-8";
                meta http-equiv="Content-Security-Policy" content=(policy);
                meta name="viewport" content="width=device-width, initial-scale=1";
                meta name="generator" content=(MAKER);
                (reveal(html! { title { (report.title) } }))
                style { (PreEscaped(style)) }
            }
            (reveal(body(report, maps, date)))
        }
    };
    page.into_string()
}

fn reveal(markup: Markup) -> Markup {
    PreEscaped(printable(&markup.0))
}

fn body(report: &HtmlReport, maps: &[Option<Maps>], date: &str) -> Markup {
    html! {
        body {
            header {
                p.maker { span { "Inspection report" } span { (MAKER) " · " (date) } }
                h1 { (report.title) }
                p.subject {
                    (report.subject)
                    @if let Some(unit) = report.unit { " Lengths are in " span data-key="unit" { (unit) } "." }
                }
            }
            (verdict(&report.verdict))
            @if !report.figures.is_empty() {
                dl.figures {
                    @for (name, value) in &report.figures {
                        div { dt { (name) } dd { (tables::figure(value, report.unit)) } }
                    }
                }
            }
            @if !report.warnings.is_empty() {
                aside.warnings {
                    h3 { "Warnings" }
                    ul { @for warning in &report.warnings { li { (warning) } } }
                }
            }
            @if let Some(plan) = &report.plan {
                section { h2 { "Map" } (plan_map::figure(plan, report.unit, PLAN_BYTES)) }
            }
            @for (number, (own, maps)) in report.sections.iter().zip(maps).enumerate() {
                (section(own, maps.as_ref(), number))
            }
            @for (heading, rows) in &report.facts {
                section.record {
                    h2 { (heading) }
                    table { @for (name, value) in rows { tr { th { (name) } td { (tables::figure(value, report.unit)) } } } }
                }
            }
            (record(report))
            (definitions(report, maps))
        }
    }
}

fn verdict(verdict: &Verdict) -> Markup {
    let (class, word) = match verdict.grade {
        Grade::Passed => ("passed", "Passed"),
        Grade::Failed => ("failed", "Failed"),
        Grade::Incomplete => ("incomplete", "Incomplete"),
        Grade::NothingRequired => ("open", "No requirement"),
    };
    html! { div #verdict class=(class) { strong { (word) } p { (verdict.text) } } }
}

fn section(section: &Section, maps: Option<&Maps>, number: usize) -> Markup {
    let is_measured = !section.statistics.min().is_nan();
    html! {
        section {
            h2 { (section.heading) }
            @if let Some(maps) = maps {
                (pictures(section, maps, number))
                @if section.defects.is_some() { (tables::places(section, maps)) }
                (tables::parts(section))
                @for own in &section.profiles { (profile::figure(own, section, &maps.scale)) }
                @if let Some(picture) = &maps.surroundings {
                    figure.maps.surroundings {
                        h3 { "What was set aside" }
                        (view(picture, "What was set aside", &[]))
                        figcaption { "Brown points are not of the model. What they hide was not seen." }
                    }
                }
                (histogram(section, &maps.scale))
            }
            @if is_measured && section.statistics.count() == 0 {
                p.empty { "No vertex has a value, so there are no pictures, and only the extremes of the faces." }
            }
            @if !is_measured {
                p.empty { "No value was measured, so there are no pictures and no statistics." }
                (tables::parts(section))
            }
            div.tables {
                (tables::counts(section))
                @if is_measured { (tables::statistics(section)) }
            }
            @if let Some(maps) = maps.filter(|_| section.defects.is_none()) { (tables::places(section, maps)) }
        }
    }
}

fn pictures(section: &Section, maps: &Maps, number: usize) -> Markup {
    let is_buried =
        |own: &Mark| maps.marks().all(|mark| mark.number != own.number || mark.is_hidden);
    // A hidden place is marked in the plan view of a flat shape. For any other shape it is marked
    // only if no picture sees it.
    let shown = Vec::from_iter(maps.pictures.iter().enumerate().map(|(place, picture)| {
        let is_plan = maps.is_flat && place == 0;
        let is_shown = |own: &&Mark| !own.is_hidden || is_plan || !maps.is_flat && is_buried(own);
        Vec::from_iter(picture.marks.iter().filter(is_shown))
    }));
    let has_hidden = shown.iter().flatten().any(|mark| mark.is_hidden);
    let is_thinned = matches!(section.drawing, Drawing::Points) && section.sample.is_thinned();
    let has_absent =
        matches!(&section.drawing, Drawing::Painted(own) if own.absent.contains(&true));
    html! {
        @for (name, pictures) in &maps.storeys {
            figure.maps.storey {
                h3 { bdi { (name) } }
                div.views {
                    @for picture in pictures { (view(picture, name, &Vec::from_iter(&picture.marks))) }
                }
            }
        }
        figure.maps {
            div.views.flat[maps.is_flat] {
                @for (picture, shown) in maps.pictures.iter().zip(&shown) {
                    (view(picture, &section.quantity, shown))
                }
            }
            (legend(section, &maps.scale, maps.has_gaps, number))
            figcaption {
                @if !maps.places.is_empty() {
                    "Numbers mark the " @if section.defects.is_some() { "defects" } @else { "worst places" }
                    @if has_hidden { "; a white one lies behind the surface shown" }
                    ". "
                }
                "Values beyond the scale take the colour of its end."
                @if has_absent { " Pink parts are missing." }
                @if !maps.storeys.is_empty() { " Each storey is cut below its ceiling, and brown points are not of the model." }
                @if is_thinned { " The pictures show an even sample that keeps isolated extremes." }
                @if maps.has_outliers { " Points far from the rest are not framed." }
            }
        }
    }
}

fn view(picture: &Map, subject: &str, marks: &[&Mark]) -> Markup {
    html! {
        div.view {
            img width=(picture.view.width) height=(picture.view.height)
                alt={ (subject) ". " (picture.name) }
                src={ "data:image/png;base64," (BASE64_STANDARD.encode(&picture.png)) };
            span { (picture.name) }
            (overlay(&picture.view, marks))
        }
    }
}

/// What it takes to get the same results again.
fn record(report: &HtmlReport) -> Markup {
    html! {
        @if !report.inputs.is_empty() {
            section.record {
                h2 { "Inputs" }
                table #inputs { @for input in &report.inputs { (tables::input(input)) } }
            }
        }
        @if !report.settings.is_empty() || report.command.is_some() {
            section.record {
                h2 { "Settings" }
                table {
                    @for (name, value) in &report.settings { tr { th { (name) } td { (value) } } }
                    @if let Some(command) = &report.command {
                        tr {
                            th { "Command" }
                            td { code #command { (words(command)) } }
                        }
                    }
                }
            }
        }
    }
}

/// Keeps a command's lines, and keeps an option from breaking after its hyphens.
fn words(command: &str) -> Markup {
    html! {
        @for (number, line) in command.split('\n').enumerate() {
            @if number > 0 { br; }
            @for word in line.split_inclusive(' ') {
                @if word.starts_with('-') && word.len() < 24 { span { (word) } } @else { (word) }
            }
        }
    }
}

fn definitions(report: &HtmlReport, maps: &[Option<Maps>]) -> Markup {
    let has_values = maps.iter().any(Option::is_some);
    let has_places = maps.iter().flatten().any(|maps| !maps.places.is_empty())
        && report.sections.iter().all(|section| section.defects.is_none());
    let has_limits = report.sections.iter().any(|own| own.statistics.tolerance().is_some());
    html! {
        section.definitions {
            h2 { "Definitions" }
            ul {
                @for definition in &report.definitions { li { (definition) } }
                @match report.unit {
                    Some(_) => li { "Places are given in the coordinates that their file stores." }
                    None => li { "Lengths are in the unit of the inputs, which do not declare it." }
                }
                @if has_values {
                    li {
                        "Statistics cover every measured value. RMS is the root of the mean "
                        "square, and the standard deviation is that of the population. Percentiles "
                        "and the edges of the histogram's bars are right to 0.1% of their value."
                    }
                    @if has_limits {
                        li {
                            "A value equal to a limit is within the tolerance. The counts within, "
                            "above and below are exact."
                        }
                    }
                    @if has_places {
                        li {
                            "A worst place is a point that is worse than those around it, up to about "
                            (100.0 * REACH) "% of the diagonal of the whole."
                        }
                    }
                }
            }
        }
    }
}
