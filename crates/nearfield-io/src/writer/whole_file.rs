//! An output whose bytes are made in memory.

use std::io::Write;
use std::path::{Path, PathBuf};

use super::AtomicFile;
use crate::error::{Error, Fault};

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
