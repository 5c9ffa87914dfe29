//! `nearfield thickness`.

use nearfield::inspection::ThicknessOptions;
use nearfield::{Error, ThicknessJob};
use serde_json::json;

use crate::arguments::Shared;
use crate::arguments::inspection::Thickness;
use crate::arguments::values::usable;
use crate::figures;
use crate::progress::watch_counting;
use crate::report::{Report, count, place};

pub fn run(arguments: Thickness, shared: &Shared) -> Result<Report, Error> {
    let mut job = ThicknessJob::new(arguments.mesh);
    job.output = arguments.output;
    (job.report, job.command, job.overwrite) = arguments.page.settings();
    job.options = ThicknessOptions::default()
        .method(arguments.method)
        .samples(arguments.samples)
        .angle(arguments.angle)
        .minimum(arguments.minimum)
        .require(arguments.require)
        .index_options(shared.index_options());
    usable("thickness", job.options.check());

    let done = job.run(watch_counting("samples", job.output.is_some() || job.report.is_some()))?;
    let json = json!({
        "skipped": done.skipped, "beyond": done.beyond, "method": arguments.method.name(),
        "thinnest": done.thinnest, "area_share": done.check.and_then(|check| check.area_share),
        "device": done.device.name(), "warnings": done.warnings,
    });
    let mut report = Report::new(figures::json(&done.statistics, json), done.warnings);
    report.line("samples", count(done.statistics.count()));
    report.some("skipped", done.skipped, "that are not on the solid's surface");
    report.some("beyond", done.beyond, "whose ray found no end");
    report.line("method", arguments.method);
    report.line("thinnest at", place(done.thinnest, done.statistics.max()));
    report.line("device", done.device);
    report.file("output", job.output.as_deref());
    report.file("report", job.report.as_deref());
    report.statistics(&done.statistics);
    report.check(done.check);
    Ok(report)
}
