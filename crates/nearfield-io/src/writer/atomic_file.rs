//! An output that appears whole or not at all.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use tempfile::NamedTempFile;

use crate::error::{ErrorKind, Fault, Result};

/// A temporary file beside its target, removed on drop unless it is committed.
pub(crate) struct AtomicFile {
    temporary: NamedTempFile,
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
        // Opened here to get the permissions of any new file, where `tempfile` would make it private.
        let temporary = tempfile::Builder::new()
            .prefix(".nearfield-")
            .suffix(".part")
            .make_in(folder, |path| File::create_new(path))?;
        if let Ok(replaced) = fs::metadata(&target) {
            // Some file systems have no permissions to set.
            let _ = temporary.as_file().set_permissions(replaced.permissions());
        }
        Ok(Self { temporary, target, overwrite })
    }

    pub(crate) fn file(&mut self) -> &mut File {
        self.temporary.as_file_mut()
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

    pub(crate) fn commit(self) -> Result<()> {
        let renamed = if self.overwrite {
            if self.target.exists() {
                // The old data must not go before the new data is on the disk.
                self.temporary.as_file().sync_data()?;
            }
            self.temporary.persist(&self.target)
        } else {
            self.temporary.persist_noclobber(&self.target)
        };
        renamed.map(drop).map_err(|failure| match failure.error.kind() {
            io::ErrorKind::AlreadyExists => exists(),
            _ => failure.error.into(),
        })
    }
}

fn exists() -> Fault {
    Fault::new(ErrorKind::Exists, "the file already exists")
}
