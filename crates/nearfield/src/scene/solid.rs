//! A field as a shape: the solid that it encloses at a level, within a box.

use std::sync::Arc;

use nearfield_core::field::grid::{Block, Finding, OctreeTraversal};
use nearfield_core::picture::View;
use nearfield_core::picture::trace::Target;
use nearfield_core::runtime::memory::large_zeroed;

use super::shape::{Hit, Traced, ray};
use crate::base::{Bounds, Error, Vec3, progress};
use crate::field::{Level, Region, Resolution, Sampler, SurfaceOptions, check_region, corners_of};

/// The cells along each side of the box by which the solid is framed.
const CELLS: u32 = 32;
/// The maximum blocks that are bounded between two checks for cancellation.
const CELLS_A_STEP: usize = 1024;

#[derive(Clone)]
pub struct Solid {
    pub sampler: Sampler,
    level: Level,
    region: Region,
    /// The corners of boxes that hold it.
    pub outline: Arc<[Vec3]>,
    /// Gives the values that colour it.
    tint: Option<Sampler>,
}

impl Solid {
    pub fn new(sampler: &Sampler, level: f64, region: Region) -> Result<Self, Error> {
        let level = Level::of(sampler.field(), Some(level))?;
        let region = check_region(region)?;
        let mut solid =
            Self { sampler: sampler.clone(), level, region, outline: [].into(), tint: None };
        let Finding { settled, open } = solid.classify_cells()?;
        if open.is_empty() {
            return Err(solid.no_surface());
        }
        // A field with no bounds is framed by its samples.
        let vertices = if settled.is_empty() { solid.coarse_vertices()? } else { Vec::new() };
        let boxes: Vec<_> = if vertices.is_empty() {
            let inside = settled.into_iter().filter(|found| level.is_inside(found.1.low));
            let cells = open.into_iter().map(|first| Block { first, end: first.map(|at| at + 1) });
            inside.map(|found| found.0).chain(cells).map(|block| solid.region_of(block)).collect()
        } else {
            let cell = Bounds::from(region).size().max_abs() / f64::from(CELLS);
            vertices.into_iter().map(|at| Region { min: at, max: at }.padded(0.5 * cell)).collect()
        };
        solid.outline = boxes.into_iter().flat_map(corners_of).map(Vec3::from).collect();
        Ok(solid)
    }

    fn region_of(&self, Block { first, end }: Block) -> Region {
        let min = self.region.min;
        let size = Bounds::from(self.region).size().to_array();
        let corner = |cell: [u32; 3]| {
            [0, 1, 2].map(|i| min[i] + size[i] * f64::from(cell[i]) / f64::from(CELLS))
        };
        Region { min: corner(first), max: corner(end) }
    }

    /// Sorts the cells by the field's interval bounds: inside, outside, or open to the surface.
    fn classify_cells(&self) -> Result<Finding, Error> {
        let (mut descent, mut all) = (OctreeTraversal::new([CELLS; 3]), Finding::default());
        let region = |block| self.region_of(block);
        let settles = |range| self.level.can_cull(range);
        while !descent.is_done() {
            progress::report()?;
            let step = || descent.step(Some(self.sampler.field()), CELLS_A_STEP, region, settles);
            let Finding { settled, open } = self.sampler.threads().run(step)??;
            all.settled.extend(settled);
            all.open.extend(open);
        }
        Ok(all)
    }

    /// The vertices of the surface on a coarse grid, or none if that grid misses it.
    fn coarse_vertices(&self) -> Result<Vec<[f64; 3]>, Error> {
        let layout = Resolution::Longest(2 * CELLS as usize).over(self.region)?;
        let options = SurfaceOptions::default().level(self.level.value);
        match self.sampler.surface(layout, options) {
            Err(Error::NoSurface { .. }) => Ok(Vec::new()),
            mesh => Ok(mesh?.vertices),
        }
    }

    /// The error that gives the field's range within the box.
    pub fn no_surface(&self) -> Error {
        self.sampler.no_surface(self.level.value, self.region, [])
    }

    /// Colours later hits by a field, and returns a sample of its values on the surface.
    pub fn tint_by(&mut self, values: &Sampler) -> Result<Vec<f64>, Error> {
        self.tint = Some(values.clone());
        let vertices = self.coarse_vertices()?;
        values.values(if vertices.is_empty() { Vec3::as_rows(&self.outline) } else { &vertices })
    }

    pub fn trace(&self, view: &View) -> Traced<'static> {
        let Level { value: level, polarity } = self.level;
        let found =
            self.sampler.trace(Target { view: *view, region: self.region, level, polarity })?;
        let mut tints = Vec::new();
        if let Some(tint) = &self.tint {
            let met = || (0..found.len()).filter(|&pixel| !found[pixel].depth.is_nan());
            let place = |pixel: usize| {
                let (origin, step) = ray(view, pixel);
                (origin + step * found[pixel].depth).to_array()
            };
            let values = tint.values(&met().map(place).collect::<Vec<_>>())?;
            tints = large_zeroed(found.len());
            met().zip(values).for_each(|(pixel, value)| tints[pixel] = value);
        }
        let hit = move |pixel: usize| {
            let hit = Some(found[pixel]).filter(|hit| !hit.depth.is_nan())?;
            let normal = (hit.normal / hit.normal.max_abs()).unit_or_zero();
            let normal = if normal.is_finite() { normal } else { Vec3::ZERO };
            let weights = [tints.get(pixel).copied().unwrap_or_default(), 0.0, 0.0];
            Some(Hit { depth: hit.depth, normal, index: 0, weights })
        };
        Ok((Box::new(hit), self.sampler.device()))
    }
}
