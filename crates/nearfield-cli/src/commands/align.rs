//! `nearfield align`.

use std::path::PathBuf;

use clap::Args;
use nearfield::inspection::AlignOptions;
use nearfield::{AlignJob, Transform};

use crate::Failure;
use crate::arguments::{Flags, Model, SecondText, Shared, Text, Units, values};
use crate::progress::watch;
use crate::report::{Report, count, figure, yes_or_no};

/// Move a cloud onto a mesh or another cloud
#[derive(Args)]
#[command(allow_negative_numbers = true)]
pub struct Align {
    /// The points to move: a cloud, or the vertices of a mesh
    cloud: PathBuf,
    /// A mesh, or a cloud if the file has no faces
    reference: PathBuf,
    /// Write the moved points with their attributes, in the format that OUT names
    #[arg(short, long, value_name = "OUT")]
    output: Option<PathBuf>,
    /// Write the 4 x 4 matrix as text, for the --transform of other commands
    #[arg(long, value_name = "FILE")]
    save_transform: Option<PathBuf>,
    /// Replace outputs that exist
    #[arg(long)]
    force: bool,
    /// Start from the 4 x 4 matrix in this text file [default: search for a start]
    #[arg(long, value_name = "FILE")]
    transform: Option<PathBuf>,
    /// Start from where the cloud lies
    #[arg(long, conflicts_with = "transform")]
    no_search: bool,
    #[command(flatten)]
    options: Flags<AlignOptions>,
    /// Fit only these LAS classes, such as 2,6 or ground,building; all points are written
    #[arg(long, value_name = "LIST", value_delimiter = ',', value_parser = values::class)]
    classes: Option<Vec<values::Classes>>,
    /// First change the cloud's unit, by a factor such as 0.001 or by units such as mm:m
    #[arg(long, value_name = "S", value_parser = values::scale)]
    scale: Option<f64>,
    #[command(flatten)]
    model: Model,
    #[command(flatten)]
    units: Units,
    #[command(flatten)]
    text: Text,
    #[command(flatten)]
    second_text: SecondText,
}

impl Align {
    pub fn run(self, shared: &Shared) -> Result<Report, Failure> {
        let mut job = AlignJob::new(self.cloud, self.reference);
        job.options = self.options.checked(AlignOptions::check)?;
        let start = self.transform.map(Transform::read).transpose()?;
        job.options.transform = start.or(self.no_search.then(Transform::default));
        job.output = self.output;
        job.save_transform = self.save_transform;
        job.overwrite = self.force;
        job.classes = self.classes.map(|items| items.concat());
        job.scale = self.scale;
        job.model_options = self.model.into();
        job.units = self.units.into();
        job.text = self.text.into();
        job.second_text = self.second_text.into();
        job.index_options = shared.index_options();
        let done = job.run(watch(job.output.is_some() || job.save_transform.is_some()))?;

        let mut report = Report::default();
        report.line("points", count(done.count));
        let limit = figure(done.inlier_distance);
        report.line("inliers", format!("{} within {limit}", count(done.inliers)));
        report.line("rms", figure(done.rms));
        report.line("converged", yes_or_no(done.converged));
        done.free.iter().for_each(|motion| report.line("free", motion));
        report.unit(done.unit);
        report.tessellation(done.tessellation);
        report.line("device", done.device);
        if done.converged {
            report.file("output", job.output.as_deref());
            report.file("transform", job.save_transform.as_deref());
        } else {
            report.failed_check =
                Some("failed: the cloud was not aligned, so nothing was written".into());
        }
        // In map coordinates, every digit of the rotation counts.
        let row = |row: [f64; 4]| row.map(|value| format!("{value:>23?}")).join(" ");
        report.text += &format!("\n{}\n", done.transform.rows().map(row).join("\n"));
        Ok(report.with(done))
    }
}
