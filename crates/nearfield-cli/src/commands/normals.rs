//! `nearfield normals`.

use nearfield::{Error, NormalOptions, NormalsJob, NormalsReport};
use serde_json::json;

use crate::arguments::{Normals, Shared};
use crate::progress::watch;
use crate::report::{self, Report};

pub fn run(arguments: Normals, shared: &Shared) -> Result<Report, Error> {
    let mut job = NormalsJob::new(arguments.cloud, arguments.output);
    job.overwrite = arguments.force;
    job.text = arguments.text.into();
    job.options = NormalOptions::default()
        .k(arguments.k)
        .radius(arguments.radius)
        .orientation(arguments.side.orientation());
    job.index_options = shared.index_options();

    let NormalsReport { count, skipped, degenerate, device, warnings, .. } =
        job.run(watch(true))?;
    let json = json!({
        "count": count, "skipped": skipped, "degenerate": degenerate, "device": device.name(),
        "warnings": warnings,
    });
    let mut report = Report::new(json, warnings);
    report.line("normals", report::count(count));
    if degenerate > 0 {
        report.line(
            "degenerate",
            format!(
                "{} with NaN, as their neighbours determine no plane",
                report::count(degenerate)
            ),
        );
    }
    report.skipped(skipped);
    report.line("device", device);
    report.line("output", job.output.display());
    Ok(report)
}
