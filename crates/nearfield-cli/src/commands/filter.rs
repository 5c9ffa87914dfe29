//! `nearfield filter`.

use nearfield::inspection::{Fate, FilterOptions, Outliers};
use nearfield::{Error, FilterJob, Transform};
use serde_json::json;

use crate::arguments::Shared;
use crate::arguments::inspection::Filter;
use crate::arguments::values::usable;
use crate::progress::watch;
use crate::report::{Report, count, figure};

pub fn run(arguments: Filter, shared: &Shared) -> Result<Report, Error> {
    let (mut job, tests) = (FilterJob::new(arguments.cloud, arguments.output), arguments.tests);
    (job.rejected, job.reference, job.overwrite) =
        (arguments.rejected, tests.reference, arguments.force);
    job.options = FilterOptions::default()
        .within(tests.within)
        .beyond(tests.beyond)
        .duplicates(tests.duplicates)
        .outliers(tests.outliers.then(|| Outliers::default().k(tests.k).sigma(tests.sigma)))
        .radius(tests.radius)
        .min_neighbors(tests.min_neighbors)
        .thin(tests.thin)
        .index_options(shared.index_options());
    usable("filter", job.options.check(job.reference.is_some()));
    (job.classes, job.scale, job.text) =
        (arguments.edits.classes, arguments.edits.scale, arguments.text.into());
    job.transform = arguments.edits.transform.map(Transform::read).transpose()?;

    let done = job.run(watch(true))?;
    let mut json = json!({
        "dropped": done.dropped(), "outlier_threshold": done.outlier_threshold,
        "other_classes": done.other_classes, "device": done.device.name(), "warnings": done.warnings,
    });
    Fate::ALL.iter().for_each(|&fate| json[fate.name()] = done.count(fate).into());
    let mut report = Report::new(json, done.warnings.clone());
    report.line("kept", count(done.count(Fate::Kept)));
    report.line("dropped", count(done.dropped()));
    report.skipped(done.count(Fate::NotFinite));
    for (fate, setting, reason) in [
        (Fate::Far, tests.within, "farther from the reference than"),
        (Fate::Near, tests.beyond, "no farther from the reference than"),
        (Fate::Isolated, tests.radius, "with too few others within"),
        (Fate::Thinned, tests.thin, "nearer to a point that is kept than"),
    ] {
        setting.into_iter().for_each(|limit| {
            report.some(fate.name(), done.count(fate), &format!("{reason} {limit}"))
        });
    }
    report.some("duplicates", done.count(Fate::Duplicate), "at the place of an earlier point");
    if let Some(threshold) = done.outlier_threshold {
        let reason =
            format!("whose mean distance to their neighbours exceeds {}", figure(threshold));
        report.some("outliers", done.count(Fate::Outlier), &reason);
    }
    report.other_classes(done.other_classes);
    report.line("device", done.device);
    report.file("output", Some(&job.output));
    report.file("rejected", job.rejected.as_deref());
    Ok(report)
}
