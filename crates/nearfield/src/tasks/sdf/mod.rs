//! Samples a field into a file.

use std::ops::ControlFlow;
use std::path::PathBuf;

use nearfield_io::{GridContents, GridWriter};

use crate::base::{Error, Progress, describe_samples};
use crate::device::{Device, IndexOptions, main_device};
use crate::field::{
    Band, GridLayout, Region, Resolution, SampleOptions, Sampler, Source, lattice_of, range_of,
    samples_of,
};
use crate::files::Unit;
use crate::pipeline::{Pipeline, job, outcome};
use crate::tasks::declared::{Output, results};

/// What an [`SdfJob`](crate::SdfJob) writes.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[non_exhaustive]
pub enum SdfContents {
    /// [`Sampler::sample`](crate::field::Sampler::sample).
    #[default]
    Dense,
    /// [`Sampler::sample_clamped`](crate::field::Sampler::sample_clamped), with this width.
    Clamped(f64),
    /// [`Sampler::sample_band`](crate::field::Sampler::sample_band), with this width.
    Band(f64),
    /// [`Sampler::training_samples`](crate::field::Sampler::training_samples), so many.
    Training(usize, SampleOptions),
}

results! {
    /// The outcome of an [`SdfJob`](crate::SdfJob).
    pub struct SdfReport {
        /// The grid, unless training samples were drawn.
        pub layout: Option<GridLayout> => Output::omitted,
        /// The box that was sampled.
        pub region: Region => Output::omitted,
        /// The values that were written.
        pub count: usize,
        /// Those that are NaN.
        pub undefined: usize,
        /// The lowest and the highest of the others.
        pub range: Option<[f64; 2]> => Output::omitted,
        /// The device that did most of the work.
        pub device: Device,
        /// The unit of the lengths, if a file declares one.
        pub unit: Option<Unit>,
        /// The farthest that a triangle lies from the curved face that it stands for, if an input has any.
        pub tessellation: Option<f64>,
        /// What the user should know.
        pub warnings: Vec<String>,
    }
}

const DEFAULT_RESOLUTION: Resolution = Resolution::Longest(128);

outcome!(SdfReport: warnings);

job! {
    /// Writes a field's grid or training samples.
    pub struct SdfJob {
        /// The field.
        source: Source = source,
        /// `.npz`, or for a whole grid also `.npy` or `.vti`.
        output: PathBuf = output.into(),
        /// Whether an existing output may be replaced.
        overwrite: bool,
        /// What is written.
        contents: SdfContents,
        /// By default 128 samples along the longest side, or those of a stored grid.
        resolution: Option<Resolution>,
        /// The device and the threads.
        index_options: IndexOptions,
    }

    /// A job with the default settings.
    pub fn new(source: Source, output: impl Into<PathBuf>);
}

impl SdfJob {
    /// Does the work. `progress` is called between chunks, and can cancel.
    pub fn run(
        &self,
        progress: impl FnMut(Progress) -> ControlFlow<()>,
    ) -> Result<SdfReport, Error> {
        Pipeline::for_files(self.index_options, self.overwrite)
            .run(progress, |pipeline| self.sample(pipeline))
    }

    fn sample(&self, pipeline: &mut Pipeline) -> Result<SdfReport, Error> {
        let (contents, width) = match self.contents {
            SdfContents::Dense => (GridContents::Dense, None),
            SdfContents::Clamped(width) => (GridContents::Dense, Some(width)),
            SdfContents::Band(width) => (GridContents::Sparse, Some(width)),
            SdfContents::Training(_, options) => {
                (options.check().and(Ok(GridContents::Samples))?, None)
            }
        };
        width.map(Band::check_width).transpose()?;
        pipeline.protect("Field", self.source.files());
        let create = |path: &_, overwrite| GridWriter::create(path, contents, overwrite);
        let writer = pipeline.start(&self.output, None, create)?;
        let opened = pipeline.field(&self.source, &[])?;
        // The default box holds the whole band.
        let level = width.unwrap_or_else(|| opened.field.level());
        let sampler = Sampler::shared(opened.field.clone(), self.index_options)?;
        let report = |layout, Region { min, max }, values: &[f64]| SdfReport {
            layout,
            region: Region { min: opened.stretch.undo(min), max: opened.stretch.undo(max) },
            unit: opened.unit,
            tessellation: opened.tessellation,
            count: values.len(),
            undefined: values.iter().filter(|value| value.is_nan()).count(),
            range: range_of(values.iter().copied()),
            device: main_device(sampler.device()),
            warnings: Vec::new(),
        };

        if let SdfContents::Training(count, options) = self.contents {
            let region = opened.region(level)?;
            let mut drawn = sampler.training_samples(count, region, options)?;
            opened.stretch.undo_for_all(&mut drawn.points);
            let done = report(None, region, &drawn.values);
            pipeline.stage(move || {
                writer.stage_samples(&drawn.points, &drawn.values, drawn.near, drawn.seed)
            });
            return Ok(done);
        }
        let layout = opened.layout(level, self.resolution, DEFAULT_RESOLUTION)?;
        let stored = opened.stored_layout(layout);
        if let SdfContents::Band(width) = self.contents {
            let Band { index, values, .. } = sampler.sample_band(layout, width)?;
            if values.is_empty() {
                return Err(empty_band(&sampler, layout, width)?);
            }
            let done = report(Some(stored), lattice_of(layout)?.region(), &values);
            pipeline.stage(move || writer.stage_sparse(stored, &index, &values, width));
            return Ok(done);
        }
        Sampler::admit_dense(layout)?;
        writer.check_room(8 * samples_of(layout))?;
        let grid = match width {
            Some(width) => sampler.sample_clamped(layout, width)?,
            None => sampler.sample(layout)?,
        };
        let done = report(Some(stored), lattice_of(layout)?.region(), grid.values());
        pipeline.stage(move || writer.stage_dense(stored, grid.values(), width));
        Ok(done)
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
