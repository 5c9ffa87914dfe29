//! `nearfield convert`.

use nearfield::{ConvertJob, ConvertReport, Error, Transform};
use serde_json::json;

use crate::arguments::{Convert, Shared};
use crate::progress::watch;
use crate::report::{Report, count};

pub fn run(arguments: Convert, shared: &Shared) -> Result<Report, Error> {
    let mut job = ConvertJob::new(arguments.input, arguments.output);
    job.overwrite = arguments.force;
    job.classes = arguments.edits.classes;
    job.scale = arguments.edits.scale;
    job.transform = arguments.edits.transform.map(Transform::read).transpose()?;
    job.text = arguments.text.into();
    job.threads = shared.threads;

    let ConvertReport { points, skipped, other_classes, triangles, warnings, .. } =
        job.run(watch(true))?;
    let json = json!({
        "kind": if triangles.is_some() { "mesh" } else { "cloud" }, "points": points, "skipped": skipped,
        "other_classes": other_classes, "triangles": triangles, "warnings": warnings,
    });
    let mut report = Report::new(json, warnings);
    report.line("points", count(points));
    if skipped > 0 {
        report.line("not finite", count(skipped));
    }
    report.other_classes(other_classes);
    if let Some(triangles) = triangles {
        report.line("triangles", count(triangles));
    }
    report.line("output", job.output.display());
    Ok(report)
}
