//! Moves a cloud onto a mesh or another cloud.
//!
//! `search` proposes poses from the `votes` of `patches`. `stages` tries them with `icp`, whose
//! steps solve the `equations` that a device sums up, `freedom` says what the result leaves open,
//! and `verdict` how good it is.

mod eigen;
mod equations;
mod freedom;
mod icp;
pub mod job;
mod options;
mod result;
mod sample;
mod search;
mod stages;
mod verdict;

use std::ops::ControlFlow;

use nearfield_core::geometry::Vec3;

pub use freedom::FreeMotion;
pub use options::AlignOptions;
pub use result::Alignment;

use super::NAMES;
use crate::base::sample::Picks;
use crate::base::{Error, Points, Progress, Transform, bounds_of, progress};
use crate::index::Reference;
use crate::report::numbers::rounded;
use icp::{FEWEST_PAIRS, Scale};
use sample::Centred;
use stages::{Fitted, Stages};

/// The steps that an alignment takes with all its points, roughly.
const USUAL_STEPS: usize = 8;

/// Finds the rigid motion that lays `points` on `reference`, by robust point-to-plane ICP. Every
/// device gives the same bits. `progress` is called between steps, and can cancel.
///
/// Too few points, or points that find no counterpart, are an error.
pub fn align<'a>(
    points: impl Into<Points<'a>>,
    reference: impl Into<Reference<'a>>,
    options: &AlignOptions,
    progress: impl FnMut(Progress) -> ControlFlow<()>,
) -> Result<Alignment, Error> {
    progress::observe(progress, || {
        options.check()?;
        let (points, mut picks) = (points.into(), Picks::new(options.samples));
        picks.add((0..points.len()).map(|row| points.at(row)));
        let (reference, own) = (reference.into(), bounds_of(points));
        let mut done = align_picks(picks, reference, options)?;
        let typical = done.typical_distance([own, reference.bounds()?]);
        done.warnings.extend(reference.unit_warning(own, NAMES, typical)?);
        Ok(done)
    })
}

pub(crate) fn align_picks(
    picks: Picks,
    reference: Reference<'_>,
    options: &AlignOptions,
) -> Result<Alignment, Error> {
    let cloud = started(picks, options.transform.as_ref(), reference)?;
    let bounds = reference.bounds()?;
    let gap = [bounds.min - cloud.centre, cloud.centre - bounds.max].map(Vec3::to_array);
    let reach = || cloud.points.iter().map(|point| point.length()).fold(0.0, f64::max);
    let apart =
        |hint: &str| Error::Unfit(format!("the cloud and the reference do not overlap{hint}"));
    if options.transform.is_some()
        && gap.as_flattened().iter().any(|&gap| gap > 0.0 && gap > 2.0 * reach())
    {
        return Err(apart(" at the given start; with none, a start is searched for"));
    }
    // Most of a cloud that is much larger has no counterpart, and would drown the rest.
    let radius = 0.5 * bounds.size().length();
    let near = if radius < 1.5 * cloud.size { 0.5 * radius } else { f64::INFINITY };
    let scale = Scale {
        size: cloud.size,
        // The reference's own box may reach to a stray, so it counts only as far as the cloud's.
        blur: 16.0 * f64::EPSILON * (cloud.centre.max_abs() + 4.0 * cloud.size),
        max_distance: options.max_distance.unwrap_or(near),
    };
    let fitted = reference.with_pairing(USUAL_STEPS * cloud.points.len(), |pairing| {
        let stages =
            Stages { pairing, reference, cloud: &cloud, scale, most_steps: options.iterations };
        stages.run(options.transform.is_none())
    })?;
    let within = match scale.max_distance {
        f64::INFINITY => String::new(),
        limit => format!(" within {}", rounded(limit, 6)),
    };
    let fitted =
        fitted.ok_or_else(|| apart(&format!(": too few points find a counterpart{within}")))?;
    verdict::conclude(
        Fitted { extent: fitted.extent.min(radius), ..fitted },
        &cloud,
        reference,
        options,
    )
}

/// The points at their start, once it is sure that there are enough on both sides.
fn started(
    picks: Picks,
    start: Option<&Transform>,
    reference: Reference<'_>,
) -> Result<Centred, Error> {
    let mut points = picks.into_points();
    if let Some(start) = start {
        points.iter_mut().for_each(|point| *point = start.apply(point.to_array()).into());
        points.retain(|point| point.is_finite());
    }
    let theirs = if let Reference::Cloud(cloud) = reference { cloud.finite() } else { usize::MAX };
    for (what, count) in [("cloud", points.len()), ("reference", theirs)] {
        if count < FEWEST_PAIRS {
            return Err(Error::Unfit(format!(
                "aligning needs at least {FEWEST_PAIRS} finite points, and the {what} has {count}"
            )));
        }
    }
    let cloud = Centred::new(points);
    if cloud.size == 0.0 {
        return Err(Error::Unfit("the cloud's points all lie at one place".into()));
    }
    Ok(cloud)
}
