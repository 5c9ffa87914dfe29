//! `nearfield distance`.

use std::path::PathBuf;

use clap::Args;
use nearfield::inspection::DeviationOptions;
use nearfield::{DistanceJob, DistanceReport, ExtraField, Sign, Transform};

use super::FORMATS;
use crate::Failure;
use crate::arguments::values::one_of;
use crate::arguments::{Edits, Flags, HelpOrder, Model, Outputs, SecondText, Shared, Text, Units};
use crate::progress::watch;
use crate::report::{Report, count, place};

/// Measure every point of a cloud against a mesh, a raster or another cloud
#[derive(Args)]
#[command(after_help = FORMATS)]
#[command(mut_arg("tolerance", |flag| flag
    .help("Count the points within -T to T, or within LOWER,UPPER such as -0.1,0.3; a unit may follow, as in 0.1mm")))]
#[command(mut_arg("require", |flag| flag
    .help("Exit with status 3 unless this share is within the tolerance, such as 0.95 or 95%")))]
#[command(mut_arg("plane", |flag| flag
    .help("Measure to a plane through the K nearest points of a cloud; without =K, through 12")
    .num_args(0..=1).require_equals(true).default_missing_value("12")))]
#[command(list_before("with", &["sign", "flip", "vertical", "plane", "max_distance"]))]
pub struct Distance {
    /// The points: a cloud, or a mesh, whose extremes and verdict cover its faces too
    cloud: PathBuf,
    /// A mesh, a raster of heights, or a cloud if the file has no faces
    reference: PathBuf,
    /// Write the points with their attributes and distances, in the format that OUT names
    #[arg(short, long, value_name = "OUT")]
    output: Option<PathBuf>,
    #[command(flatten)]
    outputs: Outputs,
    #[command(flatten)]
    options: Flags<DeviationOptions>,
    /// Also write these fields, separated by commas
    #[arg(long, value_name = "FIELDS", value_delimiter = ',', requires = "output")]
    #[arg(value_parser = one_of::<ExtraField>(ExtraField::NAMES))]
    with: Vec<ExtraField>,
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

impl Distance {
    pub fn run(self, shared: &Shared) -> Result<Report, Failure> {
        let mut job = DistanceJob::new(self.cloud, self.reference);
        job.options = self.options.checked(DeviationOptions::check)?;
        job.output = self.output;
        job.extras = self.with;
        (job.report, job.command, job.overwrite) = self.outputs.settings();
        job.classes = self.edits.classes.map(|items| items.concat());
        job.scale = self.edits.scale;
        job.transform = self.edits.transform.map(Transform::read).transpose()?;
        job.model_options = self.model.into();
        job.units = self.units.into();
        job.text = self.text.into();
        job.second_text = self.second_text.into();
        job.index_options = shared.index_options();
        let done = job.run(watch(job.output.is_some() || job.report.is_some()))?;
        Ok(describe(&job, &done).with(done))
    }
}

fn describe(job: &DistanceJob, done: &DistanceReport) -> Report {
    let DistanceReport { skipped, beyond, boundary, outside, sign, .. } = *done;
    let flipped = job.options.flip && sign != Sign::None;
    let mut report = Report::default();
    report.key("flipped", flipped);
    let is_raster = job.options.vertical && done.mesh.is_none();
    let other = if is_raster { "raster" } else { "cloud" };
    report.key("reference", if done.mesh.is_some() { "mesh" } else { other });
    report.key("vertical", job.options.vertical);
    report.key("closed", done.mesh.as_ref().map(|mesh| mesh.closed));
    report.key("plane", job.options.plane);

    let measured = if skipped + beyond + boundary + outside > 0 { " measured" } else { "" };
    report.line("points", format!("{}{measured}", count(done.statistics.count())));
    report.some("faces", done.faces, "that the min, the max and the verdict cover too");
    let size = done.statistics.min().abs().max(done.statistics.max().abs());
    for (label, at) in [("min at", done.min_at), ("max at", done.max_at)] {
        at.into_iter().for_each(|at| report.line(label, place(at, size)));
    }
    report.skipped(skipped);
    report.other_classes(done.other_classes);
    if let Some(limit) = job.options.max_distance {
        report.line("beyond", format!("{} that are farther than {limit}", count(beyond)));
    }
    let no_ground = "that are over a hole or off the edge";
    report.some("outside", outside, no_ground);
    report.some(
        "boundary",
        boundary,
        if job.options.vertical { no_ground } else { "that are closest to a free edge" },
    );
    if is_raster {
        report.line("reference", "a raster");
    }
    report.some(
        "wrong side",
        done.wrong_side,
        "that are close only to the far side of a thin wall",
    );
    if let Some(mesh) = &done.mesh {
        let state = if mesh.closed { "closed" } else { "open" };
        report.line("mesh", format!("{} triangles, {state}", count(mesh.triangles)));
    }
    if let Some(points) = done.reference_points {
        report.line("reference", format!("a cloud of {} points, with no faces", count(points)));
        let plane = job.options.plane.map(|k| format!("a plane through the {k} nearest points"));
        report.line("distance to", plane.as_deref().unwrap_or("the nearest point"));
    }
    let how = if sign == Sign::None { String::new() } else { format!(": {}", done.sign_summary) };
    report.line("sign", format!("{sign}{how}{}", if flipped { "; then flipped" } else { "" }));
    report.unit(done.unit);
    report.tessellation(done.tessellation);
    report.line("device", done.device);
    report.file("output", job.output.as_deref());
    report.file("report", job.report.as_deref());
    report.statistics(&done.statistics);
    report.check(done.check);
    report
}
