//! The command line's grammar.

use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::str::FromStr;

use clap::builder::{PossibleValuesParser, TypedValueParser};
use clap::{Args, Parser, Subcommand};
use nearfield::{Device, DistanceOptions, Error, ExtraField, IndexOptions, Sign};

/// Exact signed distance from point clouds to meshes.
#[derive(Parser)]
#[command(name = "nearfield", version)]
#[command(after_help = "Exit status: 0 done, 1 failed, 2 wrong usage.")]
pub struct Arguments {
    #[command(subcommand)]
    pub command: Command,
    #[command(flatten)]
    pub shared: Shared,
}

#[derive(Args)]
#[command(next_help_heading = "Options of every command")]
pub struct Shared {
    /// What does the work; all give the same answers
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
    /// Measure every point of a cloud against a mesh
    Distance(Distance),
    /// Describe a cloud or a mesh
    Info {
        /// A PLY, STL, OBJ, XYZ or CSV file
        file: PathBuf,
    },
    /// List the devices that can do the work
    Devices,
}

#[derive(Args)]
pub struct Distance {
    /// The points: PLY, XYZ or CSV, or the vertices of a mesh
    pub cloud: PathBuf,
    /// The mesh: PLY, STL or OBJ
    pub reference: PathBuf,
    /// Write the points with their attributes and distances, as .ply, .csv or .xyz
    #[arg(short, long, value_name = "OUT")]
    pub output: Option<PathBuf>,
    /// Replace the output if it exists
    #[arg(long)]
    pub force: bool,
    /// How distances get their sign; auto is winding on a closed mesh and normal on an open one
    #[arg(long, value_name = "RULE", default_value = "auto", value_parser = one_of::<Sign>(Sign::NAMES))]
    pub sign: Sign,
    /// Swap the signs, so that inside is positive
    #[arg(long)]
    pub flip: bool,
    /// Give farther points NaN, and count them apart
    #[arg(long, value_name = "D", allow_negative_numbers = true, value_parser = max_distance)]
    pub max_distance: Option<f64>,
    /// Move the cloud first, by the 4 x 4 matrix in this text file
    #[arg(long, value_name = "FILE")]
    pub transform: Option<PathBuf>,
    /// Also write these fields, separated by commas
    #[arg(long, value_name = "FIELDS", value_delimiter = ',', requires = "output")]
    #[arg(value_parser = one_of::<ExtraField>(ExtraField::NAMES))]
    pub with: Vec<ExtraField>,
}

fn one_of<T>(names: &'static [&'static str]) -> impl TypedValueParser<Value = T>
where
    T: FromStr<Err = Error> + Clone + Send + Sync + 'static,
{
    PossibleValuesParser::new(names).try_map(|name| name.parse::<T>())
}

fn max_distance(text: &str) -> Result<f64, Box<dyn std::error::Error + Send + Sync>> {
    let limit = text.parse()?;
    DistanceOptions::default().max_distance(limit).check()?;
    Ok(limit)
}
