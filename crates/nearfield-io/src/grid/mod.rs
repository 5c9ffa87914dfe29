//! Files for the samples of a field: NPY with a sidecar, NPZ, and VTK's ImageData.
//! `docs/grid-formats.md` describes them.

mod layout;
mod npy;
mod npz;
mod values;
mod vti;
mod writer;

use std::fs::File;
use std::path::Path;

use crate::error::{Error, Fault, Result};
use crate::formats::{extension_of, numpy};
use crate::input::Input;
use crate::options::TextOptions;
use crate::reader::in_file;
pub use layout::GridLayout;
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
