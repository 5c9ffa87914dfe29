//! The inspection report: one HTML file that needs no script and no network.
//!
//! A job keeps a bounded sample of its points and values in a [`ValueSample`], and puts that with its
//! statistics into a [`Section`] of an [`HtmlReport`]. The colour maps are drawn only when the page
//! is written.

mod file;
#[cfg(feature = "pictures")]
mod histogram;
#[cfg(feature = "pictures")]
mod maps;
#[cfg(feature = "pictures")]
mod marks;
#[cfg(feature = "pictures")]
mod page;
mod plan;
#[cfg(feature = "pictures")]
mod plan_map;
#[cfg(feature = "pictures")]
mod profile;
mod sample;
#[cfg(feature = "pictures")]
mod scale;
#[cfg(feature = "pictures")]
mod storeys;
#[cfg(feature = "pictures")]
mod tables;
#[cfg(test)]
mod tests;

use std::fs::File;
use std::io::{self, BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use nearfield_io::HeldInput;
use sha2::{Digest, Sha256};

pub(crate) use file::ReportFile;
pub(crate) use plan::Plan;
pub(crate) use sample::{ValueSample, Worst};

use crate::base::{Error, Vec3};
use crate::device::IndexOptions;
use crate::files::{Stretch, Unit};
use crate::index::atlas::Atlas;
use crate::statistics::{Check, Statistics, Tolerance};

/// What an inspection found, ready to be written as one HTML page: the verdict, colour maps,
/// histograms, statistics and the worst places.
#[derive(Clone, Debug, Default)]
pub struct HtmlReport {
    pub(crate) title: String,
    /// What was measured, in one sentence.
    pub(crate) subject: String,
    pub(crate) verdict: Verdict,
    /// The headline numbers.
    pub(crate) figures: Vec<(String, Figure)>,
    /// The map of a change, which comes before the sections.
    pub(crate) plan: Option<Plan>,
    pub(crate) sections: Vec<Section>,
    /// Further tables, each with its heading.
    pub(crate) facts: Vec<(String, Vec<(String, Figure)>)>,
    unit: Option<Unit>,
    pub(crate) settings: Vec<(String, String)>,
    /// The job's own terms. The page adds the definitions of its statistics and pictures.
    pub(crate) definitions: Vec<String>,
    pub(crate) warnings: Vec<String>,
    pub(crate) inputs: Vec<InputFile>,
    pub(crate) command: Option<String>,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Verdict {
    pub grade: Grade,
    pub text: String,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Grade {
    Passed,
    Failed,
    Incomplete,
    #[default]
    NothingRequired,
}

/// A value on the page. NaN stands for one that was not measured.
#[derive(Clone, Debug)]
pub(crate) enum Figure {
    Length(f64),
    /// A length of which three digits are worth giving.
    Rough(f64),
    Limits(Tolerance),
    Number(f64),
    Text(String),
    /// Lines to be copied.
    Code(String),
}

/// A defect.
#[derive(Clone, Debug)]
pub(crate) struct Flag {
    pub at: Vec3,
    pub value: f64,
    pub area: f64,
    /// Its name, if the model has several.
    pub part: Option<String>,
}

/// What was found of one part of a model.
#[derive(Clone, Debug)]
pub(crate) struct PartRow {
    pub name: String,
    /// Its type, storey and GUID.
    pub details: String,
    pub status: &'static str,
    pub points: u64,
    pub coverage: f64,
    /// The median, the worst deviation and the offset.
    pub lengths: [f64; 3],
}

/// A level of a building, between heights along the axis `up`.
#[derive(Clone, Debug)]
pub(crate) struct Storey {
    pub name: String,
    pub up: usize,
    pub floor: f64,
    /// Where it is cut open.
    pub cut: f64,
    pub top: f64,
}

/// A mesh with a value for each texel, and points that are not of it.
#[derive(Clone, Debug)]
pub(crate) struct Painted {
    pub vertices: Vec<[f64; 3]>,
    pub faces: Vec<[u32; 3]>,
    pub atlas: Arc<Atlas>,
    pub values: Arc<Vec<f64>>,
    pub ignored: Vec<[f64; 3]>,
    /// Whether each face is of a missing part. It may be empty.
    pub absent: Vec<bool>,
    /// Those of a building, which is pictured from inside.
    pub storeys: Vec<Storey>,
}

/// The outline of a mesh in a plane.
#[derive(Clone, Debug)]
pub(crate) struct Profile {
    /// Such as "x = 10".
    pub name: String,
    /// Those that run to the right and upwards.
    pub axes: [&'static str; 2],
    pub segments: Vec<ProfileSegment>,
}

#[derive(Clone, Debug)]
pub(crate) struct ProfileSegment {
    pub ends: [[f64; 2]; 2],
    /// A unit vector.
    pub outward: [f64; 2],
    pub value: f64,
}

/// One quantity, measured over one cloud or mesh.
#[derive(Clone, Debug)]
pub(crate) struct Section {
    pub heading: String,
    /// The name of the values, such as "Signed distance".
    pub quantity: String,
    /// The page takes its tolerance from here.
    pub statistics: Statistics,
    /// The denominator of the shares: the measured points plus the points beyond the cut-off.
    pub total: u64,
    /// The points that were left out, by reason.
    pub counts: Vec<(String, u64)>,
    /// Whether the values belong to an input's rows, rather than to samples of a surface.
    pub has_rows: bool,
    pub sample: ValueSample,
    pub drawing: Drawing,
    /// From the stored coordinates, in which places are listed, to those of the sample.
    pub stretch: Option<Stretch>,
    pub unit: Option<Unit>,
    /// What is flagged in place of the sample's worst places, worst first.
    pub defects: Option<Vec<Flag>>,
    /// Empty unless a model has several.
    pub parts: Vec<PartRow>,
    pub profiles: Vec<Profile>,
}

/// What the colour maps show.
#[derive(Clone, Debug)]
pub(crate) enum Drawing {
    /// The section's sample of points.
    Points,
    /// A mesh with a value for each vertex.
    Mesh { vertices: Vec<[f64; 3]>, faces: Vec<[u32; 3]>, values: Vec<f64> },
    /// A mesh with a texture of values.
    Painted(Painted),
}

impl Verdict {
    /// That of a check, or else `without` one a sentence that says so.
    pub fn of(check: Option<Check>, without: &str) -> Self {
        let Some(check) = check else { return Self::none(without) };
        let grade = check.passed.map(|passed| if passed { Grade::Passed } else { Grade::Failed });
        Self { grade: grade.unwrap_or_default(), text: format!("{check}.") }
    }

    /// For a job of which nothing was required.
    pub fn none(text: &str) -> Self {
        Self { grade: Grade::NothingRequired, text: text.into() }
    }
}

impl Section {
    pub fn new(
        heading: &str,
        quantity: &str,
        statistics: &Statistics,
        sample: ValueSample,
        drawing: Drawing,
    ) -> Self {
        Self {
            heading: heading.into(),
            quantity: quantity.into(),
            statistics: statistics.clone(),
            total: statistics.count(),
            counts: Vec::new(),
            has_rows: true,
            sample,
            drawing,
            stretch: None,
            unit: None,
            defects: None,
            parts: Vec::new(),
            profiles: Vec::new(),
        }
    }

    /// The name of a length, such as "Deviation (mm)".
    pub fn with_unit(&self, name: &str) -> String {
        self.unit.map_or(name.into(), |unit| format!("{name} ({unit})"))
    }

    /// What follows a length.
    pub fn unit_suffix(&self) -> String {
        suffix(self.unit)
    }

    /// Lists the points that have no value, of which `failed` count against the tolerance.
    pub fn leaving_out(self, failed: u64, counts: &[(&str, u64)]) -> Self {
        let listed = counts.iter().filter(|count| count.1 > 0);
        let counts = listed.map(|&(reason, count)| (reason.into(), count)).collect();
        Self { total: self.total + failed, counts, ..self }
    }
}

fn suffix(unit: Option<Unit>) -> String {
    unit.map_or(String::new(), |unit| format!(" {unit}"))
}

impl HtmlReport {
    pub(crate) fn new(title: &str, subject: String) -> Self {
        Self { title: title.into(), subject, ..Self::default() }
    }

    /// Lists a setting, if it has a value.
    pub(crate) fn set(&mut self, name: &str, value: Option<impl ToString>) {
        self.settings.extend(value.map(|value| (name.into(), value.to_string())));
    }

    pub(crate) fn set_unit(&mut self, unit: Option<Unit>) {
        self.unit = unit;
        self.sections.iter_mut().for_each(|section| section.unit = unit);
    }

    /// Gives those of its sections that have none the stretches of their points, in their order.
    pub(crate) fn set_stretches(&mut self, stretches: impl IntoIterator<Item = Stretch>) {
        for (section, stretch) in self.sections.iter_mut().zip(stretches) {
            section.stretch.get_or_insert(stretch);
        }
    }

    /// Lists a file on the page, with its size and SHA-256. It is read now, so call this before
    /// anything replaces it. One that cannot be read gets its name alone.
    #[must_use]
    pub fn input(mut self, role: &str, path: impl AsRef<Path>) -> Self {
        let path = path.as_ref();
        // Opening a pipe could wait for ever, and reading it would take the job's data.
        let content = path.is_file().then(|| File::open(path).and_then(Content::of).ok()).flatten();
        self.inputs.push(InputFile { role: role.into(), path: path.into(), content });
        self
    }

    /// As [`input`](Self::input), for a file or a pipe that a task holds.
    pub(crate) fn list_input(&mut self, role: &str, held: &HeldInput) {
        let content = held.open_stored().and_then(Content::of).ok();
        self.inputs.push(InputFile { role: role.into(), path: held.path().into(), content });
    }

    /// Adds a warning to those at the top of the page.
    #[must_use]
    pub fn warning(mut self, text: impl Into<String>) -> Self {
        self.warnings.push(text.into());
        self
    }

    /// Gives the command line or the call that reproduces the results.
    #[must_use]
    pub fn command(self, text: impl Into<String>) -> Self {
        Self { command: Some(text.into()), ..self }
    }

    /// Draws the pictures and writes an `.html` or `.htm` file. It appears whole or not at all, and
    /// replaces one only with `overwrite`. Its date is that of `SOURCE_DATE_EPOCH`, if that is set.
    pub fn write(
        &self,
        path: impl AsRef<Path>,
        overwrite: bool,
        options: IndexOptions,
    ) -> Result<(), Error> {
        let mut file = ReportFile::create(path, overwrite)?;
        file.draw(self, options)?;
        file.finish()
    }
}

/// What identifies a file that a job has read.
#[derive(Clone, Debug)]
pub(crate) struct InputFile {
    pub role: String,
    pub path: PathBuf,
    /// `None` if it cannot be read again.
    pub content: Option<Content>,
}

#[derive(Clone, Debug)]
pub(crate) struct Content {
    pub bytes: u64,
    pub sha256: String,
}

impl Content {
    fn of(file: File) -> io::Result<Self> {
        let mut file = BufReader::with_capacity(1 << 18, file);
        let mut hash = Sha256::new();
        let mut bytes = 0;
        while let block @ [_, ..] = file.fill_buf()? {
            let len = block.len();
            hash.update(block);
            bytes += len as u64;
            file.consume(len);
        }
        let sha256 = hash.finalize().iter().map(|byte| format!("{byte:02x}")).collect();
        Ok(Self { bytes, sha256 })
    }
}
