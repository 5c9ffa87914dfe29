//! `nearfield distance`.

use nearfield::inspection::DeviationOptions;
use nearfield::{DistanceJob, DistanceReport, Error, Sign, Transform};
use serde_json::json;

use crate::arguments::{Distance, Shared};
use crate::figures;
use crate::progress::watch;
use crate::report::{Report, count};

pub fn run(arguments: Distance, shared: &Shared) -> Result<Report, Error> {
    let mut job = DistanceJob::new(arguments.cloud, arguments.reference);
    job.output = arguments.output;
    (job.report, job.command, job.overwrite) = arguments.page.settings();
    job.extras = arguments.with;
    job.classes = arguments.edits.classes;
    job.scale = arguments.edits.scale;
    job.text = arguments.text.into();
    job.transform = arguments.edits.transform.map(Transform::read).transpose()?;
    job.options = DeviationOptions::default()
        .sign(arguments.sign)
        .flip(arguments.flip)
        .max_distance(arguments.max_distance)
        .plane(arguments.plane)
        .tolerance(arguments.tolerance)
        .require(arguments.require)
        .exclude_boundary(arguments.exclude_boundary);
    job.index_options = shared.index_options();
    Ok(describe(&job, job.run(watch(job.output.is_some() || job.report.is_some()))?))
}

fn describe(job: &DistanceJob, done: DistanceReport) -> Report {
    let DistanceReport {
        statistics,
        skipped,
        beyond,
        boundary,
        check,
        other_classes,
        device,
        sign,
        sign_summary,
        mesh,
        reference_points,
        warnings,
        ..
    } = done;
    let flipped = job.options.flip && sign != Sign::None;
    let json = json!({
        "skipped": skipped,
        "beyond": beyond,
        "boundary": boundary,
        "other_classes": other_classes,
        "device": device.name(),
        "sign": sign.name(),
        "sign_summary": sign_summary,
        "flipped": flipped,
        "reference": if mesh.is_some() { "mesh" } else { "cloud" },
        "closed": mesh.as_ref().map(|mesh| mesh.closed),
        "plane": job.options.plane,
        "warnings": warnings,
    });

    let mut report = Report::new(figures::json(&statistics, json), warnings);
    let measured = if skipped + beyond + boundary > 0 { " measured" } else { "" };
    report.line("points", format!("{}{measured}", count(statistics.count())));
    report.skipped(skipped);
    report.other_classes(other_classes);
    if let Some(limit) = job.options.max_distance {
        report.line("beyond", format!("{} that are farther than {limit}", count(beyond)));
    }
    report.some("boundary", boundary, "that are closest to a free edge");
    if let Some(mesh) = mesh {
        let state = if mesh.closed { "closed" } else { "open" };
        report.line("mesh", format!("{} triangles, {state}", count(mesh.triangles)));
    }
    if let Some(points) = reference_points {
        report.line("reference", format!("a cloud of {} points, with no faces", count(points)));
        let plane = job.options.plane.map(|k| format!("a plane through the {k} nearest points"));
        report.line("distance to", plane.as_deref().unwrap_or("the nearest point"));
    }
    let how = if sign == Sign::None { String::new() } else { format!(": {sign_summary}") };
    report.line("sign", format!("{sign}{how}{}", if flipped { "; then flipped" } else { "" }));
    report.line("device", device);
    report.file("output", job.output.as_deref());
    report.file("report", job.report.as_deref());
    report.statistics(&statistics);
    report.check(check);
    report
}
