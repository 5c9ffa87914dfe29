//! The values of a field on a regular grid.

use std::path::Path;

use nearfield_core::field::StoredField;
use nearfield_core::field::grid::Lattice;
use nearfield_io::{GridContents, GridFile, GridWriter};

use super::{GridLayout, delegate, lattice_of, samples_of};
use crate::base::Error;

delegate!(Grid);

/// A value for each sample of a layout.
///
/// It is a field itself: trilinear between the samples, and beyond them the value at the nearest
/// point of their box plus the distance to that.
pub struct Grid {
    inner: StoredField,
    warnings: Vec<String>,
}

/// The lattice of a layout that has just these values.
pub fn lattice_for(layout: GridLayout, values: &[f64]) -> Result<Lattice, Error> {
    let lattice = lattice_of(layout)?;
    if samples_of(layout) != values.len() as u128 {
        let (shape, len) = (layout.shape, values.len());
        return Err(Error::Argument(format!("a grid of shape {shape:?} cannot have {len} values")));
    }
    Ok(lattice)
}

pub fn layout_of(&Lattice { origin, spacing, shape, .. }: &Lattice) -> GridLayout {
    GridLayout { origin, spacing, shape: shape.map(|len| len as usize) }
}

impl Grid {
    /// The last axis runs fastest through `values`.
    pub fn new(layout: GridLayout, values: Vec<f64>) -> Result<Self, Error> {
        Ok(Self {
            inner: StoredField::new(lattice_for(layout, &values)?, values),
            warnings: Vec::new(),
        })
    }

    /// Whether a file holds a grid, rather than a mesh or a cloud, by its headers alone.
    #[doc(hidden)]
    pub fn is_in(path: impl AsRef<Path>) -> Result<bool, Error> {
        Ok(nearfield_io::is_grid(path.as_ref())?)
    }

    /// Reads NPY, NPZ or VTI.
    pub fn read(path: impl AsRef<Path>) -> Result<Self, Error> {
        let GridFile { layout, values, warnings } = nearfield_io::read_grid(path.as_ref())?;
        let grid = Self::new(layout, values).map_err(|cause| Error::input(path.as_ref(), cause))?;
        Ok(Self { warnings, ..grid })
    }

    /// Writes the format that `path` names: `.npy` with its layout in a JSON file beside it, `.npz`
    /// or `.vti`. The file appears whole or not at all, and replaces one only with `overwrite`.
    pub fn write(&self, path: impl AsRef<Path>, overwrite: bool) -> Result<(), Error> {
        let writer = GridWriter::create(path.as_ref(), GridContents::Dense, overwrite)?;
        Ok(writer.dense(self.layout(), self.values(), None)?)
    }

    /// Where the samples lie.
    pub fn layout(&self) -> GridLayout {
        layout_of(&self.inner.lattice)
    }

    /// The values.
    pub fn values(&self) -> &[f64] {
        &self.inner.values
    }

    /// The lowest and the highest value, unless all are NaN.
    pub fn range(&self) -> Option<[f64; 2]> {
        super::range_of(self.values().iter().copied())
    }

    /// The values, with no copy.
    pub fn into_values(self) -> Vec<f64> {
        self.inner.values
    }

    /// What the reader had to assume.
    pub fn warnings(&self) -> &[String] {
        &self.warnings
    }
}
