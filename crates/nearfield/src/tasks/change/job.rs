//! Streams core points past two epochs, and writes the change at each.

use std::ops::ControlFlow;
use std::path::PathBuf;

use nearfield_core::runtime::threads::Threads;
use nearfield_io::{Attribute, CloudWriter, Column, ScalarType};

use super::{ChangeOptions, ChangeReport, Changes, Measured};
use crate::base::{Error, Progress, Transform, progress};
use crate::device::{IndexOptions, main_device};
use crate::files::TextOptions;
use crate::pipeline::files::{IndexedCloud, check_output, second_text};
use crate::pipeline::mismatch;
use crate::pipeline::report::Page;
use crate::pipeline::source::{Edits, PointSource};
use crate::pipeline::stream::{finish, stream};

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

/// [`change`](crate::tasks::change) from file to file. Both epochs must fit in memory.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct ChangeJob {
    /// The first epoch: a cloud, or the vertices of a mesh.
    pub before: PathBuf,
    /// The second epoch.
    pub after: PathBuf,
    /// The points to measure at: by default those of the first epoch.
    pub core: Option<PathBuf>,
    /// Where to write the core points with their attributes and results. With `overwrite` it may
    /// be their own file.
    pub output: Option<PathBuf>,
    /// Where to write the HTML report.
    pub report: Option<PathBuf>,
    /// The command that the report gives for reproducing it.
    pub command: Option<String>,
    /// Whether existing outputs may be replaced.
    pub overwrite: bool,
    /// Uses only the points of both epochs whose `classification` is one of these. A file of core
    /// points is used whole.
    pub classes: Option<Vec<u8>>,
    /// Moves the second epoch onto the first.
    pub transform: Option<Transform>,
    /// The layout of the first epoch, if it is delimited text.
    pub text: TextOptions,
    /// The sizes, the registration error and the orientation.
    pub options: ChangeOptions,
    /// The device and the threads.
    pub index_options: IndexOptions,
}

impl ChangeJob {
    /// A job with the default settings, which writes nothing.
    pub fn new(before: impl Into<PathBuf>, after: impl Into<PathBuf>) -> Self {
        Self {
            before: before.into(),
            after: after.into(),
            core: None,
            output: None,
            report: None,
            command: None,
            overwrite: false,
            classes: None,
            transform: None,
            text: TextOptions::default(),
            options: ChangeOptions::default(),
            index_options: IndexOptions::default(),
        }
    }

    /// Does the work. `progress` is called between chunks, and can cancel it.
    pub fn run(
        &self,
        progress: impl FnMut(Progress) -> ControlFlow<()>,
    ) -> Result<ChangeReport, Error> {
        progress::observe(progress, || {
            let (options, on) =
                (self.options.clone().report(self.report.is_some()), self.index_options);
            options.check()?;
            let (chosen, threads) = (
                Edits { classes: self.classes.as_deref(), ..Edits::default() },
                Threads(on.threads),
            );
            let mut feed = match &self.core {
                Some(core) => PointSource::open(core, &second_text(), Edits::default(), threads),
                None => PointSource::open(&self.before, &self.text, chosen, threads),
            }?;
            let before = PointSource::open(&self.before, &self.text, chosen, threads)?;
            let moved = Edits { transform: self.transform.as_ref(), ..chosen };
            let after = PointSource::open(&self.after, &second_text(), moved, threads)?;
            let inputs = [
                ("Before", Some(&self.before)),
                ("After", Some(&self.after)),
                ("Core points", self.core.as_ref()),
                ("Transform", self.transform.as_ref().and_then(Transform::source)),
            ];
            let page = Page::create(
                self.report.as_deref(),
                self.output.as_deref(),
                &inputs,
                self.overwrite,
            )?;
            let mut writer = self.create_output(&mut feed)?;
            let (before, after) = (IndexedCloud::of(before, on)?, IndexedCloud::of(after, on)?);

            let mut changes = Changes::new([&before.index, &after.index], &options)?;
            stream(&mut feed, writer.as_mut(), |flow| {
                flow.each(|points| {
                    let rows = changes.measure(points.into())?;
                    Ok((
                        self.output.as_ref().map_or(Vec::new(), |_| columns(&rows)),
                        changes.device(),
                    ))
                })
            })?;
            feed.check_not_empty()?;
            let mut warnings = mismatch::between(&before.frame, &after.frame, changes.rms());
            // Without other core points, the feed tells of the first epoch.
            warnings.extend(
                after
                    .warnings
                    .into_iter()
                    .chain(before.warnings.into_iter().filter(|_| self.core.is_some())),
            );
            let (mut done, mut report) =
                changes.finish(main_device(before.index.device()), warnings)?;
            if let Some(report) = &mut report {
                report.warnings.extend(feed.warnings());
                moved.list_in(report);
            }
            let page = page.draw(report, self.command.as_deref(), on)?;
            done.warnings.extend(finish(&feed, writer)?);
            page.finish().map(|()| done)
        })
    }

    fn create_output(&self, feed: &mut PointSource<'_>) -> Result<Option<CloudWriter>, Error> {
        let Some(output) = &self.output else { return Ok(None) };
        check_output(
            output,
            [&self.after]
                .into_iter()
                .chain(self.core.as_ref().map(|_| &self.before))
                .chain(self.transform.as_ref().and_then(Transform::source)),
        )?;
        let fields = FIELDS.map(|(name, kind)| Attribute::new(name, kind));
        feed.create_output(output, &[&fields[..], &Attribute::normal()].concat(), self.overwrite)
            .map(Some)
    }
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
