//! Finds a box for a field when none is named.

use super::grid::layout_of;
use super::{
    Block, Descriptor, Field, GridLayout, Level, Region, Resolution, Sampler, check_region,
};
use crate::base::{Bounds, Error, Vec3, ensure, progress};

/// The box of a field that has no extent.
const DEFAULT_REGION: Region = Region { min: [-2.0; 3], max: [2.0; 3] };
/// How far a solid is looked for, in units of that box or of the leaves' coordinates.
const SEARCH_RANGE: f64 = 1e7;
/// The cells along each side of a box that is searched for the solid.
const SEARCH_CELLS: u32 = 64;
/// The most boxes that are searched, each within the one before.
const MAX_ROUNDS: usize = 64;
/// A round that leaves every side longer than this share is the last.
const STALL_RATIO: f64 = 0.9;
/// The steps that place each face of the final box.
const BISECTION_STEPS: usize = 56;
const BOUNDS_PER_REPORT: usize = 32;

/// Whether a region is known to lie outside the solid.
type IsOutside<'a> = &'a mut dyn FnMut(Region) -> Result<bool, Error>;

/// The box around a field's surface at a level, with `padding` times its diagonal on every side.
///
/// An expression's is found from its bounds, if they show that its solid ends on all six sides.
/// Otherwise it is the field's extent, widened by a positive level, or else -2 to 2 each way. A
/// stored grid keeps its own box, and so does such an expression of grids alone.
pub fn region_around(field: &dyn Field, level: f64, padding: f64) -> Result<Region, Error> {
    let level = Level::of(field, Some(level))?;
    let padding = check_padding(padding)?;
    let offset = if field.rises_inwards() { 0.0 } else { level.value.max(0.0) };
    let is_expression = matches!(field.descriptor(), Descriptor::Expression(..));
    let proven = if is_expression { proven_region(field, level)? } else { None };
    let has_only_grids = !field.descriptor().any(&|leaf| !matches!(leaf, Descriptor::Stored(_)));
    let tight = match (proven, field.extent()) {
        (Some(proven), _) => proven,
        // A grid rises beyond its box, so padding would wrap `0.5 - g` in a false solid.
        (None, Some(own)) if has_only_grids => return check_region(own),
        (None, Some(extent)) => extent.padded(offset),
        (None, None) => return Ok(DEFAULT_REGION),
    };
    check_region(tight.padded(padding * Bounds::from(tight).size().length())).map_err(|_| {
        Error::Argument("the source has no size in some direction, so it needs a box".into())
    })
}

impl Sampler {
    /// As [`region_around`], which the progress callback can cancel.
    pub fn region_around(&self, level: f64, padding: f64) -> Result<Region, Error> {
        self.observed(|| region_around(self.field(), level, padding))
    }
}

/// The layout of the samples over a box. With no `resolution`, it is that of a stored grid (the
/// field or one of its leaves) that fills the box, or else `usual`.
pub fn layout_over(
    field: &dyn Field,
    region: Region,
    resolution: Option<Resolution>,
    usual: Resolution,
) -> Result<GridLayout, Error> {
    match (resolution, stored_layout(field, region)) {
        (None, Some(own)) => Ok(own),
        _ => resolution.unwrap_or(usual).over(region),
    }
}

fn stored_layout(field: &dyn Field, region: Region) -> Option<GridLayout> {
    match field.descriptor() {
        Descriptor::Stored(grid) if grid.lattice.region() == region => {
            Some(layout_of(&grid.lattice))
        }
        Descriptor::Expression(_, leaves) => {
            leaves.iter().find_map(|leaf| stored_layout(&**leaf, region))
        }
        _ => None,
    }
}

pub fn check_padding(padding: f64) -> Result<f64, Error> {
    ensure!((0.0..=100.0).contains(&padding), "padding must be from 0 to 100, not {padding}");
    Ok(padding)
}

/// A box that provably holds the solid: a huge one, shrunk by the field's interval bounds.
///
/// It is subdivided into cells, as interval arithmetic on a formula that names a coordinate twice
/// is tight enough only over a box that is small for its distance from the solid.
fn proven_region(field: &dyn Field, level: Level) -> Result<Option<Region>, Error> {
    let Region { min, max } = field.extent().unwrap_or(DEFAULT_REGION);
    let far = SEARCH_RANGE * Vec3::from(min).max_abs().max(Vec3::from(max).max_abs());
    let mut calls = 0;
    let is_outside = &mut |region: Region| {
        calls += 1;
        if calls % BOUNDS_PER_REPORT == 0 {
            progress::report()?;
        }
        let range = field.bound(region);
        Ok(range.is_some_and(|range| {
            !level.is_inside(*range.start()) && !level.is_inside(*range.end())
        }))
    };
    let mut region = Region { min: [-far; 3], max: [far; 3] };
    for _ in 0..MAX_ROUNDS {
        let before = Bounds::from(region).size().to_array();
        region = match around_unculled_cells(region, is_outside)? {
            Some(found) if !found.min.contains(&-far) && !found.max.contains(&far) => found,
            _ => return Ok(None),
        };
        let after = Bounds::from(region).size().to_array();
        if (0..3).all(|axis| after[axis] >= STALL_RATIO * before[axis]) {
            break;
        }
    }
    Ok(check_region(tightened(region, is_outside)?).ok())
}

/// The box around the cells of a region that the solid may reach, if there are any.
fn around_unculled_cells(
    region: Region,
    is_outside: IsOutside<'_>,
) -> Result<Option<Region>, Error> {
    let corner = |cell: [u32; 3]| {
        [0, 1, 2].map(|axis| {
            let share = f64::from(cell[axis]) / f64::from(SEARCH_CELLS);
            region.min[axis] * (1.0 - share) + region.max[axis] * share
        })
    };
    let region_of = |block: Block| Region { min: corner(block.first), max: corner(block.end) };
    let outwards = |block: &Block| -> u32 {
        (0..3).map(|axis| (block.first[axis] + block.end[axis]).abs_diff(SEARCH_CELLS).pow(2)).sum()
    };
    let mut stack = vec![Block { first: [0; 3], end: [SEARCH_CELLS; 3] }];
    let mut found = Block { first: [SEARCH_CELLS; 3], end: [0; 3] };
    while let Some(block) = stack.pop() {
        let first = [0, 1, 2].map(|axis| found.first[axis].min(block.first[axis]));
        let end = [0, 1, 2].map(|axis| found.end[axis].max(block.end[axis]));
        if found == (Block { first, end }) || is_outside(region_of(block))? {
            continue;
        }
        if block.is_cell() {
            found = Block { first, end };
            continue;
        }
        // The outer parts go first, so that most of the inner ones need no bounds.
        let start = stack.len();
        stack.extend(block.parts());
        stack[start..].sort_by_key(outwards);
    }
    Ok((found.end != [0; 3]).then(|| region_of(found)))
}

/// Moves each face inwards by bisection, as far as the slab that it passes is outside the solid.
fn tightened(region: Region, is_outside: IsOutside<'_>) -> Result<Region, Error> {
    let mut face = |axis: usize, from: f64, towards: f64| {
        let (mut outer, mut inner) = (from, towards);
        for _ in 0..BISECTION_STEPS {
            let middle = outer.midpoint(inner);
            let mut slab = region;
            (slab.min[axis], slab.max[axis]) = (middle.min(from), middle.max(from));
            *(if is_outside(slab)? { &mut outer } else { &mut inner }) = middle;
        }
        Ok::<_, Error>(outer)
    };
    let mut tight = region;
    for axis in 0..3 {
        tight.min[axis] = face(axis, region.min[axis], region.max[axis])?;
        tight.max[axis] = face(axis, region.max[axis], region.min[axis])?;
    }
    Ok(tight)
}
