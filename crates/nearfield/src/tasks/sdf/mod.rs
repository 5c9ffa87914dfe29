//! Samples a field into a file.

mod options;
mod result;

use std::ops::ControlFlow;
use std::path::PathBuf;

use nearfield_io::{GridContents, GridWriter};

pub use options::SdfContents;
pub use result::SdfReport;

use crate::base::{Error, Progress, describe_samples, progress};
use crate::device::{IndexOptions, main_device};
use crate::field::{
    Band, GridLayout, Resolution, Sampler, Source, lattice_of, range_of, samples_of,
};
use crate::pipeline::files::check_output;

const USUAL: Resolution = Resolution::Longest(128);

/// Writes a field's grid or training samples.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct SdfJob {
    /// The field.
    pub source: Source,
    /// `.npz`, or for a whole grid also `.npy` or `.vti`.
    pub output: PathBuf,
    /// Whether an existing output may be replaced.
    pub overwrite: bool,
    /// What is written.
    pub contents: SdfContents,
    /// By default 128 samples along the longest side, or those of a stored grid.
    pub resolution: Option<Resolution>,
    /// The device and the threads.
    pub index_options: IndexOptions,
}

impl SdfJob {
    /// A job with the default settings.
    pub fn new(source: Source, output: impl Into<PathBuf>) -> Self {
        let (contents, index_options) = Default::default();
        Self {
            source,
            output: output.into(),
            overwrite: false,
            contents,
            resolution: None,
            index_options,
        }
    }

    /// Does the work. `progress` is called between chunks, and can cancel.
    pub fn run(
        &self,
        progress: impl FnMut(Progress) -> ControlFlow<()>,
    ) -> Result<SdfReport, Error> {
        progress::observe(progress, || {
            let contents = match self.contents {
                SdfContents::Dense => GridContents::Dense,
                SdfContents::Clamped(width) => {
                    Band::check_width(width).and(Ok(GridContents::Dense))?
                }
                SdfContents::Band(width) => {
                    Band::check_width(width).and(Ok(GridContents::Sparse))?
                }
                SdfContents::Training(_, options) => {
                    options.check().and(Ok(GridContents::Samples))?
                }
            };
            check_output(&self.output, self.source.files())?;
            let writer = GridWriter::create(&self.output, contents, self.overwrite)?;
            progress::report()?;
            let opened = self.source.open(self.index_options)?;
            // The default box holds the whole band.
            let level = match self.contents {
                SdfContents::Clamped(width) | SdfContents::Band(width) => width,
                _ => opened.field.level(),
            };
            let sampler = Sampler::shared(opened.field.clone(), self.index_options)?;
            let summary = |values: &[f64]| {
                (
                    values.len(),
                    values.iter().filter(|value| value.is_nan()).count(),
                    range_of(values.iter().copied()),
                )
            };

            let (layout, region, (count, undefined, range)) = match self.contents {
                SdfContents::Dense | SdfContents::Clamped(_) => {
                    let width = if let SdfContents::Clamped(width) = self.contents {
                        Some(width)
                    } else {
                        None
                    };
                    let layout = opened.layout(level, self.resolution, USUAL)?;
                    Sampler::admit_dense(layout)?;
                    writer.check_room(8 * samples_of(layout))?;
                    let grid = match width {
                        Some(width) => sampler.sample_clamped(layout, width)?,
                        None => sampler.sample(layout)?,
                    };
                    writer.dense(layout, grid.values(), width)?;
                    (Some(layout), lattice_of(layout)?.region(), summary(grid.values()))
                }
                SdfContents::Band(width) => {
                    let layout = opened.layout(level, self.resolution, USUAL)?;
                    let Band { index, values, .. } = sampler.sample_band(layout, width)?;
                    if values.is_empty() {
                        return Err(empty_band(&sampler, layout, width)?);
                    }
                    writer.sparse(layout, &index, &values, width)?;
                    (Some(layout), lattice_of(layout)?.region(), summary(&values))
                }
                SdfContents::Training(count, options) => {
                    let region = opened.region(level)?;
                    let drawn = sampler.training_samples(count, region, options);
                    let drawn = drawn.map_err(|error| error.with_warnings(&opened.warnings))?;
                    writer.samples(&drawn.points, &drawn.values, drawn.near, drawn.seed)?;
                    (None, region, summary(&drawn.values))
                }
            };
            let device = main_device(sampler.device());
            Ok(SdfReport {
                layout,
                region,
                count,
                undefined,
                range,
                device,
                warnings: opened.warnings,
            })
        })
    }
}

fn empty_band(sampler: &Sampler, layout: GridLayout, width: f64) -> Result<Error, Error> {
    Ok(match sampler.no_surface(0.0, lattice_of(layout)?.region(), []) {
        Error::NoSurface { range, region, .. } => Error::Argument(format!(
            "no sample lies within {width:?} of zero, at a spacing of {:.1e}: {}",
            layout.spacing.into_iter().fold(0.0, f64::max),
            describe_samples(range, region),
        )),
        error => error,
    })
}
