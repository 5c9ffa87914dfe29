//! The sizes of M3C2's balls and cylinders, chosen from the clouds where the user has not.

use nearfield_core::geometry::Vec3;

use super::ChangeOptions;
use crate::base::{Error, median};
use crate::index::{CloudIndex, Reference};
use crate::statistics::numbers::rounded;

/// The points whose neighbours show the spacing of a cloud.
const SPACING_SAMPLES: usize = 1000;
/// The points that a cylinder should hold, as Lague, Brodu and Leroux advise.
const IN_CYLINDER: usize = 25;
/// A normal's radius over that of such a cylinder.
const NORMAL_RADII: f64 = 2.0;
/// A cylinder's reach over its radius.
const REACH_RADII: f64 = 10.0;

/// The normals' radii, the cylinders' radius, and their reach.
pub fn choose(
    [before, after]: [&CloudIndex; 2],
    options: &ChangeOptions,
) -> Result<(Vec<f64>, f64, f64), Error> {
    let usual_radius = |cloud: &CloudIndex| {
        let sample = Reference::Cloud(cloud).sample(SPACING_SAMPLES)?;
        let k = IN_CYLINDER.min(cloud.finite());
        let distances = cloud.nearest(Vec3::as_rows(&sample), k, None)?.distance;
        median(distances.chunks(k).map(|row| row[k - 1]).filter(|&last| last > 0.0)).ok_or_else(
            || Error::Unfit("an epoch has too few distinct points to choose the radii from".into()),
        )
    };
    let normal_radius = match options.normal_radius.is_empty() {
        true => vec![rounded(NORMAL_RADII * usual_radius(before)?, 2)],
        false => options.normal_radius.clone(),
    };
    let radius = match options.cylinder_radius {
        Some(radius) => radius,
        None => rounded(usual_radius(before)?.max(usual_radius(after)?), 2),
    };
    let reach = match options.max_distance {
        Some(reach) => reach,
        None => {
            let sample = Reference::Cloud(before).sample(SPACING_SAMPLES)?;
            let gaps = Reference::Cloud(after).distances(Vec3::as_rows(&sample).into(), None)?;
            rounded((REACH_RADII * radius).max(2.0 * median(gaps.into_iter()).unwrap_or(0.0)), 2)
        }
    };
    Ok((normal_radius, radius, reach))
}
