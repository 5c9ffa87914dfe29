//! How far two shapes are from each other, both ways.

mod hausdorff;
mod job;
mod options;
mod page;
mod result;

use std::ops::ControlFlow;

use nearfield_core::geometry::{Bounds, Vec3};

pub use job::CompareJob;
pub use options::CompareOptions;
pub use result::{Comparison, Direction};

use crate::base::{Error, Progress, progress};
use crate::device::{in_chunks, main_device};
use crate::index::{Reference, area};
use crate::pipeline::{Input, Pipeline, outcome};
use crate::report::{ValueSample, Worst};
use crate::statistics::{Statistics, Tolerance};
use hausdorff::Farthest;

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
    let [a, b] = [a.called("A", "A"), b.called("B", "B")];
    pipeline.declare([&a, &b])?;
    let (a, frame_a) = pipeline.index(&a)?;
    let (b, frame_b) = pipeline.index(&b)?;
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
    pipeline.reconcile(&frame_a, &frame_b, a_to_b.statistics.rms());
    let device = main_device(a.device());
    let mut done =
        Comparison { a_to_b, b_to_a, threshold, device, warnings: Vec::new(), report: None };
    done.report = first.zip(second).map(|surveys| page::of(&done, options, [a, b], surveys.into()));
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
        sample,
    ))
}
