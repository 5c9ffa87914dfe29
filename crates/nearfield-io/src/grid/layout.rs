//! Where the nodes of a grid lie, and what a file may say about that.

use crate::error::{Fault, Result};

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
    pub(super) fn checked(self) -> Result<Self> {
        let Self { origin, spacing, shape } = self;
        check_shape(shape)?;
        if !spacing.iter().all(|&step| step.is_finite() && step > 0.0) {
            return Err(Fault::content(format!(
                "the spacing must be finite and positive, and is {spacing:?}"
            )));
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

pub(super) fn check_shape(shape: [usize; 3]) -> Result<()> {
    match shape.contains(&0) {
        true => Err(Fault::content(format!("the shape {shape:?} has an empty axis"))),
        false => Ok(()),
    }
}

/// The number of nodes, or `u128::MAX` if it is beyond that.
pub(super) fn nodes(shape: [usize; 3]) -> u128 {
    shape.iter().fold(1, |product, &length| product.saturating_mul(length as u128))
}

/// An origin and a spacing as a file gives them, if it does.
#[derive(Default)]
pub(super) struct Placement {
    pub(super) origin: Option<Vec<f64>>,
    pub(super) spacing: Option<Vec<f64>>,
}

impl Placement {
    /// The checked layout, and a warning that `source` lacks something.
    pub(super) fn layout(
        &self,
        shape: [usize; 3],
        source: &str,
    ) -> Result<(GridLayout, Option<String>)> {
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
