//! Several files that count as one input: a folder, a pattern, or a list. `docs/tiles.md` has the rules.

mod listing;
mod merge;
mod mesh;
mod sidecars;

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError, Weak};

use nearfield_core::runtime::cancel;

use crate::{Error, Fault, Kind, TextOptions, formats, kind_of};
use listing::Entry;
pub use listing::{TileList, is_tiles};
pub use merge::Merged;

/// The files that a path stands for. None of them is open.
#[derive(Clone, Debug)]
pub struct Tiles(Arc<Set>);

#[derive(Debug)]
struct Set {
    name: PathBuf,
    /// All that was found, sidecars too.
    entries: Vec<Entry>,
    paths: Vec<PathBuf>,
    warnings: Vec<String>,
    kind: OnceLock<Result<Kind, Error>>,
    /// With the text options that it was made with.
    merged: Mutex<Option<(String, Arc<Merged>)>>,
}

/// While a set is held and its files stay as they are, each header is read once.
static HELD: Mutex<Vec<Weak<Set>>> = Mutex::new(Vec::new());

fn lock<T>(shared: &Mutex<T>) -> MutexGuard<'_, T> {
    shared.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Tiles {
    /// `None` for the path of one file. Otherwise there is at least one tile.
    pub fn of(path: &Path) -> Result<Option<Self>, Error> {
        if !is_tiles(path) {
            return Ok(None);
        }
        let entries = listing::entries(path)?;
        let is_same = |set: &Arc<Set>| set.name == path && set.entries == entries;
        if let Some(set) = lock(&HELD).iter().filter_map(Weak::upgrade).find(is_same) {
            return Ok(Some(Self(set)));
        }
        let (paths, warnings) = sidecars::sort_out(path, &entries)?;
        let (kind, merged) = Default::default();
        let set = Arc::new(Set { name: path.into(), entries, paths, warnings, kind, merged });
        let mut held = lock(&HELD);
        held.retain(|set| set.strong_count() > 0);
        held.push(Arc::downgrade(&set));
        Ok(Some(Self(set)))
    }

    /// The path that stands for them.
    pub fn name(&self) -> &Path {
        &self.0.name
    }

    /// The tiles, in the order in which they are read.
    pub fn paths(&self) -> &[PathBuf] {
        &self.0.paths
    }

    /// What was assumed in telling tiles from other files.
    pub fn warnings(&self) -> &[String] {
        &self.0.warnings
    }

    /// What all the tiles are, apart from those that cannot be read.
    pub fn kind(&self) -> Result<Kind, Error> {
        if let Some(kind) = self.0.kind.get() {
            return kind.clone();
        }
        let kinds = Vec::from_iter(self.paths().iter().map(|tile| {
            cancel::poll();
            kind_of(tile)
        }));
        let first = |kind| kinds.iter().position(|own| own.as_ref().is_ok_and(|own| *own == kind));
        let kind = match (first(Kind::Cloud), first(Kind::Mesh)) {
            (Some(cloud), Some(mesh)) => {
                let [cloud, mesh] = [cloud, mesh].map(|tile| self.paths()[tile].display());
                Err(self.refuse(format!(
                    "{cloud} is a cloud and {mesh} has faces, so they are not tiles of one input; \
                     choose by a pattern in quotes, such as 'tiles/*.laz'"
                )))
            }
            (cloud, mesh) => kinds[cloud.or(mesh).unwrap_or(0)].clone(),
        };
        self.0.kind.get_or_init(|| kind).clone()
    }

    /// What their headers say together. Fails if they do not share a coordinate system and a unit.
    pub fn merged(&self, text: &TextOptions) -> Result<Arc<Merged>, Error> {
        let key = format!("{:?}", TextOptions { spelling: None, ..text.clone() });
        if let Some((_, merged)) = lock(&self.0.merged).as_ref().filter(|known| known.0 == key) {
            return Ok(merged.clone());
        }
        self.kind()?;
        let merged = Arc::new(Merged::of(self, text)?);
        *lock(&self.0.merged) = Some((key, merged.clone()));
        Ok(merged)
    }

    /// Fails if a tile has changed, come or gone since these were listed.
    pub(crate) fn check_unchanged(&self) -> Result<(), Error> {
        let now = Self::of(self.name())?;
        let [before, now] = [Some(self), now.as_ref()].map(|set| set.map(Self::states));
        match before == now {
            true => Ok(()),
            false => Err(self.refuse(
                "the tiles changed while they were read; try again once nothing writes to them",
            )),
        }
    }

    fn states(&self) -> Vec<&Entry> {
        let mut paths = self.paths().iter().peekable();
        self.0.entries.iter().filter(|entry| paths.next_if_eq(&&entry.path).is_some()).collect()
    }

    fn refuse(&self, cause: impl Into<String>) -> Error {
        Fault::content(cause).in_file(self.name())
    }
}

/// The stem and the extension of a tile's output: its own, or PLY's if its format is not written.
pub fn output_name(tile: &Path, has_faces: bool) -> [std::ffi::OsString; 2] {
    let name = unpacked_name(tile);
    let is_written = formats::for_output(name, has_faces).is_ok();
    let extension = name.extension().filter(|_| is_written).unwrap_or("ply".as_ref());
    // An output has no octree, so it is not called COPC.
    let stem = Path::new(name.file_stem().unwrap_or_default());
    let stem =
        if formats::extension_of(stem) == "copc" { stem.with_extension("") } else { stem.into() };
    [stem.into(), extension.into()]
}

/// The name of a file, without `.gz`.
fn unpacked_name(path: &Path) -> &Path {
    let is_packed = formats::extension_of(path) == "gz";
    Path::new(if is_packed { path.file_stem() } else { path.file_name() }.unwrap_or_default())
}
