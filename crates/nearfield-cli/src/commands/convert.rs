//! `nearfield convert`.

use std::path::PathBuf;

use clap::Args;
use nearfield::{ConvertJob, Transform};

use super::FORMATS;
use crate::Failure;
use crate::arguments::{Edits, Model, Shared, Text};
use crate::progress::watch;
use crate::report::{Report, count};

/// Write a cloud or a mesh in another format, unit or place, or merge tiles
#[derive(Args)]
#[command(after_help = FORMATS)]
pub struct Convert {
    /// A cloud or a mesh
    #[arg(value_name = "IN")]
    input: PathBuf,
    /// The new file, in the format that its extension names
    #[arg(value_name = "OUT", required_unless_present = "named_output")]
    output: Option<PathBuf>,
    /// The output, so that all the other files are inputs
    #[arg(short = 'o', long = "output", value_name = "OUT")]
    named_output: Option<PathBuf>,
    /// Replace the output if it exists
    #[arg(long)]
    force: bool,
    #[command(flatten)]
    edits: Edits,
    #[command(flatten)]
    model: Model,
    #[command(flatten)]
    text: Text,
}

impl Convert {
    pub fn run(self, shared: &Shared) -> Result<Report, Failure> {
        // The grammar asks for one of the two. Beside the flag, OUT is among the input's files.
        let output = self.named_output.or(self.output).unwrap_or_default();
        let mut job = ConvertJob::new(self.input, output);
        job.overwrite = self.force;
        job.classes = self.edits.classes.map(|items| items.concat());
        job.scale = self.edits.scale;
        job.transform = self.edits.transform.map(Transform::read).transpose()?;
        job.model_options = self.model.into();
        job.text = self.text.into();
        job.threads = shared.threads;
        let done = job.run(watch(true))?;

        let mut report = Report::default();
        report.key("kind", if done.triangles.is_some() { "mesh" } else { "cloud" });
        report.line("points", count(done.points));
        if done.skipped > 0 {
            report.line("not finite", count(done.skipped));
        }
        report.other_classes(done.other_classes);
        if let Some(triangles) = done.triangles {
            report.line("triangles", count(triangles));
        }
        report.tessellation(done.tessellation);
        report.line("output", job.output.display());
        Ok(report.with(done))
    }
}
