//! A task's files: claimed before the work, finished beside their places, and named together.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use nearfield_io::{CloudWriter, Contents, Staged};
use same_file::is_same_file;

use super::Pipeline;
use super::declare::InputFile;
use super::folder::{NewFolders, place_of};
use crate::base::{Error, progress};
use crate::files::check_output;

const SAME_FILE: &str = "two outputs cannot be the same file";

/// Writes the rest of an output.
type Completion = Box<dyn FnOnce() -> Result<Staged, Error>>;

/// The outputs of a run.
#[derive(Default)]
pub(super) struct Outputs {
    claimed: Vec<PathBuf>,
    /// The places of the files in folders.
    in_folders: HashSet<PathBuf>,
    completions: Vec<Completion>,
    /// Dropped last, when the files that were not committed have gone.
    folders: Vec<NewFolders>,
}

impl Pipeline {
    /// Claims a path and starts a file of any kind there. `create` is told whether to overwrite. The
    /// path must not be another output, nor any input but the one in the role whose content it
    /// `carries` on.
    pub(crate) fn start<T, E: Into<Error>>(
        &mut self,
        path: &Path,
        carries: Option<&str>,
        create: impl FnOnce(&Path, bool) -> Result<T, E>,
    ) -> Result<T, Error> {
        if self.outputs.claimed.iter().any(|other| is_same_place(other, path)) {
            return Err(Error::input(path, SAME_FILE));
        }
        self.outputs.claimed.push(path.into());
        let others = self.inputs.iter().filter(|input| !input.yields_to(carries));
        check_output(path, others.flat_map(InputFile::files))?;
        create(path, self.overwrite).map_err(Into::into)
    }

    /// Claims the path of a mesh that is yet to be made, and tries it, so that a bad name is refused
    /// before the work.
    pub(crate) fn claim_for_mesh(&mut self, path: &Path) -> Result<(), Error> {
        let no_faces = Contents { faces: Some(Vec::new()), ..Contents::new(&[], &[]) };
        self.start(path, None, |path, overwrite| CloudWriter::create(path, no_faces, overwrite))
            .map(drop)
    }

    /// Claims the files of an output that is a folder, and keeps the folder until the commit.
    pub(super) fn claim_in_folder(
        &mut self,
        files: &[PathBuf],
        new: NewFolders,
    ) -> Result<(), Error> {
        let Outputs { claimed, in_folders, folders, .. } = &mut self.outputs;
        folders.push(new);
        in_folders.extend(claimed.iter().map(|path| place_of(path)));
        let taken = files.iter().find(|path| !in_folders.insert(place_of(path)));
        taken.map_or(Ok(()), |path| Err(Error::input(path, SAME_FILE)))
    }

    /// Keeps the step that completes a file until the task has succeeded and freed its memory.
    pub(crate) fn stage<E: Into<Error>>(
        &mut self,
        complete: impl FnOnce() -> Result<Staged, E> + 'static,
    ) {
        self.outputs.completions.push(Box::new(|| complete().map_err(Into::into)));
    }

    /// Completes every output, and only then names them. A failure or a cancellation changes no file.
    pub(super) fn commit(&mut self) -> Result<(), Error> {
        let mut staged = Staged::default();
        for complete in std::mem::take(&mut self.outputs.completions) {
            staged.append(complete()?);
            progress::report()?;
        }
        // Even a kill then spares the inputs for longest, and the first of them above all.
        for input in self.inputs.iter().rev() {
            staged.postpone(|output| is_same_place(output, &input.path));
        }
        self.warn(staged.commit()?);
        Ok(())
    }
}

/// Whether two paths name one file, whether or not it exists yet.
fn is_same_place(first: &Path, second: &Path) -> bool {
    let place = |path: &Path| {
        let folder = std::path::absolute(path).ok()?.parent()?.canonicalize().ok()?;
        Some(folder.join(path.file_name()?))
    };
    // Comparing opens the files, which a pipe would not let return.
    place(first).is_some_and(|own| Some(own) == place(second))
        || first.is_file() && second.is_file() && is_same_file(first, second).unwrap_or(false)
}
