//! Finds the files of a folder, a pattern or a list.

use std::collections::HashMap;
use std::fs;
use std::io;
use std::path::{Component, Path, PathBuf};
use std::sync::{Arc, Mutex, Weak};

use wildmatch::WildMatch;

use super::lock;
use crate::held::Stamp;
use crate::{Error, ErrorKind, Fault, HeldInput};

/// A file that may be a tile.
#[derive(Debug, PartialEq)]
pub(super) struct Entry {
    pub path: PathBuf,
    /// Whether the user gave its name or its extension, so that this need not be a known one.
    pub is_chosen: bool,
    /// `None` for a pipe or a broken link.
    stamp: Option<Stamp>,
}

/// Gives several paths one name, which stands for them while any clone of this lives.
#[derive(Clone, Debug)]
pub struct TileList(Arc<List>);

#[derive(Debug)]
struct List {
    name: PathBuf,
    members: Vec<PathBuf>,
    /// A pipe can be read only once.
    _pipes: Vec<HeldInput>,
}

static LISTS: Mutex<Vec<Weak<List>>> = Mutex::new(Vec::new());

impl TileList {
    /// Each member is a file, a folder or a pattern. One member keeps its own name.
    pub fn new(members: Vec<PathBuf>) -> Result<Self, Error> {
        let stem = match &members[..] {
            [] => return Err(Fault::content("it names no file").in_file("the list".as_ref())),
            [only] => {
                return Ok(Self(List { name: only.clone(), members, _pipes: Vec::new() }.into()));
            }
            [first, others @ ..] => format!("{} and {} more", first.display(), others.len()),
        };
        // This also refuses a name that is mistyped.
        let pipes = members.iter().filter(|path| !path.is_file() && !is_tiles(path));
        let pipes = pipes.map(|path| HeldInput::new(path)).collect::<Result<_, _>>()?;
        let mut lists = lock(&LISTS);
        lists.retain(|list| list.strong_count() > 0);
        let is_taken = |name: &Path| {
            name.exists() || lists.iter().filter_map(Weak::upgrade).any(|list| list.name == name)
        };
        let mut name = PathBuf::from(&stem);
        for number in 2.. {
            if !is_taken(&name) {
                break;
            }
            name = format!("{stem} ({number})").into();
        }
        let list = Arc::new(List { name, members, _pipes: pipes });
        lists.push(Arc::downgrade(&list));
        Ok(Self(list))
    }

    /// The path that stands for the members.
    pub fn name(&self) -> &Path {
        &self.0.name
    }
}

fn list_named(path: &Path) -> Option<Arc<List>> {
    lock(&LISTS).iter().filter_map(Weak::upgrade).find(|list| list.name == path)
}

/// Whether a path is a folder, a pattern or the name of a [`TileList`]. A file whose name looks
/// like a pattern is that file.
pub fn is_tiles(path: &Path) -> bool {
    match fs::metadata(path) {
        Ok(found) => found.is_dir() && path.as_os_str() != "-",
        Err(_) => path.components().any(has_wildcard) || list_named(path).is_some(),
    }
}

fn has_wildcard(part: Component<'_>) -> bool {
    matches!(part, Component::Normal(name) if name.to_string_lossy().contains(['*', '?']))
}

/// Those of a list come in its order, and others by name.
pub(super) fn entries(path: &Path) -> Result<Vec<Entry>, Error> {
    let mut entries = Vec::new();
    add(path, &mut entries)?;
    Ok(entries)
}

fn add(path: &Path, entries: &mut Vec<Entry>) -> Result<(), Error> {
    let entry = |path: PathBuf, is_chosen| {
        let stamp = fs::metadata(&path).ok().filter(fs::Metadata::is_file).map(Stamp::from);
        Entry { path, is_chosen, stamp }
    };
    if let Some(list) = list_named(path) {
        return list.members.iter().try_for_each(|member| add(member, entries));
    }
    if !is_tiles(path) {
        entries.push(entry(path.into(), true));
        return Ok(());
    }
    let is_folder = path.is_dir();
    let mut found = if is_folder { children(path)? } else { matches(path)? };
    // A broken link stays, to be named as a tile that cannot be read.
    found.retain(|path| fs::metadata(path).map_or(path.is_symlink(), |found| found.is_file()));
    if found.is_empty() && !is_folder {
        let kind = ErrorKind::Os(io::ErrorKind::NotFound);
        return Err(Fault::new(kind, "no file matches this pattern").in_file(path));
    }
    let is_chosen = !is_folder && !path.to_string_lossy().ends_with('*');
    entries.extend(found.into_iter().map(|path| entry(path, is_chosen)));
    Ok(())
}

/// What a folder holds, but for hidden names.
fn children(folder: &Path) -> Result<Vec<PathBuf>, Error> {
    let opened = if folder.as_os_str().is_empty() { ".".as_ref() } else { folder };
    let names = fs::read_dir(opened)
        .and_then(|all| all.map(|child| Ok(child?.file_name())).collect::<io::Result<Vec<_>>>());
    let mut names = names.map_err(|error| Fault::from(error).in_file(opened))?;
    names.retain(|name| !name.as_encoded_bytes().starts_with(b"."));
    names.sort();
    Ok(names.into_iter().map(|name| folder.join(name)).collect())
}

/// Case is ignored, as deliveries mix `.laz` and `.LAZ`. `**` stands for any depth of folders.
fn matches(pattern: &Path) -> Result<Vec<PathBuf>, Error> {
    let mut found = vec![PathBuf::new()];
    let mut parts = pattern.components().peekable();
    while let Some(part) = parts.next() {
        if !has_wildcard(part) {
            found.iter_mut().for_each(|path| path.push(part));
            continue;
        }
        found.retain(|folder| folder.as_os_str().is_empty() || folder.is_dir());
        if part.as_os_str() == "**" {
            let mut next = 0;
            while let Some(folder) = found.get(next) {
                // A link may lead in a circle.
                let is_folder = |child: &PathBuf| child.is_dir() && !child.is_symlink();
                found.extend(children(folder)?.into_iter().filter(is_folder));
                next += 1;
            }
            if parts.peek().is_some() {
                continue;
            }
        }
        let wildcard = WildMatch::new_case_insensitive(&part.as_os_str().to_string_lossy());
        let fits = |path: &PathBuf| {
            wildcard.matches(&path.file_name().unwrap_or_default().to_string_lossy())
        };
        for folder in std::mem::take(&mut found) {
            found.extend(children(&folder)?.into_iter().filter(fits));
        }
    }
    found.sort();
    Ok(found)
}

/// Refuses a file that is among the tiles twice, under whatever names.
pub(super) fn check_distinct(paths: &[PathBuf]) -> Result<(), Error> {
    let mut seen = HashMap::new();
    for path in paths {
        if let Some(other) = seen.insert(path.canonicalize().unwrap_or_else(|_| path.clone()), path)
        {
            let cause = format!("it is the tile {} again, and would count twice", other.display());
            return Err(Fault::content(cause).in_file(path));
        }
    }
    Ok(())
}
