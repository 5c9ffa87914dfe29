//! The command line's grammar.

pub mod field;
mod input;
pub mod inspection;
pub mod render;
pub mod values;

use std::num::NonZeroUsize;
use std::path::PathBuf;

use clap::{ArgGroup, Args, Parser, Subcommand};
use nearfield::{Device, ExtraField, IndexOptions, NormalOptions, Orientation, Sign, Tolerance};

use field::{Sdf, Surface};
use input::{Edits, Text};
use inspection::{Align, Change, Compare, Filter, Page, Thickness};
use values::one_of;

const FORMATS: &str = "\
Clouds are read from LAS, LAZ, COPC, E57, PLY, PCD, PTS, PTX, NPY, NPZ and delimited text,
and written as .las, .laz, .e57, .ply, .pcd, .csv, .xyz, .txt, .npy and .npz.
Meshes are read from PLY, STL, OBJ, OFF and glTF, and written as .ply, .stl, .obj, .off and .glb.";

/// Exact distances and neighbours for point clouds and meshes.
#[derive(Parser)]
#[command(name = "nearfield", bin_name = "nearfield", version)]
#[command(after_help = format!("{FORMATS}\n\nExit status: 0 done, 1 failed, 2 wrong usage, 3 a required check did not hold."))]
pub struct Arguments {
    #[command(subcommand)]
    pub command: Command,
    #[command(flatten)]
    pub shared: Shared,
}

#[derive(Args)]
#[command(next_help_heading = "Options of every command")]
pub struct Shared {
    /// What does the work; all give the same answers, but vulkan has only neighbours and rays
    #[arg(long, global = true, default_value = "auto", value_parser = one_of::<Device>(Device::NAMES))]
    pub device: Device,
    /// The number of CPU threads [default: one for each core]
    #[arg(long, global = true, value_name = "N")]
    pub threads: Option<NonZeroUsize>,
    /// Print one JSON object instead of text
    #[arg(long, global = true)]
    pub json: bool,
}

impl Shared {
    pub fn index_options(&self) -> IndexOptions {
        IndexOptions::default().device(self.device).threads(self.threads)
    }
}

#[derive(Subcommand)]
pub enum Command {
    /// Measure every point of a cloud against a mesh or another cloud
    Distance(Distance),
    /// Move a cloud onto a mesh or another cloud
    Align(Align),
    /// Drop outliers, duplicates, or points by their distance to a reference; thin a cloud
    Filter(Filter),
    /// Measure the walls of a closed mesh
    Thickness(Thickness),
    /// Give the Hausdorff distance, the Chamfer distance and the F-score of two shapes
    Compare(Compare),
    /// Measure the change between two scans along their normals (M3C2)
    Change(Change),
    /// Find the nearest points of a cloud, or all those within a radius
    Neighbors(Neighbors),
    /// Add a normal to every point of a cloud
    Normals(Normals),
    /// Sample a signed distance or another field on a grid, or for training
    Sdf(Sdf),
    /// Mesh the surface of a field at a level
    Surface(Surface),
    /// Draw meshes, clouds and fields into a PNG
    Render(Box<render::Render>),
    /// Open meshes, clouds and grids in a window
    View {
        /// What to open at the start
        #[arg(value_name = "FILE")]
        files: Vec<PathBuf>,
    },
    /// Describe a cloud, a mesh or a grid
    Info {
        /// A cloud, a mesh or a dense grid, in any format that is read
        file: PathBuf,
        #[command(flatten)]
        text: Text,
    },
    /// Write a cloud or a mesh in another format, unit or place
    Convert(Convert),
    /// List the devices that can do the work
    Devices,
}

#[derive(Args)]
#[command(after_help = FORMATS)]
pub struct Distance {
    /// The points: a cloud, or the vertices of a mesh
    pub cloud: PathBuf,
    /// A mesh, or a cloud if the file has no faces
    pub reference: PathBuf,
    /// Write the points with their attributes and distances, in the format that OUT names
    #[arg(short, long, value_name = "OUT")]
    pub output: Option<PathBuf>,
    #[command(flatten)]
    pub page: Page,
    /// Count the points within -T to T, or within LOWER,UPPER such as -0.1,0.3
    #[arg(long, value_name = "T", allow_hyphen_values = true, value_parser = values::tolerance)]
    pub tolerance: Option<Tolerance>,
    /// Exit with status 3 unless this share is within the tolerance, such as 0.95 or 95%
    #[arg(long, value_name = "SHARE", requires = "tolerance", allow_negative_numbers = true, value_parser = values::share)]
    pub require: Option<f64>,
    /// Leave out the points whose closest point is on a free edge of the mesh
    #[arg(long)]
    pub exclude_boundary: bool,
    /// How distances get their sign; auto is negative inside solids and behind sheets
    #[arg(long, value_name = "RULE", default_value = "auto", value_parser = one_of::<Sign>(Sign::NAMES))]
    pub sign: Sign,
    /// Swap the signs, so that inside is positive
    #[arg(long)]
    pub flip: bool,
    /// Measure to a plane through the K nearest points of a cloud; without =K, through 12
    #[arg(long, value_name = "K", num_args = 0..=1, require_equals = true)]
    #[arg(default_missing_value = "12", value_parser = values::plane)]
    pub plane: Option<usize>,
    /// Give farther points NaN, and count them apart
    #[arg(long, value_name = "D", allow_negative_numbers = true, value_parser = values::max_distance)]
    pub max_distance: Option<f64>,
    /// Also write these fields, separated by commas
    #[arg(long, value_name = "FIELDS", value_delimiter = ',', requires = "output")]
    #[arg(value_parser = one_of::<ExtraField>(ExtraField::NAMES))]
    pub with: Vec<ExtraField>,
    #[command(flatten)]
    pub edits: Edits,
    #[command(flatten)]
    pub text: Text,
}

#[derive(Args)]
#[command(after_help = FORMATS)]
pub struct Convert {
    /// A cloud or a mesh
    #[arg(value_name = "IN")]
    pub input: PathBuf,
    /// The new file, in the format that its extension names
    #[arg(value_name = "OUT")]
    pub output: PathBuf,
    /// Replace the output if it exists
    #[arg(long)]
    pub force: bool,
    #[command(flatten)]
    pub edits: Edits,
    #[command(flatten)]
    pub text: Text,
}

#[derive(Args)]
#[command(group(ArgGroup::new("search").args(["k", "radius"]).required(true).multiple(true)))]
pub struct Neighbors {
    /// The points to search: a cloud, or the vertices of a mesh
    pub cloud: PathBuf,
    /// The points whose neighbours are wanted [default: those of the cloud]
    #[arg(long, value_name = "FILE")]
    pub queries: Option<PathBuf>,
    /// Find the K nearest points
    #[arg(short, allow_negative_numbers = true, value_parser = values::nearest_k)]
    pub k: Option<usize>,
    /// Find the points within this distance: all of them, or with -k the nearest
    #[arg(long, value_name = "R", allow_negative_numbers = true, value_parser = values::radius)]
    pub radius: Option<f64>,
    /// Write only how many points lie within the radius
    #[arg(long, conflicts_with = "k", requires = "radius")]
    pub count: bool,
    /// Leave each point out of its own neighbours
    #[arg(long, conflicts_with = "queries")]
    pub exclude_self: bool,
    /// Where to write the neighbours, as .npz or .csv
    #[arg(short, long, value_name = "OUT")]
    pub output: PathBuf,
    /// Replace the output if it exists
    #[arg(long)]
    pub force: bool,
    #[command(flatten)]
    pub text: Text,
}

#[derive(Args)]
pub struct Normals {
    /// The points: a cloud, or the vertices of a mesh
    pub cloud: PathBuf,
    /// Where to write the points with their attributes and normals, in the format that OUT names
    #[arg(short, long, value_name = "OUT")]
    pub output: PathBuf,
    /// Replace the output if it exists
    #[arg(long)]
    pub force: bool,
    /// Fit each plane to the K nearest points, the point itself among them
    #[arg(short, default_value_t = NormalOptions::default().k)]
    #[arg(allow_negative_numbers = true, value_parser = values::normal_k)]
    pub k: usize,
    /// Leave out those that are farther than this
    #[arg(long, value_name = "R", allow_negative_numbers = true, value_parser = values::radius)]
    pub radius: Option<f64>,
    #[command(flatten)]
    pub side: Side,
    #[command(flatten)]
    pub text: Text,
}

#[derive(Args)]
pub struct Side {
    /// Turn the normals towards this point, such as the scanner's position
    #[arg(long, value_name = "X,Y,Z", allow_hyphen_values = true, value_parser = values::viewpoint)]
    viewpoint: Option<Orientation>,
    /// Turn the normals along this direction [default: 0,0,1]
    #[arg(long, value_name = "X,Y,Z", allow_hyphen_values = true, value_parser = values::axis)]
    #[arg(conflicts_with = "viewpoint")]
    axis: Option<Orientation>,
}

impl Side {
    pub fn orientation(&self) -> Orientation {
        self.viewpoint.or(self.axis).unwrap_or_default()
    }
}
