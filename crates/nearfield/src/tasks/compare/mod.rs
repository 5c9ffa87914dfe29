//! How far two shapes are from each other, both ways.

mod hausdorff;
pub mod job;
mod page;

use std::ops::ControlFlow;

use nearfield_core::geometry::{Bounds, Vec3};

use crate::base::options::{check_count, check_not_negative, setters};
use crate::base::{Error, Progress, progress};
use crate::device::{Device, in_chunks, main_device};
use crate::index::{Reference, area};
use crate::report::{HtmlReport, Survey, Worst};
use crate::statistics::{Statistics, Tolerance};
use hausdorff::Farthest;

/// The default threshold, as a share of the diagonal of the second shape's box.
const USUAL_THRESHOLD: f64 = 0.01;
/// The points that show the bulk of that shape, and the share at each end that may be strays.
const POLLED: usize = 1 << 14;
const STRAYS: f64 = 0.005;

/// The settings of [`compare`].
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct CompareOptions {
    /// The distance up to which a point counts for the F-score: by default 1% of the diagonal of
    /// the box around `b`.
    pub threshold: Option<f64>,
    /// The points that are spread over a mesh's area: by default a million.
    pub samples: usize,
    /// Whether to prepare an [`HtmlReport`]. A job goes by its own `report` instead.
    pub report: bool,
}

impl Default for CompareOptions {
    fn default() -> Self {
        Self { threshold: None, samples: 1_000_000, report: false }
    }
}

impl CompareOptions {
    setters! { threshold: impl Into<Option<f64>>, samples: usize, report: bool, }

    /// Whether these settings make sense.
    #[doc(hidden)]
    pub fn check(&self) -> Result<(), Error> {
        check_count("samples", self.samples, 1..=1 << 40)?;
        check_not_negative("threshold", self.threshold)
    }
}

/// The unsigned distances from one shape to the other.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Direction {
    /// Of a cloud's points; or of a mesh's samples, and its farthest point. So their highest is the
    /// directed Hausdorff distance. Their tolerance ends at the threshold.
    pub statistics: Statistics,
    /// The point that is farthest.
    pub farthest: [f64; 3],
    /// No point is farther than this. For a cloud it is the highest distance, and for a mesh
    /// within 0.01% of that, unless wide parts are all about as far.
    pub bound: f64,
    /// The points that are not finite.
    pub skipped: u64,
}

impl Direction {
    /// The share of the distances that are within the threshold.
    pub fn share(&self) -> f64 {
        self.statistics.within() as f64 / self.statistics.count() as f64
    }
}

/// The outcome of [`compare`].
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Comparison {
    /// From the first shape to the second.
    pub a_to_b: Direction,
    /// From the second shape to the first.
    pub b_to_a: Direction,
    /// The threshold of the shares.
    pub threshold: f64,
    /// The device that measured the most points.
    pub device: Device,
    /// What the user should know.
    pub warnings: Vec<String>,
    /// The page, if it was asked for.
    pub report: Option<HtmlReport>,
}

impl Comparison {
    /// Adds warnings, to the page too.
    pub(crate) fn warn(&mut self, warnings: impl IntoIterator<Item = String>) {
        self.warnings.extend(warnings);
        self.report.iter_mut().for_each(|report| report.warnings.clone_from(&self.warnings));
    }

    /// The highest distance of a point of either shape from the other.
    pub fn hausdorff(&self) -> f64 {
        self.a_to_b.statistics.max().max(self.b_to_a.statistics.max())
    }

    /// What the true Hausdorff distance cannot exceed.
    pub fn hausdorff_bound(&self) -> f64 {
        self.a_to_b.bound.max(self.b_to_a.bound)
    }

    /// The mean of the two mean distances, which are not squared.
    pub fn chamfer(&self) -> f64 {
        0.5 * (self.a_to_b.statistics.mean() + self.b_to_a.statistics.mean())
    }

    /// The share of the first shape that is within the threshold of the second.
    pub fn precision(&self) -> f64 {
        self.a_to_b.share()
    }

    /// The share of the second shape that is within the threshold of the first.
    pub fn recall(&self) -> f64 {
        self.b_to_a.share()
    }

    /// The harmonic mean of precision and recall; zero if both are.
    pub fn f_score(&self) -> f64 {
        let (precision, recall) = (self.precision(), self.recall());
        if precision + recall > 0.0 { 2.0 * precision * recall / (precision + recall) } else { 0.0 }
    }
}

/// Measures two meshes or clouds against each other. A mesh is measured over its whole surface.
pub fn compare<'a>(
    a: impl Into<Reference<'a>>,
    b: impl Into<Reference<'a>>,
    options: &CompareOptions,
    progress: impl FnMut(Progress) -> ControlFlow<()>,
) -> Result<Comparison, Error> {
    progress::observe(progress, || {
        options.check()?;
        let (a, b) = (a.into(), b.into());
        let mut done = both_ways(a, b, options)?;
        done.warn(b.unit_warning(a.bounds()?, ["A", "B"], done.a_to_b.statistics.rms())?);
        Ok(done)
    })
}

pub(crate) fn both_ways(
    a: Reference<'_>,
    b: Reference<'_>,
    options: &CompareOptions,
) -> Result<Comparison, Error> {
    let (a, b) = (a.check("the first cloud")?, b.check("the second cloud")?);
    let threshold = match options.threshold {
        Some(threshold) => threshold,
        None => USUAL_THRESHOLD * b.bounds()?.size().length(),
    };
    progress::start_pass(0.5);
    let (a_to_b, first) = measure(a, b, threshold, options)?;
    progress::start_pass(1.0);
    let (b_to_a, second) = measure(b, a, threshold, options)?;
    let device = main_device(a.device());
    let mut done =
        Comparison { a_to_b, b_to_a, threshold, device, warnings: Vec::new(), report: None };
    done.report = first.zip(second).map(|surveys| page::of(&done, options, [a, b], surveys.into()));
    if options.threshold.is_none() {
        let bulk = Bounds::trimmed(&b.sample(POLLED)?, STRAYS).size().length();
        done.warn((2.0 * USUAL_THRESHOLD * bulk < threshold).then(|| {
            format!(
                "a few far points of B widen its box, and so the threshold of the F-score to \
             {threshold:.2e}; give a threshold"
            )
        }));
    }
    Ok(done)
}

fn measure(
    from: Reference<'_>,
    to: Reference<'_>,
    threshold: f64,
    options: &CompareOptions,
) -> Result<(Direction, Option<Survey>), Error> {
    let (mut points, len): (Box<dyn Iterator<Item = Vec3>>, _) = match from {
        Reference::Mesh(mesh) => {
            (Box::new(area::spread(mesh.surface(), options.samples)?), options.samples)
        }
        Reference::Cloud(cloud) => (Box::new(cloud.points()?.iter().copied()), cloud.len()),
    };
    let mut statistics =
        Statistics::with_tolerance(Tolerance { lower: f64::NEG_INFINITY, upper: threshold });
    let mut survey = options.report.then(|| Survey::new(Worst::Farthest));
    let mut take = |points: &[Vec3], distances: &[f64]| {
        survey.iter_mut().for_each(|survey| survey.add(Vec3::as_rows(points).into(), distances));
        statistics.add_for_job(distances, to.options())
    };
    let (mut best, mut skipped) = (Farthest { point: Vec3::ZERO, distance: -1.0, bound: 0.0 }, 0);
    in_chunks(len, |rows| {
        let chunk: Vec<Vec3> = points.by_ref().take(rows.len()).collect();
        let distances = to.distances(Vec3::as_rows(&chunk).into(), None)?;
        for (&point, &distance) in chunk.iter().zip(&distances) {
            skipped += u64::from(distance.is_nan());
            if distance > best.distance {
                best = Farthest { point, distance, bound: distance };
            }
        }
        take(&chunk, &distances).map(|()| to.device())
    })?;
    if let Reference::Mesh(mesh) = from {
        best = hausdorff::farthest(mesh.surface(), to, best)?;
        take(&[best.point], &[best.distance])?;
    }
    Ok((
        Direction { statistics, farthest: best.point.to_array(), bound: best.bound, skipped },
        survey,
    ))
}
