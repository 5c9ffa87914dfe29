//! `nearfield surface`.

use std::path::PathBuf;

use clap::{ArgGroup, Args};
use nearfield::SurfaceJob;
use nearfield::field::SurfaceOptions;

use crate::Failure;
use crate::arguments::field::{FieldOptions, REQUIRED, SOURCE, Sampling, level};
use crate::arguments::{Model, SecondText, Shared, Text, Units};
use crate::progress::watch_field;
use crate::report::{Report, count};

/// Mesh the surface of a field at a level
#[derive(Args)]
#[command(group(ArgGroup::new("definition").args(["source", "expression"]).required(true)))]
pub struct Surface {
    #[arg(help = SOURCE)]
    source: Option<PathBuf>,
    /// Where to write the mesh, as .ply, .stl, .obj, .off or .glb
    #[arg(short, long, value_name = "MESH")]
    output: PathBuf,
    /// Replace the output if it exists
    #[arg(long)]
    force: bool,
    /// The value on the surface; for a distance, the offset [default: 0, or 0.5 for winding]
    #[arg(long, allow_negative_numbers = true, value_parser = level)]
    level: Option<f64>,
    /// Leave the surface open where it meets the box, instead of capping it
    #[arg(long)]
    no_cap: bool,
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

impl Surface {
    pub fn run(self, shared: &Shared) -> Result<Report, Failure> {
        let texts = [self.text.into(), self.second_text.into()];
        let source = self.field.source(self.source, texts, self.units.into()).expect(REQUIRED);
        let mut job = SurfaceJob::new(source, self.output);
        job.source.model_options = self.model.into();
        job.overwrite = self.force;
        job.resolution = self.sampling.resolution();
        job.index_options = shared.index_options();
        job.options = SurfaceOptions::default().level(self.level).cap(!self.no_cap);
        let done = job.run(watch_field(&job.source))?;

        let mut report = Report::default();
        report.layout(done.layout);
        report.line("level", done.level);
        report.line("vertices", count(done.vertices));
        report.line("triangles", count(done.triangles));
        report.unit(done.unit);
        report.tessellation(done.tessellation);
        report.line("device", done.device);
        report.line("output", job.output.display());
        Ok(report.with(done))
    }
}
