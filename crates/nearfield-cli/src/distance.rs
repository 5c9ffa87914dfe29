//! `nearfield distance`.

use nearfield::{
    DistanceJob, DistanceOptions, DistanceReport, Error, HistogramBin, Sign, Transform,
};
use serde_json::json;

use crate::arguments::{Distance, Shared};
use crate::progress::watch;
use crate::report::{Report, count, figure, figure_like};

const BARS: usize = 12;
const LONGEST_BAR: u64 = 36;

pub fn run(arguments: Distance, shared: &Shared) -> Result<Report, Error> {
    let mut job = DistanceJob::new(arguments.cloud, arguments.reference);
    job.output = arguments.output;
    job.overwrite = arguments.force;
    job.extras = arguments.with;
    job.classes = arguments.edits.classes;
    job.scale = arguments.edits.scale;
    job.text = arguments.text.into();
    job.transform = arguments.edits.transform.map(Transform::read).transpose()?;
    job.flip = arguments.flip;
    job.plane = arguments.plane;
    job.distance_options =
        DistanceOptions::default().sign(arguments.sign).max_distance(arguments.max_distance);
    job.index_options = shared.index_options();
    Ok(describe(&job, job.run(watch(job.output.is_some()))?))
}

fn describe(job: &DistanceJob, done: DistanceReport) -> Report {
    let DistanceReport {
        statistics,
        skipped,
        beyond,
        other_classes,
        device,
        sign,
        mesh,
        reference_points,
        warnings,
        ..
    } = done;
    let flipped = job.flip && sign != Sign::None;
    let histogram = statistics.histogram(BARS);
    let bin = |bin: &HistogramBin| json!({"low": bin.low, "high": bin.high, "count": bin.count});
    let json = json!({
        "count": statistics.count(),
        "skipped": skipped,
        "beyond": beyond,
        "other_classes": other_classes,
        "min": statistics.min(),
        "max": statistics.max(),
        "mean": statistics.mean(),
        "rms": statistics.rms(),
        "std": statistics.std(),
        "device": device.name(),
        "sign": sign.name(),
        "flipped": flipped,
        "reference": if mesh.is_some() { "mesh" } else { "cloud" },
        "closed": mesh.as_ref().map(|mesh| mesh.closed),
        "plane": job.plane,
        "histogram": histogram.iter().map(bin).collect::<Vec<_>>(),
        "warnings": warnings,
    });

    let mut report = Report::new(json, warnings);
    let measured = if skipped + beyond > 0 { " measured" } else { "" };
    report.line("points", format!("{}{measured}", count(statistics.count())));
    report.skipped(skipped);
    report.other_classes(other_classes);
    if let Some(limit) = job.distance_options.max_distance {
        report.line("beyond", format!("{} that are farther than {limit}", count(beyond)));
    }
    if let Some(mesh) = mesh {
        let state = if mesh.closed { "closed" } else { "open" };
        report.line("mesh", format!("{} triangles, {state}", count(mesh.triangles)));
    }
    if let Some(points) = reference_points {
        report.line("reference", format!("a cloud of {} points, with no faces", count(points)));
        let plane = job.plane.map(|k| format!("a plane through the {k} nearest points"));
        report.line("distance to", plane.as_deref().unwrap_or("the nearest point"));
    }
    report.line("sign", format!("{sign}{}", if flipped { ", flipped" } else { "" }));
    report.line("device", device);
    if let Some(output) = &job.output {
        report.line("output", output.display());
    }
    if statistics.count() > 0 {
        report.text.push('\n');
        report.line("min", figure(statistics.min()));
        report.line("max", figure(statistics.max()));
        report.line("mean", figure(statistics.mean()));
        report.line("rms", figure(statistics.rms()));
        report.line("std", figure(statistics.std()));
        report.text += &format!("\n{}", draw(&histogram, statistics.max() - statistics.min()));
    }
    report
}

fn draw(histogram: &[HistogramBin], range: f64) -> String {
    let most = histogram.iter().map(|bin| bin.count).max().unwrap_or(1);
    let edges =
        |bin: &HistogramBin| [bin.low, bin.high].map(|edge| figure_like(edge, 10.0 * range));
    let width = histogram.iter().flat_map(edges).map(|edge| edge.len()).max().unwrap_or(0);
    let count_width = count(most).to_string().len();
    let line = |bin: &HistogramBin| {
        let ([low, high], values) = (edges(bin), count(bin.count).to_string());
        let bar = "#".repeat((bin.count * LONGEST_BAR).div_ceil(most) as usize);
        format!("{low:>width$} to {high:>width$}  {values:>count_width$} {bar}")
            .trim_end()
            .to_owned()
            + "\n"
    };
    histogram.iter().map(line).collect()
}
