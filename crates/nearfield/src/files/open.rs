//! An open file of points, decoded on the library's threads.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use nearfield_io::{Chunk, CloudReader, Mesh, ModelOptions, TextOptions};

use super::model::{has_patterns, is_model};
use crate::base::{Bounds, Error, Threads, Vec3};

/// The size of a chunk whose length the caller leaves open. A job holds three.
const CHUNK_BYTES: usize = 24 << 20;

pub struct OpenFile {
    pub path: PathBuf,
    pub reader: CloudReader,
    /// The mesh as it was read with its options. Only its vertices are then given.
    pub shape: Option<Arc<Mesh>>,
    /// The rows that have been read, if there is a shape.
    passed: usize,
    pub threads: Threads,
}

impl OpenFile {
    pub fn open(path: &Path, text: &TextOptions, threads: Threads) -> Result<Self, Error> {
        let reader = threads.run(|| CloudReader::with_options(path, text))??;
        Ok(Self { path: path.into(), reader, shape: None, passed: 0, threads })
    }

    pub fn read(&mut self, max_points: usize) -> Result<Option<Chunk>, Error> {
        let first = self.passed;
        if let Some(model) = self.model() {
            let left = &model.vertices[first..];
            let points = left[..left.len().min(max_points.max(1))].to_vec();
            self.passed += points.len();
            return Ok((!points.is_empty()).then_some(Chunk { points, columns: Vec::new() }));
        }
        let mut chunk = self.threads.run(|| self.reader.read(max_points))??;
        let kept = self.shape.as_ref().and_then(|shape| shape.kept_vertices.as_ref());
        if let Some((chunk, kept)) = chunk.as_mut().zip(kept) {
            self.passed += chunk.points.len();
            let is_kept = |row: usize| kept.binary_search(&(row as u32)).is_ok();
            chunk.retain(&Vec::from_iter((first..self.passed).map(is_kept)));
        }
        Ok(chunk)
    }

    /// Whether its points depend on the options, so that it must be given its `shape`.
    pub fn needs_shape(&self, options: &ModelOptions) -> bool {
        is_model(self.reader.format()) || has_patterns(options)
    }

    /// The shape of a model, whose reader would mesh it again for its vertices.
    fn model(&self) -> Option<&Mesh> {
        self.shape.as_deref().filter(|_| is_model(self.reader.format()))
    }

    /// The share that has been read.
    pub fn progress(&self) -> f64 {
        let share = |model: &Mesh| self.passed as f64 / model.vertices.len() as f64;
        self.model().map_or_else(|| self.reader.progress(), share)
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
