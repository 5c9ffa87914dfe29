//! `nearfield filter`.

use std::path::PathBuf;

use clap::{ArgGroup, Args};
use nearfield::inspection::{Fate, FilterOptions, Outliers};
use nearfield::{FilterJob, Transform};

use crate::Failure;
use crate::arguments::{Edits, Flags, HelpOrder, Model, SecondText, Shared, Text, Units};
use crate::progress::watch;
use crate::report::{Report, count, figure};

/// Drop outliers, duplicates, or points by their distance to a reference; thin a cloud
#[derive(Args)]
#[command(allow_negative_numbers = true)]
#[command(group(ArgGroup::new("limits").args(["within", "beyond"]).multiple(true).requires("reference")))]
#[command(list_before("radius", &["outliers", "k", "sigma"]))]
pub struct Filter {
    /// The points: a cloud, or the vertices of a mesh
    cloud: PathBuf,
    /// Where to write the points that are kept, with their attributes
    #[arg(short, long, value_name = "OUT")]
    output: PathBuf,
    /// Where to write the others
    #[arg(long, value_name = "FILE")]
    rejected: Option<PathBuf>,
    /// Replace outputs that exist
    #[arg(long)]
    force: bool,
    #[command(flatten)]
    tests: Tests,
    #[command(flatten)]
    edits: Edits,
    #[command(flatten)]
    model: Model,
    #[command(flatten)]
    units: Units,
    #[command(flatten)]
    text: Text,
    #[command(flatten)]
    second_text: SecondText,
}

#[derive(Args)]
#[command(next_help_heading = "Tests, made in this order")]
struct Tests {
    /// The mesh or the cloud for --within and --beyond
    #[arg(long, value_name = "FILE", requires = "limits")]
    reference: Option<PathBuf>,
    #[command(flatten)]
    options: Flags<FilterOptions>,
    /// Drop the points whose mean distance to their K nearest is unusually high
    #[arg(long)]
    outliers: bool,
    #[command(flatten)]
    outlier_options: Flags<Outliers>,
}

impl Filter {
    pub fn run(self, shared: &Shared) -> Result<Report, Failure> {
        let Tests { reference, mut options, outliers, outlier_options } = self.tests;
        options.0.outliers = outliers.then_some(outlier_options.0);
        options.0.index_options = shared.index_options();
        let mut job = FilterJob::new(self.cloud, self.output);
        job.options = options.checked(|options| options.check(reference.is_some(), &job.places))?;
        job.reference = reference;
        job.rejected = self.rejected;
        job.overwrite = self.force;
        job.classes = self.edits.classes.map(|items| items.concat());
        job.scale = self.edits.scale;
        job.transform = self.edits.transform.map(Transform::read).transpose()?;
        job.model_options = self.model.into();
        job.units = self.units.into();
        job.text = self.text.into();
        job.second_text = self.second_text.into();
        let done = job.run(watch(true))?;

        let mut report = Report::default();
        report.line("kept", count(done.count(Fate::Kept)));
        report.line("dropped", count(done.dropped()));
        report.skipped(done.count(Fate::NotFinite));
        for (fate, setting, reason) in [
            (Fate::Far, job.options.within, "farther from the reference than"),
            (Fate::Near, job.options.beyond, "no farther from the reference than"),
            (Fate::Isolated, job.options.radius, "with too few others within"),
            (Fate::Thinned, job.options.thin, "nearer to a point that is kept than"),
        ] {
            if let Some(limit) = setting {
                report.some(fate.name(), done.count(fate), &format!("{reason} {limit}"));
            }
        }
        report.some("duplicates", done.count(Fate::Duplicate), "at the place of an earlier point");
        if let Some(threshold) = done.outlier_threshold {
            let reason =
                format!("whose mean distance to their neighbours exceeds {}", figure(threshold));
            report.some("outliers", done.count(Fate::Outlier), &reason);
        }
        report.other_classes(done.other_classes);
        report.unit(done.unit);
        report.tessellation(done.tessellation);
        report.line("device", done.device);
        report.file("output", Some(&job.output));
        report.file("rejected", job.rejected.as_deref());
        Ok(report.with(done))
    }
}
