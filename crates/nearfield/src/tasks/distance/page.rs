//! The report of a deviation.

use super::DeviationOptions;
use super::job::DistanceReport;
use crate::index::Sign;
use crate::report::{Drawing, HtmlReport, Section, Survey, Verdict, numbers};

pub fn of(done: &DistanceReport, options: &DeviationOptions, survey: Survey) -> HtmlReport {
    let (target, meaning) = match (&done.mesh, options.plane) {
        (Some(_), _) => ("a mesh", "its closest point on the mesh".into()),
        (None, None) => ("a cloud", "the nearest point of the reference".into()),
        (None, Some(k)) => {
            ("a cloud", format!("a plane through the {k} nearest points of the reference"))
        }
    };
    let mut report =
        HtmlReport::new("Distance", format!("The distance of each point from {target}."));
    report.verdict =
        done.check.map_or_else(|| Verdict::none("No tolerance was set."), |check| check.verdict());
    report.warnings = done.warnings.clone();
    report.definitions.push(format!("A point's distance is that from {meaning}."));

    let is_signed = done.sign != Sign::None;
    let side = if options.flip { "negative" } else { "positive" };
    report.definitions.extend(match done.sign {
        Sign::Winding => Some(format!("It is {side} outside the mesh.")),
        Sign::Auto => Some(format!("It is {side} outside the solids, and in front of the sheets.")),
        _ => is_signed.then(|| format!("It is {side} on the side to which the faces point.")),
    });
    report.set("Sign rule", Some(done.sign));
    report.set("Signs flipped", (options.flip && is_signed).then_some("yes"));
    report.set("Tolerance", options.tolerance);
    report.set("Required share", options.require);
    report.set("Cut-off", options.max_distance.map(numbers::exact));
    report.set("Points of a plane", options.plane);
    report.set("Free edges excluded", options.exclude_boundary.then_some("yes"));
    report.set("Device", Some(done.device));

    let counts = [
        ("Beyond the cut-off", done.beyond),
        ("Closest to a free edge", done.boundary),
        ("Not finite", done.skipped),
    ];
    let quantity = if is_signed { "Signed distance" } else { "Distance" };
    let section = Section::new("Deviation", quantity, &done.statistics, survey, Drawing::Points);
    report.sections.push(section.leaving_out(done.beyond, &counts));
    report
}
