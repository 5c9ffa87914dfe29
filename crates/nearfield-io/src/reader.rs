//! The entry points for reading, the same for every format.

use std::path::{Path, PathBuf};

use crate::cloud::{Attribute, Chunk, make_names_unique};
use crate::error::{Error, Fault, Result};
use crate::formats::{self, OpenCloud, ReadFormat};
use crate::input::Input;
use crate::mesh::Mesh;

/// What a file holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// Vertices and faces.
    Mesh,
    /// Points alone.
    Cloud,
}

/// Tells whether a file has faces, reading no further than it must. The rest is not checked.
pub fn kind_of(path: &Path) -> Result<Kind, Error> {
    with_format(path, |format, input| (format.kind)(input))
}

/// Reads a whole mesh. It has at least one face, and every corner is a finite vertex.
pub fn read_mesh(path: &Path) -> Result<Mesh, Error> {
    let mut mesh = with_format(path, |format, input| (format.read_mesh)(input))?;
    for warning in &mut mesh.warnings {
        *warning = Fault::content(warning.as_str()).in_file(path).to_string();
    }
    Ok(mesh)
}

fn with_format<T>(path: &Path, read: fn(&ReadFormat, Input) -> Result<T>) -> Result<T, Error> {
    let run = || {
        let mut input = Input::open(path)?;
        read(formats::detect(path, &mut input)?, input)
    };
    run().map_err(|fault| fault.in_file(path))
}

/// Reads a cloud, or the vertices of a mesh, a chunk at a time.
pub struct CloudReader {
    path: PathBuf,
    cloud: OpenCloud,
    /// The size of the last chunk: unlike a count in the file, it is safe to allocate.
    capacity: usize,
    /// How reading ended, once it has.
    outcome: Option<Result<(), Error>>,
}

impl CloudReader {
    /// Opens a file and reads its header.
    pub fn open(path: &Path) -> Result<Self, Error> {
        let mut cloud = with_format(path, |format, input| (format.open_cloud)(input))?;
        make_names_unique(&mut cloud.attributes);
        Ok(Self { path: path.to_owned(), cloud, capacity: 0, outcome: None })
    }

    /// What each point has besides its position, in the order of [`Chunk::columns`].
    pub fn attributes(&self) -> &[Attribute] {
        &self.cloud.attributes
    }

    /// Reads the next `max_points` points (at least one), or all that are left; then `None`.
    ///
    /// After an error, every later call returns that error again.
    pub fn read(&mut self, max_points: usize) -> Result<Option<Chunk>, Error> {
        if let Some(outcome) = &self.outcome {
            return outcome.clone().map(|()| None);
        }
        let max_points = max_points.max(1);
        let mut chunk = Chunk::with_capacity(self.attributes(), self.capacity.min(max_points));
        let filled = self.cloud.source.fill(&mut chunk, max_points, &mut self.cloud.warnings);
        let filled = filled.map_err(|fault| fault.in_file(&self.path));
        self.capacity = chunk.points.len();
        if filled.is_err() || chunk.points.len() < max_points {
            self.outcome = Some(filled.clone());
        }
        filled.map(|()| (!chunk.points.is_empty()).then_some(chunk))
    }

    /// The share of the file that has been read, from 0 to 1.
    pub fn progress(&self) -> f64 {
        match self.outcome {
            Some(Ok(())) => 1.0,
            _ => self.cloud.source.progress(),
        }
    }

    /// What was left out or assumed so far, a line each. Reading may add to the list.
    pub fn warnings(&self) -> &[String] {
        &self.cloud.warnings
    }
}
