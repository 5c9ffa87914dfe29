//! The flags that choose among the parts of a mesh, and say how finely it is cut.

use clap::Args;
use nearfield::{ModelOptions, Unit};

use super::values::Parsed;

#[derive(Args)]
#[group(skip)]
#[command(next_help_heading = "Parts and curved faces of a mesh")]
pub struct Model {
    /// Read only the parts of this name, type, GUID or storey; * and ? are wildcards; may be repeated
    #[arg(long, value_name = "PATTERN")]
    part: Vec<String>,
    /// Leave out such parts; may be repeated
    #[arg(long, value_name = "PATTERN")]
    skip_part: Vec<String>,
    /// Cut curved faces into triangles that lie within D of them, such as 0.01mm; a bare
    /// number is in mm for STEP and in m for IFC
    /// [default: a tenth of any tolerance, or else 1/10,000 of the diagonal]
    #[arg(long, value_name = "D", allow_negative_numbers = true, value_parser = tessellation)]
    tessellation: Option<(f64, Option<Unit>)>,
}

impl From<Model> for ModelOptions {
    fn from(model: Model) -> Self {
        let mut options = Self::default();
        options.parts = model.part;
        options.skip_parts = model.skip_part;
        options.tessellation = model.tessellation.map(|(length, _)| length);
        options.tessellation_unit = model.tessellation.and_then(|(_, unit)| unit);
        // A flag takes one pattern, so its name is singular.
        options.spelling =
            Some(|name| format!("--{}", name.trim_end_matches('s').replace('_', "-")));
        options
    }
}

fn tessellation(text: &str) -> Parsed<(f64, Option<Unit>)> {
    let length = Unit::split_length(text).transpose()?;
    let length = length.filter(|(length, _)| *length > 0.0 && length.is_normal());
    Ok(length.ok_or("it must be a positive number, such as 0.01 or 0.01mm")?)
}
