//! Finished files that get their names together or not at all.

use std::fs;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::{PoisonError, RwLock};

use tempfile::TempPath;

use super::atomic_file::{AtomicFile, Unplaced, exists, hidden_name, is_replaced};
use crate::{Error, Fault, Result};

/// Is held, shared, by each commit while some of its files have their names and others do not.
static NAMING: RwLock<()> = RwLock::new(());

/// Ends the process once no commit is half done.
pub fn exit_between_commits(status: i32) -> ! {
    let _no_commit = NAMING.write();
    std::process::exit(status)
}

/// Outputs that are complete, but have no names yet. Dropping them leaves nothing behind.
#[derive(Default)]
#[must_use = "the files appear only when they are committed"]
pub struct Staged {
    /// Each with the path that it was asked for by, in the order of their naming.
    files: Vec<(PathBuf, AtomicFile)>,
    /// Those that hold no handle any more. They are named first.
    closed: Vec<(PathBuf, Unplaced)>,
    /// What the files do not keep.
    pub warnings: Vec<String>,
}

impl Staged {
    /// Takes a file that has all its content.
    pub(crate) fn new(path: &Path, file: AtomicFile) -> Self {
        Self { files: vec![(path.into(), file)], ..Self::default() }
    }

    /// Adds files, to be named after those that are here.
    pub fn append(&mut self, later: Self) {
        self.files.extend(later.files);
        self.closed.extend(later.closed);
        self.warnings.extend(later.warnings);
    }

    /// Closes the files under hidden names, so that thousands can wait for one commit.
    pub fn close(&mut self) -> Result<(), Error> {
        for (path, file) in self.files.drain(..) {
            let close = || {
                if file.replaces()? {
                    file.sync()?;
                }
                file.close()
            };
            let closed = close().map_err(|fault| fault.in_file(&path))?;
            self.closed.push((path, closed));
        }
        Ok(())
    }

    /// Has the files at some paths named after all the others.
    pub fn postpone(&mut self, is_late: impl Fn(&Path) -> bool) {
        self.files.sort_by_cached_key(|(path, _)| is_late(path));
    }

    /// Names the files, and returns the warnings. If one cannot be named, those before it are taken
    /// back and what they replaced is restored.
    pub fn commit(self) -> Result<Vec<String>, Error> {
        // No old data may go before all the new data is on the disk.
        if self.files.iter().any(|(_, file)| file.replaces().unwrap_or(false)) {
            for (path, file) in &self.files {
                file.sync().map_err(|error| Fault::from(error).in_file(path))?;
            }
        }
        let _naming = NAMING.read().unwrap_or_else(PoisonError::into_inner);
        let close = |(path, file): (PathBuf, AtomicFile)| match file.close() {
            Ok(file) => Ok((path, file)),
            Err(fault) => Err(fault.in_file(&path)),
        };
        let files = self.closed.into_iter().map(Ok).chain(self.files.into_iter().map(close));
        let files = files.collect::<Result<Vec<_>, _>>()?;
        let count = files.len();
        let mut changes = Vec::new();
        for (position, (path, file)) in files.into_iter().enumerate() {
            if let Err(fault) = place(file, position + 1 == count, &mut changes) {
                let remains = changes.into_iter().rev().filter_map(Change::undo);
                return Err(remains.fold(fault, Fault::and).in_file(&path));
            }
        }
        Ok(self.warnings)
    }
}

/// A step of a commit that can be taken back.
enum Change {
    Created(PathBuf),
    /// The old file is deleted when this is dropped.
    SetAside {
        target: PathBuf,
        old: TempPath,
    },
}

impl Change {
    /// If it cannot be undone, says what remains.
    fn undo(self) -> Option<String> {
        match self {
            Self::Created(target) => {
                let is_gone = fs::remove_file(&target).is_ok();
                (!is_gone).then(|| format!("the new {} could not be removed", target.display()))
            }
            Self::SetAside { target, mut old } => {
                old.disable_cleanup(true);
                let is_back = fs::rename(&old, &target).is_ok();
                (!is_back).then(|| format!("the old {} is at {}", target.display(), old.display()))
            }
        }
    }
}

/// Nothing can fail after the last file, so that one replaces its target in a single step.
fn place(
    Unplaced { name, target, replaces }: Unplaced,
    is_last: bool,
    changes: &mut Vec<Change>,
) -> Result<()> {
    if replaces && is_replaced(&target, true)? {
        if is_last {
            return Ok(fs::rename(&name, &target)?);
        }
        // With a link, a kill finds a whole file at the target at any moment.
        let keep = |old: &Path| match fs::hard_link(&target, old) {
            Err(error) if error.kind() != io::ErrorKind::AlreadyExists => {
                fs::rename(&target, old).map(|()| true)
            }
            linked => linked.map(|()| false),
        };
        let (has_moved, old) = hidden_name(&target, ".old", keep)?;
        let renamed = fs::rename(&name, &target);
        if has_moved || renamed.is_ok() {
            changes.push(Change::SetAside { target, old });
        }
        return Ok(renamed?);
    }
    match name.persist_noclobber(&target) {
        Ok(()) => {}
        Err(failure) if failure.error.kind() == io::ErrorKind::AlreadyExists => {
            return Err(exists());
        }
        // Mounts with neither exclusive renames nor hard links refuse them with various errors.
        Err(failure) => {
            is_replaced(&target, false)?;
            fs::rename(&failure.path, &target)?;
        }
    }
    changes.push(Change::Created(target));
    Ok(())
}
