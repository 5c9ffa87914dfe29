//! `nearfield compare`.

use nearfield::inspection::{CompareOptions, Direction};
use nearfield::{CompareJob, Error};
use serde_json::json;

use crate::arguments::Shared;
use crate::arguments::inspection::Compare;
use crate::arguments::values::usable;
use crate::figures;
use crate::progress::watch;
use crate::report::{Report, count, figure, place};

pub fn run(arguments: Compare, shared: &Shared) -> Result<Report, Error> {
    let mut job = CompareJob::new(arguments.a, arguments.b);
    (job.report, job.command, job.overwrite) = arguments.page.settings();
    (job.text, job.index_options) = (arguments.text.into(), shared.index_options());
    job.options =
        CompareOptions::default().threshold(arguments.threshold).samples(arguments.samples);
    usable("compare", job.options.check());

    let done = job.run(watch(job.report.is_some()))?;
    let direction = |way: &Direction| {
        let more = json!({"farthest": way.farthest, "bound": way.bound, "skipped": way.skipped});
        figures::json(&way.statistics, more)
    };
    let (precision, recall) = (done.precision(), done.recall());
    let json = json!({
        "hausdorff": done.hausdorff(), "hausdorff_bound": done.hausdorff_bound(), "chamfer": done.chamfer(),
        "f_score": done.f_score(), "precision": precision, "recall": recall, "threshold": done.threshold,
        "a_to_b": direction(&done.a_to_b), "b_to_a": direction(&done.b_to_a),
        "device": done.device.name(), "warnings": done.warnings,
    });
    let mut report = Report::new(json, done.warnings.clone());
    let [found, bound] = [done.hausdorff(), done.hausdorff_bound()].map(figure);
    let bound =
        if bound == found { String::new() } else { format!(", and surely at most {bound}") };
    report.line("hausdorff", format!("{found}{bound}: the highest distance, either way"));
    report
        .line("chamfer", format!("{}: the mean of the two mean distances", figure(done.chamfer())));
    let [score, precision, recall, threshold] =
        [done.f_score(), precision, recall, done.threshold].map(figure);
    report.line(
        "f-score",
        format!("{score} within {threshold}: precision {precision}, recall {recall}"),
    );
    report.line("device", done.device);
    report.file("report", job.report.as_deref());
    for (label, way) in [("A to B", &done.a_to_b), ("B to A", &done.b_to_a)] {
        let statistics = &way.statistics;
        report.text.push('\n');
        report.line(label, format!("{} points", count(statistics.count())));
        report.skipped(way.skipped);
        report.line(
            "max",
            format!(
                "{} at {}",
                figure(statistics.max()),
                place(way.farthest, statistics.max().max(done.threshold))
            ),
        );
        report.line("mean", figure(statistics.mean()));
        report.line("rms", figure(statistics.rms()));
    }
    Ok(report)
}
