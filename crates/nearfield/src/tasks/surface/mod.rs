//! Writes the surface of a field to a file.

use std::ops::ControlFlow;
use std::path::PathBuf;

use nearfield_core::field::Descriptor;

use crate::base::{Error, Progress, progress};
use crate::device::{Device, IndexOptions, main_device};
use crate::field::{
    GridLayout, Level, Resolution, Sampler, Source, SurfaceOptions, lattice_of, marching_cubes,
    warnings,
};
use crate::files::{Unit, stage};
use crate::pipeline::{Pipeline, job, outcome};
use crate::tasks::declared::{Output, results};

results! {
    /// The outcome of a [`SurfaceJob`](crate::SurfaceJob).
    pub struct SurfaceReport {
        /// The grid that was sampled.
        pub layout: GridLayout => Output::omitted,
        /// The level.
        pub level: f64,
        /// The number of vertices.
        pub vertices: usize,
        /// The number of triangles.
        pub triangles: usize,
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

outcome!(SurfaceReport: warnings);

job! {
    /// Writes the surface of a field at a level, as a mesh.
    pub struct SurfaceJob {
        /// The field.
        source: Source = source,
        /// The mesh, in the format that its extension names.
        output: PathBuf = output.into(),
        /// Whether an existing output may be replaced.
        overwrite: bool,
        /// The level, and whether the surface is capped.
        options: SurfaceOptions,
        /// By default those of a stored grid, or else 256 samples along the longest side, and more
        /// if a mesh has walls that are too thin for those.
        resolution: Option<Resolution>,
        /// The device and the threads.
        index_options: IndexOptions,
    }

    /// A job with the default settings.
    pub fn new(source: Source, output: impl Into<PathBuf>);
}

impl SurfaceJob {
    /// Does the work. `progress` is called between chunks, and can cancel.
    pub fn run(
        &self,
        progress: impl FnMut(Progress) -> ControlFlow<()>,
    ) -> Result<SurfaceReport, Error> {
        Pipeline::for_files(self.index_options, self.overwrite)
            .run(progress, |pipeline| self.extract(pipeline))
    }

    fn extract(&self, pipeline: &mut Pipeline) -> Result<SurfaceReport, Error> {
        let cap = self.options.caps_a_field();
        let options = self.options.check()?.cap(cap);
        pipeline.protect("Field", self.source.files());
        pipeline.claim_for_mesh(&self.output)?;
        let opened = pipeline.field(&self.source, &[])?;
        let field = &*opened.field;
        let level = options.level.unwrap_or(field.level());
        let layout = match opened.own_layout().filter(|_| self.resolution.is_none()) {
            Some(own) => own,
            None => {
                let on_cpu = self.index_options.device(Device::Cpu);
                let (layout, warning) = Sampler::shared(opened.field.clone(), on_cpu)?
                    .layout_for_surface(opened.region(level)?, Some(level), self.resolution)?;
                pipeline.warn(warning);
                layout
            }
        };

        let (mut mesh, device) = match field.descriptor() {
            Descriptor::Stored(grid) if grid.lattice == lattice_of(layout)? => {
                let asked = self.index_options.device;
                let device = if asked == Device::Cuda { asked } else { Device::Cpu };
                (marching_cubes(layout, &grid.values, options, self.index_options)?, device)
            }
            _ => {
                let sampler = Sampler::shared(opened.field.clone(), self.index_options)?;
                (sampler.surface(layout, options)?, main_device(sampler.device()))
            }
        };
        pipeline.warn(warnings::cut_off(&mesh, layout, cap));
        pipeline.warn(warnings::thin_shell(field, level, layout));
        if cap {
            let region = lattice_of(layout)?.region();
            pipeline.warn(warnings::inside_out(field, Level::of(field, Some(level))?, region));
        }
        let vertices = mesh.vertices.len();
        let triangles = mesh.faces.len();
        let layout = opened.stored_layout(layout);
        opened.stretch.undo_for_all(&mut mesh.vertices);
        mesh.metadata.crs = opened.crs;
        progress::report()?;
        let Self { output, overwrite, .. } = self.clone();
        pipeline.stage(move || stage(&output, &mesh.into(), overwrite));
        Ok(SurfaceReport {
            layout,
            level,
            vertices,
            triangles,
            device,
            unit: opened.unit,
            tessellation: opened.tessellation,
            warnings: Vec::new(),
        })
    }
}
