//! The change between two scans of one place, along its normals.

mod job;
mod m3c2;
mod options;
mod page;
mod result;
mod sizes;

use std::ops::ControlFlow;
use std::path::Path;

use nearfield_io::{Attribute, Column, ScalarType};

pub use job::ChangeJob;
pub use options::ChangeOptions;
pub use result::{Change, ChangeReport};

use crate::base::{Error, Points, Progress, memory};
use crate::device::main_device;
use crate::index::CloudIndex;
use crate::pipeline::{Input, Pipeline, outcome};
use m3c2::{Accumulator, Measured};

/// The fields under CloudCompare's names. The normal follows them.
const FIELDS: [(&str, ScalarType); 7] = [
    ("M3C2 distance", ScalarType::F64),
    ("distance uncertainty", ScalarType::F64),
    ("significant change", ScalarType::U8),
    ("STD_cloud1", ScalarType::F64),
    ("STD_cloud2", ScalarType::F64),
    ("Npoints_cloud1", ScalarType::U32),
    ("Npoints_cloud2", ScalarType::U32),
];

outcome!(Change: summary.warnings, report);

/// Measures the change by M3C2 at the `core` points, or else at every point of `before`. It is an
/// error if none of them can be measured.
pub fn change(
    before: &CloudIndex,
    after: &CloudIndex,
    core: Option<Points<'_>>,
    options: &ChangeOptions,
    progress: impl FnMut(Progress) -> ControlFlow<()>,
) -> Result<Change, Error> {
    let epochs = [before, after].map(Input::index);
    Pipeline::in_memory(before.options())
        .run(progress, |pipeline| run(pipeline, epochs, core.map(Input::points), options, None))
}

/// The task. An `output` takes the core points of a file, with the change at each.
pub fn run(
    pipeline: &mut Pipeline,
    [before, after]: [Input<'_>; 2],
    core: Option<Input<'_>>,
    options: &ChangeOptions,
    output: Option<&Path>,
) -> Result<Change, Error> {
    options.check()?;
    let before = before.called("Before", "the first epoch");
    let after = after.called("After", "the second epoch");
    let core = core.map(|core| core.called("Core points", "the core points"));
    let mut source = pipeline.source(core.as_ref().unwrap_or(&before))?;
    // A fault in an epoch's header shows before a large cloud is read.
    pipeline.source(&before).and(pipeline.source(&after))?;
    pipeline.declare([&before, &after].into_iter().chain(&core))?;
    let fields = FIELDS.map(|(name, kind)| Attribute::new(name, kind));
    let file = pipeline.output(output, &source, &[&fields[..], &Attribute::normal()].concat())?;
    let (before, frame_before) = pipeline.cloud_index(&before)?;
    let (after, frame_after) = pipeline.cloud_index(&after)?;

    let mut accumulator = Accumulator::new([&before, &after], options)?;
    let mut rows: Vec<Measured> = memory::rows(source.known_len().unwrap_or(0), 2)?;
    let keeps_rows = pipeline.keeps_rows();
    pipeline.stream(&mut source, file, |stream| {
        stream.each(|points| {
            let measured = accumulator.measure(points)?;
            if keeps_rows {
                rows.extend_from_slice(&measured);
            }
            Ok((output.map_or(Vec::new(), |_| columns(&measured)), before.device()))
        })
    })?;
    pipeline.reconcile(&frame_before, &frame_after, accumulator.rms());
    let (summary, report) = accumulator.finish(main_device(before.device()))?;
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
}

fn columns(rows: &[Measured]) -> Vec<Column> {
    let numbers = |value: &dyn Fn(&Measured) -> f64| Column::F64(rows.iter().map(value).collect());
    let significant = Column::U8(rows.iter().map(|row| row.is_significant().into()).collect());
    let mut columns =
        vec![numbers(&|row| row.distance), numbers(&|row| row.level_of_detection), significant];
    columns.extend([0, 1].map(|epoch| numbers(&|row| row.spread[epoch])));
    columns.extend(
        [0, 1].map(|epoch| Column::U32(rows.iter().map(|row| row.count[epoch] as u32).collect())),
    );
    columns.extend([0, 1, 2].map(|axis| numbers(&|row| row.normal[axis])));
    columns
}
