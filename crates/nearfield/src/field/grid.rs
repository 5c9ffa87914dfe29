//! Regular grids: where their samples lie in a box, and the values at them.

use std::path::Path;

use nearfield_core::field::StoredField;
use nearfield_core::geometry::{Bounds, LARGEST_COORDINATE, Vec3};
use nearfield_io::{GridContents, GridFile, GridWriter};

use super::{GridLayout, Lattice, Region, delegate};
use crate::base::{Error, ensure};

/// The most samples along an axis.
const MAX_AXIS_LEN: usize = 1 << 30;
/// The least spacing, as a share of the largest coordinate, that leaves room for a vertex.
const MIN_RELATIVE_SPACING: f64 = 32.0 * f64::EPSILON;

/// How finely a box is sampled.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub enum Resolution {
    /// Cubic cells, with this many samples along the longest side: at least 2.
    Longest(usize),
    /// Cubic cells of this size.
    Spacing(f64),
    /// Just these numbers of samples, each at least 2, from corner to corner.
    Shape([usize; 3]),
    /// This many samples each way, over the cube around the box.
    Cube(usize),
}

impl Resolution {
    /// Whether this makes sense.
    #[doc(hidden)]
    pub fn check(self) -> Result<Self, Error> {
        Err(Error::Argument(match self {
            Self::Longest(count @ ..2) | Self::Cube(count @ ..2) => {
                format!("a grid needs at least 2 samples each way, not {count}")
            }
            Self::Shape(shape) if shape.iter().any(|&count| count < 2) => {
                format!("a grid needs at least 2 samples each way, not {shape:?}")
            }
            Self::Spacing(step) if !(step > 0.0 && step.is_finite()) => {
                format!("spacing must be finite and positive, not {step}")
            }
            _ => return Ok(self),
        }))
    }

    /// The samples that cover a box. Where whole cells overshoot it, they do so equally both ways.
    pub fn over(self, region: Region) -> Result<GridLayout, Error> {
        let size = Bounds::from(check_region(region)?).size();
        let longest = size.max_abs();
        let size = size.to_array();
        let cubic = |step: f64| {
            // Rounding must not add a cell to a side that holds a whole number of them.
            let cells =
                |side: f64| (side / step * (1.0 - MIN_RELATIVE_SPACING)).ceil().max(1.0) as usize;
            ([step; 3], size.map(|side| cells(side).saturating_add(1)))
        };
        let (spacing, shape) = match self.check()? {
            Self::Longest(count) => cubic(longest / (count - 1) as f64),
            Self::Spacing(step) if longest / step > MAX_AXIS_LEN as f64 => {
                let count = longest / step;
                return Err(Error::Argument(format!(
                    "a spacing of {step:e} takes {count:.1e} samples along the box, and a grid has at most {MAX_AXIS_LEN}"
                )));
            }
            Self::Spacing(step) => cubic(step),
            Self::Cube(count) => ([longest / (count - 1) as f64; 3], [count; 3]),
            Self::Shape(shape) => {
                ([0, 1, 2].map(|axis| size[axis] / (shape[axis] - 1) as f64), shape)
            }
        };
        let origin = [0, 1, 2].map(|axis| {
            let excess = spacing[axis] * (shape[axis] - 1) as f64 - size[axis];
            region.min[axis]
                - if excess > MIN_RELATIVE_SPACING * size[axis] { 0.5 * excess } else { 0.0 }
        });
        Ok(GridLayout { origin, spacing, shape })
    }
}

pub fn check_region(region @ Region { min, max }: Region) -> Result<Region, Error> {
    let is_finite = Vec3::from(min).is_finite() && Vec3::from(max).is_finite();
    let is_box = is_finite && (0..3).all(|axis| min[axis] < max[axis]);
    ensure!(is_box, "a box must be finite and rise on every axis, not run from {min:?} to {max:?}");
    Ok(region)
}

pub fn corners_of(Region { min, max }: Region) -> [[f64; 3]; 8] {
    std::array::from_fn(|n| [0, 1, 2].map(|axis| [min, max][n >> axis & 1][axis]))
}

/// The number of samples, or `u128::MAX` if there are more.
pub fn samples_of(layout: GridLayout) -> u128 {
    layout.shape.iter().fold(1, |product, &len| product.saturating_mul(len as u128))
}

/// Checks a layout, and gives it in the form that back ends take.
pub fn lattice_of(GridLayout { origin, spacing, shape }: GridLayout) -> Result<Lattice, Error> {
    let reach = [0, 1, 2].map(|axis| {
        origin[axis].abs().max((origin[axis] + spacing[axis] * (shape[axis] as f64 - 1.0)).abs())
    });
    Err(Error::Argument(if shape.iter().any(|len| !(1..=MAX_AXIS_LEN).contains(len)) {
        format!("a grid has 1 to {MAX_AXIS_LEN} samples each way, not {shape:?}")
    } else if !spacing.iter().all(|&step| step > 0.0 && step.is_finite()) {
        format!("spacing must be finite and positive, not {spacing:?}")
    } else if !(Vec3::from(origin).is_finite() && Vec3::from(reach).is_finite()) {
        format!(
            "a grid must be finite and within {LARGEST_COORDINATE:e}, and this starts at {origin:?}"
        )
    } else if (0..3).any(|axis| spacing[axis] <= MIN_RELATIVE_SPACING * reach[axis]) {
        format!("a spacing of {spacing:?} is lost in the rounding of coordinates near {reach:?}")
    } else {
        return Ok(Lattice::new(origin, spacing, shape.map(|len| len as u32)));
    }))
}

delegate!(Grid);

/// A value for each sample of a layout.
///
/// It is a field itself: trilinear between the samples, and beyond them the value at the nearest
/// point of their box plus the distance to that.
pub struct Grid {
    inner: StoredField,
    warnings: Vec<String>,
}

/// As [`lattice_of`], and checks that there is one value for each sample.
pub fn lattice_for(layout: GridLayout, values: &[f64]) -> Result<Lattice, Error> {
    let lattice = lattice_of(layout)?;
    let fits = samples_of(layout) == values.len() as u128;
    ensure!(fits, "a grid of shape {:?} cannot have {} values", layout.shape, values.len());
    Ok(lattice)
}

pub fn layout_of(&Lattice { origin, spacing, shape, .. }: &Lattice) -> GridLayout {
    GridLayout { origin, spacing, shape: shape.map(|len| len as usize) }
}

impl Grid {
    /// The last axis runs fastest through `values`.
    pub fn new(layout: GridLayout, values: Vec<f64>) -> Result<Self, Error> {
        let inner = StoredField::new(lattice_for(layout, &values)?, values);
        Ok(Self { inner, warnings: Vec::new() })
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
