//! Warns of two inputs that do not seem to share a coordinate system or a unit.

use std::path::{Path, PathBuf};

use nearfield_core::geometry::{Bounds, Vec3};
use nearfield_io::Crs;

use super::Pipeline;

/// The ratios between common units of length.
const UNITS: [(f64, &str); 8] = [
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

/// Where the points of an input are.
pub struct Frame {
    /// The input's file, or else what messages call it.
    pub path: PathBuf,
    pub crs: Option<Crs>,
    pub bounds: Bounds,
}

impl Pipeline {
    /// Holds a cloud against its reference. `typical_distance` is as for [`of_units`].
    pub(crate) fn reconcile(&mut self, cloud: &Frame, reference: &Frame, typical_distance: f64) {
        self.reconcile_systems(cloud, reference);
        self.warn(of_degrees(cloud));
        self.warn(of_units(&cloud.path, cloud.bounds, reference, typical_distance));
    }

    /// Compares only the coordinate systems, for inputs that need not be of one size or place.
    pub(crate) fn reconcile_systems(&mut self, cloud: &Frame, reference: &Frame) {
        let systems = cloud.crs.as_ref().zip(reference.crs.as_ref());
        self.warn(systems.filter(|(ours, theirs)| ours.differs_from(theirs)).map(
            |(ours, theirs)| {
                let (path, other) = (cloud.path.display(), reference.path.display());
                format!("{path} is in {ours}, but {other} is in {theirs}; nothing is reprojected")
            },
        ));
    }
}

fn of_degrees(cloud: &Frame) -> Option<String> {
    let crs = cloud.crs.as_ref().filter(|crs| crs.is_geographic())?;
    let path = cloud.path.display();
    Some(format!("{path} is in {crs}, so distances mix degrees with heights; project it first"))
}

fn size(bounds: Bounds) -> f64 {
    bounds.size().length()
}

/// The greatest coordinate of two vectors, if it is positive.
fn excess(a: Vec3, b: Vec3) -> f64 {
    [a, b].into_iter().flat_map(Vec3::to_array).fold(0.0, f64::max)
}

/// How far the corners of one box lie outside another.
fn overhang(inner: Bounds, outer: Bounds) -> f64 {
    excess(outer.min - inner.min, inner.max - outer.max)
}

/// The scale that takes the cloud to the reference, and its units, if the boxes show it clearly.
fn matching_scale(cloud: Bounds, reference: Bounds, gap: f64) -> Option<(f64, &'static str)> {
    let scales =
        || UNITS.into_iter().flat_map(|(ratio, units)| [(ratio, units), (1.0 / ratio, units)]);
    let overhangs = |scale: f64| {
        let scaled = Bounds { min: cloud.min * scale, max: cloud.max * scale };
        [overhang(scaled, reference), overhang(reference, scaled)]
            .map(|by| by / size(scaled).max(size(reference)))
    };
    let misfit = |scale: f64| (scale * size(cloud) / size(reference)).ln().abs();
    let nearest = scales().min_by(|a, b| misfit(a.0).total_cmp(&misfit(b.0)))?;
    if misfit(nearest.0) < 0.2 && overhangs(nearest.0).iter().all(|&by| by < 0.15) {
        return Some(nearest);
    }
    // Away from the origin, only one scale lays a part onto the whole.
    let mut landing = scales().filter(|&(scale, _)| overhangs(scale).iter().any(|&by| by < 0.05));
    if let (Some(only), None) = (landing.next(), landing.next())
        && gap > size(cloud).min(size(reference))
    {
        return Some(only);
    }
    (nearest.0.max(1.0 / nearest.0) > SUSPECT_RATIO && misfit(nearest.0) < 0.03).then_some(nearest)
}

/// `typical_distance` is that of the cloud's points from the reference: a small patch that lies on
/// a large surface is no sign of another unit.
pub fn of_units(
    path: &Path,
    cloud: Bounds,
    reference: &Frame,
    typical_distance: f64,
) -> Option<String> {
    let (ours, theirs) = (size(cloud), size(reference.bounds));
    let (small, large) = (ours.min(theirs), ours.max(theirs));
    if !(large / small).is_finite() || typical_distance < 0.02 * small {
        return None;
    }
    let Bounds { min, max } = reference.bounds;
    let gap = excess(min - cloud.max, cloud.min - max);
    let (path, other) = (path.display(), reference.path.display());
    let sizes = format!("{path} is {ours:.3e} across and {other} {theirs:.3e}");
    if let Some((scale, units)) = matching_scale(cloud, reference.bounds, gap) {
        let scale = scale as f32;
        Some(format!(
            "{sizes}, which with their places suggests {units}; a scale of {scale} would match them"
        ))
    } else if large > HUGE_RATIO * small {
        Some(format!("{sizes}, which suggests different units"))
    } else {
        (gap > HUGE_RATIO * large).then(|| {
            format!("{sizes}, but they lie {gap:.3e} apart, which suggests different units or coordinate systems")
        })
    }
}
