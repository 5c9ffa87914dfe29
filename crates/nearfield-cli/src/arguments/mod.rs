//! The groups of flags that several commands share.

mod derived;
pub mod field;
mod model;
mod text;
pub mod tiles;
pub mod values;

use std::num::NonZeroUsize;
use std::path::PathBuf;

use clap::Args;
use nearfield::{Device, IndexOptions, Orientation, UnitOptions};

pub use derived::{Flags, HelpOrder};
pub use model::Model;
pub use text::{SecondText, Text};
use values::one_of;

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

#[derive(Args)]
pub struct Outputs {
    /// Write a report with colour maps and statistics
    #[arg(long, value_name = "FILE.html")]
    report: Option<PathBuf>,
    /// Replace outputs that exist
    #[arg(long)]
    force: bool,
}

impl Outputs {
    /// A job's report, the command line that it shows, and whether to overwrite.
    pub fn settings(self) -> (Option<PathBuf>, Option<String>, bool) {
        let words = crate::WORDS.get().into_iter().flatten().skip(1);
        let words = shell_words::join(words.map(|word| word.to_string_lossy()));
        (self.report, Some(format!("nearfield {words}")), self.force)
    }
}

#[derive(Args)]
pub struct Facing {
    /// Turn the normals towards this point, such as the scanner's position
    #[arg(long, value_name = "X,Y,Z", allow_hyphen_values = true, value_parser = values::viewpoint)]
    viewpoint: Option<Orientation>,
    /// Turn the normals along this direction [default: towards the file's scanner, or else to one side of each surface]
    #[arg(long, value_name = "X,Y,Z", allow_hyphen_values = true, value_parser = values::axis)]
    #[arg(conflicts_with = "viewpoint")]
    axis: Option<Orientation>,
}

impl Facing {
    /// The orientation, and whether a file's scanners go before it.
    pub fn settings(self) -> (Orientation, bool) {
        let given = self.viewpoint.or(self.axis);
        (given.unwrap_or_default(), given.is_none())
    }
}

#[derive(Args)]
#[command(next_help_heading = "Units")]
pub struct Units {
    #[command(flatten)]
    options: Flags<UnitOptions>,
}

impl From<Units> for UnitOptions {
    fn from(units: Units) -> Self {
        units.options.0
    }
}

#[derive(Args)]
#[command(next_help_heading = "Changes to the points, made in this order")]
pub struct Edits {
    /// Keep only these LAS classes, by number or by name, such as 2,6 or ground,building
    #[arg(long, value_name = "LIST", value_delimiter = ',', value_parser = values::class)]
    pub classes: Option<Vec<values::Classes>>,
    /// Change the unit, by a factor such as 0.001 or by units such as mm:m
    #[arg(long, value_name = "S", allow_negative_numbers = true, value_parser = values::scale)]
    pub scale: Option<f64>,
    /// Move the points by the 4 x 4 matrix in this text file
    #[arg(long, value_name = "FILE")]
    pub transform: Option<PathBuf>,
}
