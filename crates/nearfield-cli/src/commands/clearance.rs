//! `nearfield clearance`.

use std::path::PathBuf;

use clap::Args;
use nearfield::{ClearanceJob, ClearanceOptions, ClearanceReport, Transform};

use crate::Failure;
use crate::arguments::{Flags, Model, Shared, Units};
use crate::progress::watch_counting;
use crate::report::{Report, count, figure, place, yes_or_no};

/// The most runs of poses that a line lists.
const MAX_LISTED_RUNS: usize = 8;

/// Give the least distance between two meshes, or where they intersect
#[derive(Args)]
#[command(after_help = "\
Meshes intersect if their surfaces cross or touch, or if any of one lies within a solid of the other.")]
#[command(mut_arg("minimum", |flag| flag
    .help("Exit with status 3 if the meshes intersect or are nearer than this; a unit may follow, as in 2mm")))]
pub struct Clearance {
    /// The mesh that stays
    a: PathBuf,
    /// The mesh that --transform moves
    b: PathBuf,
    #[command(flatten)]
    options: Flags<ClearanceOptions>,
    /// Move B by the rigid 4 x 4 matrix in this file, or by each matrix of a path
    #[arg(long, value_name = "FILE")]
    transform: Option<PathBuf>,
    /// Read only the parts of B that match; may be repeated; --part and --skip-part then apply to A alone
    #[arg(long, value_name = "PATTERN")]
    other_part: Vec<String>,
    #[command(flatten)]
    model: Model,
    #[command(flatten)]
    units: Units,
}

impl Clearance {
    pub fn run(self, shared: &Shared) -> Result<Report, Failure> {
        let mut job = ClearanceJob::new(self.a, self.b);
        job.options = self.options.checked(ClearanceOptions::check)?;
        job.transforms = self.transform.map(Transform::read_all).transpose()?.unwrap_or_default();
        job.model_options = self.model.into();
        job.other_parts = self.other_part;
        job.units = self.units.into();
        job.index_options = shared.index_options();
        let done = job.run(watch_counting("poses", false))?;
        Ok(describe(&done).with(done))
    }
}

fn describe(done: &ClearanceReport) -> Report {
    let ClearanceReport { nearest, pose, poses, .. } = done;
    let mut report = Report::default();
    let is_path = poses.len() > 1;
    let when = if is_path { format!(" in pose {pose}") } else { String::new() };
    report.line("clearance", format!("{}{when}", figure(nearest.distance)));
    report.line(
        "intersects",
        match (nearest.face, nearest.other_face) {
            (-1, _) => "yes: a body of B lies within A",
            (_, -1) => "yes: a body of A lies within B",
            _ => yes_or_no(nearest.intersects),
        },
    );
    let largest = nearest.point.iter().fold(0.0, |largest: f64, at| largest.max(at.abs()));
    let size = if nearest.intersects { largest.min(10.0) } else { nearest.distance };
    for (label, point, face, part) in [
        ("on A", nearest.point, nearest.face, &done.part),
        ("on B", nearest.other_point, nearest.other_face, &done.other_part),
    ] {
        let part = part.as_ref().map(|name| format!(" of {name}")).unwrap_or_default();
        if face >= 0 {
            report.line(label, format!("{}, on face {face}{part}", place(point, size)));
        }
    }
    if is_path {
        let clashes = Vec::from_iter((0..poses.len()).filter(|&pose| poses[pose].intersects));
        report.line("poses", format!("{}, counted from 0", count(poses.len())));
        report.some("clashes", clashes.len() as u64, &format!("poses: {}", runs(&clashes)));
    }
    let undecided = &done.undecided_poses;
    report.some("undecided", undecided.len() as u64, &format!("poses: {}", runs(undecided)));
    report.unit(done.unit);
    report.tessellation(done.tessellation);
    report.line("device", done.device);
    if let Some((minimum, passed)) = done.minimum.zip(done.passed) {
        report.text.push('\n');
        report.line("minimum", minimum);
        if is_path {
            let is_decided = |pose: &usize| undecided.binary_search(pose).is_err();
            let failed = &Vec::from_iter(done.failed_poses.iter().copied().filter(is_decided));
            report.some("below", failed.len() as u64, &format!("poses: {}", runs(failed)));
        }
        let verdict = match done.failed_poses.len() {
            0 => "passed",
            failed if failed == undecided.len() => "undecided",
            _ => "failed",
        };
        report.line("verdict", verdict);
        let found = match nearest.intersects {
            true => "the meshes intersect".into(),
            false => format!("the clearance is {}", figure(nearest.distance)),
        };
        report.failed_check =
            (!passed).then(|| format!("{verdict}: {found}{when}, and the minimum is {minimum}"));
    }
    report
}

/// Rising numbers, as "3 to 7, 12".
fn runs(poses: &[usize]) -> String {
    let mut runs = poses.chunk_by(|a, b| a + 1 == *b).map(|run| match run {
        [first, .., last] => format!("{first} to {last}"),
        _ => run[0].to_string(),
    });
    let listed = Vec::from_iter(runs.by_ref().take(MAX_LISTED_RUNS)).join(", ");
    if runs.next().is_some() { format!("{listed} and more") } else { listed }
}
