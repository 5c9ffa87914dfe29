//! `nearfield compare`.

use std::path::PathBuf;

use clap::Args;
use nearfield::CompareJob;
use nearfield::inspection::CompareOptions;

use crate::Failure;
use crate::arguments::{Flags, Model, Outputs, SecondText, Shared, Text, Units};
use crate::progress::watch;
use crate::report::{Report, count, figure, place};

/// Give the Hausdorff distance, the Chamfer distance and the F-score of two shapes
#[derive(Args)]
#[command(
    allow_negative_numbers = true,
    after_help = "\
Hausdorff: the highest distance of a point of either shape from the other.
Chamfer:   the mean of the two mean distances, which are not squared.
F-score:   the harmonic mean of precision (the share of A within the threshold of B) and recall (of B, within that of A).
A mesh is measured over its whole surface, and a cloud at its points."
)]
pub struct Compare {
    /// A mesh or a cloud, such as a reconstruction
    a: PathBuf,
    /// A mesh or a cloud, such as the truth
    b: PathBuf,
    #[command(flatten)]
    outputs: Outputs,
    #[command(flatten)]
    options: Flags<CompareOptions>,
    #[command(flatten)]
    model: Model,
    #[command(flatten)]
    units: Units,
    #[command(flatten)]
    text: Text,
    #[command(flatten)]
    second_text: SecondText,
}

impl Compare {
    pub fn run(self, shared: &Shared) -> Result<Report, Failure> {
        let mut job = CompareJob::new(self.a, self.b);
        job.options = self.options.checked(CompareOptions::check)?;
        (job.report, job.command, job.overwrite) = self.outputs.settings();
        job.model_options = self.model.into();
        job.units = self.units.into();
        job.text = self.text.into();
        job.second_text = self.second_text.into();
        job.index_options = shared.index_options();
        let done = job.run(watch(job.report.is_some()))?;

        let mut report = Report::default();
        let [found, bound] = [done.hausdorff(), done.hausdorff_bound()].map(figure);
        let bound =
            if bound == found { String::new() } else { format!(", and surely at most {bound}") };
        report.line("hausdorff", format!("{found}{bound}: the highest distance, either way"));
        let chamfer = figure(done.chamfer());
        report.line("chamfer", format!("{chamfer}: the mean of the two mean distances"));
        let score = format!("{} within {}", figure(done.f_score()), figure(done.threshold));
        let [precision, recall] = [done.precision(), done.recall()].map(figure);
        report.line("f-score", format!("{score}: precision {precision}, recall {recall}"));
        report.unit(done.unit);
        report.tessellation(done.tessellation);
        report.line("device", done.device);
        report.file("report", job.report.as_deref());
        for (label, direction) in [("A to B", &done.a_to_b), ("B to A", &done.b_to_a)] {
            let statistics = &direction.statistics;
            report.text.push('\n');
            report.line(label, format!("{} points", count(statistics.count())));
            report.skipped(direction.skipped);
            let farthest = place(direction.farthest, statistics.max().max(done.threshold));
            report.line("max", format!("{} at {farthest}", figure(statistics.max())));
            report.line("mean", figure(statistics.mean()));
            report.line("rms", figure(statistics.rms()));
        }
        Ok(report.with(done))
    }
}
