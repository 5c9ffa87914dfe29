//! `nearfield volume`.

use std::path::PathBuf;

use clap::Args;
use nearfield::inspection::VolumeOptions;
use nearfield::{Transform, VolumeJob};

use crate::Failure;
use crate::arguments::values::{self, Outline};
use crate::arguments::{Flags, Model, Outputs, SecondText, Shared, Text, Units};
use crate::progress::watch_doing;
use crate::report::{Report, figure_like};

/// Measure cut and fill between two clouds, meshes or rasters
#[derive(Args)]
#[command(allow_negative_numbers = true)]
pub struct Volume {
    /// The first epoch: a cloud, a mesh or a raster, with z up
    before: PathBuf,
    /// The second epoch
    after: PathBuf,
    /// Write a GeoTIFF whose first band is AFTER less BEFORE
    #[arg(short, long, value_name = "FILE.tif")]
    output: Option<PathBuf>,
    #[command(flatten)]
    outputs: Outputs,
    /// Measure only within this outline: a file of GeoJSON, WKT or corners, or the corners themselves
    #[arg(long, value_name = "FILE|X,Y,X,Y,...", allow_hyphen_values = true, value_parser = values::polygon())]
    polygon: Option<Outline>,
    /// Use only these LAS classes of the clouds, such as 2 or ground
    #[arg(long, value_name = "LIST", value_delimiter = ',', value_parser = values::class)]
    classes: Option<Vec<values::Classes>>,
    /// Move AFTER by the 4 x 4 matrix in this text file, as `align AFTER BEFORE` saves it
    #[arg(long, value_name = "FILE")]
    transform: Option<PathBuf>,
    /// Read only these parts of BEFORE, such as one surface of LandXML; may be repeated
    #[arg(long, value_name = "PATTERN")]
    before_part: Vec<String>,
    /// Read only these parts of AFTER; may be repeated
    #[arg(long, value_name = "PATTERN")]
    after_part: Vec<String>,
    #[command(flatten)]
    options: Flags<VolumeOptions>,
    #[command(flatten)]
    model: Model,
    #[command(flatten)]
    units: Units,
    #[command(flatten)]
    text: Text,
    #[command(flatten)]
    second_text: SecondText,
}

impl Volume {
    pub fn run(self, shared: &Shared) -> Result<Report, Failure> {
        let mut job = VolumeJob::new(self.before, self.after);
        job.options = self.options.checked(VolumeOptions::check)?;
        job.options.polygon = self.polygon.map(Outline::read).transpose()?;
        job.output = self.output;
        (job.report, job.command, job.overwrite) = self.outputs.settings();
        job.classes = self.classes.map(|items| items.concat());
        job.transform = self.transform.map(Transform::read).transpose()?;
        job.model_options = self.model.into();
        (job.before_parts, job.after_parts) = (self.before_part, self.after_part);
        job.units = self.units.into();
        job.text = self.text.into();
        job.second_text = self.second_text.into();
        job.index_options = shared.index_options();
        let done =
            job.run(watch_doing("measuring", job.output.is_some() || job.report.is_some()))?;

        let unit =
            |power: char| done.unit.map(|unit| format!(" {unit}{power}")).unwrap_or_default();
        let largest = done.fill.max(done.cut).max(done.uncertainty);
        let volume = |value: f64| figure_like(value, largest) + &unit('³');
        let area = |value: f64| figure_like(value, done.area) + &unit('²');
        let mut report = Report::default();
        report.line("fill", format!("{} over {}", volume(done.fill), area(done.fill_area)));
        report.line("cut", format!("{} over {}", volume(done.cut), area(done.cut_area)));
        report.line("net", volume(done.net));
        report.line("uncertainty", format!("{} at 95%", volume(done.uncertainty)));
        report.line("area", area(done.area));
        for (label, value) in [
            ("only before", done.only_before),
            ("only after", done.only_after),
            ("unseen", done.unseen.unwrap_or(0.0)),
        ] {
            if value > 0.0 {
                report.line(label, area(value));
            }
        }
        report.skipped(done.skipped);
        report.some("outliers", done.outliers, "far above or below their surroundings");
        report.line("cell", done.cell);
        report.tessellation(done.tessellation);
        report.unit(done.unit);
        report.file("output", job.output.as_deref());
        report.file("report", job.report.as_deref());
        Ok(report.with(done))
    }
}
