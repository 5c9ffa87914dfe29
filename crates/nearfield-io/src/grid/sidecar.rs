//! The JSON file that says where the grid of an NPY file lies.

use std::fs::File;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use serde_json::{Map, Value, json};

use super::layout::{GridLayout, Placement};
use crate::error::{Fault, Result};
use crate::input::Input;
use crate::options::TextOptions;
use crate::token::decode;

const MAX_BYTES: usize = 1 << 20;

/// `NAME.npy.json` for `NAME.npy`.
pub(crate) fn sidecar_path(array: &Path) -> PathBuf {
    let mut name = array.as_os_str().to_owned();
    name.push(".json");
    name.into()
}

/// The layout of an array of this shape, and a warning of what had to be assumed.
pub(super) fn read(path: &Path, shape: [usize; 3]) -> Result<(GridLayout, Option<String>)> {
    let source = format!("a sidecar {}", path.display());
    if !path.exists() {
        return Placement::default().layout(shape, &source);
    }
    let mut input = Input::open(path, &TextOptions::default())?;
    let bytes = input.peek(MAX_BYTES + 1)?;
    if bytes.len() > MAX_BYTES {
        return Err(Fault::content(format!("the sidecar is over {} MiB", MAX_BYTES >> 20)));
    }
    let entries: Map<String, Value> = serde_json::from_str(&decode(bytes)).map_err(|cause| {
        Fault::content(format!("the sidecar is not a JSON object: {:.200}", cause.to_string()))
    })?;
    if numbers(&entries, "shape")?.is_some_and(|given| given != shape.map(|length| length as f64)) {
        return Err(Fault::content(format!(
            "the sidecar gives the shape {:.80}, and the array has {}",
            entries["shape"].to_string(),
            json!(shape)
        )));
    }
    let (origin, spacing) = (numbers(&entries, "origin")?, numbers(&entries, "spacing")?);
    Placement { origin, spacing }.layout(shape, &source)
}

fn numbers(entries: &Map<String, Value>, key: &str) -> Result<Option<Vec<f64>>> {
    let Some(value) = entries.get(key) else { return Ok(None) };
    let items = value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice);
    let numbers: Option<_> = items.iter().map(Value::as_f64).collect();
    numbers.map(Some).ok_or_else(|| {
        Fault::content(format!("the {key} must be numbers, and is {:.80}", value.to_string()))
    })
}

pub(super) fn write(file: &mut File, layout: GridLayout, band: Option<f64>) -> io::Result<()> {
    let mut entries =
        json!({"origin": layout.origin, "spacing": layout.spacing, "shape": layout.shape});
    if let Some(band) = band {
        entries["band"] = band.into();
    }
    file.write_all(format!("{entries}\n").as_bytes())
}
