//! The grammar of `nearfield sdf` and `nearfield surface`, and of a field in any command.

use std::path::{Path, PathBuf};

use clap::{ArgGroup, Args};
use nearfield::field::{
    Band, FieldKind, Region, Resolution, SampleOptions, Source, SurfaceOptions,
};
use nearfield::{Sign, TextOptions};

use super::input::Text;
use super::values::{Parsed, checked, numbers, one_of};

const SOURCE: &str = "A mesh, a cloud, a grid, or an expression such as 'length(x,y,z) - 1'";

#[derive(Args)]
#[command(group(ArgGroup::new("definition").args(["source", "expression"]).required(true)))]
pub struct Sdf {
    #[arg(help = SOURCE)]
    pub source: Option<PathBuf>,
    /// Where to write the values, as .npy, .npz or .vti
    #[arg(short, long, value_name = "GRID")]
    pub output: PathBuf,
    /// Replace the output if it exists
    #[arg(long)]
    pub force: bool,
    /// Clamp the values to this distance from zero, and evaluate only near that band
    #[arg(long, value_name = "D", allow_negative_numbers = true, value_parser = band)]
    pub band: Option<f64>,
    /// Write only the samples within the band, with their indices, as .npz
    #[arg(long, requires = "band")]
    pub sparse: bool,
    /// Write N training samples instead of a grid, as .npz
    #[arg(long, value_name = "N", conflicts_with_all = ["band", "Sampling"], value_parser = samples)]
    pub samples: Option<usize>,
    /// The share of them near the surface; the rest is uniform in the box [default: 0.9]
    #[arg(long, value_name = "SHARE", requires = "samples", allow_negative_numbers = true, value_parser = near)]
    pub near: Option<f64>,
    /// Their standard deviation from the surface [default: 0.5% of the box's diagonal]
    #[arg(long, value_name = "D", requires = "samples", allow_negative_numbers = true, value_parser = spread)]
    pub spread: Option<f64>,
    /// The same seed gives the same samples [default: 0]
    #[arg(long, value_name = "N", requires = "samples")]
    pub seed: Option<u64>,
    #[command(flatten)]
    pub sampling: Sampling,
    #[command(flatten)]
    pub field: FieldOptions,
    #[command(flatten)]
    pub text: Text,
}

#[derive(Args)]
#[command(group(ArgGroup::new("definition").args(["source", "expression"]).required(true)))]
pub struct Surface {
    #[arg(help = SOURCE)]
    pub source: Option<PathBuf>,
    /// Where to write the mesh, as .ply, .stl, .obj, .off or .glb
    #[arg(short, long, value_name = "MESH")]
    pub output: PathBuf,
    /// Replace the output if it exists
    #[arg(long)]
    pub force: bool,
    /// The value on the surface; for a distance, the offset [default: 0, or 0.5 for winding]
    #[arg(long, allow_negative_numbers = true, value_parser = level)]
    pub level: Option<f64>,
    /// Leave the surface open where it meets the box, instead of capping it
    #[arg(long)]
    pub no_cap: bool,
    #[command(flatten)]
    pub sampling: Sampling,
    #[command(flatten)]
    pub field: FieldOptions,
    #[command(flatten)]
    pub text: Text,
}

#[derive(Args)]
#[group(multiple = false)]
#[command(next_help_heading = "The grid, by one of")]
pub struct Sampling {
    /// N samples along the longest side [default: 128 for sdf, 256 for surface, or a grid's own]
    #[arg(long, value_name = "N", value_parser = |text: &str| fine(Resolution::Longest(text.parse()?)))]
    resolution: Option<Resolution>,
    /// Cubic cells of this size
    #[arg(long, value_name = "D", allow_negative_numbers = true)]
    #[arg(value_parser = |text: &str| fine(Resolution::Spacing(text.parse()?)))]
    spacing: Option<Resolution>,
    /// N samples each way, over the cube around the box
    #[arg(long, value_name = "N", value_parser = |text: &str| fine(Resolution::Cube(text.parse()?)))]
    cube: Option<Resolution>,
    /// Just these numbers of samples, from corner to corner of the box
    #[arg(long, value_name = "NX,NY,NZ", value_parser = shape)]
    shape: Option<Resolution>,
}

impl Sampling {
    pub fn resolution(&self) -> Option<Resolution> {
        self.resolution.or(self.spacing).or(self.cube).or(self.shape)
    }
}

#[derive(Args)]
#[command(next_help_heading = "The field")]
pub struct FieldOptions {
    /// An expression, even one that starts with a minus or looks like a file's name
    #[arg(short, long, value_name = "TEXT", allow_hyphen_values = true)]
    pub expression: Option<String>,
    /// A mesh, a cloud or a grid that the expression names; may be repeated
    #[arg(long, value_name = "NAME=FILE", value_parser = leaf)]
    leaf: Vec<(String, PathBuf)>,
    /// The field of a mesh [default: distance]
    #[arg(long, value_name = "KIND", value_parser = one_of::<FieldKind>(FieldKind::NAMES))]
    field: Option<FieldKind>,
    /// The sign rule of a mesh [default: auto]
    #[arg(long, value_name = "RULE", value_parser = one_of::<Sign>(Sign::NAMES))]
    sign: Option<Sign>,
    /// The largest relative error of mls, which lets a tree speed it up [default: the exact sum]
    #[arg(long, value_name = "T", requires = "field", allow_negative_numbers = true, value_parser = tolerance)]
    tolerance: Option<f64>,
    /// The box, by its lowest and its highest corner [default: around the surface]
    #[arg(long = "box", value_name = "X,Y,Z,X,Y,Z", allow_hyphen_values = true, value_parser = region)]
    region: Option<Region>,
    /// The margin of the default box, as a share of its diagonal [default: 0.05]
    #[arg(long, value_name = "SHARE", conflicts_with = "region", allow_negative_numbers = true)]
    #[arg(value_parser = padding)]
    padding: Option<f64>,
}

impl FieldOptions {
    pub fn are_given(&self) -> bool {
        let Self { leaf, field, sign, region, padding, .. } = self;
        !leaf.is_empty()
            || field.is_some()
            || sign.is_some()
            || region.is_some()
            || padding.is_some()
    }

    /// The field that `--expression` or else `named` defines.
    pub fn source(self, named: Option<PathBuf>, text: TextOptions) -> Option<Source> {
        let mut source = match (self.expression, named) {
            (Some(expression), _) => Source::expression(expression),
            (None, Some(named)) if is_expression(&named) => {
                Source::expression(named.to_string_lossy())
            }
            (None, named) => Source::file(named?),
        };
        (source.kind, source.sign) =
            (self.field.unwrap_or_default(), self.sign.unwrap_or_default());
        (source.leaves, source.tolerance, source.text) = (self.leaf, self.tolerance, text);
        (source.region, source.padding) = (self.region, self.padding.unwrap_or(source.padding));
        Some(source)
    }
}

/// Whether a source is neither a file nor named like one.
pub fn is_expression(source: &Path) -> bool {
    let extension = source.extension().and_then(|extension| extension.to_str()).unwrap_or("");
    let is_named =
        extension.starts_with(char::is_alphabetic) && extension.chars().all(char::is_alphanumeric);
    !is_named && !source.has_root() && source.symlink_metadata().is_err()
}

pub fn level(text: &str) -> Parsed<f64> {
    checked(text.parse()?, |level| SurfaceOptions::default().level(level).check())
}

fn fine(resolution: Resolution) -> Parsed<Resolution> {
    Ok(resolution.check()?)
}

fn shape(text: &str) -> Parsed<Resolution> {
    let shape = numbers(text).or(numbers(text).map(|[count]| [count; 3]));
    fine(Resolution::Shape(shape.ok_or("it must be one whole number or three, such as 64,64,32")?))
}

fn band(text: &str) -> Parsed<f64> {
    Ok(Band::check_width(text.parse()?)?)
}

fn samples(text: &str) -> Parsed<usize> {
    Ok(text
        .parse()
        .ok()
        .filter(|&count| count > 0)
        .ok_or("it must be a number of samples, such as 250000")?)
}

fn near(text: &str) -> Parsed<f64> {
    checked(text.parse()?, |share| SampleOptions::default().near(share).check())
}

fn spread(text: &str) -> Parsed<f64> {
    checked(text.parse()?, |spread| SampleOptions::default().spread(spread).check())
}

fn leaf(text: &str) -> Parsed<(String, PathBuf)> {
    let (name, file) =
        text.split_once('=').ok_or("it must be a name and a file, such as part=part.stl")?;
    Ok((name.trim().into(), file.into()))
}

/// Runs the library's checks on a source that has only this setting.
fn setting<T: Copy>(value: T, set: impl Fn(&mut Source, T)) -> Parsed<T> {
    let mut source = Source::file("");
    source.kind = FieldKind::Mls;
    set(&mut source, value);
    Ok(source.check().map(|()| value)?)
}

fn tolerance(text: &str) -> Parsed<f64> {
    setting(text.parse()?, |source, tolerance| source.tolerance = Some(tolerance))
}

fn padding(text: &str) -> Parsed<f64> {
    setting(text.parse()?, |source, padding| source.padding = padding)
}

fn region(text: &str) -> Parsed<Region> {
    let [a, b, c, d, e, f] =
        numbers(text).ok_or("it must be six numbers, such as -1,-1,-1,1,1,1")?;
    setting(Region { min: [a, b, c], max: [d, e, f] }, |source, region| {
        source.region = Some(region)
    })
}
