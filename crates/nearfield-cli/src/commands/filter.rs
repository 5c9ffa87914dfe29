//! `nearfield filter`.

use std::path::PathBuf;

use clap::{ArgGroup, Args};
use nearfield::inspection::{Fate, FilterOptions, FilterPlaces, Outliers};
use nearfield::{FilterJob, Transform};

use crate::Failure;
use crate::arguments::values::{self, Outline, Parsed};
use crate::arguments::{Edits, Flags, HelpOrder, Model, SecondText, Shared, Text, Units};
use crate::progress::watch;
use crate::report::{Report, count, figure};

/// Crop, clean and thin a cloud: drop outliers, duplicates, passers-by, or points far from a reference
#[derive(Args)]
#[command(allow_negative_numbers = true)]
#[command(group(ArgGroup::new("limits").args(["within", "beyond"]).multiple(true).requires("reference")))]
#[command(group(ArgGroup::new("uses").args(["within", "beyond", "moving"]).multiple(true)))]
#[command(list_before("duplicates", &["viewpoint"]))]
#[command(list_before("radius", &["outliers", "k", "sigma"]))]
pub struct Filter {
    /// The points: a cloud, or the vertices of a mesh
    cloud: PathBuf,
    /// Where to write the points that are kept, with their attributes
    #[arg(short, long, value_name = "OUT")]
    output: PathBuf,
    /// Where to write the others
    #[arg(long, value_name = "FILE")]
    rejected: Option<PathBuf>,
    /// Replace outputs that exist
    #[arg(long)]
    force: bool,
    #[command(flatten)]
    tests: Tests,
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

#[derive(Args)]
#[command(next_help_heading = "Tests, made in this order")]
struct Tests {
    /// Keep the points in a box, from its lowest corner to its highest
    #[arg(long = "box", value_name = "X,Y[,Z],X,Y[,Z]", allow_hyphen_values = true, value_parser = corners)]
    bounds: Option<[[f64; 3]; 2]>,
    /// Keep the points in an outline: GeoJSON, WKT, a table of corners, or the corners themselves
    #[arg(long, value_name = "FILE|X,Y,X,Y,...", allow_hyphen_values = true, value_parser = values::polygon())]
    polygon: Option<Outline>,
    /// The mesh or the cloud for --within and --beyond, or the scan for --moving
    #[arg(long, value_name = "FILE", requires = "uses")]
    reference: Option<PathBuf>,
    #[command(flatten)]
    options: Flags<FilterOptions>,
    /// Where the reference's scanner stood; repeat it for a merged one [default: as its file says]
    #[arg(long, value_name = "X,Y,Z", allow_hyphen_values = true, value_parser = values::triple, requires = "moving")]
    viewpoint: Vec<[f64; 3]>,
    /// Drop the points that are far sparser than their surroundings, and small clumps
    #[arg(long)]
    outliers: bool,
    #[command(flatten)]
    outlier_options: Flags<Outliers>,
}

fn corners(text: &str) -> Parsed<[[f64; 3]; 2]> {
    let limits = values::list(text).ok_or("it must be four or six numbers, such as 0,0,10,5")?;
    Ok(FilterPlaces::corners(&limits)?)
}

impl Filter {
    pub fn run(self, shared: &Shared) -> Result<Report, Failure> {
        let Tests { bounds, polygon, reference, mut options, viewpoint, outliers, outlier_options } =
            self.tests;
        options.0.outliers = outliers.then_some(outlier_options.0);
        options.0.index_options = shared.index_options();
        let mut job = FilterJob::new(self.cloud, self.output);
        job.places = FilterPlaces::default().bounds(bounds).viewpoints(viewpoint);
        job.places.polygon = polygon.map(Outline::read).transpose()?;
        job.options = options.checked(|options| options.check(reference.is_some(), &job.places))?;
        job.reference = reference;
        job.rejected = self.rejected;
        job.overwrite = self.force;
        job.classes = self.edits.classes.map(|items| items.concat());
        job.scale = self.edits.scale;
        job.transform = self.edits.transform.map(Transform::read).transpose()?;
        job.model_options = self.model.into();
        job.units = self.units.into();
        job.text = self.text.into();
        job.second_text = self.second_text.into();
        let done = job.run(watch(true))?;

        let mut report = Report::default();
        report.line("kept", count(done.count(Fate::Kept)));
        report.line("dropped", count(done.dropped()));
        report.skipped(done.count(Fate::NotFinite));
        report.some("outside", done.count(Fate::Outside), "not in the region");
        for (fate, setting, reason) in [
            (Fate::Far, job.options.within, "farther from the reference than"),
            (Fate::Near, job.options.beyond, "no farther from the reference than"),
            (Fate::Moving, job.options.moving, "where a scanner saw through, with a margin of"),
            (Fate::Isolated, job.options.radius, "with too few others within"),
            (Fate::Thinned, job.options.thin, "nearer to a point that is kept than"),
        ] {
            if let Some(limit) = setting {
                report.some(fate.name(), done.count(fate), &format!("{reason} {limit}"));
            }
        }
        report.some("duplicates", done.count(Fate::Duplicate), "at the place of an earlier point");
        let reason =
            done.outlier_threshold.map_or("apart from their surroundings".into(), |limit| {
                format!("whose mean distance to their neighbours exceeds {}", figure(limit))
            });
        report.some("outliers", done.count(Fate::Outlier), &reason);
        report.other_classes(done.other_classes);
        report.unit(done.unit);
        report.tessellation(done.tessellation);
        report.line("device", done.device);
        report.file("output", Some(&job.output));
        report.file("rejected", job.rejected.as_deref());
        Ok(report.with(done))
    }
}
