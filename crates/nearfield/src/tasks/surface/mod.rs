//! Writes the surface of a field to a file.

mod result;

use std::ops::ControlFlow;
use std::path::PathBuf;

use nearfield_core::field::Descriptor;
use nearfield_io::{CloudWriter, Contents};

pub use result::SurfaceReport;

use crate::base::{Error, Progress, progress};
use crate::device::{Device, IndexOptions, main_device};
use crate::field::{
    Level, Resolution, Sampler, Source, SurfaceOptions, lattice_of, marching_cubes, warnings,
};
use crate::pipeline::files::check_output;

/// Writes the surface of a field at a level, as a mesh.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct SurfaceJob {
    /// The field.
    pub source: Source,
    /// The mesh, in the format that its extension names.
    pub output: PathBuf,
    /// Whether an existing output may be replaced.
    pub overwrite: bool,
    /// The level, and whether the surface is capped.
    pub options: SurfaceOptions,
    /// By default 256 samples along the longest side, or those of a stored grid.
    pub resolution: Option<Resolution>,
    /// The device and the threads.
    pub index_options: IndexOptions,
}

impl SurfaceJob {
    /// The resolution of a field that is not a stored grid, unless one is named.
    #[doc(hidden)]
    pub const RESOLUTION: Resolution = Resolution::Longest(256);

    /// A job with the default settings.
    pub fn new(source: Source, output: impl Into<PathBuf>) -> Self {
        let (options, index_options) = Default::default();
        Self {
            source,
            output: output.into(),
            overwrite: false,
            options,
            resolution: None,
            index_options,
        }
    }

    /// Does the work. `progress` is called between chunks, and can cancel.
    pub fn run(
        &self,
        progress: impl FnMut(Progress) -> ControlFlow<()>,
    ) -> Result<SurfaceReport, Error> {
        progress::observe(progress, || {
            let cap = self.options.caps_a_field();
            let (options, on) = (self.options.check()?.cap(cap), self.index_options);
            check_output(&self.output, self.source.files())?;
            // A trial, so that a bad name is refused before the work.
            let no_faces = Contents { faces: Some(Vec::new()), ..Contents::new(&[], &[]) };
            drop(CloudWriter::create(&self.output, no_faces, self.overwrite)?);
            progress::report()?;
            let opened = self.source.open(on)?;
            let level = options.level.unwrap_or(opened.field.level());
            let layout = opened.layout(level, self.resolution, Self::RESOLUTION)?;

            let explained = |error: Error| error.with_warnings(&opened.warnings);
            let (mut mesh, device) = match opened.field.descriptor() {
                Descriptor::Stored(grid) if grid.lattice == lattice_of(layout)? => {
                    let device = if on.device == Device::Cuda { on.device } else { Device::Cpu };
                    (marching_cubes(layout, &grid.values, options, on).map_err(explained)?, device)
                }
                _ => {
                    let sampler = Sampler::shared(opened.field.clone(), on)?;
                    let mesh = sampler.surface(layout, options).map_err(explained)?;
                    (mesh, main_device(sampler.device()))
                }
            };
            let mut warnings = opened.warnings;
            let field = &*opened.field;
            warnings.extend(warnings::cut_off(&mesh, layout, cap));
            warnings.extend(warnings::thin_shell(field, level, layout));
            if cap {
                let (level, region) =
                    (Level::of(field, Some(level))?, lattice_of(layout)?.region());
                warnings.extend(warnings::inside_out(field, level, region));
            }
            let (vertices, triangles) = (mesh.vertices.len(), mesh.faces.len());
            mesh.metadata.crs = opened.crs;
            progress::report()?;
            warnings.extend(crate::write(&self.output, &mesh.into(), self.overwrite)?);
            Ok(SurfaceReport { layout, level, vertices, triangles, device, warnings })
        })
    }
}
