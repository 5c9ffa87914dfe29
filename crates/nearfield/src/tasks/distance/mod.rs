//! Distances to a reference, judged against a tolerance.

mod accumulator;
mod fields;
pub mod job;
mod options;
mod page;
mod result;

use std::ops::ControlFlow;

pub(crate) use accumulator::{Accumulator, Details};
pub use options::DeviationOptions;
pub use result::{Deviation, DistanceReport};

use super::NAMES;
use crate::base::{Error, Points, Progress, bounds_of, memory, progress};
use crate::device::{in_chunks, main_device};
use crate::index::Reference;

/// Measures `points` against `reference`, and sums the distances up.
pub fn distance<'a>(
    points: impl Into<Points<'a>>,
    reference: impl Into<Reference<'a>>,
    options: &DeviationOptions,
    progress: impl FnMut(Progress) -> ControlFlow<()>,
) -> Result<Deviation, Error> {
    progress::observe(progress, || {
        options.check()?;
        let (points, reference) = (points.into(), reference.into().check("the reference")?);
        let is_mesh = matches!(reference, Reference::Mesh(_));
        if let Some(cause) = options.misfit(is_mesh) {
            let kind = if is_mesh { "mesh" } else { "cloud" };
            return Err(Error::Argument(format!("the reference is a {kind}, and {cause}")));
        }
        let mut accumulator = Accumulator::new(reference, *options);
        let mut distance = memory::rows(points.len(), 1)?;
        in_chunks(points.len(), |rows| {
            distance.extend(accumulator.measure(points.slice(rows), false)?.0);
            Ok(reference.device())
        })?;
        let mut warnings = if let Reference::Mesh(mesh) = reference {
            mesh.warnings(options.sign)
        } else {
            Vec::new()
        };
        warnings.extend(reference.unit_warning(
            bounds_of(points),
            NAMES,
            accumulator.statistics.rms(),
        )?);
        let (summary, report) = accumulator.finish(main_device(reference.device()), warnings);
        Ok(Deviation { distance, summary, report })
    })
}
