//! How far two shapes are from each other, both ways.

mod job;
mod page;

use std::ops::ControlFlow;

use nearfield_core::geometry::{Bounds, Vec3};

pub use job::CompareJob;

use crate::base::options::{check_count, check_not_negative, options};
use crate::base::{Error, Progress, memory, progress};
use crate::device::{Device, in_chunks, main_device};
use crate::files::Unit;
use crate::index::{Reference, area};
use crate::pipeline::{Input, Pipeline, outcome};
use crate::report::{HtmlReport, ValueSample, Worst};
use crate::statistics::{Statistics, Tolerance};
use crate::tasks::declared::results;
use crate::tasks::distance::faces::Farthest;

options! {
    /// The settings of [`compare`](compare).
    #[derive(Copy, PartialEq)]
    pub struct CompareOptions {
        /// The distance up to which a point counts for the F-score.
        /// If unset: 1% of B's diagonal.
        threshold: Option<f64> = None => { value_name: "T", label: "Threshold" },
        /// The points to spread over a mesh's area.
        samples: usize = 1_000_000 => { value_name: "N", label: "Samples of a mesh" },
        /// Whether to prepare an [`HtmlReport`](crate::report::HtmlReport). A job goes by its own
        /// `report` instead.
        report: bool = false,
    }
}

impl CompareOptions {
    /// Whether these settings make sense.
    #[doc(hidden)]
    pub fn check(&self) -> Result<(), Error> {
        check_count("samples", self.samples, 1..=1 << 32)?;
        check_not_negative("threshold", self.threshold)
    }
}

results! {
    /// The unsigned distances from one shape to the other.
    pub struct Direction {
        /// Of a cloud's points; or of a mesh's samples, and its farthest point. So their highest is
        /// the directed Hausdorff distance. Their tolerance ends at the threshold.
        pub statistics: Statistics,
        /// The point that is farthest, in the stored coordinates of its shape.
        pub farthest: [f64; 3],
        /// No point is farther than this. For a cloud it is the highest distance, and for a mesh
        /// within a millionth of that, unless the search has given up.
        pub bound: f64,
        /// The points that are withheld or not finite.
        pub skipped: u64,
    }
}

impl Direction {
    /// The share of the distances that are within the threshold.
    pub fn share(&self) -> f64 {
        self.statistics.within() as f64 / self.statistics.count() as f64
    }
}

results! {
    /// The outcome of [`compare`](compare).
    pub struct Comparison {
        /// From the first shape to the second.
        pub a_to_b: Direction,
        /// From the second shape to the first.
        pub b_to_a: Direction,
        /// The threshold of the shares.
        pub threshold: f64,
        /// The device that measured the most points.
        pub device: Device,
        /// The unit of the lengths, if an input declares one.
        pub unit: Option<Unit>,
        /// The farthest that a triangle lies from the curved face that it stands for, if an input has any.
        pub tessellation: Option<f64>,
        /// What the user should know.
        pub warnings: Vec<String>,
        /// The page, if it was asked for.
        pub report: Option<HtmlReport>,
    }
    methods: hausdorff, hausdorff_bound, chamfer, f_score, precision, recall
}

impl Comparison {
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
        let precision = self.precision();
        let recall = self.recall();
        if precision + recall > 0.0 { 2.0 * precision * recall / (precision + recall) } else { 0.0 }
    }
}

/// The default threshold, as a share of the diagonal of the second shape's box.
const DEFAULT_THRESHOLD: f64 = 0.01;
/// The points of that shape that show where its bulk is.
const BULK_SAMPLES: usize = 1 << 14;
/// The share of them at each end of an axis that may be outliers.
const OUTLIER_SHARE: f64 = 0.005;

outcome!(Comparison: warnings, report);

/// Measures two meshes or clouds against each other. A mesh is measured over its whole surface.
pub fn compare<'a>(
    a: impl Into<Reference<'a>>,
    b: impl Into<Reference<'a>>,
    options: &CompareOptions,
    progress: impl FnMut(Progress) -> ControlFlow<()>,
) -> Result<Comparison, Error> {
    let a = a.into();
    Pipeline::in_memory(a.options())
        .run(progress, |pipeline| run(pipeline, Input::index(a), Input::index(b), options))
}

/// The task.
pub fn run(
    pipeline: &mut Pipeline,
    a: Input<'_>,
    b: Input<'_>,
    options: &CompareOptions,
) -> Result<Comparison, Error> {
    options.check()?;
    let mut inputs = [a.called("A", "A"), b.called("B", "B")];
    pipeline.declare_measured(&mut inputs)?;
    if let Some(upper) = options.threshold {
        pipeline.tessellate_for(
            &mut inputs,
            Tolerance { lower: f64::NEG_INFINITY, upper },
            None,
        )?;
    }
    let (a, frame_a) = pipeline.index(&inputs[0])?;
    let (b, frame_b) = pipeline.index(&inputs[1])?;
    let a = a.reference().check("the first cloud")?;
    let b = b.reference().check("the second cloud")?;
    let threshold = match options.threshold {
        Some(threshold) => threshold,
        None => DEFAULT_THRESHOLD * b.bounds()?.size().length(),
    };
    progress::start_pass(0.5);
    let (a_to_b, first) = measure(a, b, threshold, options)?;
    progress::start_pass(1.0);
    let (b_to_a, second) = measure(b, a, threshold, options)?;
    let typical = a_to_b.statistics.rms();
    pipeline.check_match(&frame_a, &frame_b, typical)?;
    let device = main_device(a.device());
    pipeline.check_vertical(inputs.each_ref(), b, typical)?;
    let mut done = Comparison {
        a_to_b,
        b_to_a,
        threshold,
        device,
        unit: pipeline.unit(),
        tessellation: pipeline.tessellation(),
        warnings: Vec::new(),
        report: None,
    };
    done.report = first.zip(second).map(|surveys| page::of(&done, options, [a, b], surveys.into()));
    done.a_to_b.farthest = frame_a.stretch.undo(done.a_to_b.farthest);
    done.b_to_a.farthest = frame_b.stretch.undo(done.b_to_a.farthest);
    if options.threshold.is_none() {
        let bulk = Bounds::trimmed(&b.sample(BULK_SAMPLES)?, OUTLIER_SHARE).size().length();
        pipeline.warn((2.0 * DEFAULT_THRESHOLD * bulk < threshold).then(|| {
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
) -> Result<(Direction, Option<ValueSample>), Error> {
    let (mut points, len): (Box<dyn Iterator<Item = Vec3>>, _) = match from {
        Reference::Mesh(mesh) => {
            (Box::new(area::spread(mesh.surface(), options.samples)?), options.samples)
        }
        Reference::Cloud(cloud) => (Box::new(cloud.points()?.iter().copied()), cloud.len()),
    };
    let mut statistics =
        Statistics::with_tolerance(Tolerance { lower: f64::NEG_INFINITY, upper: threshold });
    let mut sample = options.report.then(|| ValueSample::new(Worst::Farthest));
    let mut take = |points: &[Vec3], distances: &[f64]| {
        sample.iter_mut().for_each(|sample| sample.add(Vec3::as_rows(points).into(), distances));
        statistics.add_for_job(distances, to.options())
    };
    let mut best = Farthest { point: Vec3::ZERO, distance: -1.0, bound: 0.0 };
    let mut skipped = 0;
    in_chunks(len, |rows| {
        let mut chunk: Vec<Vec3> = memory::rows(rows.len(), 1)?;
        chunk.extend(points.by_ref().take(rows.len()));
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
        best = best.over_faces(mesh.surface(), to)?;
        take(&[best.point], &[best.distance])?;
    }
    Ok((
        Direction { statistics, farthest: best.point.to_array(), bound: best.bound, skipped },
        sample,
    ))
}
