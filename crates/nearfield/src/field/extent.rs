//! Finds a box for a field when none is named.

use nearfield_core::field::Recipe;
use nearfield_core::geometry::{Bounds, Vec3};
use nearfield_core::grid::Block;

use super::{Field, Level, Region, check_region};
use crate::Error;

/// For a field that tells nothing of where it lies.
const UNKNOWN: Region = Region { min: [-2.0; 3], max: [2.0; 3] };
/// How far a solid is looked for, in units of that box or of the leaves' coordinates.
const REACH: f64 = 1e7;
/// The cells along each side of a box that is searched for the solid.
const CELLS: u32 = 64;
/// The most boxes that are searched, each within the one before.
const ROUNDS: usize = 64;
/// A round that leaves every side longer than this share is the last.
const STALLED: f64 = 0.9;
const HALVINGS: usize = 56;

/// The box around a field's surface at a level, with `padding` times its diagonal on every side.
///
/// An expression's is found from its bounds, if they show that its solid ends on all six sides.
/// Otherwise it is the field's extent, widened by a positive level, or else -2 to 2 each way. A
/// stored grid keeps its own box.
pub fn region_around(field: &dyn Field, level: f64, padding: f64) -> Result<Region, Error> {
    let (level, padding) = (Level::of(field, Some(level))?, check_padding(padding)?);
    let offset = if field.rises_inwards() { 0.0 } else { level.value.max(0.0) };
    let proven = matches!(field.recipe(), Recipe::Expression(..)).then(|| proven(field, level));
    let tight = match (proven.flatten(), field.extent()) {
        (_, Some(own)) if matches!(field.recipe(), Recipe::Stored(_)) => return check_region(own),
        (Some(proven), _) => proven,
        (None, Some(extent)) => extent.padded(offset),
        (None, None) => return Ok(UNKNOWN),
    };
    check_region(tight.padded(padding * Bounds::from(tight).size().length())).map_err(|_| {
        Error::Argument("the source has no size in some direction, so it needs a box".into())
    })
}

pub fn check_padding(padding: f64) -> Result<f64, Error> {
    if !(0.0..=100.0).contains(&padding) {
        return Err(Error::Argument(format!("padding must be from 0 to 100, not {padding}")));
    }
    Ok(padding)
}

/// Shrinks a vast box for as long as the field's bounds show that what is cut off is outside.
///
/// It goes by cells, as the bounds of a formula that names a coordinate twice are of use only over
/// a box that is small for its distance from the solid.
fn proven(field: &dyn Field, level: Level) -> Option<Region> {
    let Region { min, max } = field.extent().unwrap_or(UNKNOWN);
    let far = REACH * Vec3::from(min).max_abs().max(Vec3::from(max).max_abs());
    let is_clear = |region: Region| {
        let range = field.bound(region);
        range.is_some_and(|range| !level.holds(*range.start()) && !level.holds(*range.end()))
    };
    let mut region = Region { min: [-far; 3], max: [far; 3] };
    for _ in 0..ROUNDS {
        let before = Bounds::from(region).size().to_array();
        region = around_doubtful_cells(region, is_clear)?;
        if region.min.contains(&-far) || region.max.contains(&far) {
            return None;
        }
        let after = Bounds::from(region).size().to_array();
        if (0..3).all(|axis| after[axis] >= STALLED * before[axis]) {
            break;
        }
    }
    check_region(tightened(region, is_clear)).ok()
}

/// The box around the cells of a region that are not clear, if there are any.
fn around_doubtful_cells(region: Region, is_clear: impl Fn(Region) -> bool) -> Option<Region> {
    let corner = |cell: [u32; 3]| {
        [0, 1, 2].map(|axis| {
            let share = f64::from(cell[axis]) / f64::from(CELLS);
            region.min[axis] * (1.0 - share) + region.max[axis] * share
        })
    };
    let region_of = |block: Block| Region { min: corner(block.first), max: corner(block.end) };
    let outwards = |block: &Block| -> u32 {
        (0..3).map(|axis| (block.first[axis] + block.end[axis]).abs_diff(CELLS).pow(2)).sum()
    };
    let mut waiting = vec![Block { first: [0; 3], end: [CELLS; 3] }];
    let mut found = Block { first: [CELLS; 3], end: [0; 3] };
    while let Some(block) = waiting.pop() {
        let first = [0, 1, 2].map(|axis| found.first[axis].min(block.first[axis]));
        let end = [0, 1, 2].map(|axis| found.end[axis].max(block.end[axis]));
        if found == (Block { first, end }) || is_clear(region_of(block)) {
            continue;
        }
        if block.is_cell() {
            found = Block { first, end };
            continue;
        }
        // The outer parts go first, so that most of the inner ones need no bounds.
        let start = waiting.len();
        waiting.extend(block.parts());
        waiting[start..].sort_by_key(outwards);
    }
    (found.end != [0; 3]).then(|| region_of(found))
}

/// Moves each face inwards for as long as the slab that it passes is clear.
fn tightened(region: Region, is_clear: impl Fn(Region) -> bool) -> Region {
    let face = |axis: usize, from: f64, towards: f64| {
        let (mut clear, mut unclear) = (from, towards);
        for _ in 0..HALVINGS {
            let (middle, mut slab) = (clear.midpoint(unclear), region);
            (slab.min[axis], slab.max[axis]) = (middle.min(from), middle.max(from));
            *(if is_clear(slab) { &mut clear } else { &mut unclear }) = middle;
        }
        clear
    };
    let corner = |from: [f64; 3], to: [f64; 3]| [0, 1, 2].map(|i| face(i, from[i], to[i]));
    Region { min: corner(region.min, region.max), max: corner(region.max, region.min) }
}
