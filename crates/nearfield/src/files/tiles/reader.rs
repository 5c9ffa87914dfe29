//! Reads tiles one after another, as one cloud. One of them is open at a time.

use std::collections::VecDeque;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use nearfield_io::raster::is_raster;
use nearfield_io::tiles::{Merged, Tiles};
use nearfield_io::{Chunk, Kind, ModelOptions, TextOptions};

use super::{Skipping, TileWarnings};
use crate::base::{Error, Threads, progress};
use crate::files::model::{is_model, read_shape};
use crate::files::{FileHeader, OpenFile};

/// A tile of up to so many chunks is kept in memory while it is checked. A larger one is read twice.
const MAX_KEPT_CHUNKS: usize = 5;

pub struct TileReader {
    pub tiles: Tiles,
    pub merged: Arc<Merged>,
    /// Whether the vertices of the whole exist only once it is meshed, as those of a mosaic do.
    pub is_meshed_whole: bool,
    /// Without it, a tile that fails is an error.
    pub skipping: Option<Skipping>,
    /// How a mesh is read, if each tile has an output of its own. No chunk then spans two tiles, and
    /// every tile gives one, even an empty one.
    pub apart: Option<ModelOptions>,
    /// If tiles are apart: the last chunk as its tile has it.
    pub own: Option<(Arc<FileHeader>, Chunk)>,
    /// Lets another thread end the check of a large tile.
    pub stop: Arc<AtomicBool>,
    text: TextOptions,
    threads: Threads,
    /// The number of the tile that is open, or is opened next.
    number: usize,
    open: Option<OpenTile>,
    /// The bytes of the files before each tile, and then of all.
    starts: Vec<u64>,
    warnings: TileWarnings,
    unread: Vec<String>,
}

struct OpenTile {
    file: OpenFile,
    /// Once it has given a chunk.
    header: Option<Arc<FileHeader>>,
    /// Chunks that have been read ahead, and the rows of the first that have been given.
    kept: VecDeque<Chunk>,
    first_row: usize,
    kept_points: usize,
    given_points: usize,
}

impl OpenTile {
    fn new(file: OpenFile, kept: VecDeque<Chunk>) -> Self {
        let kept_points = kept.iter().map(|chunk| chunk.points.len()).sum();
        Self { file, header: None, kept, first_row: 0, kept_points, given_points: 0 }
    }

    fn read(&mut self, max_points: usize) -> Result<Option<Chunk>, Error> {
        let Some(first) = self.kept.front() else { return self.file.read(max_points) };
        let len = first.points.len();
        let rows = self.first_row..len.min(self.first_row.saturating_add(max_points));
        self.given_points += rows.len();
        self.first_row = rows.end % len;
        if rows.len() == len {
            return Ok(self.kept.pop_front());
        }
        let mut part = Chunk::with_capacity(self.file.reader.attributes(), rows.len());
        part.extend_from(first, rows);
        if self.first_row == 0 {
            self.kept.pop_front();
        }
        Ok(Some(part))
    }

    fn progress(&self) -> f64 {
        match self.kept_points {
            0 => self.file.progress(),
            all => self.given_points as f64 / all as f64,
        }
    }
}

impl TileReader {
    pub fn new(tiles: Tiles, text: &TextOptions, threads: Threads) -> Result<Self, Error> {
        let merged = threads.run(|| tiles.merged(text))??;
        let is_meshed_whole = merged.formats.iter().all(|format| is_model(format))
            || (tiles.kind()? == Kind::Mesh && is_raster(tiles.name()));
        let mut starts = vec![0];
        for path in tiles.paths() {
            starts
                .push(starts[starts.len() - 1] + path.metadata().map_or(0, |file| file.len()) + 1);
        }
        let mut warnings = TileWarnings::default();
        warnings.add(tiles.name(), tiles.warnings().iter().cloned());
        Ok(Self {
            unread: merged.lost.clone(),
            is_meshed_whole,
            tiles,
            merged,
            skipping: None,
            apart: None,
            own: None,
            stop: Arc::default(),
            text: text.clone(),
            threads,
            number: 0,
            open: None,
            starts,
            warnings,
        })
    }

    /// The next `max_points` points with the merged attributes, or all that are left.
    pub fn read(&mut self, max_points: usize) -> Result<Option<Chunk>, Error> {
        let max_points = max_points.max(1);
        if self.number == 0 && self.skipping.is_none() {
            // What the headers show need not wait for the work on the tiles before.
            let failure = (0..self.tiles.paths().len()).find_map(|tile| self.merged.failure(tile));
            failure.map_or(Ok(()), |error| Err(error.clone()))?;
        }
        let Some(mut all) = self.read_of_one(max_points)? else { return Ok(None) };
        while self.apart.is_none()
            && all.points.len() < max_points
            && let Some(more) = self.read_of_one(max_points - all.points.len())?
        {
            if !all.try_reserve(more.points.len()) {
                return Err(OpenFile::too_large(self.tiles.name()));
            }
            all.extend_from(&more, 0..more.points.len());
        }
        Ok(Some(all))
    }

    fn read_of_one(&mut self, max_points: usize) -> Result<Option<Chunk>, Error> {
        while let Some(path) = self.tiles.paths().get(self.number) {
            let Some(open) = &mut self.open else {
                self.open = self.open_sound(path)?;
                self.number += usize::from(self.open.is_none());
                continue;
            };
            let is_due = self.apart.is_some() && open.header.is_none();
            let empty = is_due.then(|| Chunk::with_capacity(open.file.reader.attributes(), 0));
            if let Some(chunk) = open.read(max_points)?.or(empty) {
                if self.apart.is_some() {
                    let header = open.header.get_or_insert_with(|| open.file.header().into());
                    self.own = Some((header.clone(), chunk.clone()));
                }
                return Ok(Some(self.merged.merge(self.number, path, chunk)?));
            }
            self.warnings.add(path, open.file.reader.warnings());
            for phrase in open.file.reader.unread() {
                if !self.unread.contains(phrase) {
                    self.unread.push(phrase.clone());
                }
            }
            self.open = None;
            self.number += 1;
        }
        Ok(None)
    }

    /// `None` for a tile that is left out. So that none counts in part, one that may be left out is
    /// read to its end before it gives a point.
    fn open_sound(&self, path: &Path) -> Result<Option<OpenTile>, Error> {
        let unchecked = || Ok(Some(OpenTile::new(self.open_file(path)?, VecDeque::new())));
        let Some(skipping) = &self.skipping else { return unchecked() };
        if let Some(is_sound) = skipping.is_sound(path) {
            return if is_sound { unchecked() } else { Ok(None) };
        }
        match self.check(path) {
            Ok(kept) => {
                skipping.note(path, None);
                if kept.is_some() { Ok(kept) } else { unchecked() }
            }
            Err(error @ (Error::File(_) | Error::Input { .. })) => {
                skipping.note(path, Some(error));
                Ok(None)
            }
            Err(error) => Err(error),
        }
    }

    /// Reads a tile to its end, and gives it if it is small enough to keep.
    fn check(&self, path: &Path) -> Result<Option<OpenTile>, Error> {
        let mut file = self.open_file(path)?;
        let mut kept = Some(VecDeque::new());
        while let Some(chunk) = file.next()? {
            progress::report()?;
            if self.stop.load(Relaxed) {
                return Err(Error::Cancelled);
            }
            kept.take_if(|kept| kept.len() == MAX_KEPT_CHUNKS);
            if let Some(kept) = kept.as_mut().filter(|_| !chunk.points.is_empty()) {
                kept.push_back(chunk);
            }
        }
        Ok(kept.map(|kept| OpenTile::new(file, kept)))
    }

    fn open_file(&self, path: &Path) -> Result<OpenFile, Error> {
        self.merged.failure(self.number).map_or(Ok(()), |error| Err(error.clone()))?;
        let mut file = OpenFile::open(path, &self.text, self.threads)?;
        if let Some(model) = &self.apart
            && self.tiles.kind()? == Kind::Mesh
        {
            file.shape = Some(read_shape(path, model, self.threads)?.into());
        }
        Ok(file)
    }

    /// The share of all the files' bytes that has been read.
    pub fn progress(&self) -> f64 {
        let own = self.open.as_ref().map_or(0.0, |open| {
            open.progress() * (self.starts[self.number + 1] - self.starts[self.number]) as f64
        });
        (self.starts[self.number] as f64 + own) / self.starts[self.starts.len() - 1] as f64
    }

    /// Those of the tiles that have been read to their end.
    pub fn warnings(&self) -> Vec<String> {
        self.warnings.lines().collect()
    }

    /// What one file of all those tiles lacks.
    pub fn unread(&self) -> &[String] {
        &self.unread
    }
}
