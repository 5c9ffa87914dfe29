//! The grammar of `nearfield render`.

use std::path::PathBuf;

use clap::Args;
use nearfield::picture::{ColorBy, ColorMap, RenderJob, RenderOptions, Side};

use super::field::{self, FieldOptions};
use super::input::Text;
use super::values::{Parsed, numbers, one_of, triple};

#[derive(Args)]
pub struct Render {
    /// Meshes, clouds and grids, which are drawn together. The first may be an expression, and an
    /// option of a field has it traced as one
    #[arg(value_name = "SOURCE", required_unless_present = "expression")]
    pub sources: Vec<PathBuf>,
    /// Where to write the picture
    #[arg(short, long, value_name = "PNG")]
    pub output: PathBuf,
    /// Replace the output if it exists
    #[arg(long)]
    pub force: bool,
    /// The width and height in pixels [default: 1600x1000]
    #[arg(long, value_name = "WxH", value_parser = size)]
    pub size: Option<(u32, u32)>,
    /// An attribute, x, y, z, or none; for a field, an expression [default: a file's own colours]
    #[arg(long, value_name = "NAME", value_parser = color_by)]
    pub color_by: Option<ColorBy>,
    /// The colours of its values; auto is spectral if they have both signs, and else viridis
    #[arg(long, value_name = "MAP", default_value = "auto", requires = "color_by")]
    #[arg(value_parser = one_of::<ColorMap>(ColorMap::NAMES))]
    pub color_map: ColorMap,
    /// The values at the ends of the colour bar [default: the 1st and 99th percentiles]
    #[arg(long, value_name = "LOW,HIGH", allow_hyphen_values = true, requires = "color_by")]
    #[arg(value_parser = range)]
    pub range: Option<[f64; 2]>,
    /// The side to look from
    #[arg(long, value_name = "SIDE", default_value = "oblique", conflicts_with = "eye")]
    #[arg(value_parser = one_of::<Side>(Side::NAMES))]
    pub view: Side,
    /// The vertical: x, y, z, one of them after a minus, or X,Y,Z [default: z]
    #[arg(long, value_name = "AXIS", allow_hyphen_values = true, value_parser = up)]
    pub up: Option<[f64; 3]>,
    /// Where the camera stands [default: where the scene just fits]
    #[arg(long, value_name = "X,Y,Z", allow_hyphen_values = true, value_parser = eye)]
    pub eye: Option<[f64; 3]>,
    /// What lies in the middle of the picture [default: the middle of the scene]
    #[arg(long, value_name = "X,Y,Z", allow_hyphen_values = true, value_parser = target)]
    pub target: Option<[f64; 3]>,
    /// Magnify the picture by this factor
    #[arg(long, value_name = "FACTOR", allow_negative_numbers = true, value_parser = zoom)]
    pub zoom: Option<f64>,
    /// Draw with parallel rays, so that size does not depend on depth
    #[arg(long)]
    pub orthographic: bool,
    /// The diameter of points in pixels [default: enough to close a scanned surface]
    #[arg(long, value_name = "PIXELS", allow_negative_numbers = true, value_parser = point_size)]
    pub point_size: Option<f64>,
    /// white, black, transparent, or hexadecimal RRGGBB or RRGGBBAA [default: white]
    #[arg(long, value_name = "COLOR", value_parser = background)]
    pub background: Option<[u8; 4]>,
    /// The rays along each side of a pixel, from 1 to 4
    #[arg(long, value_name = "N", default_value_t = RenderOptions::default().antialias)]
    #[arg(value_parser = antialias)]
    pub antialias: u32,
    /// The level of the field's surface [default: 0, or 0.5 for winding]
    #[arg(long, allow_negative_numbers = true, value_parser = field::level)]
    pub level: Option<f64>,
    #[command(flatten)]
    pub field: FieldOptions,
    #[command(flatten)]
    pub text: Text,
}

/// Runs the library's checks on a job that has only this setting.
fn checked<T: Copy>(value: T, set: impl FnOnce(&mut RenderJob, T)) -> Parsed<T> {
    let mut job = RenderJob::new([""], "");
    set(&mut job, value);
    Ok(job.check().map(|()| value)?)
}

fn size(text: &str) -> Parsed<(u32, u32)> {
    let size = text.split_once(['x', 'X']).and_then(|(w, h)| w.parse().ok().zip(h.parse().ok()));
    let size = size.ok_or("it must be a width and a height in pixels, such as 1920x1080")?;
    checked(size, |job, (width, height)| job.options = job.options.size(width, height))
}

fn color_by(text: &str) -> Parsed<ColorBy> {
    Ok(if text == "none" { ColorBy::Plain } else { ColorBy::Values(text.into()) })
}

fn range(text: &str) -> Parsed<[f64; 2]> {
    let range =
        numbers(text).ok_or("it must be two numbers with a comma between them, such as -1,1")?;
    checked(range, |job, range| job.range = Some(range))
}

fn up(text: &str) -> Parsed<[f64; 3]> {
    let (sign, name) = text.strip_prefix('-').map_or((1.0, text), |name| (-1.0, name));
    let along =
        ["x", "y", "z"].map(|axis| if name.eq_ignore_ascii_case(axis) { sign } else { 0.0 });
    let up = if along == [0.0; 3] { triple(text).ok() } else { Some(along) };
    checked(up.ok_or("it must be an axis such as y or -z, or X,Y,Z")?, |job, up| job.up = up)
}

fn eye(text: &str) -> Parsed<[f64; 3]> {
    checked(triple(text)?, |job, eye| job.eye = Some(eye))
}

fn target(text: &str) -> Parsed<[f64; 3]> {
    checked(triple(text)?, |job, target| job.target = Some(target))
}

fn zoom(text: &str) -> Parsed<f64> {
    checked(text.parse()?, |job, zoom| job.zoom = zoom)
}

fn point_size(text: &str) -> Parsed<f64> {
    checked(text.parse()?, |job, size| job.options.point_size = Some(size))
}

fn antialias(text: &str) -> Parsed<u32> {
    checked(text.parse()?, |job, rays| job.options.antialias = rays)
}

fn background(text: &str) -> Parsed<[u8; 4]> {
    let digits = match text {
        "white" => "ffffff",
        "black" => "000000",
        "transparent" => "ffffff00",
        _ => text.strip_prefix('#').unwrap_or(text),
    };
    match (digits.len(), u32::from_str_radix(digits, 16)) {
        (6, Ok(rgb)) if !digits.starts_with('+') => Ok((rgb << 8 | 0xff).to_be_bytes()),
        (8, Ok(rgba)) if !digits.starts_with('+') => Ok(rgba.to_be_bytes()),
        _ => Err("it must be white, black, transparent, or hexadecimal such as 1e2430".into()),
    }
}
