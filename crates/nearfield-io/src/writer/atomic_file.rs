//! An output that appears whole or not at all.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use tempfile::TempPath;

use crate::{Error, ErrorKind, Fault, Result};

/// A temporary file beside its target, removed on drop unless it is committed. Where the system
/// allows, it has no name until then, so that not even a kill leaves it behind.
pub(crate) struct AtomicFile {
    file: File,
    name: Option<TempPath>,
    target: PathBuf,
    overwrite: bool,
}

impl AtomicFile {
    pub(crate) fn create(path: &Path, overwrite: bool) -> Result<Self> {
        if path.is_dir() {
            return Err(io::Error::from(io::ErrorKind::IsADirectory).into());
        }
        if !overwrite && path.symlink_metadata().is_ok() {
            return Err(exists());
        }
        // A symbolic link stays, and the file behind it is replaced.
        let target = fs::canonicalize(path).or_else(|_| std::path::absolute(path))?;
        let folder = target.parent().unwrap_or(&target);
        // Opened here to get the permissions of any new file, where `tempfile` would make it
        // private.
        let (file, name) = match unnamed::create(folder) {
            Some(file) => (file, None),
            None => {
                let (file, name) = name_in(folder, |path| File::create_new(path))?;
                (file, Some(name))
            }
        };
        if let Ok(replaced) = fs::metadata(&target) {
            // Some file systems have no permissions to set.
            let _ = file.set_permissions(replaced.permissions());
        }
        Ok(Self { file, name, target, overwrite })
    }

    pub(crate) fn file(&mut self) -> &mut File {
        &mut self.file
    }

    /// A file without a name, on the target's disk: the system's temporary folder may be small.
    pub(crate) fn scratch_file(&self) -> io::Result<File> {
        tempfile::tempfile_in(self.folder())
    }

    /// The room on the target's disk. Some network file systems do not tell, or report no size.
    pub(crate) fn free_bytes(&self) -> Option<u64> {
        let disk = fs4::statvfs(self.folder()).ok()?;
        (disk.total_space() > 0).then(|| disk.available_space())
    }

    fn folder(&self) -> &Path {
        self.target.parent().unwrap_or(&self.target)
    }

    pub(crate) fn commit(mut self) -> Result<()> {
        if self.overwrite && self.target.exists() {
            // The old data must not go before the new data is on the disk.
            self.file.sync_data()?;
        }
        let name = match self.name.take() {
            Some(name) => name,
            None => name_in(self.folder(), |path| unnamed::link(&self.file, path))?.1,
        };
        let renamed = match self.overwrite {
            true => name.persist(&self.target),
            false => name.persist_noclobber(&self.target),
        };
        renamed.map_err(|failure| match failure.error.kind() {
            io::ErrorKind::AlreadyExists => exists(),
            _ => failure.error.into(),
        })
    }
}

/// Makes something under a fresh hidden name, which is removed on drop.
fn name_in<T>(
    folder: &Path,
    make: impl FnMut(&Path) -> io::Result<T>,
) -> io::Result<(T, TempPath)> {
    let made =
        tempfile::Builder::new().prefix(".nearfield-").suffix(".part").make_in(folder, make)?;
    Ok(made.into_parts())
}

#[cfg(target_os = "linux")]
mod unnamed {
    use std::fs::File;
    use std::io;
    use std::os::fd::AsRawFd;
    use std::path::Path;

    use rustix::fs::{AtFlags, CWD, Mode, OFlags, linkat, open};

    fn handle(file: &File) -> String {
        format!("/proc/self/fd/{}", file.as_raw_fd())
    }

    /// `None` on a file system without such files, or with no `/proc` to name them by.
    pub(super) fn create(folder: &Path) -> Option<File> {
        let flags = OFlags::TMPFILE | OFlags::RDWR | OFlags::CLOEXEC;
        let file = open(folder, flags, Mode::from_raw_mode(0o666)).ok()?.into();
        Path::new(&handle(&file)).exists().then_some(file)
    }

    pub(super) fn link(file: &File, path: &Path) -> io::Result<()> {
        Ok(linkat(CWD, handle(file), CWD, path, AtFlags::SYMLINK_FOLLOW)?)
    }
}

#[cfg(not(target_os = "linux"))]
mod unnamed {
    use std::fs::File;
    use std::io;
    use std::path::Path;

    pub(super) fn create(_: &Path) -> Option<File> {
        None
    }

    pub(super) fn link(_: &File, _: &Path) -> io::Result<()> {
        Err(io::ErrorKind::Unsupported.into())
    }
}

fn exists() -> Fault {
    Fault::new(ErrorKind::Exists, "the file already exists")
}

/// A file that appears whole or not at all. It is created before the work that fills it, so that a
/// path that cannot be written fails early.
pub struct WholeFile {
    file: AtomicFile,
    path: PathBuf,
}

impl WholeFile {
    /// Fails if the file exists, unless `overwrite` is set.
    pub fn create(path: &Path, overwrite: bool) -> Result<Self, Error> {
        let file = AtomicFile::create(path, overwrite).map_err(|fault| fault.in_file(path))?;
        Ok(Self { file, path: path.into() })
    }

    /// Writes the content and gives the file its name.
    pub fn finish(mut self, bytes: &[u8]) -> Result<(), Error> {
        let written = self.file.file().write_all(bytes).map_err(Fault::from);
        written.and_then(|()| self.file.commit()).map_err(|fault| fault.in_file(&self.path))
    }
}
