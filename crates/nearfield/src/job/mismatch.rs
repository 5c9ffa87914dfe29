//! Warns of two inputs that do not seem to share a coordinate system or a unit.

use std::path::{Path, PathBuf};

use nearfield_core::geometry::{Bounds, Vec3};
use nearfield_io::Crs;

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
const SUSPECT_RATIO: f64 = 20.0;
/// A larger one is suspect even if it is none of the above.
const HUGE_RATIO: f64 = 200.0;

/// Where the points of a file are.
pub struct Frame {
    pub path: PathBuf,
    pub crs: Option<Crs>,
    pub bounds: Bounds,
}

pub fn of_systems(path: &Path, crs: Option<&Crs>, other: &Frame) -> Option<String> {
    let (ours, theirs) = crs.zip(other.crs.as_ref()).filter(|(a, b)| a.differs_from(b))?;
    let (path, other) = (path.display(), other.path.display());
    Some(format!("{path} is in {ours}, but {other} is in {theirs}; nothing is reprojected"))
}

/// `typical_distance` is that of the cloud's points from the reference: a small patch that lies on
/// a large surface is no sign of another unit.
pub fn of_units(
    path: &Path,
    cloud: Bounds,
    reference: &Frame,
    typical_distance: f64,
) -> Option<String> {
    let size = |bounds: Bounds| (bounds.max - bounds.min).length();
    let (ours, theirs) = (size(cloud), size(reference.bounds));
    let (small, large) =
        if ours < theirs { (cloud, reference.bounds) } else { (reference.bounds, cloud) };
    let ratio = size(large) / size(small);
    if !ratio.is_finite() || typical_distance < 0.02 * size(small) {
        return None;
    }
    let misfit = |unit: &&(f64, &str)| (ratio / unit.0).ln().abs();
    let unit = UNITS
        .iter()
        .min_by(|a, b| misfit(a).total_cmp(&misfit(b)))
        .filter(|unit| misfit(unit) < 0.2);
    let coincides = |factor: f64| {
        let is_near = |a: Vec3, b: Vec3| (a * factor - b).length() < 0.15 * size(large);
        is_near(small.min, large.min) && is_near(small.max, large.max)
    };
    let (units, advice) = match unit {
        Some(&(factor, units)) if factor > SUSPECT_RATIO || coincides(factor) => {
            let scale = if ours < theirs { factor } else { 1.0 / factor };
            (units, format!("; a scale of {} would match them", scale as f32))
        }
        _ if ratio > HUGE_RATIO => ("different units", String::new()),
        _ => return None,
    };
    let (path, other) = (path.display(), reference.path.display());
    Some(format!(
        "{path} is {ours:.3e} across and {other} {theirs:.3e}, which suggests {units}{advice}"
    ))
}
