//! The report of a comparison.

use super::{CompareOptions, Comparison};
use crate::index::Reference;
use crate::report::{Drawing, Figure, HtmlReport, Section, ValueSample, Verdict};
use crate::statistics::numbers;

const DEFINITIONS: [&str; 4] = [
    "A cloud is measured at its points. A mesh is measured at samples that are spread evenly over its area, and at its farthest point, which is searched for.",
    "The Hausdorff distance is the highest distance of a point of either shape from the other.",
    "The Chamfer distance is the mean of the two mean distances, which are not squared.",
    "Precision is the share of A within the threshold of B, recall the share of B within the threshold of A, and the F-score their harmonic mean.",
];

pub fn of(
    done: &Comparison,
    options: &CompareOptions,
    shapes: [Reference<'_>; 2],
    surveys: [ValueSample; 2],
) -> HtmlReport {
    let [a, b] = shapes.map(|shape| if let Reference::Mesh(_) = shape { "mesh" } else { "cloud" });
    let mut report = HtmlReport::new(
        "Comparison",
        format!("The distances between A, a {a}, and B, a {b}, both ways."),
    );
    let bound = numbers::measured(done.hausdorff_bound());
    report.verdict =
        Verdict::none(&format!("No point of either shape is farther than {bound} from the other."));
    let figures = [
        ("Hausdorff distance", Figure::Length(done.hausdorff())),
        ("Chamfer distance", Figure::Length(done.chamfer())),
        ("F-score", Figure::Number(done.f_score())),
        ("Precision", Figure::Number(done.a_to_b.share())),
        ("Recall", Figure::Number(done.b_to_a.share())),
    ];
    report.figures = figures.map(|(name, value)| (name.into(), value)).into();
    report.definitions = DEFINITIONS.map(String::from).into();
    let has_mesh = [a, b].contains(&"mesh");
    report.list_options(&options.threshold(done.threshold), (!has_mesh).then_some("samples"));
    report.set("Device", Some(done.device));
    for ((heading, way, kind), sample) in
        [("From A to B", &done.a_to_b, a), ("From B to A", &done.b_to_a, b)]
            .into_iter()
            .zip(surveys)
    {
        let section = Section::new(heading, "Distance", &way.statistics, sample, Drawing::Points);
        let section = Section { has_rows: kind == "cloud", ..section };
        report.sections.push(section.leaving_out(0, &[("Not finite", way.skipped)]));
    }
    report
}
