//! An input that can be opened again and again, even if it is a pipe or is packed with gzip, and
//! that knows whether its file has changed.

use std::fs::{self, File, Metadata};
use std::io::{self, IsTerminal, Read, Write};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, OnceLock, PoisonError, Weak};
use std::time::SystemTime;

use flate2::read::MultiGzDecoder;

use crate::tiles::Tiles;
use crate::{Error, ErrorKind, Fault, Result};

/// The signature, and the only method of compression that RFC 1952 defines.
const GZIP: &[u8] = b"\x1f\x8b\x08";
const STANDARD_INPUT: [&str; 2] = ["-", "/dev/stdin"];
const BLOCK_BYTES: usize = 1 << 18;

/// Holds an input for a caller that opens it more than once.
///
/// A pipe or standard input (`-`) is copied to a temporary file, and so is what gzip has packed.
/// While any guard for the path lives, every reader of that path reads the same copy.
/// [`Tiles`] are listed, and none of them stays open.
#[derive(Clone, Debug)]
pub struct HeldInput {
    path: PathBuf,
    watch: Watch,
    /// `None` for a file that is read in place.
    copies: Option<Arc<LazyCopies>>,
    tiles: Option<Tiles>,
}

impl HeldInput {
    /// Opens the input. A pipe is read to its end.
    pub fn new(path: &Path) -> Result<Self, Error> {
        Self::unless_cancelled(path, &mut || true)
    }

    /// As [`new`](Self::new). `should_continue` is asked between the blocks of a copy.
    pub fn unless_cancelled(
        path: &Path,
        should_continue: &mut dyn FnMut() -> bool,
    ) -> Result<Self, Error> {
        if let tiles @ Some(_) = Tiles::of(path)? {
            return Ok(Self { path: path.into(), watch: Watch(None), copies: None, tiles });
        }
        Self::hold(path, should_continue).map_err(|fault| fault.in_file(path))
    }

    /// The path, as it was given.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Its files, if it is a folder, a pattern or a list.
    pub fn tiles(&self) -> Option<&Tiles> {
        self.tiles.as_ref()
    }

    /// Whether it is a pipe or standard input.
    pub fn is_pipe(&self) -> bool {
        self.watch.0.is_none() && self.tiles.is_none()
    }

    /// The bytes as they were stored or piped, not unpacked, as a checksum needs them.
    pub fn open_stored(&self) -> io::Result<File> {
        let piped = self.copies().and_then(|copies| copies.piped.as_ref());
        piped.map_or_else(|| File::open(&self.path), TemporaryCopy::open)
    }

    /// Fails if the file has been written to or replaced since this guard was made.
    pub fn check_unchanged(&self) -> Result<(), Error> {
        self.tiles.iter().try_for_each(Tiles::check_unchanged)?;
        self.watch.check().map_err(|fault| fault.in_file(&self.path))
    }

    /// The bytes that a reader decodes.
    pub(crate) fn open_unpacked(&self) -> io::Result<File> {
        let unpacked = self.copies().and_then(|copies| copies.unpacked.as_ref());
        unpacked.map_or_else(|| self.open_stored(), TemporaryCopy::open)
    }

    pub(crate) fn into_watch(self) -> Watch {
        self.watch
    }

    fn copies(&self) -> Option<&Copies> {
        self.copies.as_ref()?.get()?.as_ref().ok()
    }

    pub(crate) fn hold(path: &Path, should_continue: &mut dyn FnMut() -> bool) -> Result<Self> {
        let is_standard_input = STANDARD_INPUT.iter().any(|name| path.as_os_str() == *name);
        let location = match is_standard_input {
            true => PathBuf::from(STANDARD_INPUT[0]),
            false => std::path::absolute(path).unwrap_or_else(|_| path.into()),
        };
        // Whoever feeds a named pipe may have removed it by now.
        let is_held_pipe = registry().iter().any(|entry| entry.is_for(&location, None));
        let watch = match is_standard_input || is_held_pipe || is_pipe(&fs::metadata(path)?)? {
            true => Watch(None),
            false => Watch::start(File::open(path)?, location.clone())?,
        };
        if let Some(watched) = &watch.0
            && !is_gzip(&watched.file)?
        {
            return Ok(Self { path: path.into(), watch, copies: None, tiles: None });
        }

        let stamp = watch.0.as_ref().map(|watched| watched.stamp);
        let copies = shared_copies(location, stamp);
        let made = copies.get_or_init(|| {
            let piped = match stamp {
                Some(_) => None,
                None if is_standard_input => Some(copy_standard_input(should_continue)?),
                None => Some(copy(File::open(path)?, Fault::from, should_continue)?),
            };
            let stored = || piped.as_ref().map_or_else(|| File::open(path), TemporaryCopy::open);
            let unpacked = match is_gzip(&stored()?)? {
                true => Some(copy(MultiGzDecoder::new(stored()?), gzip_fault, should_continue)?),
                false => None,
            };
            Ok(Copies { piped, unpacked })
        });
        watch.check()?;
        made.as_ref().map_err(Fault::clone)?;
        Ok(Self { path: path.into(), watch, copies: Some(copies), tiles: None })
    }
}

/// False for a regular file. What is neither is refused: a device may never end.
fn is_pipe(metadata: &Metadata) -> Result<bool> {
    #[cfg(unix)]
    if std::os::unix::fs::FileTypeExt::is_fifo(&metadata.file_type()) {
        return Ok(true);
    }
    if metadata.is_dir() {
        return Err(io::Error::from(io::ErrorKind::IsADirectory).into());
    }
    match metadata.is_file() {
        true => Ok(false),
        false => Err(Fault::unsupported("devices and sockets are not read; give a file or a pipe")),
    }
}

fn is_gzip(file: &File) -> io::Result<bool> {
    let mut start = Vec::new();
    file.take(GZIP.len() as u64).read_to_end(&mut start)?;
    Ok(start == GZIP)
}

fn gzip_fault(error: io::Error) -> Fault {
    match error.kind() {
        _ if error.raw_os_error().is_some() => error.into(),
        io::ErrorKind::UnexpectedEof => Fault::content("the gzip data is cut short"),
        _ => Fault::content(format!("the gzip data is damaged: {error}")),
    }
}

/// What tells one state of a file from another.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Stamp {
    length: u64,
    modified: Option<SystemTime>,
    #[cfg(unix)]
    inode: u64,
}

impl From<Metadata> for Stamp {
    fn from(metadata: Metadata) -> Self {
        Self {
            length: metadata.len(),
            modified: metadata.modified().ok(),
            #[cfg(unix)]
            inode: std::os::unix::fs::MetadataExt::ino(&metadata),
        }
    }
}

/// Notices a change to a file. A pipe has none to watch.
#[derive(Clone, Debug)]
pub(crate) struct Watch(Option<Arc<Watched>>);

#[derive(Debug)]
struct Watched {
    /// While it is open, its inode keeps its number, on FUSE mounts too.
    file: File,
    location: PathBuf,
    stamp: Stamp,
}

impl Watch {
    fn start(file: File, location: PathBuf) -> Result<Self> {
        let stamp = file.metadata()?.into();
        Ok(Self(Some(Arc::new(Watched { file, location, stamp }))))
    }

    /// A file that has only been removed or renamed is still read as it was.
    pub(crate) fn check(&self) -> Result<()> {
        let Some(watched) = &self.0 else { return Ok(()) };
        let states = [watched.file.metadata(), fs::metadata(&watched.location)];
        match states.into_iter().flatten().all(|state| Stamp::from(state) == watched.stamp) {
            true => Ok(()),
            false => Err(Fault::content(
                "the file changed while it was read; try again once nothing writes to it",
            )),
        }
    }
}

#[derive(Debug)]
struct Copies {
    piped: Option<TemporaryCopy>,
    unpacked: Option<TemporaryCopy>,
}

/// The first guard makes the copies, while other threads wait for it.
type LazyCopies = OnceLock<Result<Copies>>;

struct Entry {
    location: PathBuf,
    /// `None` for a pipe. A file that has been rewritten gets a copy of its own.
    stamp: Option<Stamp>,
    copies: Weak<LazyCopies>,
}

impl Entry {
    fn is_for(&self, location: &Path, stamp: Option<Stamp>) -> bool {
        self.location == location && self.stamp == stamp
    }
}

/// The copies that some guard holds.
fn registry() -> std::sync::MutexGuard<'static, Vec<Entry>> {
    static ENTRIES: Mutex<Vec<Entry>> = Mutex::new(Vec::new());
    let mut entries = ENTRIES.lock().unwrap_or_else(PoisonError::into_inner);
    entries.retain(|entry| entry.copies.strong_count() > 0);
    entries
}

fn shared_copies(location: PathBuf, stamp: Option<Stamp>) -> Arc<LazyCopies> {
    let mut entries = registry();
    let known = entries.iter().find(|entry| entry.is_for(&location, stamp));
    known.and_then(|entry| entry.copies.upgrade()).unwrap_or_else(|| {
        let copies = Arc::default();
        entries.push(Entry { location, stamp, copies: Arc::downgrade(&copies) });
        copies
    })
}

fn copy_standard_input(should_continue: &mut dyn FnMut() -> bool) -> Result<TemporaryCopy> {
    if io::stdin().is_terminal() {
        return Err(Fault::unsupported("standard input is a terminal; pipe a file into it"));
    }
    copy(io::stdin(), Fault::from, should_continue)
}

fn copy(
    mut source: impl Read,
    read_fault: fn(io::Error) -> Fault,
    should_continue: &mut dyn FnMut() -> bool,
) -> Result<TemporaryCopy> {
    let write_fault = |error: io::Error| {
        let folder = std::env::temp_dir();
        let cause = format!(
            "its temporary copy cannot be written to {}: {error}; TMPDIR names another folder",
            folder.display()
        );
        Fault::new(ErrorKind::Os(error.kind()), cause)
    };
    let mut copy = TemporaryCopy::create().map_err(write_fault)?;
    let mut block = vec![0; BLOCK_BYTES];
    while should_continue() {
        match source.read(&mut block) {
            Ok(0) => return Ok(copy),
            Ok(count) => copy.0.write_all(&block[..count]).map_err(write_fault)?,
            Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
            Err(error) => return Err(read_fault(error)),
        }
    }
    Err(Fault::new(ErrorKind::Cancelled, "cancelled"))
}

/// Each reader needs a position of its own, which a cloned handle lacks. Only Linux can open a file
/// again that has no name, and so is gone even after a kill.
#[derive(Debug)]
struct TemporaryCopy(
    #[cfg(target_os = "linux")] File,
    #[cfg(not(target_os = "linux"))] tempfile::NamedTempFile,
);

#[cfg(target_os = "linux")]
impl TemporaryCopy {
    fn create() -> io::Result<Self> {
        tempfile::tempfile().map(Self)
    }

    fn open(&self) -> io::Result<File> {
        File::open(format!("/proc/self/fd/{}", std::os::fd::AsRawFd::as_raw_fd(&self.0)))
    }
}

#[cfg(not(target_os = "linux"))]
impl TemporaryCopy {
    fn create() -> io::Result<Self> {
        tempfile::NamedTempFile::with_prefix("nearfield-").map(Self)
    }

    fn open(&self) -> io::Result<File> {
        self.0.reopen()
    }
}
