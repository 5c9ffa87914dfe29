//! The change between two scans of one place, along its normals.

pub mod job;
mod m3c2;
mod options;
mod page;
mod result;
mod sizes;

use std::ops::ControlFlow;

use nearfield_core::geometry::Vec3;

pub(crate) use m3c2::{Changes, Measured};
pub use options::ChangeOptions;
pub use result::{Change, ChangeReport};

use crate::base::{Error, Points, Progress, memory, progress};
use crate::device::{in_chunks, main_device};
use crate::index::{CloudIndex, Reference};

/// Measures the change by M3C2 at the `core` points, or else at every point of `before`. It is an
/// error if none of them can be measured.
pub fn change(
    before: &CloudIndex,
    after: &CloudIndex,
    core: Option<Points<'_>>,
    options: &ChangeOptions,
    progress: impl FnMut(Progress) -> ControlFlow<()>,
) -> Result<Change, Error> {
    progress::observe(progress, || {
        options.check()?;
        let core = match core {
            Some(core) => core,
            None => Vec3::as_rows(before.points()?).into(),
        };
        let mut changes = Changes::new([before, after], options)?;
        let mut rows: Vec<Measured> = memory::rows(core.len(), 2)?;
        in_chunks(core.len(), |part| {
            rows.extend(changes.measure(core.slice(part))?);
            Ok(changes.device())
        })?;
        let names = ["the first epoch", "the second"];
        let doubt = Reference::Cloud(after).unit_warning(before.bounds()?, names, changes.rms())?;
        let (summary, report) =
            changes.finish(main_device(before.device()), Vec::from_iter(doubt))?;
        Ok(Change {
            distance: rows.iter().map(|row| row.distance).collect(),
            level_of_detection: rows.iter().map(|row| row.level_of_detection).collect(),
            significant: rows.iter().map(Measured::is_significant).collect(),
            spread: rows.iter().map(|row| row.spread).collect(),
            count: rows.iter().map(|row| row.count).collect(),
            normal: rows.iter().map(|row| row.normal).collect(),
            summary,
            report,
        })
    })
}
