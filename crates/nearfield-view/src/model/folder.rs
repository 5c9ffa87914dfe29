//! What the file chooser lists.

use std::path::Path;

use nearfield::Error;

/// The names in a folder, but for the hidden ones.
pub struct Listing {
    /// The folders, each with a separator after it, and then the files, both in alphabetical order.
    pub names: Vec<String>,
}

impl Listing {
    /// Reads a folder.
    pub fn of(folder: &Path) -> Result<Self, Error> {
        let blame = |cause| Error::Argument(format!("{}: {cause}", folder.display()));
        let mut found = Vec::new();
        for entry in folder.read_dir().map_err(blame)?.flatten() {
            let (name, is_file) = (entry.file_name().into_string(), !entry.path().is_dir());
            if let Some(name) = name.ok().filter(|name| !name.starts_with('.')) {
                let end = if is_file { "" } else { std::path::MAIN_SEPARATOR_STR };
                found.push((is_file, name.to_lowercase(), name + end));
            }
        }
        found.sort();
        Ok(Self { names: found.into_iter().map(|(.., name)| name).collect() })
    }
}
