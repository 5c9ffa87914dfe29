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
mod patches;
mod sample;
mod search;
mod stages;
mod verdict;
mod votes;

use std::ops::ControlFlow;

use nearfield_core::geometry::{Bounds, Vec3};

pub use freedom::FreeMotion;

use super::NAMES;
use crate::base::options::{check_count, check_max_distance, setters};
use crate::base::sample::Picks;
use crate::base::{Error, Points, Progress, Transform, bounds_of, progress};
use crate::device::Device;
use crate::index::Reference;
use crate::pipeline::mismatch::SUSPECT_RATIO;
use crate::report::numbers::rounded;
use icp::{FEWEST_PAIRS, Scale};
use sample::Centred;
use stages::{Fitted, Stages};

/// The steps that an alignment takes with all its points, roughly.
const USUAL_STEPS: usize = 8;

/// The settings of [`align`].
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct AlignOptions {
    /// Where to start. With none, a coarse search finds the start, and the cloud stays near where
    /// it lies if that fits as well as any other place.
    pub transform: Option<Transform>,
    /// Points that are farther than this from the reference never count. By default there is no
    /// limit, but a quarter of the diagonal of a reference that is much smaller than the cloud.
    pub max_distance: Option<f64>,
    /// The most points that are fitted, chosen at random but always alike: by default a million.
    pub samples: usize,
    /// The most steps of a stage: by default 100.
    pub iterations: usize,
}

impl Default for AlignOptions {
    fn default() -> Self {
        Self { transform: None, max_distance: None, samples: 1_000_000, iterations: 100 }
    }
}

impl AlignOptions {
    setters! {
        transform: impl Into<Option<Transform>>,
        max_distance: impl Into<Option<f64>>,
        samples: usize,
        iterations: usize,
    }

    /// Whether these settings make sense.
    #[doc(hidden)]
    pub fn check(&self) -> Result<(), Error> {
        check_count("samples", self.samples, FEWEST_PAIRS as u64..=1 << 26)?;
        check_count("iterations", self.iterations, 1..=1_000_000)?;
        check_max_distance(self.max_distance)
    }
}

/// The outcome of [`align`].
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Alignment {
    /// From the cloud to the reference, the start included.
    pub transform: Transform,
    /// The root of the mean square of the inliers' distances. On a cloud, they include the gaps
    /// between its points.
    pub rms: f64,
    /// Whether the steps came to rest, at a pose that fits.
    pub converged: bool,
    /// The points that were fitted.
    pub count: u64,
    /// Those that lie within `inlier_distance` of the reference, and not beyond its free edges.
    pub inliers: u64,
    /// The limit of the noise that was found: seven times the inliers' median distance.
    pub inlier_distance: f64,
    /// The steps of the last stage.
    pub iterations: usize,
    /// The motions that the shape leaves open.
    pub free: Vec<FreeMotion>,
    /// The device that did the steps.
    pub device: Device,
    /// What the user should know.
    pub warnings: Vec<String>,
}

impl Alignment {
    /// For the check of units, from the boxes of both inputs. A good fit shows that they agree,
    /// wherever the cloud was, unless it is so small that any flat face would take a part of it.
    pub(crate) fn typical_distance(&self, boxes: [Bounds; 2]) -> f64 {
        let [own, theirs] = boxes.map(|bounds| bounds.size().length());
        let is_firm = self.free.is_empty() && 10 * self.inliers >= 9 * self.count;
        let is_telling = is_firm || SUSPECT_RATIO * own > theirs;
        if self.converged && is_telling { 0.0 } else { f64::INFINITY }
    }
}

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
