//! `nearfield align`.

use nearfield::inspection::{AlignOptions, Alignment, FreeMotion};
use nearfield::{AlignJob, Error, Transform};
use serde_json::json;

use crate::arguments::Shared;
use crate::arguments::inspection::Align;
use crate::arguments::values::usable;
use crate::progress::watch;
use crate::report::{Report, count, figure};

pub fn run(arguments: Align, shared: &Shared) -> Result<Report, Error> {
    let mut job = AlignJob::new(arguments.cloud, arguments.reference);
    (job.output, job.save_transform, job.overwrite) =
        (arguments.output, arguments.save_transform, arguments.force);
    (job.classes, job.scale, job.text) =
        (arguments.classes, arguments.scale, arguments.text.into());
    job.index_options = shared.index_options();
    job.options = AlignOptions::default()
        .max_distance(arguments.max_distance)
        .samples(arguments.samples)
        .iterations(arguments.iterations);
    usable("align", job.options.check());
    let given = arguments.transform.map(Transform::read).transpose()?;
    job.options.transform = given.or(arguments.no_search.then(Transform::default));

    let done = job.run(watch(job.output.is_some() || job.save_transform.is_some()))?;
    let Alignment { rms, converged, inliers, inlier_distance, iterations, device, .. } = done;
    let free = done.free.iter().map(|motion| json!({"kind": motion.kind(), "axis": motion.axis()}));
    let json = json!({
        "transform": done.transform.rows(), "rms": rms, "converged": converged, "count": done.count,
        "inliers": inliers, "inlier_distance": inlier_distance, "iterations": iterations,
        "free": free.collect::<Vec<_>>(), "device": device.name(), "warnings": done.warnings,
    });
    let mut report = Report::new(json, done.warnings);
    report.line("points", count(done.count));
    report.line("inliers", format!("{} within {}", count(inliers), figure(inlier_distance)));
    report.line("rms", figure(rms));
    report.line("converged", if converged { "yes" } else { "no" });
    done.free.iter().for_each(|motion: &FreeMotion| report.line("free", motion));
    report.line("device", device);
    report.file("output", job.output.as_deref());
    report.file("transform", job.save_transform.as_deref());
    // In map coordinates, every digit of the rotation counts.
    let rows = done.transform.rows().map(|row| row.map(|value| format!("{value:>23?}")).join(" "));
    report.text += &format!("\n{}\n", rows.join("\n"));
    Ok(report)
}
