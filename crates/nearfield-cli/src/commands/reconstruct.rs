//! `nearfield reconstruct`.

use std::path::PathBuf;

use clap::Args;
use nearfield::inspection::ReconstructOptions;
use nearfield::{ReconstructJob, Transform};

use crate::Failure;
use crate::arguments::{Edits, Flags, Shared, Text, Units, values};
use crate::progress::watch;
use crate::report::{Report, count};

/// Make a mesh of the surfaces in a cloud
#[derive(Args)]
pub struct Reconstruct {
    /// The points
    cloud: PathBuf,
    /// Where to write the mesh, as .ply, .stl, .obj, .off or .glb
    #[arg(short, long, value_name = "MESH")]
    output: PathBuf,
    /// Replace the output if it exists
    #[arg(long)]
    force: bool,
    #[command(flatten)]
    options: Flags<ReconstructOptions>,
    /// Where a scanner stood, to which the faces are turned; may be repeated [default: from the file, or else from the shape]
    #[arg(long, value_name = "X,Y,Z", allow_hyphen_values = true, value_parser = values::triple)]
    viewpoint: Vec<[f64; 3]>,
    #[command(flatten)]
    edits: Edits,
    #[command(flatten)]
    units: Units,
    #[command(flatten)]
    text: Text,
}

impl Reconstruct {
    pub fn run(self, shared: &Shared) -> Result<Report, Failure> {
        let mut job = ReconstructJob::new(self.cloud, self.output);
        job.options = self.options.checked(ReconstructOptions::check)?;
        job.options.viewpoints = self.viewpoint;
        job.options.index_options = shared.index_options();
        job.overwrite = self.force;
        job.classes = self.edits.classes.map(|items| items.concat());
        job.scale = self.edits.scale;
        job.transform = self.edits.transform.map(Transform::read).transpose()?;
        job.units = self.units.into();
        job.text = self.text.into();
        let done = job.run(watch(true))?;

        let mut report = Report::default();
        report.line("points", count(done.count));
        report.some("ignored", done.ignored, "that are duplicates or on no surface");
        report.skipped(done.skipped);
        report.other_classes(done.other_classes);
        report.line("noise", done.noise);
        report.line("spacing", done.spacing);
        report.line("vertices", count(done.vertices));
        report.line("triangles", count(done.triangles));
        if let Some(scene) = done.scene {
            report.line("taken for", format!("{scene}; --viewpoint or --flip turns the faces"));
        }
        report.unit(done.unit);
        report.line("device", done.device);
        report.line("output", job.output.display());
        Ok(report.with(done))
    }
}
