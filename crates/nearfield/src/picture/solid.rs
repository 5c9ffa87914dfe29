//! A field as a shape: the solid that it encloses at a level, within a box.

use std::sync::Arc;

use nearfield_core::geometry::{Bounds, Vec3};
use nearfield_core::grid::{Block, Descent};
use nearfield_core::picture::View;
use nearfield_core::picture::trace::Target;
use rayon::prelude::*;

use super::shape::{Hit, Hits, ray};
use crate::field::{Level, Region, Resolution, Sampler, SurfaceOptions, check_region};
use crate::{Device, Error};

/// The cells along each side of the box by which the solid is framed.
const CELLS: u32 = 32;

#[derive(Clone)]
pub struct Solid {
    pub sampler: Sampler,
    level: Level,
    region: Region,
    /// The corners of the cells that may hold some of it.
    pub outline: Arc<[Vec3]>,
    /// Gives the values that colour it.
    tint: Option<Sampler>,
}

impl Solid {
    pub fn new(sampler: &Sampler, level: f64, region: Region) -> Result<Self, Error> {
        let (level, region) = (Level::of(sampler.field(), Some(level))?, check_region(region)?);
        let corner = |cell: [u32; 3]| {
            let size = Bounds::from(region).size().to_array();
            [0, 1, 2].map(|axis| {
                region.min[axis] + size[axis] * f64::from(cell[axis]) / f64::from(CELLS)
            })
        };
        let region_of = |block: Block| Region { min: corner(block.first), max: corner(block.end) };
        let (mut descent, mut blocks, mut has_surface) =
            (Descent::new([CELLS; 3]), Vec::new(), false);
        while !descent.is_done() {
            let step = || {
                descent.step(Some(sampler.field()), usize::MAX, region_of, |range| {
                    level.settles(range)
                })
            };
            let finding = sampler.threads().run(step)??;
            has_surface |= !finding.open.is_empty();
            blocks.extend(
                finding.open.iter().map(|&first| Block { first, end: first.map(|at| at + 1) }),
            );
            blocks.extend(
                finding
                    .settled
                    .iter()
                    .filter(|found| level.holds(found.1.low))
                    .map(|found| found.0),
            );
        }
        let corners = blocks.into_iter().flat_map(|Block { first, end }| {
            (0..8).map(move |n| {
                corner([0, 1, 2].map(|axis| [first, end][n >> axis & 1][axis])).into()
            })
        });
        let solid = Self {
            sampler: sampler.clone(),
            level,
            region,
            outline: corners.collect(),
            tint: None,
        };
        if has_surface { Ok(solid) } else { Err(solid.no_surface()) }
    }

    /// The error that gives the field's range within the box.
    pub fn no_surface(&self) -> Error {
        self.sampler.no_surface(self.level.value, self.region, [])
    }

    /// Has hits bring the values of a field, and returns some of those on the surface.
    pub fn tint_by(&mut self, values: &Sampler) -> Result<Vec<f64>, Error> {
        self.tint = Some(values.clone());
        let layout = Resolution::Longest(2 * CELLS as usize).over(self.region)?;
        match self.sampler.surface(layout, SurfaceOptions::default().level(self.level.value)) {
            Ok(mesh) => values.values(&mesh.vertices),
            Err(Error::NoSurface { .. }) => values.values(Vec3::as_rows(&self.outline)),
            Err(error) => Err(error),
        }
    }

    pub fn trace(&self, view: &View) -> Result<(Hits, Device), Error> {
        let Level { value: level, polarity } = self.level;
        let found =
            self.sampler.trace(Target { view: *view, region: self.region, level, polarity })?;
        let mut hits: Hits = self.sampler.threads().run(|| {
            let met = found.par_iter().map(|hit| {
                let normal = (hit.normal / hit.normal.max_abs()).unit_or_zero();
                let normal = if normal.is_usable() { normal } else { Vec3::ZERO };
                (!hit.depth.is_nan()).then_some(Hit {
                    depth: hit.depth,
                    normal,
                    index: 0,
                    weights: [0.0; 3],
                })
            });
            met.collect()
        })?;
        if let Some(tint) = &self.tint {
            let place = |(pixel, hit): (usize, &Option<Hit>)| {
                let (origin, step) = ray(view, pixel);
                hit.map(|hit| (origin + step * hit.depth).to_array())
            };
            let places: Vec<_> = hits.iter().enumerate().filter_map(place).collect();
            let values = hits.iter_mut().flatten().zip(tint.values(&places)?);
            values.for_each(|(hit, value)| hit.weights[0] = value);
        }
        Ok((hits, self.sampler.device()))
    }
}
