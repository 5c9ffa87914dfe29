//! A grid as one NumPy array, with a JSON sidecar that gives its origin and spacing.

use std::fs::File;
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};

use serde_json::{Map, Value, json};

use super::{GridFile, GridLayout, Placement, check_shape, values};
use crate::formats::numpy::{Element, Header, encode_header, is_npy_grid, tuple};
use crate::token::decode;
use crate::{Error, Fault, Input, Result, TextOptions};

/// An array of numbers with three dimensions, none of them empty.
pub(super) struct Volume {
    pub(super) shape: [usize; 3],
    element: Element,
    is_fortran: bool,
}

impl Volume {
    pub(super) fn new(header: &Header, subject: &str) -> Result<Self> {
        let refusal = |cause: &str| Fault::unsupported(format!("{subject} {cause}"));
        let &[ni, nj, nk] = &header.shape[..] else {
            let shape = tuple(&header.shape);
            return Err(refusal(&format!("has the shape {shape}, and a grid needs 3 dimensions")));
        };
        let element = (header.numbers())
            .ok_or_else(|| refusal("holds neither integers nor floats of up to 64 bits"))?;
        let shape = [ni, nj, nk].map(|length| usize::try_from(length).unwrap_or(usize::MAX));
        check_shape(shape)?;
        Ok(Self { shape, element, is_fortran: header.is_fortran })
    }

    pub(super) fn read(&self, fill: &mut dyn FnMut(&mut [u8]) -> Result<()>) -> Result<Vec<f64>> {
        values::collect(self.shape, self.is_fortran, |count, to| {
            values::decode(self.element, fill, count, to)
        })
    }
}

pub(super) fn is_grid(mut file: File, path: &Path) -> Result<bool> {
    Ok(is_npy_grid(&Header::of_file(&mut file)?, path))
}

/// An error names the array or its sidecar, whichever is at fault.
pub(super) fn read(mut file: File, length: u64, path: &Path) -> Result<GridFile, Error> {
    let named = |fault: Fault| fault.in_file(path);
    let header = Header::of_file(&mut file).map_err(named)?;
    let volume = Volume::new(&header, "the array").map_err(named)?;
    let surplus = header.check_length(length).map_err(named)?;
    let sidecar = sidecar_path(path);
    let (layout, assumed) =
        read_sidecar(&sidecar, volume.shape).map_err(|fault| fault.in_file(&sidecar))?;
    let values = volume.read(&mut |bytes| Ok(file.read_exact(bytes)?)).map_err(named)?;
    Ok(GridFile { layout, values, warnings: surplus.into_iter().chain(assumed).collect() })
}

pub(super) fn write(file: &mut File, shape: [usize; 3], values: &[f64]) -> io::Result<()> {
    file.write_all(&encode_header("'<f8'", &shape.map(|length| length as u64)))?;
    values::write(file, values)
}

const MAX_SIDECAR_BYTES: usize = 1 << 20;

/// `NAME.npy.json` for `NAME.npy`.
pub(crate) fn sidecar_path(array: &Path) -> PathBuf {
    let mut name = array.as_os_str().to_owned();
    name.push(".json");
    name.into()
}

/// The layout of an array of this shape, and a warning of what had to be assumed.
fn read_sidecar(path: &Path, shape: [usize; 3]) -> Result<(GridLayout, Option<String>)> {
    let source = format!("a sidecar {}", path.display());
    if !path.exists() {
        return Placement::default().layout(shape, &source);
    }
    let mut input = Input::open(path, &TextOptions::default())?;
    let bytes = input.peek(MAX_SIDECAR_BYTES + 1)?;
    if bytes.len() > MAX_SIDECAR_BYTES {
        return Err(Fault::content(format!("the sidecar is over {} MiB", MAX_SIDECAR_BYTES >> 20)));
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

pub(super) fn write_sidecar(
    file: &mut File,
    layout: GridLayout,
    band: Option<f64>,
) -> io::Result<()> {
    let mut entries =
        json!({"origin": layout.origin, "spacing": layout.spacing, "shape": layout.shape});
    if let Some(band) = band {
        entries["band"] = band.into();
    }
    file.write_all(format!("{entries}\n").as_bytes())
}
