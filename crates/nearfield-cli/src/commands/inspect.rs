//! `nearfield inspect`.

use std::path::PathBuf;

use clap::Args;
use nearfield::inspection::{InspectOptions, Inspection, PartSummary, SectionPlane, Verdict};
use nearfield::{InspectJob, Transform};

use super::FORMATS;
use crate::Failure;
use crate::arguments::{Flags, Model, Outputs, Shared, Text, Units, values};
use crate::progress::watch;
use crate::report::{Report, count, figure, figure_like, place};

/// The most defects that the text lists.
const MAX_LISTED: usize = 10;

/// Align a scanned part with its model, find its defects, and give a verdict
#[derive(Args)]
#[command(after_help = format!("The exit status is 3 unless the part has passed.\n\n{FORMATS}"))]
#[command(mut_arg("tolerance", |flag| flag.required(true)
    .help("Deviations from -T to T are acceptable, or LOWER,UPPER such as -0.1,0.3; in the model's unit, unless one follows, as in 0.1mm")))]
#[command(mut_arg("report", |flag| flag.help("Write a report with the verdict, colour maps and the defects")))]
pub struct Inspect {
    /// The scan as it came, in any pose and with its table and clamps
    scan: PathBuf,
    /// The mesh, or the STEP, IFC or 3MF model, that it should match
    model: PathBuf,
    #[command(flatten)]
    options: Flags<InspectOptions>,
    /// Write the aligned points with their attributes and deviations, in the format that OUT names
    #[arg(short, long, value_name = "OUT")]
    output: Option<PathBuf>,
    /// Write each part's status, coverage, deviations and offset to this CSV file
    #[arg(long, value_name = "FILE.csv")]
    table: Option<PathBuf>,
    #[command(flatten)]
    outputs: Outputs,
    /// Show a magnified section through this plane of the model; it may be repeated
    #[arg(long, value_name = "x=10", requires = "report")]
    section: Vec<SectionPlane>,
    /// The title of the report
    #[arg(long, value_name = "TEXT", requires = "report")]
    title: Option<String>,
    /// Start the alignment from the 4 x 4 matrix in this text file [default: search for a start]
    #[arg(long, value_name = "FILE")]
    transform: Option<PathBuf>,
    /// Measure the scan where it lies, after any --transform
    #[arg(long)]
    no_align: bool,
    /// Where the scanner stood, in the scan's coordinates; it may be repeated
    #[arg(long, value_name = "X,Y,Z", allow_hyphen_values = true, value_parser = values::triple)]
    viewpoint: Vec<[f64; 3]>,
    #[command(flatten)]
    model_options: Model,
    #[command(flatten)]
    units: Units,
    #[command(flatten)]
    text: Text,
}

impl Inspect {
    pub fn run(self, shared: &Shared) -> Result<Report, Failure> {
        let mut job = InspectJob::new(self.scan, self.model);
        let options =
            Flags(self.options.0.viewpoints(self.viewpoint)).checked(InspectOptions::check)?;
        let start = self.transform.map(Transform::read).transpose()?;
        job.options =
            options.transform(start).align(!self.no_align).sections(self.section).title(self.title);
        (job.output, job.table) = (self.output, self.table);
        job.model_options = self.model_options.into();
        (job.report, job.command, job.overwrite) = self.outputs.settings();
        job.units = self.units.into();
        job.text = self.text.into();
        job.index_options = shared.index_options();
        let done =
            job.run(watch(job.output.is_some() || job.report.is_some() || job.table.is_some()))?;
        Ok(describe(&job, &done).with(done))
    }
}

/// The elements of a building often share a name.
fn label(part: &PartSummary) -> String {
    part.guid.as_ref().map_or(part.name.clone(), |guid| format!("{} ({guid})", part.name))
}

fn describe(job: &InspectJob, done: &Inspection) -> Report {
    let mut report = Report::default();
    report.line("points", format!("{} measured", count(done.statistics.count())));
    report.some("ignored", done.ignored, "that are not of the model");
    report.skipped(done.skipped);
    if let Some(alignment) = &done.alignment {
        report.line("aligned", format!("to an rms of {}", figure(alignment.rms)));
    }
    report.line("noise", figure_like(done.noise, 1000.0 * done.noise));
    report.unit(done.unit);
    report.tessellation(done.tessellation);
    report.line("device", done.device);
    report.file("output", job.output.as_deref());
    report.file("report", job.report.as_deref());
    report.file("table", job.table.as_deref());
    report.statistics(&done.statistics);
    report.text.push('\n');
    report.line("tolerance", done.tolerance);
    let rough = |value: f64| figure_like(value, 100.0 * value);
    for (defect, number) in done.defects.iter().zip(1..).take(MAX_LISTED) {
        let at = place(defect.place, 1000.0 * defect.worst.abs().max(0.1 * defect.area.sqrt()));
        let part = &done.parts[defect.part_index];
        let mut text = match part.offset {
            Some(offset) => {
                let length = part.displacement().unwrap_or(0.0);
                format!("displaced by {}, along {}", rough(length), place(offset, 100.0 * length))
            }
            None => {
                format!("{} at {at}, over an area of {}", rough(defect.worst), rough(defect.area))
            }
        };
        if done.parts.len() > 1 {
            text = format!("{}: {text}", label(part));
        }
        report.line(&format!("defect {number}"), text);
    }
    report.some("and", done.defects.len().saturating_sub(MAX_LISTED) as u64, "more");
    for part in done.parts.iter().filter(|part| part.status == "missing").take(MAX_LISTED) {
        report.line("missing", label(part));
    }
    report.some("and", done.count_parts("missing").saturating_sub(MAX_LISTED) as u64, "more");
    if done.parts.len() > 1 {
        let counts = ["within", "out", "missing", "unseen"]
            .map(|status| format!("{} {status}", count(done.count_parts(status) as u64)));
        report.line("parts", counts.join(", "));
    }
    let verdict = format!("{}: {}", done.verdict, done.reason());
    report.line("verdict", &verdict);
    report.failed_check = (done.verdict != Verdict::Passed).then_some(verdict);
    report
}
