//! Distances to a reference, judged against a tolerance.

mod accumulator;
mod fields;
mod job;
mod options;
mod page;
mod result;

use std::ops::ControlFlow;
use std::path::Path;

use nearfield_core::geometry::Bounds;

pub use fields::ExtraField;
pub use job::DistanceJob;
pub use options::DeviationOptions;
pub use result::{Deviation, DistanceReport};

use crate::base::{Error, Points, Progress, memory};
use crate::device::{Device, main_device};
use crate::index::{Reference, Sign};
use crate::pipeline::{Input, Pipeline, outcome};
use accumulator::Accumulator;

outcome!(Deviation: summary.warnings, report);

/// Measures `points` against `reference`, and sums the distances up.
pub fn distance<'a>(
    points: impl Into<Points<'a>>,
    reference: impl Into<Reference<'a>>,
    options: &DeviationOptions,
    progress: impl FnMut(Progress) -> ControlFlow<()>,
) -> Result<Deviation, Error> {
    let reference = reference.into();
    Pipeline::in_memory(reference.options()).run(progress, |pipeline| {
        run(pipeline, Input::points(points), Input::index(reference), options, None, &[])
    })
}

/// The task. An `output` takes the points of a file with their distances and the `extras`.
pub fn run(
    pipeline: &mut Pipeline,
    cloud: Input<'_>,
    reference: Input<'_>,
    options: &DeviationOptions,
    output: Option<&Path>,
    extras: &[ExtraField],
) -> Result<Deviation, Error> {
    options.check()?;
    let [cloud, reference] = named(cloud, reference);
    let mut source = pipeline.source(&cloud)?;
    let is_mesh = reference.is_mesh()?;
    check_kind(&reference, is_mesh, options, extras)?;
    pipeline.declare([&cloud, &reference])?;
    let file =
        pipeline.output(output, &source, &fields::attributes(is_mesh, options.sign, extras))?;

    let mut distance = memory::rows(source.known_len().unwrap_or(0), 1)?;
    let mut accumulator = Accumulator::new(*options);
    let keeps_rows = pipeline.keeps_rows();
    let wants_details = output.is_some() && !extras.is_empty();
    let (index, frame) = pipeline.stream(&mut source, file, |stream| {
        let (index, frame) = stream.pipeline.index(&reference)?;
        let target = index.reference().check("the reference")?;
        stream.each(|points| {
            let (distances, details) = accumulator.measure(target, points, wants_details)?;
            if keeps_rows {
                distance.extend_from_slice(&distances);
            }
            let columns = output.map(|_| fields::columns(extras, points, distances, &details));
            Ok((columns.unwrap_or_default(), target.device()))
        })?;
        Ok((index, frame))
    })?;

    pipeline.reconcile(&source.frame(), &frame, accumulator.statistics.rms());
    let target = index.reference();
    if let Reference::Mesh(mesh) = target {
        pipeline.warn(mesh.warnings(options.sign).into_iter().map(|text| reference.about(text)));
    }
    let mut done = accumulator.finish(Some(target), main_device(target.device()));
    done.summary.other_classes = source.other_classes;
    Ok(Deviation { distance, ..done })
}

/// As [`run`] for a file whose `distances` to a cloud are known, since that cloud is spread over a
/// cluster. Of the `reference` only the origin counts, and its points lie between two `corners`.
pub fn run_measured(
    pipeline: &mut Pipeline,
    cloud: Input<'_>,
    reference: Input<'_>,
    corners: [[f64; 3]; 2],
    mut distances: &[f64],
    options: &DeviationOptions,
    output: &Path,
) -> Result<Deviation, Error> {
    let [cloud, reference] = named(cloud, reference);
    let mut source = pipeline.source(&cloud)?;
    pipeline.declare([&cloud, &reference])?;
    let file =
        pipeline.output(Some(output), &source, &fields::attributes(false, Sign::None, &[]))?;
    let changed = || cloud.refuse("it could not be read twice with the same points".into());
    let mut accumulator = Accumulator::new(*options);
    let index_options = pipeline.index_options();
    pipeline.stream(&mut source, file, |stream| {
        stream.each(|points| {
            let own = distances.split_off(..points.len()).ok_or_else(changed)?;
            accumulator.add(points, own, index_options)?;
            Ok((fields::columns(&[], points, own.to_vec(), &Default::default()), Device::Cpu))
        })
    })?;
    if !distances.is_empty() {
        return Err(changed());
    }
    let [min, max] = corners.map(Into::into);
    let frame = reference.frame(Bounds { min, max });
    pipeline.reconcile(&source.frame(), &frame, accumulator.statistics.rms());
    Ok(accumulator.finish(None, Device::Cpu))
}

fn named<'a>(cloud: Input<'a>, reference: Input<'a>) -> [Input<'a>; 2] {
    [cloud.called("Cloud", "the cloud"), reference.called("Reference", "the reference")]
}

/// Refuses a setting for the other kind of reference: the input is then not what the user thinks.
fn check_kind(
    reference: &Input<'_>,
    is_mesh: bool,
    options: &DeviationOptions,
    extras: &[ExtraField],
) -> Result<(), Error> {
    let cause = match options.misfit(is_mesh) {
        Some(cause) => cause,
        None if is_mesh && extras.contains(&ExtraField::Index) => {
            "it has the field `face`, not `index`".into()
        }
        None if !is_mesh && extras.contains(&ExtraField::Face) => {
            "it has the field `index`, not `face`".into()
        }
        None => return Ok(()),
    };
    let kind = if is_mesh { "is a mesh" } else { "has no face, so it is a cloud" };
    Err(reference.refuse(format!("the reference {kind}, and {cause}")))
}
