//! Takes note of a task's inputs, holds their files for the run, and brings them into one unit.

use std::path::{Path, PathBuf};

use nearfield_io::HeldInput;
use nearfield_io::tiles::Tiles;

use super::input::Data;
use super::{Frame, Input, Pipeline};
use crate::base::{Error, ensure};
use crate::files::model::{Candidate, ONLY_IN_FILES, has_patterns, share_out};
use crate::files::{Declaration, Transform, Unit, hold};
use crate::report::ReportFile;

/// A file that the task reads.
pub(super) struct InputFile {
    pub role: &'static str,
    pub path: PathBuf,
    /// Whether the page lists it, with its checksum.
    pub is_listed: bool,
    /// `None` for one that was read before the run.
    pub held: Option<HeldInput>,
}

impl InputFile {
    fn new(role: &'static str, path: &Path) -> Self {
        Self { role, path: path.into(), is_listed: false, held: None }
    }

    fn tiles(&self) -> Option<&Tiles> {
        self.held.as_ref()?.tiles()
    }

    /// Its tiles, or else its one file.
    pub fn files(&self) -> &[PathBuf] {
        self.tiles().map_or(std::slice::from_ref(&self.path), Tiles::paths)
    }

    /// Whether an output that carries on the content of this `role` may replace it. One file cannot
    /// stand in for a tile among others.
    pub fn yields_to(&self, role: Option<&str>) -> bool {
        Some(self.role) == role && self.tiles().is_none()
    }
}

impl Pipeline {
    /// Takes note of all the task's inputs, before any output is started. It starts the page's file,
    /// so that a bad path is refused before the work.
    pub(crate) fn declare<'a, 'b: 'a>(
        &mut self,
        inputs: impl IntoIterator<Item = &'a Input<'b>>,
    ) -> Result<(), Error> {
        for input in inputs {
            if let Data::File(path) = input.data {
                let held = Some(hold(path)?);
                self.inputs.push(InputFile {
                    is_listed: true,
                    held,
                    ..InputFile::new(input.role, path)
                });
            } else {
                self.inputs.extend(input.path.map(|path| InputFile::new(input.role, path)));
            }
            if let Some(path) = input.edits.transform.and_then(Transform::source) {
                self.inputs
                    .push(InputFile { is_listed: true, ..InputFile::new("Transform", path) });
            }
            self.edits.extend(input.edits.settings());
        }
        self.edits.dedup();
        let Some(path) = self.page_path.clone() else { return Ok(()) };
        let create = |path: &Path, overwrite| ReportFile::create(path, overwrite);
        self.page_file = Some(self.start(&path, None, create)?);
        Ok(())
    }

    /// As [`declare`](Self::declare), and from here on their points come in the unit of measuring.
    pub(crate) fn declare_measured<'a, 'b: 'a>(
        &mut self,
        inputs: impl IntoIterator<Item = &'a mut Input<'b>>,
    ) -> Result<(), Error> {
        self.declare_moved(inputs, 0, None)
    }

    /// As [`declare_measured`](Self::declare_measured), for a task that itself moves the input at
    /// the place `moved` by `start`.
    pub(crate) fn declare_moved<'a, 'b: 'a>(
        &mut self,
        inputs: impl IntoIterator<Item = &'a mut Input<'b>>,
        moved: usize,
        start: Option<&Transform>,
    ) -> Result<(), Error> {
        let mut inputs = Vec::from_iter(inputs);
        self.declare(inputs.iter().map(|input| &**input))?;
        for input in &mut inputs {
            if let Data::File(path) = input.data {
                input.declaration = Declaration::read(path, &input.text)?;
            }
        }
        self.choose_parts(&mut inputs)?;
        let mut declared: Vec<_> = inputs.iter().map(|input| input.declared()).collect();
        declared[moved].transform = start.or(declared[moved].transform);
        let reconciled = self.units.reconcile(&declared, self.unit)?;
        for (input, &stretch) in inputs.iter_mut().zip(&reconciled.stretches) {
            input.measure_with(stretch)?;
        }
        self.warn(reconciled.warning);
        self.unit = reconciled.unit;
        self.stretches = reconciled.stretches;
        Ok(())
    }

    /// Hands the job's options to the files that they are meant for, and lists the patterns on the page.
    /// An input that has patterns of its own keeps them.
    fn choose_parts(&mut self, inputs: &mut [&mut Input<'_>]) -> Result<(), Error> {
        if let Some(options) = &self.model_options {
            let is_file = |input: &Input<'_>| matches!(input.data, Data::File(_));
            let is_reference = |input: &Input<'_>| matches!(input.role, "Reference" | "Model");
            for input in inputs.iter().filter(|input| is_reference(input) && !is_file(input)) {
                ensure!(!has_patterns(options) || !input.is_mesh()?, "{ONLY_IN_FILES}");
            }
            let has_own = |input: &Input<'_>| has_patterns(&input.model);
            ensure!(
                inputs.iter().all(|input| is_file(input) || !has_own(input)),
                "{ONLY_IN_FILES}"
            );
            let files = inputs.iter().filter(|input| is_file(input)).map(|input| Candidate {
                path: input.name(),
                format: input.declaration.format,
                is_reference: is_reference(input),
            });
            let shares = share_out(options, &Vec::from_iter(files))?;
            for (input, own) in inputs.iter_mut().filter(|input| is_file(input)).zip(shares) {
                let chosen = std::mem::replace(&mut input.model, own).parts;
                if !chosen.is_empty() {
                    (input.model.parts, input.model.spelling) = (chosen, options.spelling);
                }
            }
        }
        for Input { model, .. } in inputs.iter().map(|input| &**input) {
            for (name, patterns) in [("Parts", &model.parts), ("Parts left out", &model.skip_parts)]
            {
                let row = (name.into(), patterns.join(", "));
                if !patterns.is_empty() && !self.edits.contains(&row) {
                    self.edits.push(row);
                }
            }
        }
        Ok(())
    }

    /// Keeps outputs from replacing files that the task reads by other means than an [`Input`].
    pub(crate) fn protect<'a>(
        &mut self,
        role: &'static str,
        paths: impl IntoIterator<Item = &'a PathBuf>,
    ) {
        self.inputs.extend(paths.into_iter().map(|path| InputFile::new(role, path)));
    }

    /// For a task that measures no length.
    pub(crate) fn allow_degrees(&mut self) {
        self.units.allow_degrees = true;
    }

    /// That of all lengths, if it is known.
    pub(crate) fn unit(&self) -> Option<Unit> {
        self.unit
    }

    /// For a task that finds a cloud to fit its `reference` only when it is multiplied by `factor`.
    /// If the unit was the cloud's alone, the reference is in another.
    pub(crate) fn rescale(&mut self, reference: &Frame, factor: f64) {
        let is_named = self.units.unit.is_some() || self.units.override_units.is_some();
        if factor != 1.0 && !is_named && !reference.declares_unit {
            self.unit = self.unit.and_then(|unit| Unit::from_metres(unit.metres() / factor));
        }
    }

    pub(super) fn check_inputs_unchanged(&self) -> Result<(), Error> {
        let mut held = self.inputs.iter().filter_map(|input| input.held.as_ref());
        Ok(held.try_for_each(HeldInput::check_unchanged)?)
    }
}
