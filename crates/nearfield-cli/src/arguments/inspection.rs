//! The grammar of `align`, `filter`, `thickness`, `compare` and `change`.

use std::path::PathBuf;

use clap::{ArgGroup, Args};
use nearfield::inspection::{
    AlignOptions, CompareOptions, FilterOptions, Outliers, ThicknessMethod, ThicknessOptions,
};

use super::Side;
use super::input::{Edits, Text};
use super::values::{self, one_of};

#[derive(Args)]
pub struct Page {
    /// Write a report with colour maps, statistics and the worst places
    #[arg(long, value_name = "FILE.html")]
    report: Option<PathBuf>,
    /// Replace outputs that exist
    #[arg(long)]
    force: bool,
}

impl Page {
    /// A job's report, the command line for it, and whether to overwrite.
    pub fn settings(self) -> (Option<PathBuf>, Option<String>, bool) {
        let words = crate::words().iter().skip(1).map(|word| word.to_string_lossy());
        (self.report, Some(format!("nearfield {}", shell_words::join(words))), self.force)
    }
}

#[derive(Args)]
#[command(allow_negative_numbers = true)]
pub struct Align {
    /// The points to move: a cloud, or the vertices of a mesh
    pub cloud: PathBuf,
    /// A mesh, or a cloud if the file has no faces
    pub reference: PathBuf,
    /// Write the moved points with their attributes, in the format that OUT names
    #[arg(short, long, value_name = "OUT")]
    pub output: Option<PathBuf>,
    /// Write the 4 x 4 matrix as text, for the --transform of other commands
    #[arg(long, value_name = "FILE")]
    pub save_transform: Option<PathBuf>,
    /// Replace outputs that exist
    #[arg(long)]
    pub force: bool,
    /// Start from the 4 x 4 matrix in this text file [default: search for a start]
    #[arg(long, value_name = "FILE")]
    pub transform: Option<PathBuf>,
    /// Start from where the cloud lies
    #[arg(long, conflicts_with = "transform")]
    pub no_search: bool,
    /// Never count points that are farther than this from the reference
    #[arg(long, value_name = "D")]
    pub max_distance: Option<f64>,
    /// Fit at most so many points
    #[arg(long, value_name = "N", default_value_t = AlignOptions::default().samples)]
    pub samples: usize,
    /// Take at most so many steps in a stage
    #[arg(long, value_name = "N", default_value_t = AlignOptions::default().iterations)]
    pub iterations: usize,
    /// Fit only these LAS classes, such as 2,6 or ground,building; all points are written
    #[arg(long, value_name = "LIST", value_delimiter = ',', value_parser = values::class)]
    pub classes: Option<Vec<u8>>,
    /// First change the cloud's unit, by a factor such as 0.001 or by units such as mm:m
    #[arg(long, value_name = "S", value_parser = values::scale)]
    pub scale: Option<f64>,
    #[command(flatten)]
    pub text: Text,
}

#[derive(Args)]
#[command(allow_negative_numbers = true)]
#[command(group(ArgGroup::new("limits").args(["within", "beyond"]).multiple(true).requires("reference")))]
pub struct Filter {
    /// The points: a cloud, or the vertices of a mesh
    pub cloud: PathBuf,
    /// Where to write the points that are kept, with their attributes
    #[arg(short, long, value_name = "OUT")]
    pub output: PathBuf,
    /// Where to write the others
    #[arg(long, value_name = "FILE")]
    pub rejected: Option<PathBuf>,
    /// Replace outputs that exist
    #[arg(long)]
    pub force: bool,
    #[command(flatten)]
    pub tests: Tests,
    #[command(flatten)]
    pub edits: Edits,
    #[command(flatten)]
    pub text: Text,
}

#[derive(Args)]
#[command(next_help_heading = "Tests, made in this order")]
pub struct Tests {
    /// The mesh or the cloud for --within and --beyond
    #[arg(long, value_name = "FILE", requires = "limits")]
    pub reference: Option<PathBuf>,
    /// Keep the points that are at most this far from the reference
    #[arg(long, value_name = "D")]
    pub within: Option<f64>,
    /// Keep the points that are farther than this from the reference
    #[arg(long, value_name = "D")]
    pub beyond: Option<f64>,
    /// Keep only the first of the points at one place
    #[arg(long)]
    pub duplicates: bool,
    /// Drop the points whose mean distance to their K nearest is unusually high
    #[arg(long)]
    pub outliers: bool,
    /// The neighbours for --outliers
    #[arg(short, default_value_t = Outliers::default().k, requires = "outliers")]
    pub k: usize,
    /// The standard deviations above the mean at which a point is an outlier
    #[arg(long, value_name = "S", default_value_t = Outliers::default().sigma, requires = "outliers")]
    pub sigma: f64,
    /// Drop the points that have too few others within this distance
    #[arg(long, value_name = "R")]
    pub radius: Option<f64>,
    /// The others that a point needs within --radius
    #[arg(long, value_name = "N", default_value_t = FilterOptions::default().min_neighbors, requires = "radius")]
    pub min_neighbors: usize,
    /// Thin the cloud, so that no two points are nearer than this
    #[arg(long, value_name = "SPACING")]
    pub thin: Option<f64>,
}

#[derive(Args)]
#[command(allow_negative_numbers = true)]
pub struct Thickness {
    /// A closed mesh
    pub mesh: PathBuf,
    /// Write the mesh with the thickness at each vertex, best as .ply
    #[arg(short, long, value_name = "OUT")]
    pub output: Option<PathBuf>,
    #[command(flatten)]
    pub page: Page,
    /// Along the inward normal, or by the largest ball that fits
    #[arg(long, default_value = "ray", value_parser = one_of::<ThicknessMethod>(ThicknessMethod::NAMES))]
    pub method: ThicknessMethod,
    /// Exit with status 3 if a wall is thinner than this
    #[arg(long, value_name = "T")]
    pub minimum: Option<f64>,
    /// The share of the area that must reach the minimum, such as 0.99 or 99% [default: all]
    #[arg(long, value_name = "SHARE", requires = "minimum", value_parser = values::share)]
    pub require: Option<f64>,
    /// Cut large faces until there are about so many samples; each face gets at least one
    #[arg(long, value_name = "N", default_value_t = ThicknessOptions::default().samples)]
    pub samples: usize,
    /// Contacts less far round from the sample do not collapse a ball; 0 gives the plain inscribed one
    #[arg(long, value_name = "DEGREES", default_value_t = ThicknessOptions::default().angle)]
    pub angle: f64,
}

#[derive(Args)]
#[command(
    allow_negative_numbers = true,
    after_help = "\
Hausdorff: the highest distance of a point of either shape from the other.
Chamfer:   the mean of the two mean distances, which are not squared.
F-score:   the harmonic mean of precision (the share of A within the threshold of B) and recall (of B, within that of A).
A mesh is measured over its whole surface, and a cloud at its points."
)]
pub struct Compare {
    /// A mesh or a cloud, such as a reconstruction
    pub a: PathBuf,
    /// A mesh or a cloud, such as the truth
    pub b: PathBuf,
    #[command(flatten)]
    pub page: Page,
    /// The distance up to which a point counts for the F-score [default: 1% of B's diagonal]
    #[arg(long, value_name = "T")]
    pub threshold: Option<f64>,
    /// The points to spread over a mesh's area
    #[arg(long, value_name = "N", default_value_t = CompareOptions::default().samples)]
    pub samples: usize,
    #[command(flatten)]
    pub text: Text,
}

#[derive(Args)]
#[command(allow_negative_numbers = true)]
#[command(
    after_help = "Sizes are radii, as in py4dgeo. CloudCompare takes diameters, which are twice these."
)]
pub struct Change {
    /// The first epoch: a cloud, or the vertices of a mesh
    pub before: PathBuf,
    /// The second epoch
    pub after: PathBuf,
    /// Write the core points with their attributes and results, in the format that OUT names
    #[arg(short, long, value_name = "OUT")]
    pub output: Option<PathBuf>,
    #[command(flatten)]
    pub page: Page,
    /// The points to measure at [default: those of the first epoch]
    #[arg(long, value_name = "FILE")]
    pub core: Option<PathBuf>,
    /// Use only these LAS classes of both epochs, such as 2,6 or ground,building
    #[arg(long, value_name = "LIST", value_delimiter = ',', value_parser = values::class)]
    pub classes: Option<Vec<u8>>,
    /// Move AFTER by the 4 x 4 matrix in this text file, as `align AFTER BEFORE` saves it
    #[arg(long, value_name = "FILE")]
    pub transform: Option<PathBuf>,
    /// Fit normals within this radius; of several, within the most planar [default: from the spacing]
    #[arg(long, value_name = "R[,R...]", value_delimiter = ',')]
    pub normal_radius: Vec<f64>,
    /// The radius of the cylinder [default: what holds 25 points]
    #[arg(long, value_name = "R")]
    pub cylinder_radius: Option<f64>,
    /// How far the cylinder reaches to either side [default: at least ten radii]
    #[arg(long, value_name = "D")]
    pub max_distance: Option<f64>,
    /// The error of the alignment, which raises the level of detection
    #[arg(long, value_name = "E", default_value_t = 0.0)]
    pub registration_error: f64,
    #[command(flatten)]
    pub side: Side,
    #[command(flatten)]
    pub text: Text,
}
