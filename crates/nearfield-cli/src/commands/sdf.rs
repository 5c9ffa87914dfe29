//! `nearfield sdf`.

use std::path::PathBuf;

use clap::{ArgGroup, Args};
use nearfield::field::{Band, SampleOptions};
use nearfield::{SdfContents, SdfJob};

use crate::Failure;
use crate::arguments::field::{FieldOptions, REQUIRED, SOURCE, Sampling};
use crate::arguments::values::{Parsed, checked};
use crate::arguments::{Model, SecondText, Shared, Text, Units};
use crate::progress::watch_field;
use crate::report::Report;

/// Sample a signed distance or another field on a grid, or for training
#[derive(Args)]
#[command(group(ArgGroup::new("definition").args(["source", "expression"]).required(true)))]
pub struct Sdf {
    #[arg(help = SOURCE)]
    source: Option<PathBuf>,
    /// Where to write the values, as .npy, .npz or .vti
    #[arg(short, long, value_name = "GRID")]
    output: PathBuf,
    /// Replace the output if it exists
    #[arg(long)]
    force: bool,
    /// Clamp the values to this distance from zero, and evaluate only near that band
    #[arg(long, value_name = "D", allow_negative_numbers = true, value_parser = band)]
    band: Option<f64>,
    /// Write only the samples within the band, with their indices, as .npz
    #[arg(long, requires = "band")]
    sparse: bool,
    /// Write N training samples instead of a grid, as .npz
    #[arg(long, value_name = "N", conflicts_with_all = ["band", "Sampling"], value_parser = samples)]
    samples: Option<usize>,
    /// The share of them near the surface; the rest is uniform in the box [default: 0.9]
    #[arg(long, value_name = "SHARE", requires = "samples", allow_negative_numbers = true, value_parser = near)]
    near: Option<f64>,
    /// Their standard deviation from the surface [default: 0.5% of the box's diagonal]
    #[arg(long, value_name = "D", requires = "samples", allow_negative_numbers = true, value_parser = spread)]
    spread: Option<f64>,
    /// The same seed gives the same samples [default: 0]
    #[arg(long, value_name = "N", requires = "samples")]
    seed: Option<u64>,
    #[command(flatten)]
    sampling: Sampling,
    #[command(flatten)]
    field: FieldOptions,
    #[command(flatten)]
    model: Model,
    #[command(flatten)]
    units: Units,
    #[command(flatten)]
    text: Text,
    #[command(flatten)]
    second_text: SecondText,
}

impl Sdf {
    pub fn run(self, shared: &Shared) -> Result<Report, Failure> {
        let texts = [self.text.into(), self.second_text.into()];
        let source = self.field.source(self.source, texts, self.units.into()).expect(REQUIRED);
        let mut job = SdfJob::new(source, self.output);
        job.source.model_options = self.model.into();
        job.overwrite = self.force;
        job.resolution = self.sampling.resolution();
        job.index_options = shared.index_options();
        let usual = SampleOptions::default();
        let options =
            usual.near(self.near.unwrap_or(usual.near)).seed(self.seed.unwrap_or(usual.seed));
        job.contents = match (self.samples, self.band) {
            (Some(count), _) => SdfContents::Training(count, options.spread(self.spread)),
            (None, Some(width)) if self.sparse => SdfContents::Band(width),
            (None, Some(width)) => SdfContents::Clamped(width),
            (None, None) => SdfContents::Dense,
        };
        let done = job.run(watch_field(&job.source))?;

        let mut report = Report::default();
        report.key("box", vec![done.region.min, done.region.max]);
        if let Some(layout) = done.layout {
            report.layout(layout);
        }
        report.samples(done.count, done.undefined, done.range);
        report.unit(done.unit);
        report.tessellation(done.tessellation);
        report.line("device", done.device);
        report.line("output", job.output.display());
        Ok(report.with(done))
    }
}

fn band(text: &str) -> Parsed<f64> {
    Ok(Band::check_width(text.parse()?)?)
}

fn samples(text: &str) -> Parsed<usize> {
    let count = text.parse().ok().filter(|&count| count > 0);
    Ok(count.ok_or("it must be a number of samples, such as 250000")?)
}

fn near(text: &str) -> Parsed<f64> {
    checked(text.parse()?, |share| SampleOptions::default().near(share).check())
}

fn spread(text: &str) -> Parsed<f64> {
    checked(text.parse()?, |spread| SampleOptions::default().spread(spread).check())
}
