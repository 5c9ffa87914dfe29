//! `nearfield thickness`.

use std::path::PathBuf;

use clap::Args;
use nearfield::ThicknessJob;
use nearfield::inspection::ThicknessOptions;

use crate::Failure;
use crate::arguments::{Flags, HelpOrder, Model, Outputs, Shared, Units};
use crate::progress::watch_counting;
use crate::report::{Report, count, place};

/// Measure the walls of a solid or a room
#[derive(Args)]
#[command(allow_negative_numbers = true)]
#[command(mut_arg("minimum", |flag| flag.help("Exit with status 3 if a wall is thinner than this")))]
#[command(list_before("samples", &["minimum", "require"]))]
pub struct Thickness {
    /// A mesh, which may have cracks and holes
    mesh: PathBuf,
    /// Write the mesh with the thickness at each vertex, best as .ply
    #[arg(short, long, value_name = "OUT")]
    output: Option<PathBuf>,
    #[command(flatten)]
    outputs: Outputs,
    #[command(flatten)]
    options: Flags<ThicknessOptions>,
    #[command(flatten)]
    model: Model,
    #[command(flatten)]
    units: Units,
}

impl Thickness {
    pub fn run(self, shared: &Shared) -> Result<Report, Failure> {
        let mut job = ThicknessJob::new(self.mesh);
        job.options = self.options.checked(ThicknessOptions::check)?;
        job.options.index_options = shared.index_options();
        job.output = self.output;
        job.model_options = self.model.into();
        job.units = self.units.into();
        (job.report, job.command, job.overwrite) = self.outputs.settings();
        let writes = job.output.is_some() || job.report.is_some();
        let done = job.run(watch_counting("samples", writes))?;

        let mut report = Report::default();
        report.key("method", job.options.method.name());
        report.key("area_share", done.check.and_then(|check| check.area_share));
        report.line("samples", count(done.statistics.count()));
        report.some("skipped", done.skipped, "that are on no wall");
        report.some("beyond", done.beyond, "that have no thickness");
        report.line("method", job.options.method);
        report.line("thinnest at", place(done.thinnest, done.statistics.max()));
        report.unit(done.unit);
        report.tessellation(done.tessellation);
        report.line("device", done.device);
        report.file("output", job.output.as_deref());
        report.file("report", job.report.as_deref());
        report.statistics(&done.statistics);
        report.check(done.check);
        Ok(report.with(done))
    }
}
