//! A grid as one NumPy array, placed by its sidecar.

use std::fs::File;
use std::io::{self, Read, Write};
use std::path::Path;

use super::layout::check_shape;
use super::{GridFile, sidecar, sidecar_path, values};
use crate::error::{Error, Fault, Result};
use crate::formats::numpy::{Element, Header, encode_header, is_npy_grid, tuple};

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
        sidecar::read(&sidecar, volume.shape).map_err(|fault| fault.in_file(&sidecar))?;
    let values = volume.read(&mut |bytes| Ok(file.read_exact(bytes)?)).map_err(named)?;
    Ok(GridFile { layout, values, warnings: surplus.into_iter().chain(assumed).collect() })
}

pub(super) fn write(file: &mut File, shape: [usize; 3], values: &[f64]) -> io::Result<()> {
    file.write_all(&encode_header("'<f8'", &shape.map(|length| length as u64)))?;
    values::write(file, values)
}
