//! Keeps the error of a model's triangles well below a task's tolerance.

use nearfield_io::ModelOptions;

use super::{Input, Pipeline, length};
use crate::base::Error;
use crate::files::Unit;
use crate::statistics::Tolerance;

/// The coarsest tessellation that a tolerance allows: half of it, with a margin for rounding.
fn limit(tolerance: Tolerance) -> Option<f64> {
    tolerance.tessellation().map(|_| 0.5 * tolerance.half_width() * (1.0 + 1e-9))
}

/// The error to which a file is cut, in the unit in which it is read: a tenth of the `tolerance`,
/// or else the one that is set, which must not exceed half of it. The file's lengths grow by
/// `magnification` on their way into the tolerance's `unit`.
pub fn tessellation_for(
    options: &ModelOptions,
    format: Option<&str>,
    tolerance: Tolerance,
    magnification: f64,
    unit: Option<Unit>,
) -> Result<Option<f64>, Error> {
    let Some(set) = format.and_then(|format| options.tessellation_in(format)) else {
        return Ok(tolerance.tessellation().map(|error| error / magnification));
    };
    match limit(tolerance) {
        Some(limit) if set * magnification > limit => Err(Error::Argument(format!(
            "a tessellation of {} would itself show as a deviation: this job allows at most {}; \
             lower {}, or leave it out",
            length(set * magnification, unit),
            length(limit, unit),
            options.spell("tessellation")
        ))),
        _ => Ok(Some(set)),
    }
}

impl Pipeline {
    /// Has declared inputs cut for a `tolerance` that is in its `own` unit, or else in that of
    /// measuring.
    pub(crate) fn tessellate_for<'a, 'b: 'a>(
        &mut self,
        inputs: impl IntoIterator<Item = &'a mut Input<'b>>,
        Tolerance { lower, upper }: Tolerance,
        own: Option<Unit>,
    ) -> Result<(), Error> {
        let per_own = own.zip(self.unit).map_or(1.0, |(own, unit)| own.per(unit));
        let tolerance = Tolerance { lower: lower * per_own, upper: upper * per_own };
        self.tessellation_limit = limit(tolerance);
        for input in inputs {
            let (format, factor) = (input.declaration.format, input.magnification());
            input.model.tessellation =
                tessellation_for(&input.model, format, tolerance, factor, self.unit)?;
            input.model.tessellation_unit = None;
        }
        Ok(())
    }

    /// Warns of a mesh that is too coarse for the tolerance through the gaps of its file, or as it
    /// was cut before the job.
    pub(super) fn check_tessellation(&mut self) {
        let coarse = self.tessellation.zip(self.tessellation_limit).filter(|it| it.0 > it.1);
        let unit = self.unit;
        self.warn(coarse.map(|(reached, limit)| {
            format!(
                "the model's triangles lie up to {} from its curved faces, and this job needs {}: \
                 a deviation on those faces may be the model's own",
                length(reached, unit),
                length(limit, unit)
            )
        }));
    }
}
