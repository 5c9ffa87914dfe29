//! Stratified sampling of a mesh's area.

use nearfield_core::geometry::Triangle;
use nearfield_core::mesh::surface::Surface;

use crate::base::random::Rng;
use crate::base::{Error, Vec3};

/// The fractional parts of its multiples form a low-discrepancy sequence.
const GOLDEN_RATIO_FRACTION: f64 = 0.618_033_988_749_894_9;

/// One point in each of `count` equal parts of the area, face after face.
pub fn spread(surface: &Surface, count: usize) -> Result<impl Iterator<Item = Vec3>, Error> {
    let faces = surface.triangles.iter().map(|face| (face, ()));
    Ok(spread_over(faces, count)?.map(|sample| sample.0))
}

/// As [`spread`], over some faces. Each point comes with the label of its face.
pub fn spread_over<'a, T: Copy>(
    faces: impl Iterator<Item = (&'a Triangle, T)> + Clone,
    count: usize,
) -> Result<impl Iterator<Item = (Vec3, T)>, Error> {
    let areas = faces.map(|(face, label)| (face, face.area(), label));
    let mut faces = areas.filter(|face| face.1 > 0.0);
    let total: f64 = faces.clone().map(|face| face.1).sum();
    let mut face = faces.next().ok_or(Error::Unfit("the mesh has no area".into()))?;
    let mut before = 0.0;
    Ok((0..count).map(move |sample| {
        let place = (sample as f64 + Rng::new(0, sample).uniform()) / count as f64 * total;
        while place > before + face.1
            && let Some(next) = faces.next()
        {
            before += face.1;
            face = next;
        }
        let [a, b, c] = face.0.corners;
        let share = ((place - before) / face.1).clamp(0.0, 1.0);
        let across = (sample as f64 * GOLDEN_RATIO_FRACTION).fract();
        (a + ((b - a) + (c - b) * across) * share.sqrt(), face.2)
    }))
}
