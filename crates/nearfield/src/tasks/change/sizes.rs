//! The sizes of M3C2's balls and cylinders, chosen from the clouds where the user has not.

use nearfield_core::geometry::Vec3;

use super::{ChangeOptions, heaps};
use crate::base::{Error, median};
use crate::index::{CloudIndex, Reference};
use crate::statistics::numbers::rounded;

/// The points whose neighbours show the spacing of a cloud.
const SPACING_SAMPLES: usize = 1000;
/// Duplicates are taken out if they are more than one point in this many.
const DUPLICATE_RATIO: usize = 10;
/// The points that a cylinder should hold, as Lague, Brodu and Leroux advise.
const IN_CYLINDER: usize = 25;
/// A normal's radius over that of such a cylinder.
const NORMAL_RADII: f64 = 2.0;
/// A cylinder's reach over its radius.
const REACH_RADII: f64 = 10.0;

pub struct Sizes {
    pub normal_radius: Vec<f64>,
    pub cylinder_radius: f64,
    pub reach: f64,
    /// Points of each epoch, among which a heap counts once. Empty if all the sizes were given.
    pub samples: [Vec<Vec3>; 2],
}

/// A sample of a cloud's distinct points, and the median radius that holds `count` of those.
pub fn spacing(cloud: &CloudIndex, count: usize) -> Result<(Vec<Vec3>, Option<f64>), Error> {
    let measure = |cloud: &CloudIndex| {
        let sample = Reference::Cloud(cloud).sample(SPACING_SAMPLES)?;
        let k = count.min(cloud.finite());
        let distances = cloud.nearest(Vec3::as_rows(&sample), k, None)?.distance;
        let duplicates = distances.chunks(k).filter(|row| row.get(1) == Some(&0.0)).count();
        let radius = median(distances.chunks(k).map(|row| row[k - 1]).filter(|&last| last > 0.0));
        Ok::<_, Error>((DUPLICATE_RATIO * duplicates > sample.len(), (sample, radius)))
    };
    let (has_duplicates, found) = measure(cloud)?;
    if !has_duplicates {
        return Ok(found);
    }
    let distinct = heaps::distinct(cloud.points()?);
    Ok(measure(&CloudIndex::with_options(Vec3::as_rows(&distinct), cloud.options())?)?.1)
}

pub fn choose(epochs: [&CloudIndex; 2], options: &ChangeOptions) -> Result<Sizes, Error> {
    let mut normal_radius = options.normal_radius.clone();
    if let (false, Some(cylinder_radius), Some(reach)) =
        (normal_radius.is_empty(), options.cylinder_radius, options.max_distance)
    {
        return Ok(Sizes { normal_radius, cylinder_radius, reach, samples: Default::default() });
    }
    let (before, after) = (spacing(epochs[0], IN_CYLINDER)?, spacing(epochs[1], IN_CYLINDER)?);
    let usual = |radius: Option<f64>| {
        let cause = "an epoch has too few distinct points to choose the radii from";
        radius.ok_or_else(|| Error::Unfit(cause.into()))
    };
    if normal_radius.is_empty() {
        normal_radius.push(rounded(NORMAL_RADII * usual(before.1)?, 2));
    }
    let cylinder_radius = match options.cylinder_radius {
        Some(radius) => radius,
        None => rounded(usual(before.1)?.max(usual(after.1)?), 2),
    };
    let reach = options.max_distance.unwrap_or_else(|| rounded(REACH_RADII * cylinder_radius, 2));
    Ok(Sizes { normal_radius, cylinder_radius, reach, samples: [before.0, after.0] })
}
