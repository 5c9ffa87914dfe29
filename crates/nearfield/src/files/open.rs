//! An open file of points, decoded on the library's threads.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use nearfield_io::tiles::Tiles;
use nearfield_io::{
    Attribute, Chunk, CloudReader, Kind, Mesh, Metadata, ModelOptions, TextOptions,
};

use super::model::{has_patterns, is_model};
use super::tiles::{Skipping, TileChecks, TileReader};
use crate::base::{Bounds, Error, Threads, Vec3};

/// The size of a chunk whose length the caller leaves open. A job holds three.
const CHUNK_BYTES: usize = 24 << 20;

/// The reader of one file, or of tiles.
pub enum Reader {
    File(Box<CloudReader>),
    Tiles(Box<TileReader>),
}

impl Reader {
    pub fn tiles(&self) -> Option<&Tiles> {
        if let Self::Tiles(reader) = self { Some(&reader.tiles) } else { None }
    }

    pub fn format(&self) -> &'static str {
        match self {
            Self::File(reader) => reader.format(),
            Self::Tiles(reader) => reader.merged.format,
        }
    }

    pub fn attributes(&self) -> &[Attribute] {
        match self {
            Self::File(reader) => reader.attributes(),
            Self::Tiles(reader) => &reader.merged.attributes,
        }
    }

    pub fn metadata(&self) -> &Metadata {
        match self {
            Self::File(reader) => reader.metadata(),
            Self::Tiles(reader) => &reader.merged.metadata,
        }
    }

    pub fn progress(&self) -> f64 {
        match self {
            Self::File(reader) => reader.progress(),
            Self::Tiles(reader) => reader.progress(),
        }
    }

    pub fn warnings(&self) -> Vec<String> {
        match self {
            Self::File(reader) => reader.warnings(),
            Self::Tiles(reader) => reader.warnings(),
        }
    }

    /// Those that matter only where the attributes of several tiles end up together.
    pub fn merge_warnings(&self) -> &[String] {
        if let Self::Tiles(reader) = self { &reader.merged.warnings } else { &[] }
    }

    pub fn unread(&self) -> &[String] {
        match self {
            Self::File(reader) => reader.unread(),
            Self::Tiles(reader) => reader.unread(),
        }
    }

    /// Whether its vertices exist only once it is meshed.
    fn is_model(&self) -> bool {
        match self {
            Self::File(reader) => is_model(reader.format()),
            Self::Tiles(reader) => reader.is_meshed_whole,
        }
    }
}

/// What an output takes over from a file, besides its points.
pub struct FileHeader {
    pub path: PathBuf,
    pub attributes: Vec<Attribute>,
    pub metadata: Metadata,
    pub unread: Vec<String>,
    pub shape: Option<Arc<Mesh>>,
}

pub struct OpenFile {
    pub path: PathBuf,
    pub reader: Reader,
    /// The mesh as it was read with its options. Only its vertices are then given.
    pub shape: Option<Arc<Mesh>>,
    /// The rows that have been read, if there is a shape.
    passed: usize,
    pub threads: Threads,
}

impl OpenFile {
    /// Tiles that fail are left out if the calling thread has asked for that.
    pub fn open(path: &Path, text: &TextOptions, threads: Threads) -> Result<Self, Error> {
        Self::open_with(path, text, threads, TileChecks::default().skipping())
    }

    /// Without `skipping`, a tile that fails is an error. So it is among meshes, whose faces count
    /// on every vertex.
    pub fn open_with(
        path: &Path,
        text: &TextOptions,
        threads: Threads,
        skipping: Option<Skipping>,
    ) -> Result<Self, Error> {
        let reader = match Tiles::of(path)? {
            Some(tiles) => {
                let is_cloud = tiles.kind()? == Kind::Cloud;
                let mut reader = TileReader::new(tiles, text, threads)?;
                reader.skipping = skipping.filter(|_| is_cloud);
                Reader::Tiles(reader.into())
            }
            None => Reader::File(threads.run(|| CloudReader::with_options(path, text))??.into()),
        };
        Ok(Self { path: path.into(), reader, shape: None, passed: 0, threads })
    }

    pub fn header(&self) -> FileHeader {
        FileHeader {
            path: self.path.clone(),
            attributes: self.reader.attributes().into(),
            metadata: self.reader.metadata().clone(),
            unread: self.reader.unread().into(),
            shape: self.shape.clone(),
        }
    }

    pub fn tile_reader(&mut self) -> Option<&mut TileReader> {
        if let Reader::Tiles(reader) = &mut self.reader { Some(reader) } else { None }
    }

    pub fn read(&mut self, max_points: usize) -> Result<Option<Chunk>, Error> {
        let first = self.passed;
        if let Some(model) = self.model() {
            let left = &model.vertices[first..];
            let points = left[..left.len().min(max_points.max(1))].to_vec();
            self.passed += points.len();
            return Ok((!points.is_empty()).then_some(Chunk { points, columns: Vec::new() }));
        }
        let mut chunk = match &mut self.reader {
            Reader::File(reader) => self.threads.run(|| reader.read(max_points))??,
            Reader::Tiles(reader) => reader.read(max_points)?,
        };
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
        self.reader.is_model() || has_patterns(options)
    }

    /// The shape of a model, whose reader would mesh it again for its vertices.
    fn model(&self) -> Option<&Mesh> {
        self.shape.as_deref().filter(|_| self.reader.is_model())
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
        CloudReader::points_in(self.reader.attributes(), CHUNK_BYTES)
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
