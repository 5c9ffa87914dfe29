//! Checks a tree's points and queries, and makes them 3-D points of its box.

use std::borrow::Cow;

use nearfield_core::cloud::torus::Torus;
use nearfield_core::geometry::LARGEST_COORDINATE;

use crate::base::{Error, Vec3, memory};

/// Where a tree's points lie.
#[derive(Clone, Copy)]
pub struct Space {
    pub dimensions: usize,
    pub torus: Torus,
}

impl Space {
    pub fn new(dimensions: usize, boxsize: Option<&[f64]>) -> Result<Self, Error> {
        if !(1..=3).contains(&dimensions) {
            return Err(Error::Argument(format!(
                "data has {dimensions} dimensions, but nearfield's KDTree takes 1, 2 or 3; use \
                 scipy.spatial.KDTree for more"
            )));
        }
        let mut lengths = [0.0; 3];
        if let Some(boxsize) = boxsize {
            let is_valid = |length| (0.0..=LARGEST_COORDINATE).contains(length);
            if boxsize.len() != dimensions || !boxsize.iter().all(is_valid) {
                return Err(Error::Argument(format!(
                    "boxsize must have a finite length for each axis, or 0 for an open one, not \
                     {boxsize:?}"
                )));
            }
            lengths[..dimensions].copy_from_slice(boxsize);
        }
        Ok(Self { dimensions, torus: Torus::new(lengths) })
    }

    /// The points of a tree, which must lie in its box.
    pub fn data<'a>(&self, data: &'a [f64]) -> Result<Cow<'a, [Vec3]>, Error> {
        let points = self.padded(data, "data")?;
        let is_outside = |point: &Vec3| !self.torus.contains(*point);
        match (self.torus != Torus::OPEN).then(|| points.iter().position(is_outside)).flatten() {
            Some(row) => Err(Error::Argument(format!(
                "data must lie in the periodic box, from 0 to less than boxsize, but point {row} is \
                 at {:?}",
                &points[row].to_array()[..self.dimensions]
            ))),
            None => Ok(points),
        }
    }

    /// Queries, which may lie outside the box.
    pub fn queries<'a>(&self, x: &'a [f64]) -> Result<Cow<'a, [Vec3]>, Error> {
        let points = self.padded(x, "'x'")?;
        if self.torus == Torus::OPEN || points.iter().all(|&point| self.torus.contains(point)) {
            return Ok(points);
        }
        self.wrapped(points.iter().copied()).map(Cow::Owned)
    }

    pub fn wrapped(&self, points: impl ExactSizeIterator<Item = Vec3>) -> Result<Vec<Vec3>, Error> {
        collect(points.map(|point| self.torus.wrap(point)))
    }

    fn padded<'a>(&self, coordinates: &'a [f64], name: &str) -> Result<Cow<'a, [Vec3]>, Error> {
        let is_usable = |value: &f64| value.abs() <= LARGEST_COORDINATE;
        // A pass with no early exit is several times faster.
        if !coordinates.iter().fold(true, |all, value| all & is_usable(value)) {
            let at = coordinates.iter().position(|value| !is_usable(value)).unwrap_or(0);
            return Err(Error::Argument(format!(
                "{name} must be finite and within {LARGEST_COORDINATE:e}, but point {} has {:?}",
                at / self.dimensions,
                coordinates[at]
            )));
        }
        Ok(match self.dimensions {
            1 => collect(coordinates.iter().map(|&x| Vec3::new(x, 0.0, 0.0)))?.into(),
            2 => collect(coordinates.as_chunks().0.iter().map(|&[x, y]| Vec3::new(x, y, 0.0)))?
                .into(),
            _ => bytemuck::cast_slice::<[f64; 3], Vec3>(coordinates.as_chunks().0).into(),
        })
    }
}

fn collect(points: impl ExactSizeIterator<Item = Vec3>) -> Result<Vec<Vec3>, Error> {
    let mut all = memory::rows(points.len(), 1)?;
    all.extend(points);
    Ok(all)
}
