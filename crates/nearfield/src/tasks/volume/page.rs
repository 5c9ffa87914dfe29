//! The report of cut and fill.

use super::grid::Grid;
use super::raster::DifferenceRaster;
use super::{VolumeOptions, VolumeReport};
use crate::report::{Figure, HtmlReport, Plan, Verdict};
use crate::statistics::numbers::{self, significant};

const DEFINITIONS: [&str; 4] = [
    "Fill is the volume by which the second epoch lies above the first, and cut that by which it lies below. Both are measured vertically, where both epochs have a surface. Areas are in plan.",
    "A cloud's points are joined by triangles across gaps of a few spacings, but not across holes.",
    "Change is significant where its mean over a window of any size exceeds the noise of that mean and 1.96 times the registration error. Only such regions count, each with a margin that takes in its rim.",
    "The uncertainty is half the 95% interval of each volume. It covers the noise, the interpolation and the registration error that was given.",
];

pub fn of(done: &VolumeReport, options: &VolumeOptions, raster: &DifferenceRaster) -> HtmlReport {
    let mut report =
        HtmlReport::new("Cut and fill", "The volumes between two states of the ground.".into());
    let with_unit = |value: f64, digits: usize, power: char| {
        let unit = done.unit.map(|unit| format!(" {unit}{power}")).unwrap_or_default();
        format!("{}{unit}", significant(value, digits))
    };
    let volume = |value| Figure::Text(with_unit(value, 5, '³'));
    let area = |value| Figure::Text(with_unit(value, 5, '²'));
    report.verdict = Verdict::none(&match done.fill_area + done.cut_area {
        0.0 => "No change is significant.".into(),
        changed => {
            let share = significant(100.0 * changed / done.area, 3);
            format!("Change is significant on {share}% of the area that both epochs cover.")
        }
    });
    report.figures = vec![
        ("Fill".into(), volume(done.fill)),
        ("Cut".into(), volume(done.cut)),
        ("Net".into(), volume(done.net)),
        ("Uncertainty".into(), Figure::Text(format!("± {}", with_unit(done.uncertainty, 2, '³')))),
    ];
    let Grid { north_west, cell, columns, .. } = raster.grid;
    let plan = Plan::new(
        "After less before",
        north_west,
        cell,
        columns,
        &raster.values,
        &raster.significant,
    );
    report.plan = Some(plan.outlined(options.polygon.as_ref().map_or(&[], |own| own.rings())));
    let areas = [
        ("Compared", Some(done.area)),
        ("Of which fill", Some(done.fill_area)),
        ("Of which cut", Some(done.cut_area)),
        ("Seen only before", Some(done.only_before)),
        ("Seen only after", Some(done.only_after)),
        ("Seen by neither", done.unseen),
    ];
    let areas = areas.into_iter().filter_map(|(name, value)| Some((name.into(), area(value?))));
    report.facts.push(("Areas".into(), areas.collect()));
    let counts = [("Outliers", done.outliers), ("Withheld or not finite", done.skipped)];
    let counts = counts.into_iter().filter(|count| count.1 > 0);
    let counts = Vec::from_iter(
        counts.map(|(name, count)| (name.into(), Figure::Text(numbers::count(count)))),
    );
    if !counts.is_empty() {
        report.facts.push(("Points left out".into(), counts));
    }
    report.definitions = DEFINITIONS.map(String::from).into();
    report.list_options(&options.clone().cell(done.cell), None);
    let file = options.polygon.as_ref().and_then(|polygon| polygon.source());
    report.set("Polygon", file.map(|path| path.display()));
    report
}
