//! Writes a mesh again, with the thickness of its wall at each vertex.

use std::ops::ControlFlow;
use std::path::PathBuf;

use nearfield_core::runtime::threads::Threads;
use nearfield_io::{Attribute, Column, ScalarType};

use super::{Thickness, ThicknessOptions, thickness};
use crate::base::{Error, Progress, progress};
use crate::files::TextOptions;
use crate::pipeline::report::Page;
use crate::pipeline::source::{Edits, PointSource};
use crate::pipeline::stream::{finish, stream};

/// [`thickness`](crate::tasks::thickness) from file to file.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct ThicknessJob {
    /// The file with the closed mesh.
    pub mesh: PathBuf,
    /// Where to write it with the field `thickness`. With `overwrite` it may be the input.
    pub output: Option<PathBuf>,
    /// Where to write the HTML report.
    pub report: Option<PathBuf>,
    /// The command that the report gives for reproducing it.
    pub command: Option<String>,
    /// Whether existing outputs may be replaced.
    pub overwrite: bool,
    /// The method, the minimum, the device and the threads.
    pub options: ThicknessOptions,
}

impl ThicknessJob {
    /// A job with the default settings, which writes nothing.
    pub fn new(mesh: impl Into<PathBuf>) -> Self {
        Self {
            mesh: mesh.into(),
            output: None,
            report: None,
            command: None,
            overwrite: false,
            options: ThicknessOptions::default(),
        }
    }

    /// Does the work. `progress` is called between chunks, and can cancel it.
    pub fn run(
        &self,
        progress: impl FnMut(Progress) -> ControlFlow<()>,
    ) -> Result<Thickness, Error> {
        progress::observe(progress, || {
            let (options, on) =
                (self.options.report(self.report.is_some()), self.options.index_options);
            options.check()?;
            let mesh = nearfield_io::read_mesh(&self.mesh)?;
            let inputs = [("Mesh", Some(&self.mesh))];
            let page = Page::create(
                self.report.as_deref(),
                self.output.as_deref(),
                &inputs,
                self.overwrite,
            )?;
            let output = self.output.as_ref().map(|output| {
                let mut feed = PointSource::open(
                    &self.mesh,
                    &TextOptions::default(),
                    Edits::default(),
                    Threads(on.threads),
                )?;
                let field = Attribute::new("thickness", ScalarType::F64);
                feed.create_output(output, &[field], self.overwrite).map(|writer| (feed, writer))
            });
            let output = output.transpose()?;

            let measured = thickness(&mesh.vertices, &mesh.faces, &options, progress::unobserved);
            let mut done = measured.map_err(|error| error.in_file(&self.mesh))?;
            done.report
                .iter_mut()
                .for_each(|report| report.warnings.extend_from_slice(&mesh.warnings));
            let page = page.draw(done.report.take(), self.command.as_deref(), on)?;
            let warnings = match output {
                Some((mut feed, mut writer)) => {
                    let mut values = done.vertex.iter().copied();
                    progress::start_pass(1.0);
                    stream(&mut feed, Some(&mut writer), |flow| {
                        flow.each(|points| {
                            Ok((
                                vec![Column::F64(values.by_ref().take(points.len()).collect())],
                                done.device,
                            ))
                        })
                    })?;
                    finish(&feed, Some(writer))?
                }
                None => mesh.warnings,
            };
            done.warnings.extend(warnings);
            page.finish().map(|()| done)
        })
    }
}
