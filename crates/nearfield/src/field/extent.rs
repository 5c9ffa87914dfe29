//! Finds a box for a field when none is named.

use nearfield_core::field::Recipe;
use nearfield_core::geometry::{Bounds, Vec3};

use super::{Field, Level, Region, check_region};
use crate::Error;

/// For a field that tells nothing of where it lies.
const UNKNOWN: Region = Region { min: [-2.0; 3], max: [2.0; 3] };
/// How far a solid is looked for, in units of that box or of the leaves' coordinates.
const REACH: f64 = 1e7;
const HALVINGS: usize = 80;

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

/// Moves each face of a vast box inwards for as long as all beyond it is outside.
fn proven(field: &dyn Field, level: Level) -> Option<Region> {
    let Region { min, max } = field.extent().unwrap_or(UNKNOWN);
    let far = REACH * Vec3::from(min).max_abs().max(Vec3::from(max).max_abs());
    let face = |axis: usize, side: f64| {
        let is_clear = |at: f64| {
            let mut beyond = Region { min: [-far; 3], max: [far; 3] };
            (beyond.min[axis], beyond.max[axis]) = (at.min(side * far), at.max(side * far));
            field
                .bound(beyond)
                .is_some_and(|range| !level.holds(*range.start()) && !level.holds(*range.end()))
        };
        let (mut clear, mut unclear) = (0.5 * side * far, -side * far);
        is_clear(clear).then(|| {
            for _ in 0..HALVINGS {
                let middle = clear.midpoint(unclear);
                *(if is_clear(middle) { &mut clear } else { &mut unclear }) = middle;
            }
            clear
        })
    };
    let corner = |side| Some([face(0, side)?, face(1, side)?, face(2, side)?]);
    check_region(Region { min: corner(-1.0)?, max: corner(1.0)? }).ok()
}
