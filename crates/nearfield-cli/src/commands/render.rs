//! `nearfield render`.

use std::path::PathBuf;

use clap::Args;
use nearfield::picture::{ColorBy, ColorMap, RenderJob, RenderOptions, Side};
use nearfield::{Error, TextOptions, UnitOptions};

use crate::Failure;
use crate::arguments::field::{self, FieldOptions, is_expression};
use crate::arguments::values::{Parsed, numbers, one_of, triple};
use crate::arguments::{Flags, HelpOrder, Model, SecondText, Shared, Text, Units};
use crate::progress::watch_counting;
use crate::report::{Report, span};

/// Draw meshes, clouds and fields into a PNG
#[derive(Args)]
#[command(list_before("background", &["point_size"]))]
pub struct Render {
    /// Meshes, clouds and grids, which are drawn together. The first may be an expression, and an
    /// option of a field has it traced as one
    #[arg(value_name = "SOURCE", required_unless_present = "expression")]
    sources: Vec<PathBuf>,
    /// Where to write the picture
    #[arg(short, long, value_name = "PNG")]
    output: PathBuf,
    /// Replace the output if it exists
    #[arg(long)]
    force: bool,
    /// The width and height in pixels [default: 1600x1000]
    #[arg(long, value_name = "WxH", value_parser = size)]
    size: Option<(u32, u32)>,
    /// An attribute, x, y, z, or none; for a field, an expression [default: a file's own colours]
    #[arg(long, value_name = "NAME", value_parser = color_by)]
    color_by: Option<ColorBy>,
    /// The colours of its values; auto is spectral if they have both signs, and else viridis
    #[arg(long, value_name = "MAP", default_value = "auto", requires = "color_by")]
    #[arg(value_parser = one_of::<ColorMap>(ColorMap::NAMES))]
    color_map: ColorMap,
    /// The values at the ends of the colour bar [default: the 1st and 99th percentiles]
    #[arg(long, value_name = "LOW,HIGH", allow_hyphen_values = true, requires = "color_by")]
    #[arg(value_parser = range)]
    range: Option<[f64; 2]>,
    /// The side to look from
    #[arg(long, value_name = "SIDE", default_value = "oblique", conflicts_with = "eye")]
    #[arg(value_parser = one_of::<Side>(Side::NAMES))]
    view: Side,
    /// The vertical: x, y, z, one of them after a minus, or X,Y,Z [default: z]
    #[arg(long, value_name = "AXIS", allow_hyphen_values = true, value_parser = up)]
    up: Option<[f64; 3]>,
    /// Where the camera stands [default: where the scene just fits]
    #[arg(long, value_name = "X,Y,Z", allow_hyphen_values = true, value_parser = eye)]
    eye: Option<[f64; 3]>,
    /// What lies in the middle of the picture [default: the middle of the scene]
    #[arg(long, value_name = "X,Y,Z", allow_hyphen_values = true, value_parser = target)]
    target: Option<[f64; 3]>,
    /// Magnify the picture by this factor
    #[arg(long, value_name = "FACTOR", allow_negative_numbers = true, value_parser = zoom)]
    zoom: Option<f64>,
    /// Draw with parallel rays, so that size does not depend on depth
    #[arg(long)]
    orthographic: bool,
    /// white, black, transparent, or hexadecimal RRGGBB or RRGGBBAA [default: white]
    #[arg(long, value_name = "COLOR", value_parser = background)]
    background: Option<[u8; 4]>,
    #[command(flatten)]
    options: Flags<RenderOptions>,
    /// The level of the field's surface [default: 0, or 0.5 for winding]
    #[arg(long, allow_negative_numbers = true, value_parser = field::level)]
    level: Option<f64>,
    #[command(flatten)]
    field: FieldOptions,
    #[command(flatten)]
    model: Model,
    #[command(flatten)]
    units: Units,
    #[command(flatten)]
    text: Text,
    #[command(flatten)]
    second_text: SecondText,
}

impl Render {
    pub fn run(self, shared: &Shared) -> Result<Report, Failure> {
        let options = self.options.checked(|options| options.check())?;
        let mut sources = self.sources;
        let is_field = |first: &PathBuf| {
            self.level.is_some() || self.field.are_given() || is_expression(first)
        };
        let starts_with_field =
            self.field.expression.is_none() && sources.first().is_some_and(is_field);
        let first = starts_with_field.then(|| sources.remove(0));
        let is_formula = |source: &&PathBuf| {
            is_expression(source) && source.to_string_lossy().contains(['(', '*', '+', '^'])
        };
        if let Some(late) = sources.iter().find(is_formula) {
            return Err(Error::Argument(format!(
                "there is no file {}; an expression must be the first source, and there can be \
                 only one",
                late.display()
            ))
            .into());
        }
        let mut job = RenderJob::new(sources, self.output);
        job.overwrite = self.force;
        let texts: [TextOptions; 2] = [self.text.into(), self.second_text.into()];
        let units = UnitOptions::from(self.units);
        [job.text, job.second_text] = texts.clone();
        if starts_with_field {
            job.text = job.second_text.clone();
        }
        job.model_options = self.model.into();
        job.units = units;
        job.field = self.field.source(first, texts, units);
        job.level = self.level;
        job.color_by = self.color_by.unwrap_or_default();
        job.color_map = self.color_map;
        job.range = self.range;
        job.view = self.view;
        job.up = self.up.unwrap_or(job.up);
        job.eye = self.eye;
        job.target = self.target;
        job.zoom = self.zoom.unwrap_or(job.zoom);
        job.orthographic = self.orthographic;
        let (width, height) = self.size.unwrap_or((options.width, options.height));
        job.options = options
            .size(width, height)
            .background(self.background.unwrap_or(options.background))
            .index_options(shared.index_options());
        let done = job.run(watch_counting("pixels", true))?;

        let mut report = Report::default();
        report.key("width", width);
        report.key("height", height);
        report.key("eye", done.camera.eye);
        report.key("target", done.camera.target);
        report.key("field_of_view", done.camera.field_of_view);
        report.line("size", format!("{width} x {height}"));
        if let Some(range) = done.range {
            report.line("range", span(range));
        }
        report.tessellation(done.tessellation);
        report.line("device", done.device);
        report.line("output", job.output.display());
        Ok(report.with(done))
    }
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
