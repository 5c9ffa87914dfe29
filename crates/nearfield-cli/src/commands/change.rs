//! `nearfield change`.

use nearfield::inspection::{ChangeOptions, ChangeReport};
use nearfield::{ChangeJob, Error, Transform};
use serde_json::json;

use crate::arguments::Shared;
use crate::arguments::inspection::Change;
use crate::arguments::values::usable;
use crate::figures;
use crate::progress::watch;
use crate::report::{Report, count, figure};

pub fn run(arguments: Change, shared: &Shared) -> Result<Report, Error> {
    let mut job = ChangeJob::new(arguments.before, arguments.after);
    (job.core, job.output) = (arguments.core, arguments.output);
    (job.report, job.command, job.overwrite) = arguments.page.settings();
    (job.text, job.index_options) = (arguments.text.into(), shared.index_options());
    job.options = ChangeOptions::default()
        .normal_radius(arguments.normal_radius)
        .cylinder_radius(arguments.cylinder_radius)
        .max_distance(arguments.max_distance)
        .registration_error(arguments.registration_error)
        .orientation(arguments.side.orientation());
    usable("change", job.options.check());
    job.classes = arguments.classes;
    job.transform = arguments.transform.map(Transform::read).transpose()?;

    let done = job.run(watch(job.output.is_some() || job.report.is_some()))?;
    let ChangeReport {
        significant,
        skipped,
        degenerate,
        beyond,
        cylinder_radius,
        max_distance,
        ..
    } = done;
    let level = done.level_of_detection.percentile(50.0);
    let json = json!({
        "skipped": skipped, "degenerate": degenerate, "beyond": beyond, "significant": significant,
        "level_of_detection": level, "normal_radius": done.normal_radius, "cylinder_radius": cylinder_radius,
        "max_distance": max_distance, "device": done.device.name(), "warnings": done.warnings,
    });
    let mut report = Report::new(figures::json(&done.statistics, json), done.warnings);
    report.line("core points", format!("{} measured", count(done.statistics.count())));
    report.skipped(skipped);
    report.some("degenerate", degenerate, "that have no normal");
    report.some("beyond", beyond, "whose cylinder holds no point of one epoch");
    report.line("significant", count(significant));
    if !level.is_nan() {
        report.line("detection", format!("{} in the median", figure(level)));
    }
    let radii: Vec<_> = done.normal_radius.iter().map(f64::to_string).collect();
    report.line("normals", format!("within a radius of {}", radii.join(" or ")));
    report.line(
        "cylinder",
        format!("radius {cylinder_radius}, reaching {max_distance} to either side"),
    );
    report.line("device", done.device);
    report.file("output", job.output.as_deref());
    report.file("report", job.report.as_deref());
    report.statistics(&done.statistics);
    Ok(report)
}
