//! Several files as one input, and what becomes of those that cannot be read.

mod reader;

use std::cell::RefCell;
use std::collections::{BTreeMap, HashMap};
use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use nearfield_io::printable;
use nearfield_io::tiles::TileList;

use crate::base::Error;
pub(crate) use reader::TileReader;

/// Several files that count as one input, wherever a path is taken. A folder or a pattern such as
/// `old/*.laz` needs none of this, as it is a path already.
///
/// It lends a path that stands for the files while it lives.
///
/// ```no_run
/// use nearfield::{DistanceJob, Tiles};
///
/// let tiles = Tiles::new(["a.laz", "b.laz"])?;
/// let mut job = DistanceJob::new(&tiles, "design.ply");
/// job.output = Some("out/".into());
/// let (done, failed) = Tiles::skipping_failed(|| job.run(|_| std::ops::ControlFlow::Continue(())));
/// failed.iter().for_each(|tile| eprintln!("{}", tile.error));
/// println!("{}", done?.statistics.rms());
/// # Ok::<(), nearfield::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Tiles(TileList);

/// A tile that was left out.
#[derive(Debug)]
#[non_exhaustive]
pub struct FailedTile {
    /// Its file.
    pub path: PathBuf,
    /// Why it cannot be read. The message names the file.
    pub error: Error,
}

type Failures = Arc<Mutex<Vec<FailedTile>>>;

thread_local! {
    /// Those of the innermost call of [`Tiles::skipping_failed`].
    static FAILURES: RefCell<Option<Failures>> = const { RefCell::new(None) };
}

impl Tiles {
    /// Files, folders or patterns, which are read in this order.
    pub fn new(paths: impl IntoIterator<Item = impl Into<PathBuf>>) -> Result<Self, Error> {
        Ok(Self(TileList::new(paths.into_iter().map(Into::into).collect())?))
    }

    /// Runs `work`, whose jobs on this thread leave out the tiles that cannot be read, and gives those.
    /// Without this, such a tile is a job's error, and nothing is written.
    ///
    /// No point of a failed tile is counted or written, and no verdict is then passed. A tile of a
    /// reference is never left out.
    #[must_use = "the result lacks the tiles that have failed"]
    pub fn skipping_failed<R>(work: impl FnOnce() -> R) -> (R, Vec<FailedTile>) {
        /// Ends the scope, also as a cancellation unwinds.
        struct Outer(Option<Failures>);
        impl Drop for Outer {
            fn drop(&mut self) {
                FAILURES.set(self.0.take());
            }
        }
        let failures = Failures::default();
        let _outer = Outer(FAILURES.replace(Some(failures.clone())));
        let done = work();
        let failed = std::mem::take(&mut *lock(&failures));
        (done, failed)
    }
}

impl AsRef<Path> for Tiles {
    fn as_ref(&self) -> &Path {
        self.0.name()
    }
}

impl AsRef<OsStr> for Tiles {
    fn as_ref(&self) -> &OsStr {
        self.0.name().as_os_str()
    }
}

fn lock<T>(shared: &Mutex<T>) -> MutexGuard<'_, T> {
    shared.lock().unwrap_or_else(PoisonError::into_inner)
}

/// The tiles that a job has read to their end, with the message of each that failed. Its passes
/// share this, so that all see the same points and none checks a tile again.
#[derive(Clone, Default)]
pub struct TileChecks(Arc<Mutex<BTreeMap<PathBuf, Option<String>>>>);

impl TileChecks {
    /// The messages of those that failed.
    pub fn failures(&self) -> Vec<String> {
        lock(&self.0).values().flatten().cloned().collect()
    }

    pub fn has_failed(&self, tile: &Path) -> bool {
        lock(&self.0).get(tile).is_some_and(Option::is_some)
    }

    /// `None` unless this thread is within [`Tiles::skipping_failed`].
    pub fn skipping(&self) -> Option<Skipping> {
        FAILURES
            .with_borrow(Clone::clone)
            .map(|failures| Skipping { checks: self.clone(), failures })
    }
}

/// Lets a reader leave out the tiles that fail.
pub struct Skipping {
    checks: TileChecks,
    failures: Failures,
}

impl Skipping {
    /// Whether a tile can be read, if that is known.
    fn is_sound(&self, tile: &Path) -> Option<bool> {
        lock(&self.checks.0).get(tile).map(Option::is_none)
    }

    fn note(&self, tile: &Path, failure: Option<Error>) {
        let message = failure.as_ref().map(Error::to_string);
        let is_new = lock(&self.checks.0).insert(tile.into(), message).is_none();
        let failure = failure.filter(|_| is_new);
        lock(&self.failures).extend(failure.map(|error| FailedTile { path: tile.into(), error }));
    }
}

/// The warnings of many files, of which those that differ only in the file become one.
#[derive(Default)]
pub struct TileWarnings {
    /// The first of its kind, the length of the file's name in it, and the number of others.
    kinds: Vec<(String, usize, usize)>,
    places: HashMap<String, usize>,
}

impl TileWarnings {
    pub fn add(&mut self, file: &Path, warnings: impl IntoIterator<Item = String>) {
        let name = printable(&file.to_string_lossy());
        for warning in warnings {
            let name_len = if warning.starts_with(&name) { name.len() } else { 0 };
            let place = *self.places.entry(warning[name_len..].into()).or_insert(self.kinds.len());
            match self.kinds.get_mut(place) {
                Some((.., others)) => *others += 1,
                None => self.kinds.push((warning, name_len, 0)),
            }
        }
    }

    pub fn lines(&self) -> impl Iterator<Item = String> {
        self.kinds.iter().map(|(first, name_len, others)| match first.split_at(*name_len) {
            (name, text) if *others > 0 && *name_len > 0 => {
                format!("{name} and {others} more{text}")
            }
            _ => first.clone(),
        })
    }
}
