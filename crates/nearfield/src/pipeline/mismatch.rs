//! Warns of two inputs that do not seem to share a coordinate system, a unit or a vertical.

use std::path::PathBuf;

use nearfield_core::geometry::{Bounds, Vec3};

use super::{Input, Pipeline, Scanners, misdeclared};
use crate::base::Error;
use crate::files::{Crs, Stretch};
use crate::index::Reference;

/// The ratios between common units of length.
pub const UNITS: [(f64, &str); 8] = [
    (1000.0, "millimetres and metres"),
    (304.8, "millimetres and feet"),
    (100.0, "centimetres and metres"),
    (1.0 / 0.0254, "inches and metres"),
    (25.4, "millimetres and inches"),
    (10.0, "millimetres and centimetres"),
    (1.0 / 0.3048, "feet and metres"),
    (2.54, "centimetres and inches"),
];
/// A smaller ratio of sizes is common between a scan and its reference, so it needs more evidence.
pub const SUSPECT_RATIO: f64 = 20.0;
/// A larger ratio is suspect even if it matches no pair of units, and so is a gap of so many sizes.
const HUGE_RATIO: f64 = 200.0;
/// Points lie on their reference if their distance is less than this share of the smaller size.
const ON_SURFACE: f64 = 0.02;
/// The points that show which way is up.
const PROBES: usize = 256;

/// Where the points of an input are.
pub struct Frame {
    /// The input's file, or else what messages call it.
    pub path: PathBuf,
    pub crs: Option<Crs>,
    pub declares_unit: bool,
    pub stretch: Stretch,
    /// In the unit of measuring.
    pub bounds: Bounds,
    pub scanners: Scanners,
}

impl Pipeline {
    /// Holds a cloud against its reference, once they are measured. `typical_distance` is that of
    /// the cloud's points: a small patch that lies on a large surface is no sign of another unit.
    pub(crate) fn check_match(
        &mut self,
        cloud: &Frame,
        reference: &Frame,
        typical_distance: f64,
    ) -> Result<(), Error> {
        self.check_systems(cloud, reference);
        let lies_on = lies_on(cloud.bounds, reference.bounds, typical_distance);
        let doubt = match self.units.override_units {
            None => misdeclared::check(cloud, reference, lies_on)?,
            Some(_) => None,
        };
        self.warn(doubt.or_else(|| of_units(cloud, reference).filter(|_| !lies_on)));
        Ok(())
    }

    /// Compares only the coordinate systems, for inputs that need not be of one size or place.
    pub(crate) fn check_systems(&mut self, cloud: &Frame, reference: &Frame) {
        let systems = cloud.crs.as_ref().zip(reference.crs.as_ref());
        self.warn(systems.filter(|(ours, theirs)| ours.differs_from(theirs)).map(
            |(ours, theirs)| {
                let (path, other) = (cloud.path.display(), reference.path.display());
                format!("{path} is in {ours}, but {other} is in {theirs}; nothing is reprojected")
            },
        ));
    }

    /// Says so if a cloud fits only once it is turned between z up and glTF's y up. It queries the
    /// index, so ask that for its device first.
    pub(crate) fn check_vertical(
        &mut self,
        [cloud, reference]: [&Input<'_>; 2],
        index: Reference<'_>,
        typical_distance: f64,
    ) -> Result<(), Error> {
        let is_gltf = |input: &Input<'_>| input.declaration.format == Some("glTF");
        let (gltf, side) = match (is_gltf(cloud), is_gltf(reference)) {
            (false, true) => (reference, 1.0),
            (true, false) => (cloud, -1.0),
            _ => return Ok(()),
        };
        let near = ON_SURFACE * size(index.bounds()?);
        if typical_distance < 0.1 * near {
            return Ok(());
        }
        let probes = self.source(cloud)?.first_points(PROBES)?;
        let turned: Vec<_> = probes.iter().map(|&[x, y, z]| [x, side * z, -side * y]).collect();
        let upper_quartile = |points: &[[f64; 3]]| -> Result<f64, Error> {
            let mut distances = index.distances(points.into(), None)?;
            distances.sort_by(f64::total_cmp);
            Ok(distances.get(3 * distances.len() / 4).copied().unwrap_or(f64::NAN))
        };
        let [as_stored, once_turned] = [upper_quartile(&probes)?, upper_quartile(&turned)?];
        if once_turned < near && as_stored > (0.1 * near).max(10.0 * once_turned) {
            self.warn([format!(
                "{} has y up, as glTF prescribes, and the inputs fit only when that is made z; turn \
                 {} by a transform with the rows 1 0 0 0, 0 0 {side} 0 and 0 {} 0 0",
                gltf.name().display(),
                cloud.name().display(),
                -side,
            )]);
        }
        Ok(())
    }
}

fn lies_on(cloud: Bounds, reference: Bounds, typical_distance: f64) -> bool {
    typical_distance < ON_SURFACE * size(cloud).min(size(reference))
}

pub(super) fn size(bounds: Bounds) -> f64 {
    bounds.size().length()
}

/// The greatest coordinate of two vectors, if it is positive.
fn excess(a: Vec3, b: Vec3) -> f64 {
    [a, b].into_iter().flat_map(Vec3::to_array).fold(0.0, f64::max)
}

/// How far the corners of one box lie outside another.
pub(super) fn overhang(inner: Bounds, outer: Bounds) -> f64 {
    excess(outer.min - inner.min, inner.max - outer.max)
}

/// How far two boxes are apart, along the axis where that is most.
pub(super) fn gap(a: Bounds, b: Bounds) -> f64 {
    excess(a.min - b.max, b.min - a.max)
}

/// Whether one shape could be the other at another size and in another pose, unlike a table and a part.
fn is_similar(a: Bounds, b: Bounds) -> bool {
    let thinness = |bounds: Bounds| {
        bounds.size().to_array().into_iter().fold(f64::INFINITY, f64::min) / size(bounds)
    };
    let [a, b] = [a, b].map(thinness);
    a.max(b) <= 2.5 * a.min(b)
}

/// Whether the smaller box lies in the larger, as a part on its table or in its room.
fn is_nested(small: Bounds, large: Bounds) -> bool {
    overhang(small, large) < 0.1 * size(small)
}

/// The scale that takes the cloud to the reference, and its units, if the boxes show it clearly.
fn matching_scale(
    cloud: Bounds,
    reference: Bounds,
    is_nested: bool,
) -> Option<(f64, &'static str)> {
    let scales =
        || UNITS.into_iter().flat_map(|(ratio, units)| [(ratio, units), (1.0 / ratio, units)]);
    let overhangs = |scale: f64| {
        let scaled = Bounds { min: cloud.min * scale, max: cloud.max * scale };
        [overhang(scaled, reference), overhang(reference, scaled)]
            .map(|by| by / size(scaled).max(size(reference)))
    };
    let misfit = |scale: f64| (scale * size(cloud) / size(reference)).ln().abs();
    let nearest = scales().min_by(|a, b| misfit(a.0).total_cmp(&misfit(b.0)))?;
    let ratio = nearest.0.max(1.0 / nearest.0);
    // Nesting explains any usual ratio, so there only a close match to an odd one is a sign.
    let slack = match is_nested && ratio < HUGE_RATIO {
        true if ratio == 10.0 => 0.0,
        true => 0.012,
        false => 0.2,
    };
    if misfit(nearest.0) < slack && overhangs(nearest.0).iter().all(|&by| by < slack.min(0.15)) {
        return Some(nearest);
    }
    // Away from the origin, only one scale lays a part onto the whole.
    let mut landing = scales().filter(|&(scale, _)| overhangs(scale).iter().any(|&by| by < 0.05));
    if let (Some(only), None) = (landing.next(), landing.next())
        && gap(cloud, reference) > size(cloud).min(size(reference))
    {
        return Some(only);
    }
    let is_telling = ratio > HUGE_RATIO || ratio > SUSPECT_RATIO && is_similar(cloud, reference);
    (is_telling && misfit(nearest.0) < slack.min(0.03)).then_some(nearest)
}

fn of_units(cloud: &Frame, reference: &Frame) -> Option<String> {
    let mut boxes = [cloud.bounds, reference.bounds];
    let [ours, theirs] = boxes.map(size);
    boxes.sort_by(|a, b| size(*a).total_cmp(&size(*b)));
    let [small, large] = boxes;
    let ratio = size(large) / size(small);
    let is_nested = is_nested(small, large);
    // A change of unit shrinks the distance from the origin as it does the size.
    let is_placed =
        is_nested && ratio > SUSPECT_RATIO && small.centre().length() > 0.1 * size(large);
    if !ratio.is_finite() || is_placed {
        return None;
    }
    let may_guess = !(cloud.declares_unit && reference.declares_unit);
    let (path, other) = (cloud.path.display(), reference.path.display());
    let sizes = format!("{path} is {ours:.3e} across and {other} {theirs:.3e}");
    let matching = matching_scale(cloud.bounds, reference.bounds, is_nested);
    if let Some((scale, units)) = matching.filter(|_| may_guess || ratio > HUGE_RATIO) {
        let scale = (scale * cloud.stretch.horizontal / reference.stretch.horizontal) as f32;
        Some(format!(
            "{sizes}, which with their places suggests {units}; a scale of {scale} would match them"
        ))
    } else if may_guess && ratio > HUGE_RATIO {
        Some(format!("{sizes}, which suggests different units"))
    } else {
        let gap = gap(small, large);
        (gap > HUGE_RATIO * size(large)).then(|| {
            format!("{sizes}, but they lie {gap:.3e} apart, which suggests different units or coordinate systems")
        })
    }
}
