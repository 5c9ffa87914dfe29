//! The report of a change.

use super::raster::ChangeRaster;
use super::{ChangeOptions, ChangeReport};
use crate::index::Orientation;
use crate::report::{Drawing, Figure, HtmlReport, Section, ValueSample, Verdict};
use crate::statistics::numbers;

const DEFINITIONS: [&str; 3] = [
    "At each core point, a normal is fitted to the first epoch. The change is the mean position along it of the second epoch's points in a cylinder, less that of the first epoch's (M3C2: Lague, Brodu and Leroux, 2013).",
    "The level of detection is 1.96 (sqrt(s1^2 / n1 + s2^2 / n2) + registration error), from each epoch's count n and standard deviation s in the cylinder.",
    "A change is significant if it exceeds that level. With no registration error, noise alone makes about one core point in twenty so.",
];
const MAP: &str = "A cell of the map has the mean of its core points. It is marked if that exceeds their mean level of detection.";

pub fn of(
    done: &ChangeReport,
    options: &ChangeOptions,
    faces_scanners: bool,
    sample: ValueSample,
) -> HtmlReport {
    let mut report = HtmlReport::new(
        "Change",
        "The change between two epochs along their normals, by M3C2.".into(),
    );
    let share = numbers::share(done.significant, done.statistics.count());
    let [significant, count] = [done.significant, done.statistics.count()].map(numbers::count);
    let rest = match done.beyond + done.degenerate {
        0 => String::new(),
        more => format!(" {} more could not be measured.", numbers::count(more)),
    };
    report.verdict = Verdict::none(&format!(
        "{significant} of {count} core points ({share}) show significant change.{rest}"
    ));
    report.figures = vec![
        ("Median change".into(), Figure::Length(done.statistics.percentile(50.0))),
        (
            "Median level of detection".into(),
            Figure::Length(done.level_of_detection.percentile(50.0)),
        ),
    ];
    report.definitions = DEFINITIONS.map(String::from).into();
    report.definitions.extend((done.farther > 0).then(|| {
        format!(
            "At {} core points the second epoch lay beyond the reach, and its cylinder was moved along the normal.",
            numbers::count(done.farther)
        )
    }));
    let list = |values: &[f64]| {
        values.iter().map(|&value| numbers::exact(value)).collect::<Vec<_>>().join(", ")
    };
    let used = options.clone().cell(None).normal_radius(done.normal_radius.clone());
    report.list_options(
        &used.cylinder_radius(done.cylinder_radius).max_distance(done.max_distance),
        None,
    );
    match options.orientation {
        _ if faces_scanners => report.set("Normals point towards", Some("the scanner")),
        Orientation::Axis(axis) => report.set("Normals point along", Some(list(&axis))),
        Orientation::Surface => {
            report.set("Normals point", Some("to the open side of each surface"))
        }
        Orientation::Viewpoint(point) => report.set("Normals point towards", Some(list(&point))),
    }
    report.set("Device", Some(done.device));
    let counts = [
        ("With an empty cylinder", done.beyond),
        ("With no normal", done.degenerate),
        ("Withheld or not finite", done.skipped),
    ];
    let section =
        Section::new("Change", "M3C2 distance", &done.statistics, sample, Drawing::Points);
    report.sections.push(section.leaving_out(0, &counts));
    report
}

pub fn add_map(report: &mut HtmlReport, raster: &ChangeRaster) {
    report.plan = Some(raster.plan());
    report.set("Cell", Some(numbers::exact(raster.cell())));
    report.definitions.push(MAP.into());
}
