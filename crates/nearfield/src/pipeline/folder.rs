//! An output that is a folder, with a file for each tile.

use std::collections::{HashMap, HashSet};
use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};

use nearfield_io::tiles::output_name;

use crate::base::Error;

/// Where the output of each tile goes.
pub(super) struct OutputNames {
    pub folder: PathBuf,
    /// What stands before and after a tile's stem, if the output is a pattern such as `out/*.ply`.
    pattern: Option<[String; 2]>,
    pub has_faces: bool,
}

impl OutputNames {
    /// `None` for an output that is one file. A folder ends in a separator, or exists, or takes
    /// several tiles and has no extension.
    pub fn of(output: &Path, is_of_tiles: bool, has_faces: bool) -> Option<Self> {
        let name = output.file_name().unwrap_or_default().to_string_lossy();
        if let Some((before, after)) = name.split_once('*') {
            let folder = output.parent().unwrap_or(output).into();
            return Some(Self { folder, pattern: Some([before.into(), after.into()]), has_faces });
        }
        let is_folder = output.to_string_lossy().ends_with(std::path::is_separator)
            || (output.is_dir() && (is_of_tiles || output.extension().is_none()))
            || (is_of_tiles && output.extension().is_none() && !output.exists());
        is_folder.then(|| Self { folder: output.into(), pattern: None, has_faces })
    }

    pub fn of_tile(&self, tile: &Path) -> PathBuf {
        let [stem, extension] = output_name(tile, self.has_faces);
        let [before, after] = self.pattern.clone().unwrap_or_default();
        let mut name = OsString::from(before);
        name.extend([stem.as_os_str(), after.as_ref()]);
        if !after.contains('.') {
            name.extend([".".as_ref(), extension.as_os_str()]);
        }
        self.folder.join(name)
    }

    /// Refuses, before the work, two tiles with one output and an output that is one of the `inputs`.
    pub fn check(&self, tiles: &[PathBuf], inputs: &[PathBuf]) -> Result<(), Error> {
        let inputs: HashSet<_> =
            inputs.iter().filter_map(|path| path.canonicalize().ok()).collect();
        let mut owners = HashMap::new();
        for tile in tiles {
            let output = self.of_tile(tile);
            if output.canonicalize().is_ok_and(|place| inputs.contains(&place)) {
                let cause = "the output would replace an input; name another folder";
                return Err(Error::input(&output, cause));
            }
            if let Some(other) = owners.insert(place_of(&output), tile) {
                let [other, tile] = [other, tile].map(|path| path.display());
                let cause = format!("both {other} and {tile} would be written here");
                return Err(Error::input(&output, format!("{cause}; give them in separate runs")));
            }
        }
        Ok(())
    }
}

/// What is the same for all names of a file in a folder that exists. Many disks ignore case.
pub(super) fn place_of(output: &Path) -> PathBuf {
    let output = output.canonicalize().or_else(|_| std::path::absolute(output)).unwrap_or_default();
    let folder = output.parent().unwrap_or(&output);
    let name = output.file_name().unwrap_or_default().as_encoded_bytes();
    let name = String::from_utf8(name.into())
        .map_or_else(|_| name.escape_ascii().to_string(), |name| name.to_lowercase());
    folder.canonicalize().unwrap_or_else(|_| folder.into()).join(name)
}

/// The folders that were made for an output, innermost first. They go again if they stay empty.
pub(super) struct NewFolders(Vec<PathBuf>);

impl NewFolders {
    pub fn create(folder: &Path) -> Result<Self, Error> {
        let is_new = |path: &&Path| !path.as_os_str().is_empty() && !path.exists();
        let new = Self(folder.ancestors().take_while(is_new).map(Into::into).collect());
        let refused = |error| Error::input(folder, format!("the folder cannot be made: {error}"));
        fs::create_dir_all(folder).map(|()| new).map_err(refused)
    }
}

impl Drop for NewFolders {
    fn drop(&mut self) {
        // This fails on the first that holds something.
        let _ = self.0.iter().try_for_each(fs::remove_dir);
    }
}
