//! The file that a cloud was read from, which stays at hand so that its records can be copied.

use std::path::PathBuf;
use std::sync::{Arc, LazyLock};

use crate::input::Input;
use crate::options::TextOptions;
use crate::shared_file::SharedFile;

/// A program may keep thousands of clouds, but some systems allow it only 256 open files.
const MAX_OPEN_FILES: usize = 64;
/// Each held file has a clone of this, which counts them.
static OPEN_FILES: LazyLock<Arc<()>> = LazyLock::new(Arc::default);

#[derive(Debug)]
pub(super) enum RetainedFile {
    /// It outlasts the renaming, replacement or removal of the file.
    Open { file: SharedFile, _slot: Arc<()> },
    /// Absolute, so that the working folder may change.
    Path(PathBuf),
}

impl RetainedFile {
    pub(super) fn new(file: SharedFile, path: PathBuf) -> Self {
        let slot = OPEN_FILES.clone();
        if Arc::strong_count(&slot) - 1 <= MAX_OPEN_FILES {
            Self::Open { file, _slot: slot }
        } else {
            Self::Path(std::path::absolute(&path).unwrap_or(path))
        }
    }

    /// The content may have changed since it was read.
    pub(super) fn open(&self) -> Option<SharedFile> {
        match self {
            Self::Open { file, .. } => Some(file.clone()),
            Self::Path(path) => {
                let opened = Input::open(path, &TextOptions::default()).and_then(Input::into_file);
                opened.ok().map(|(file, _)| SharedFile::new(file))
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn files_beyond_the_limit_are_found_by_their_path() {
        let named = tempfile::NamedTempFile::new().unwrap();
        let source =
            || RetainedFile::new(SharedFile::new(named.reopen().unwrap()), named.path().into());
        let mut held: Vec<_> = (0..MAX_OPEN_FILES).map(|_| source()).collect();
        let beyond = source();
        assert!(matches!(beyond, RetainedFile::Path(_)) && beyond.open().is_some());
        held.pop();
        held.push(source());
        drop(named);
        assert!(beyond.open().is_none() && held.iter().all(|source| source.open().is_some()));
    }
}
