//! An open file of points, decoded on the library's threads.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use nearfield_io::{Chunk, CloudReader, Mesh, TextOptions};

use crate::base::{Bounds, Error, Threads, Vec3};

/// The size of a chunk whose length the caller leaves open. A job holds three.
const CHUNK_BYTES: usize = 24 << 20;

pub struct OpenFile {
    pub path: PathBuf,
    pub reader: CloudReader,
    /// A model that has been meshed. Its vertices stand in for the reader's, which would mesh it again.
    pub model: Option<Arc<Mesh>>,
    /// How many of those have been read.
    given: usize,
    pub threads: Threads,
}

impl OpenFile {
    pub fn open(path: &Path, text: &TextOptions, threads: Threads) -> Result<Self, Error> {
        let reader = threads.run(|| CloudReader::with_options(path, text))??;
        Ok(Self { path: path.into(), reader, model: None, given: 0, threads })
    }

    pub fn read(&mut self, max_points: usize) -> Result<Option<Chunk>, Error> {
        let Some(model) = &self.model else {
            return Ok(self.threads.run(|| self.reader.read(max_points))??);
        };
        let left = &model.vertices[self.given..];
        let points = left[..left.len().min(max_points.max(1))].to_vec();
        self.given += points.len();
        Ok((!points.is_empty()).then_some(Chunk { points, columns: Vec::new() }))
    }

    /// The share that has been read.
    pub fn progress(&self) -> f64 {
        let share = |model: &Arc<Mesh>| self.given as f64 / model.vertices.len() as f64;
        self.model.as_ref().map_or_else(|| self.reader.progress(), share)
    }

    /// Reads as many points as fit a modest amount of memory.
    pub fn next(&mut self) -> Result<Option<Chunk>, Error> {
        self.read(self.chunk_len())
    }

    pub fn chunk_len(&self) -> usize {
        self.reader.points_in(CHUNK_BYTES)
    }

    pub fn too_large(path: &Path) -> Error {
        Error::Memory(format!("{}: its points need more memory than is free", path.display()))
    }
}

/// The text options of a job's files, in their order.
pub fn in_turn(
    first: &TextOptions,
    second: &TextOptions,
) -> impl Iterator<Item = TextOptions> + use<> {
    [first.clone(), second.clone()].into_iter().chain(std::iter::repeat_with(further_text))
}

/// A job has text options for two files, so messages on a further one say how to use them.
pub fn further_text() -> TextOptions {
    let mut text = TextOptions::default();
    text.spelling = Some(|option| format!("`nearfield convert --{option}`"));
    text
}

/// How many points there have been, and where the finite ones lie.
#[derive(Clone, Copy)]
pub struct Extent {
    pub finite: u64,
    pub skipped: u64,
    pub bounds: Bounds,
}

impl Extent {
    pub const EMPTY: Self = Self { finite: 0, skipped: 0, bounds: Bounds::EMPTY };

    pub fn add(&mut self, points: &[[f64; 3]]) {
        for &point in points {
            if point.iter().all(|value| value.is_finite()) {
                self.finite += 1;
                self.bounds = self.bounds.union(Bounds::around([Vec3::from(point)]));
            } else {
                self.skipped += 1;
            }
        }
    }
}
