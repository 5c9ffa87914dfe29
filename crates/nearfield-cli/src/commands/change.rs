//! `nearfield change`.

use std::path::PathBuf;

use clap::Args;
use nearfield::inspection::ChangeOptions;
use nearfield::{ChangeJob, Transform};

use crate::Failure;
use crate::arguments::{Facing, Flags, Outputs, SecondText, Shared, Text, Units, values};
use crate::progress::watch;
use crate::report::{Report, count, figure};

/// Measure the change between two scans along their normals (M3C2)
#[derive(Args)]
#[command(allow_negative_numbers = true)]
#[command(
    after_help = "Sizes are radii, as in py4dgeo. CloudCompare takes diameters, which are twice these."
)]
pub struct Change {
    /// The first epoch: a cloud, or the vertices of a mesh
    before: PathBuf,
    /// The second epoch
    after: PathBuf,
    /// Write the core points with their attributes and results, in the format that OUT names; to OUT.tif, a GeoTIFF of the change
    #[arg(short, long, value_name = "OUT")]
    output: Option<PathBuf>,
    #[command(flatten)]
    outputs: Outputs,
    /// The points to measure at [default: those of the first epoch]
    #[arg(long, value_name = "FILE")]
    core: Option<PathBuf>,
    /// Use only these LAS classes of both epochs, such as 2,6 or ground,building
    #[arg(long, value_name = "LIST", value_delimiter = ',', value_parser = values::class)]
    classes: Option<Vec<values::Classes>>,
    /// Move AFTER by the 4 x 4 matrix in this text file, as `align AFTER BEFORE` saves it
    #[arg(long, value_name = "FILE")]
    transform: Option<PathBuf>,
    #[command(flatten)]
    options: Flags<ChangeOptions>,
    #[command(flatten)]
    facing: Facing,
    #[command(flatten)]
    units: Units,
    #[command(flatten)]
    text: Text,
    #[command(flatten)]
    second_text: SecondText,
}

impl Change {
    pub fn run(self, shared: &Shared) -> Result<Report, Failure> {
        let mut job = ChangeJob::new(self.before, self.after);
        job.options = self.options.checked(ChangeOptions::check)?;
        (job.options.orientation, job.options.face_scanners) = self.facing.settings();
        job.core = self.core;
        job.output = self.output;
        (job.report, job.command, job.overwrite) = self.outputs.settings();
        job.classes = self.classes.map(|items| items.concat());
        job.transform = self.transform.map(Transform::read).transpose()?;
        job.units = self.units.into();
        job.text = self.text.into();
        job.second_text = self.second_text.into();
        job.index_options = shared.index_options();
        let done = job.run(watch(job.output.is_some() || job.report.is_some()))?;

        let mut report = Report::default();
        report.line("core points", format!("{} measured", count(done.statistics.count())));
        report.skipped(done.skipped);
        report.some("degenerate", done.degenerate, "that have no normal");
        report.some("beyond", done.beyond, "whose cylinder holds no point of one epoch");
        report.some("farther", done.farther, "that were measured beyond the reach");
        report.line("significant", count(done.significant));
        let level = done.level_of_detection.percentile(50.0);
        if !level.is_nan() {
            report.line("detection", format!("{} in the median", figure(level)));
        }
        let radii: Vec<_> = done.normal_radius.iter().map(f64::to_string).collect();
        report.line("normals", format!("within a radius of {}", radii.join(" or ")));
        let reach = format!("reaching {} to either side", done.max_distance);
        report.line("cylinder", format!("radius {}, {reach}", done.cylinder_radius));
        if let Some(cell) = done.cell {
            report.line("cell", cell);
        }
        report.unit(done.unit);
        report.line("device", done.device);
        report.file("output", job.output.as_deref());
        report.file("report", job.report.as_deref());
        report.statistics(&done.statistics);
        Ok(report.with(done))
    }
}
