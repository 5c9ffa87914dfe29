//! Drops the points of a cloud that are unwanted.

mod chain;
mod job;
mod options;
mod outliers;
mod result;
mod spacing;

use std::ops::ControlFlow;

pub use job::FilterJob;
pub use options::{FilterOptions, Outliers};
pub use result::{Fate, FilterReport, Filtered};

use crate::base::{Error, Points, Progress};
use crate::index::Reference;
use crate::pipeline::{Frame, Input, Pipeline, outcome};
use chain::Filter;

outcome!(Filtered: summary.warnings);

/// Decides which points to keep. Too few for the statistical test are an error.
pub fn filter<'a>(
    points: impl Into<Points<'a>>,
    reference: Option<Reference<'_>>,
    options: &FilterOptions,
    progress: impl FnMut(Progress) -> ControlFlow<()>,
) -> Result<Filtered, Error> {
    Pipeline::in_memory(options.index_options).run(progress, |pipeline| {
        run(pipeline, Input::points(points), reference.map(Input::index), options)
    })
}

/// The task, with the fate of each point as its result.
pub fn run(
    pipeline: &mut Pipeline,
    cloud: Input<'_>,
    reference: Option<Input<'_>>,
    options: &FilterOptions,
) -> Result<Filtered, Error> {
    let (cloud, reference) = declare(pipeline, cloud, reference, options)?;
    with_filter(pipeline, reference, options, |pipeline, filter| {
        pipeline.with_points(&cloud, |points| filter.whole(points))
    })
}

fn declare<'a>(
    pipeline: &mut Pipeline,
    cloud: Input<'a>,
    reference: Option<Input<'a>>,
    options: &FilterOptions,
) -> Result<(Input<'a>, Option<Input<'a>>), Error> {
    options.check(reference.is_some())?;
    let cloud = cloud.called("Cloud", "the cloud");
    let reference = reference.map(|reference| reference.called("Reference", "the reference"));
    pipeline.declare([&cloud].into_iter().chain(&reference))?;
    Ok((cloud, reference))
}

/// Prepares the tests for `apply`, which gives the fates that it keeps and the cloud's frame.
fn with_filter(
    pipeline: &mut Pipeline,
    reference: Option<Input<'_>>,
    options: &FilterOptions,
    apply: impl FnOnce(&mut Pipeline, &mut Filter<'_>) -> Result<(Vec<Fate>, Frame), Error>,
) -> Result<Filtered, Error> {
    let reference = reference.map(|reference| pipeline.index(&reference)).transpose()?;
    let mut filter = Filter::new(reference.as_ref().map(|(index, _)| index.reference()), options)?;
    let (fate, frame) = apply(pipeline, &mut filter)?;
    let summary = filter.report();
    if let Some((_, reference)) = &reference {
        pipeline.reconcile(&frame, reference, summary.typical_distance());
    }
    Ok(Filtered { fate, summary })
}
