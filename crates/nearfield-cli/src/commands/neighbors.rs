//! `nearfield neighbors`.

use nearfield::{Error, NeighborSearch, NeighborsJob, NeighborsReport};
use serde_json::json;

use crate::arguments::{Neighbors, Shared};
use crate::progress::watch;
use crate::report::{Report, count, figure};

pub fn run(arguments: Neighbors, shared: &Shared) -> Result<Report, Error> {
    // The grammar asks for a radius wherever there is no k.
    let reach = arguments.radius.unwrap_or(f64::NAN);
    let search = match arguments.k {
        Some(k) => NeighborSearch::Nearest { k, radius: arguments.radius },
        None if arguments.count => NeighborSearch::CountWithin(reach),
        None => NeighborSearch::Within(reach),
    };
    let mut job = NeighborsJob::new(arguments.cloud, search, arguments.output);
    job.queries = arguments.queries;
    job.exclude_self = arguments.exclude_self;
    job.overwrite = arguments.force;
    job.text = arguments.text.into();
    job.index_options = shared.index_options();
    Ok(describe(&job, job.run(watch(true))?))
}

fn describe(job: &NeighborsJob, done: NeighborsReport) -> Report {
    let NeighborsReport { points, skipped, queries, empty, pairs, device, warnings, .. } = done;
    let json = json!({
        "points": points, "skipped": skipped, "queries": queries, "empty": empty, "pairs": pairs,
        "device": device.name(), "warnings": warnings,
    });

    let mut report = Report::new(json, warnings);
    report.line("points", count(points));
    report.skipped(skipped);
    let origin = match (&job.queries, job.exclude_self) {
        (Some(file), _) => format!("from {}", file.display()),
        (None, false) => "the cloud's own points".into(),
        (None, true) => "the cloud's own points, each without itself".into(),
    };
    report.line("queries", format!("{}, {origin}", count(queries)));
    if empty > 0 {
        report.line("empty", format!("{} that found nothing", count(empty)));
    }
    let mean = figure(pairs as f64 / queries.max(1) as f64);
    report.line("pairs", format!("{}, on average {mean} for a query", count(pairs)));
    report.line("device", device);
    report.line("output", job.output.display());
    report
}
