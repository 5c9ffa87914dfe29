//! Moves a cloud onto a mesh or another cloud.
//!
//! Tables are set aside first. `search` proposes coarse poses from the votes of point pairs, and
//! `contest` chooses among them and their `rivals`. `stages` refines the winner with `icp`, whose
//! steps pair points with the `target` and solve the normal `equations` that a device sums up.
//! `freedom` finds the motions that the result leaves open. `likeness` and `verdict` judge the fit.

mod contest;
mod eigen;
mod equations;
mod freedom;
mod icp;
mod job;
mod likeness;
mod rivals;
mod sample;
mod search;
mod stages;
mod target;
mod verdict;

use std::ops::ControlFlow;

use nearfield_core::geometry::{Bounds, Motion, Vec3};
use nearfield_core::mesh::surface::Need;

pub use freedom::FreeMotion;
pub use job::AlignJob;

use crate::base::options::{check_count, check_max_distance, options};
use crate::base::sample::Reservoir;
use crate::base::{Error, Points, Progress, memory};
use crate::device::Device;
use crate::files::{Crs, Transform, Unit};
use crate::index::{MeshIndex, Reference};
use crate::pipeline::mismatch::SUSPECT_RATIO;
use crate::pipeline::{Frame, Input, Pipeline, outcome};
use crate::scan::voxels::{centroids, scattered};
use crate::scan::{Hint, tables};
use crate::statistics::numbers::rounded;
use crate::tasks::declared::{Output, results};
use icp::{InitialCutoff, MIN_PAIRS, Scale};
use sample::Centred;
use stages::{Fitted, Stages};
use target::Target;

options! {
    /// The settings of [`align`](align).
    pub struct AlignOptions {
        /// Where to start. With none, a coarse search finds the start, and the cloud stays near
        /// where it lies if that fits as well as any other place.
        transform: Option<Transform> = None,
        /// Never count points that are farther than this from the reference.
        ///
        /// With none there is no limit, unless the reference is much smaller than the cloud: then
        /// it is a quarter of the reference's diagonal.
        max_distance: Option<f64> = None => { value_name: "D" },
        /// Fit at most so many points.
        ///
        /// They are chosen at random, with a fixed seed.
        samples: usize = 1_000_000 => { value_name: "N" },
        /// Take at most so many steps in a stage.
        iterations: usize = 100 => { value_name: "N" },
    }
}

impl AlignOptions {
    /// Whether these settings make sense.
    #[doc(hidden)]
    pub fn check(&self) -> Result<(), Error> {
        check_count("samples", self.samples, MIN_PAIRS as u64..=1 << 26)?;
        check_count("iterations", self.iterations, 1..=1_000_000)?;
        check_max_distance(self.max_distance)
    }
}

results! {
    /// The outcome of [`align`](align).
    pub struct Alignment {
        /// From the cloud to the reference as they are stored, the start included. So it converts
        /// between their units too.
        pub transform: Transform,
        /// The root of the mean square of the inliers' distances. On a cloud, they include the gaps
        /// between its points.
        pub rms: f64,
        /// Whether the steps came to rest, at a pose that fits.
        pub converged: bool,
        /// The points that were fitted. Those of a table are not, nor all those of a scanner's lines.
        pub count: u64,
        /// Those that lie within `inlier_distance` of the reference, and not beyond its free edges.
        pub inliers: u64,
        /// The limit of the noise that was found: seven times the inliers' median distance.
        pub inlier_distance: f64,
        /// The steps of the last stage.
        pub iterations: usize,
        /// The motions that the shape leaves open.
        pub free: Vec<FreeMotion> => Output::list,
        /// Whether the cloud shows a fair part of a mesh, and hardly anything against it.
        pub(crate) is_close: bool => Output::omitted,
        /// The device that did the steps.
        pub device: Device,
        /// The unit of the lengths here, if an input declares one.
        pub unit: Option<Unit>,
        /// The farthest that a triangle lies from the curved face that it stands for, if an input has any.
        pub tessellation: Option<f64>,
        /// What the user should know.
        pub warnings: Vec<String>,
    }
}

impl Alignment {
    /// For the check of units, from the boxes of both inputs: zero if the fit shows that the units
    /// agree. A good fit does, unless the cloud is so small that it would fit any flat face.
    pub(crate) fn typical_distance(&self, boxes: [Bounds; 2]) -> f64 {
        let [cloud, reference] = boxes.map(|bounds| bounds.size().length());
        let is_firm = self.free.is_empty() && 10 * self.inliers >= 9 * self.count;
        let is_telling = is_firm || SUSPECT_RATIO * cloud > reference;
        if self.converged && is_telling { 0.0 } else { f64::INFINITY }
    }
}

#[doc(hidden)]
impl From<FreeMotion> for Output {
    fn from(motion: FreeMotion) -> Self {
        Self::Record(vec![("kind", motion.kind().into()), ("axis", motion.axis().into())])
    }
}

/// Roughly the steps that an alignment takes with all its points, for the choice of a device.
const USUAL_STEPS: usize = 8;
/// The points in which tables are looked for, and those whose hints may decide between two poses.
const TABLE_POINTS: usize = 1 << 15;
const HINTED_POINTS: usize = 2048;
/// The most that the copies and the pairs of one sample take in a fit.
const SAMPLE_BYTES: usize = 160;
/// A cloud is thinned as its reference was, if that leaves so many points.
const MIN_THINNED: usize = 512;

outcome!(Alignment: warnings);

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
    let reference = reference.into();
    Pipeline::in_memory(reference.options()).run(progress, |pipeline| {
        run(pipeline, Input::points(points), Input::index(reference), options)
    })
}

/// The task.
pub fn run(
    pipeline: &mut Pipeline,
    cloud: Input<'_>,
    reference: Input<'_>,
    options: &AlignOptions,
) -> Result<Alignment, Error> {
    let inputs = declare(pipeline, cloud, reference, options)?;
    Ok(measure(pipeline, &inputs, options)?.0)
}

fn declare<'a>(
    pipeline: &mut Pipeline,
    cloud: Input<'a>,
    reference: Input<'a>,
    options: &AlignOptions,
) -> Result<[Input<'a>; 2], Error> {
    options.check()?;
    let mut inputs =
        [cloud.called("Cloud", "the cloud"), reference.called("Reference", "the reference")];
    pipeline.declare_moved(&mut inputs, 0, options.transform.as_ref())?;
    pipeline.protect("Start", options.transform.as_ref().and_then(Transform::source));
    Ok(inputs)
}

/// Also gives the reference's coordinate system, into which the result moves the cloud.
fn measure(
    pipeline: &mut Pipeline,
    [cloud, reference]: &[Input<'_>; 2],
    options: &AlignOptions,
) -> Result<(Alignment, Option<Crs>), Error> {
    // A start acts on stored coordinates, so with one the sample is converted after it.
    let stretch = cloud.stretch();
    let start = options.transform.as_ref().map(|start| stretch.after(start)).transpose()?;
    let mut source = match start {
        Some(_) => pipeline.source(&cloud.clone().unstretched())?,
        None => pipeline.source(cloud)?,
    };
    let (index, reference_frame) = pipeline.index(reference)?;
    let mut picks = Reservoir::new(options.samples);
    pipeline.drain_hinted(&mut source, |points, hint| {
        picks.add_with((0..points.len()).map(|row| points.at(row)), hint);
        Ok(())
    })?;
    let options = options.clone().transform(start);
    let mut done =
        fit(picks.into_pairs(), index.reference(), &options).map_err(|error| cloud.blame(error))?;
    let mut frame = source.frame();
    done.transform = reference.stretch().undone_after(&frame.stretch.before(&done.transform)?)?;
    done.unit = pipeline.unit();
    done.tessellation = pipeline.tessellation();
    if options.transform.is_some() {
        frame = Frame { stretch, bounds: stretch.apply_to_box(frame.bounds), ..frame };
    }
    let typical = done.typical_distance([frame.bounds, reference_frame.bounds]);
    pipeline.check_match(&frame, &reference_frame, typical)?;
    Ok((done, reference_frame.crs))
}

/// Aligns a sample whose points are finite.
pub(super) fn fit(
    mut sample: Vec<(Vec3, Hint)>,
    reference: Reference<'_>,
    options: &AlignOptions,
) -> Result<Alignment, Error> {
    let is_motion = |start: &&Transform| start.rows() != Transform::default().rows();
    if let Some(start) = options.transform.as_ref().filter(is_motion) {
        sample.iter_mut().for_each(|own| *own = moved(*own, start));
        sample.retain(|own| own.0.is_finite());
    }
    let theirs = if let Reference::Cloud(cloud) = reference { cloud.finite() } else { usize::MAX };
    for (what, count) in [("cloud", sample.len()), ("reference", theirs)] {
        if count < MIN_PAIRS {
            return Err(Error::Unfit(format!(
                "aligning needs at least {MIN_PAIRS} finite points, and the {what} has {count}"
            )));
        }
    }
    let target = Target::new(reference)?;
    memory::require_for(sample.len(), 2 * size_of::<(Vec3, Hint)>(), "samples");
    // Beside a solid there is nothing, but a cloud or a sheet may be a piece of the same floor.
    let some = || Vec::from_iter(scattered(&sample, TABLE_POINTS).into_iter().map(|own| own.0));
    let is_solid = is_solid(reference);
    let tables = match is_solid || options.transform.is_none() {
        true => tables::find(&some(), diameter(reference)?, reference.options())?,
        false => Vec::new(),
    };
    if tables.is_empty() {
        return fit_all(&sample, &target, options);
    }
    let is_off = |own: &(Vec3, Hint)| tables.iter().all(|table| !table.holds(own.0));
    let rest: Vec<_> = sample.iter().copied().filter(is_off).collect();
    let without = match fit_all(&rest, &target, options) {
        Err(Error::Unfit(_)) => None,
        outcome => Some(outcome?),
    };
    match without {
        Some(done) if done.converged && is_solid => Ok(done),
        // The plane may yet be a part of the reference.
        Some(done) if done.converged && done.free.is_empty() => {
            let start = done.transform.clone();
            let again = sample.iter().map(|&own| moved(own, &start)).collect::<Vec<_>>();
            let near = options.max_distance.or(Some(3.0 * done.inlier_distance));
            let all =
                fit_all(&again, &target, &options.clone().transform(start).max_distance(near))?;
            Ok(if all.converged && all.inliers > 2 * done.inliers { all } else { done })
        }
        _ => fit_all(&sample, &target, options),
    }
}

/// The small motion that fits at least one point to a mesh with all residuals up to `cutoff` counting.
pub(super) fn least_squares(
    points: &[Vec3],
    mesh: &MeshIndex,
    cutoff: f64,
) -> Result<Motion, Error> {
    let cloud = Centred::new(Reservoir::shuffled(points.iter().copied()));
    let scale = Scale {
        size: cloud.size,
        blur: 0.0,
        max_distance: cutoff,
        cutoffs: [cutoff; 2],
        spacing: 0.0,
    };
    let start = Motion::shifting(cloud.centre);
    let outcome =
        Target::new(mesh.into())?.with_pairing(USUAL_STEPS * points.len(), |pairing| {
            icp::run(
                &mut *pairing.fit(&cloud.points)?,
                start,
                InitialCutoff::Within(cutoff),
                scale,
                30,
            )
        })?;
    Ok(outcome.map_or(Motion::IDENTITY, |outcome| outcome.pose.after(&start.inverse())))
}

/// A point and its hint after a transform.
pub(super) fn moved((point, hint): (Vec3, Hint), transform: &Transform) -> (Vec3, Hint) {
    let is_known = hint != Hint::default();
    let hint =
        if is_known { Hint::towards(transform.apply_to_normal(hint.direction())) } else { hint };
    (transform.apply(point.to_array()).into(), hint)
}

fn is_solid(reference: Reference<'_>) -> bool {
    matches!(reference, Reference::Mesh(mesh) if mesh.prepared(Need::Pieces).pieces().sheets == 0)
}

/// No two points of the reference lie farther apart.
pub(super) fn diameter(reference: Reference<'_>) -> Result<f64, Error> {
    let bounds = reference.bounds()?;
    let Reference::Mesh(mesh) = reference else { return Ok(bounds.size().length()) };
    let corners = mesh.surface().triangles.iter().flat_map(|face| face.corners);
    Ok(2.0 * corners.map(|at| (at - bounds.centre()).length_sq()).fold(0.0, f64::max).sqrt())
}

/// For a sample at its starting pose.
fn fit_all(
    sample: &[(Vec3, Hint)],
    target: &Target<'_>,
    options: &AlignOptions,
) -> Result<Alignment, Error> {
    let reference = target.given();
    memory::require_for(sample.len(), SAMPLE_BYTES, "samples");
    let all: Vec<Vec3> = sample.iter().map(|own| own.0).collect();
    let thin = |cell| reference.options().pool().run(|| centroids(&all, cell));
    let thinned = target.cell.map(thin).transpose()?.filter(|points| points.len() >= MIN_THINNED);
    let points = Reservoir::shuffled(thinned.unwrap_or(all).into_iter());
    let cloud = Some(points).filter(|points| !points.is_empty()).map(Centred::new);
    let cloud = cloud.filter(|cloud| cloud.size > 0.0);
    let cloud = cloud.ok_or(Error::Unfit("the cloud's points all lie at one place".into()))?;
    let hinted =
        scattered(sample, HINTED_POINTS).into_iter().filter(|own| own.1 != Hint::default());
    let hinted: Vec<_> = hinted.map(|own| (own.0 - cloud.centre, own.1.direction())).collect();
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
        // The reference's own box may reach to an outlier, so it counts only as far as the cloud's.
        blur: 16.0 * f64::EPSILON * (cloud.centre.max_abs() + 4.0 * cloud.size),
        max_distance: options.max_distance.unwrap_or(near),
        cutoffs: [0.0, f64::INFINITY],
        spacing: target.cell.unwrap_or(0.0),
    };
    let fitted = target.with_pairing(USUAL_STEPS * cloud.points.len(), |pairing| {
        let stages = Stages {
            pairing,
            target,
            cloud: &cloud,
            hinted: &hinted,
            scale,
            max_steps: options.iterations,
            is_whole: options.max_distance.is_none() && is_solid(reference),
            surfels: Default::default(),
        };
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
        target.paired(),
        options,
    )
}
