//! A job's HTML report, if it has one.
//!
//! It is refused before the work, drawn before the job's output can replace an input, and given its
//! name last.

use std::path::{Path, PathBuf};

use super::files::{check_apart, check_output};
use crate::base::Error;
use crate::device::IndexOptions;
use crate::report::{HtmlReport, ReportFile};

pub struct Page<'a> {
    file: Option<ReportFile>,
    inputs: Vec<(&'a str, &'a PathBuf)>,
}

impl<'a> Page<'a> {
    /// `inputs` are the job's files with their roles, and `output` is its other output.
    pub fn create(
        path: Option<&Path>,
        output: Option<&Path>,
        inputs: &[(&'a str, Option<&'a PathBuf>)],
        overwrite: bool,
    ) -> Result<Self, Error> {
        let inputs: Vec<_> =
            inputs.iter().filter_map(|&(role, path)| Some((role, path?))).collect();
        check_apart(output, path)?;
        path.map(|path| check_output(path, inputs.iter().map(|input| input.1))).transpose()?;
        Ok(Self { file: path.map(|path| ReportFile::create(path, overwrite)).transpose()?, inputs })
    }

    pub fn draw(
        mut self,
        report: Option<HtmlReport>,
        command: Option<&str>,
        options: IndexOptions,
    ) -> Result<Self, Error> {
        if let Some((file, report)) = self.file.as_mut().zip(report) {
            let report =
                self.inputs.iter().fold(report, |report, (role, path)| report.input(role, path));
            file.draw(&HtmlReport { command: command.map(String::from), ..report }, options)?;
        }
        Ok(self)
    }

    pub fn finish(self) -> Result<(), Error> {
        self.file.map_or(Ok(()), ReportFile::finish)
    }
}
