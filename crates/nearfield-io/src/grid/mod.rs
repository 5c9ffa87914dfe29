//! Files for the samples of a field: NPY with a sidecar, NPZ, and VTK's ImageData.
//! `docs/grid-formats.md` describes them.

mod npy;
mod npz;
mod values;
mod vti;
mod writer;

use std::fs::File;
use std::path::Path;

use crate::formats::{extension_of, numpy};
use crate::reader::in_file;
use crate::{Error, Fault, Input, Result, TextOptions};
pub(crate) use npy::sidecar_path;
pub(crate) use vti::is_vti;
pub use writer::{GridContents, GridWriter};

/// A dense grid, read whole.
#[derive(Clone, Debug)]
pub struct GridFile {
    /// Where the values lie.
    pub layout: GridLayout,
    /// One for each node, in C order.
    pub values: Vec<f64>,
    /// What was assumed, a line each, starting with the name of the file.
    pub warnings: Vec<String>,
}

/// Tells whether a file holds a dense grid, from its headers alone.
///
/// An NPY array that could be points, such as (h, w, 3), counts only if it has a sidecar.
pub fn is_grid(path: &Path) -> Result<bool, Error> {
    if crate::tiles::is_tiles(path) {
        return Ok(false);
    }
    let run = || match open(path)? {
        (Some(Format::Npy), file, _) => npy::is_grid(file, path),
        (Some(Format::Npz), file, length) => npz::is_grid(file, length),
        (format, ..) => Ok(format.is_some()),
    };
    run().map_err(|fault| fault.in_file(path))
}

/// Reads a dense grid. Any NPY array of three dimensions is taken, even if [`is_grid`] denies it.
pub fn read_grid(path: &Path) -> Result<GridFile, Error> {
    let named = |fault: Fault| fault.in_file(path);
    let (format, file, length) = open(path).map_err(named)?;
    // The content decides. The extension only picks the reader that explains a damaged file best.
    let mut grid = match format.or_else(|| Format::named_by(path)) {
        _ if length == 0 => Err(named(Fault::content("the file is empty"))),
        Some(Format::Npy) => npy::read(file, length, path),
        Some(Format::Npz) => npz::read(file, length).map_err(named),
        Some(Format::Vti) => vti::read(file, length).map_err(named),
        None => Err(named(Fault::unsupported("this is no grid; those read are .npy, .npz, .vti"))),
    }?;
    grid.warnings = in_file(path, &grid.warnings);
    Ok(grid)
}

/// What the readers of clouds and meshes say of a grid.
pub(crate) fn refusal(what: &str) -> Fault {
    Fault::unsupported(format!("the file holds {what} of values, not a cloud or a mesh"))
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Format {
    Npy,
    Npz,
    Vti,
}

impl Format {
    fn named_by(path: &Path) -> Option<Self> {
        match extension_of(path).as_str() {
            "npy" => Some(Self::Npy),
            "npz" => Some(Self::Npz),
            "vti" => Some(Self::Vti),
            _ => None,
        }
    }
}

/// The format that the content shows, the file at its first byte, and its length.
fn open(path: &Path) -> Result<(Option<Format>, File, u64)> {
    let mut input = Input::open(path, &TextOptions::default())?;
    let format = match input.peek(1 << 16)? {
        head if numpy::is_npy(head) => Some(Format::Npy),
        head if numpy::is_npz(head) => Some(Format::Npz),
        head => is_vti(head).then_some(Format::Vti),
    };
    let (file, length) = input.into_file()?;
    Ok((format, file, length))
}

/// A size for a message: "512 bytes", "8.6 GB".
fn size_text(bytes: u128) -> String {
    let units = [(1e15, "PB"), (1e12, "TB"), (1e9, "GB"), (1e6, "MB"), (1e3, "kB")];
    match units.into_iter().find(|&(unit, _)| bytes as f64 >= unit) {
        Some((unit, name)) => format!("{:.1} {name}", bytes as f64 / unit),
        None => format!("{bytes} bytes"),
    }
}

/// Values are in C order: `values[(i * shape[1] + j) * shape[2] + k]` lies at
/// `origin + spacing * (i, j, k)`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct GridLayout {
    /// The position of the first node. It is finite.
    pub origin: [f64; 3],
    /// The step along each axis. It is finite and positive.
    pub spacing: [f64; 3],
    /// The number of nodes along each axis, at least one.
    pub shape: [usize; 3],
}

impl GridLayout {
    fn checked(self) -> Result<Self> {
        let Self { origin, spacing, shape } = self;
        check_shape(shape)?;
        if !spacing.iter().all(|&step| step.is_finite() && step > 0.0) {
            let cause = format!("the spacing must be finite and positive, and is {spacing:?}");
            return Err(Fault::content(cause));
        }
        if !origin.iter().all(|start| start.is_finite()) {
            return Err(Fault::content(format!("the origin must be finite, and is {origin:?}")));
        }
        let end = |axis: usize| origin[axis] + spacing[axis] * (shape[axis] - 1) as f64;
        match (0..3).map(end).all(f64::is_finite) {
            true => Ok(self),
            false => Err(Fault::content("the grid reaches beyond the range of float64")),
        }
    }
}

fn check_shape(shape: [usize; 3]) -> Result<()> {
    match shape.contains(&0) {
        true => Err(Fault::content(format!("the shape {shape:?} has an empty axis"))),
        false => Ok(()),
    }
}

/// The number of nodes, or `u128::MAX` if it is beyond that.
fn nodes(shape: [usize; 3]) -> u128 {
    shape.iter().fold(1, |product, &length| product.saturating_mul(length as u128))
}

/// An origin and a spacing as a file gives them, if it does.
#[derive(Default)]
struct Placement {
    origin: Option<Vec<f64>>,
    spacing: Option<Vec<f64>>,
}

impl Placement {
    /// The checked layout, and a warning that `source` lacks something.
    fn layout(&self, shape: [usize; 3], source: &str) -> Result<(GridLayout, Option<String>)> {
        let origin = match self.origin.as_deref() {
            None => [0.0; 3],
            Some(&[x, y, z]) => [x, y, z],
            Some(_) => return Err(Fault::content("the origin must be 3 numbers")),
        };
        let spacing = match self.spacing.as_deref() {
            None => [1.0; 3],
            Some(&[step]) => [step; 3],
            Some(&[x, y, z]) => [x, y, z],
            Some(_) => return Err(Fault::content("the spacing must be 1 or 3 numbers")),
        };
        let assumed = match (&self.origin, &self.spacing) {
            (None, None) => Some("origin 0 and spacing 1 are assumed, as they are"),
            (None, _) => Some("origin 0 is assumed, as it is"),
            (_, None) => Some("spacing 1 is assumed, as it is"),
            _ => None,
        };
        let warning = assumed.map(|assumed| format!("{assumed} not given in {source}"));
        Ok((GridLayout { origin, spacing, shape }.checked()?, warning))
    }
}
