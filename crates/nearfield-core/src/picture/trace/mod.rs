//! Ray marching of the solid where a field is below a level, within a box. picture.cu repeats it.
//!
//! All rays sample the field at the same depths, about [`STEP_PIXELS`] apart. The field's bounds
//! over cells of the view, a tile of pixels by a slab of depths, say where none of them has to.
//! Skipping changes no pixel.
//!
//! A [`Ray`] asks for one value at a time, until a value is inside. Where two samples predict a
//! crossing before the next, it probes there, which finds shells thinner than a step. It then
//! refines the crossing, and takes the normal by finite differences of four values, or of four
//! closer ones if the field bends between them, as in a thin shell. A field that jumps there has no
//! gradient, so the crossing is bisected instead, on this ray and on two beside it.

mod ray;

use bytemuck::{Pod, Zeroable};
use rayon::prelude::*;

pub use ray::{
    ASIDE, BEND, BISECTIONS, CLOSE_ASIDE, JUMP_REACH, OVERSHOOT, PROBES, REFINEMENTS, Ray,
};

use super::View;
use crate::backend::DeviceError;
use crate::field::grid::{Block, Descent, indices};
use crate::field::{Field, Interval, Region};
use crate::geometry::{Bounds, Vec3};

/// The pixels along a side of a tile.
pub const TILE: u32 = 8;
/// The depths of a slab.
pub const SLAB: u32 = 4;
/// The width of a step, unless the box's diagonal would then take too few or too many.
const STEP_PIXELS: f64 = 2.0;
const MIN_STEPS: f64 = 128.0;
const MAX_STEPS: f64 = 4096.0;

/// What a ray meets: NaN and zero if nothing.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct Hit {
    /// See [`View`].
    pub depth: f64,
    /// Points out of the solid, and has any length. Zero or NaN where the field has no slope.
    pub normal: Vec3,
}

impl Hit {
    /// Nothing.
    pub const NONE: Self = Self { depth: f64::NAN, normal: Vec3::ZERO };
}

/// What is traced. The layout is that of `Target` in picture.cu.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
#[allow(missing_docs)]
pub struct Target {
    pub view: View,
    pub region: Region,
    pub level: f64,
    /// 1, or -1 if the solid lies above the level.
    pub polarity: f64,
}

/// The plan of a trace: the depths of the samples, and which of them each tile skips.
pub struct Course {
    /// What is traced.
    pub target: Target,
    /// The depths of the samples, in whole slabs. They span the box.
    pub depths: Vec<f64>,
    /// For each tile, row by row, [`Course::tile_words`] with a bit for each slab that is sampled.
    pub live: Vec<u64>,
}

impl Course {
    /// Bounds a field over the view on the current thread pool. With none, nothing is skipped.
    pub fn new(target: Target, field: Option<&dyn Field>) -> Result<Self, DeviceError> {
        let mut course = Self { target, depths: depths(&target), live: Vec::new() };
        let [across, down] = course.tiles();
        let words = course.tile_words();
        let mut live = vec![0u64; across as usize * down as usize * words];
        let is_inside = |value: f64| (value - target.level) * target.polarity < 0.0;
        let settles =
            |range: Interval| range.is_known() && is_inside(range.low) == is_inside(range.high);
        let mut descent = Descent::new([down, across, course.depths.len() as u32 / SLAB]);
        while !descent.is_done() {
            let finding = descent.step(field, 1 << 15, |block| course.region_of(block), settles)?;
            let solid = finding.settled.into_iter().filter(|(_, range)| is_inside(range.low));
            let solid = solid.flat_map(|(block, _)| indices(block.first, block.end));
            solid.chain(finding.open).for_each(|[row, column, slab]| {
                let tile = row as usize * across as usize + column as usize;
                live[tile * words + slab as usize / 64] |= 1 << (slab % 64);
            });
        }
        course.live = live;
        Ok(course)
    }

    /// The numbers of tiles across and down.
    pub fn tiles(&self) -> [u32; 2] {
        [self.target.view.width.div_ceil(TILE), self.target.view.height.div_ceil(TILE)]
    }

    /// The words of one tile in `live`.
    pub fn tile_words(&self) -> usize {
        self.depths.len().div_ceil(64 * SLAB as usize)
    }

    /// The box around a block of cells, held within the traced one. It reaches one depth before its
    /// first and two beyond its last, so the samples on both sides of any surface are taken.
    fn region_of(&self, Block { first, end }: Block) -> Region {
        let last = (end[2] * SLAB + 1).min(self.depths.len() as u32 - 1);
        let depths = [(first[2] * SLAB).saturating_sub(1), last].map(|at| self.depths[at as usize]);
        let pixel = |axis: usize, high| f64::from([first[axis] * TILE, end[axis] * TILE - 1][high]);
        let corners = Bounds::around((0..8).map(|n: usize| {
            let (origin, step) = self.target.view.ray(pixel(1, n & 1), pixel(0, n >> 1 & 1));
            origin + step * depths[n >> 2]
        }));
        let rounding = 16.0
            * f64::EPSILON
            * (self.target.view.eye.max_abs() + corners.max.max_abs() + depths[1]);
        let Region { min, max } = Region::from(corners).padded(rounding);
        let clamped = |corner: [f64; 3]| self.target.clamped(corner.into()).to_array();
        Region { min: clamped(min), max: clamped(max) }
    }

    /// Marches every ray on the current thread pool.
    pub fn follow(&self, field: &dyn Field) -> Vec<Hit> {
        let (width, tile) = (self.target.view.width as usize, TILE as usize);
        let mut hits = vec![Hit::NONE; self.target.view.pixels()];
        hits.par_chunks_mut(width * tile).enumerate().with_max_len(1).for_each(|(down, strip)| {
            let tiles = (0..self.tiles()[0]).into_par_iter().with_max_len(4);
            let met = tiles
                .flat_map_iter(|across| self.follow_tile(field, across * TILE, down as u32 * TILE));
            for (column, row, hit) in met.collect::<Vec<_>>() {
                strip[row as usize % tile * width + column as usize] = hit;
            }
        });
        hits
    }

    /// The columns, rows and hits of a tile's rays, which go in step.
    fn follow_tile(&self, field: &dyn Field, left: u32, top: u32) -> Vec<(u32, u32, Hit)> {
        let View { width, height, .. } = self.target.view;
        let pixels = indices([0, top, left], [1, height.min(top + TILE), width.min(left + TILE)]);
        let mut rays: Vec<_> =
            pixels.filter_map(|[_, row, column]| Ray::start(self, column, row)).collect();
        let (mut met, mut points, mut values) = (Vec::new(), Vec::new(), Vec::new());
        while !rays.is_empty() {
            points.clear();
            points.extend(rays.iter().map(|ray| ray.point(&self.target).to_array()));
            values.resize(points.len(), 0.0);
            field.evaluate(&points, &mut values);
            let mut values = values.iter();
            rays.retain_mut(|ray| {
                let ended = values.next().and_then(|&value| ray.advance(self, value));
                met.extend(ended.map(|hit| (ray.column, ray.row, hit)));
                ended.is_none()
            });
        }
        met
    }
}

impl Target {
    /// The nearest point of the box.
    #[inline(always)]
    fn clamped(&self, point: Vec3) -> Vec3 {
        let (Region { min, max }, point) = (self.region, point.to_array());
        [0, 1, 2].map(|axis| point[axis].max(min[axis]).min(max[axis])).into()
    }
}

fn depths(Target { view, region, .. }: &Target) -> Vec<f64> {
    let size = Bounds::from(*region).size();
    let forward = view.forward;
    let middle = (Vec3::from(region.center()) - view.eye).dot(forward);
    let half = 0.5 * Vec3::from(forward.to_array().map(f64::abs)).dot(size);
    let mut depths = vec![(middle - half).max(0.0)];
    // The second test ends the list for a box so small and far that a step is lost in rounding.
    while let Some(&last) = depths.last()
        && ((last <= middle + half && depths.len() < 2 * MAX_STEPS as usize)
            || depths.len() % SLAB as usize != 0)
    {
        let step = (STEP_PIXELS * view.pixel_at(last)).max(size.length() / MAX_STEPS);
        depths.push(last + step.min(size.length() / MIN_STEPS));
    }
    depths
}
