//! Tells the tiles of a folder from the files that come with them.

use std::collections::{BTreeMap, HashSet};
use std::io;
use std::path::{Path, PathBuf};

use super::listing::{Entry, check_distinct};
use super::unpacked_name;
use crate::formats::{self, extension_of};
use crate::{CloudReader, Error, ErrorKind, Fault, read_matrix};

/// The ends of names that are no tiles even in a list, where a shell's `*` has put them.
const ENDINGS: &[&str] = &[
    ".aux.xml",
    ".cpg",
    ".dbf",
    ".doc",
    ".docx",
    ".geojson",
    ".gpkg",
    ".htm",
    ".html",
    ".jpeg",
    ".jpg",
    ".json",
    ".kml",
    ".lasx",
    ".lax",
    ".log",
    ".md",
    ".md5",
    ".msk",
    ".mtl",
    ".ovr",
    ".pdf",
    ".png",
    ".prj",
    ".qml",
    ".sha256",
    ".shp",
    ".shx",
    ".tfw",
    ".tifw",
    ".vpc",
    ".vrt",
    ".wdp",
    ".wkt",
    ".wld",
    "desktop.ini",
    "thumbs.db",
];
/// The starts of the names of notes.
const NOTES: &[&str] = &["changelog", "copying", "licence", "license", "notes", "readme"];
/// The extensions of tiles that many other files have too.
const COMMON: &[&str] = &["bin", "csv", "tsv", "txt", "xml"];
/// No longer file is taken for a transform.
const MAX_MATRIX_BYTES: u64 = 4096;

fn extension(path: &Path) -> String {
    extension_of(unpacked_name(path))
}

fn is_common(path: &Path) -> bool {
    COMMON.contains(&extension(path).as_str())
}

fn is_sidecar(path: &Path) -> bool {
    let name = unpacked_name(path).to_string_lossy().to_lowercase();
    let is_plain = is_common(path) || extension(path).is_empty();
    ENDINGS.iter().any(|end| name.ends_with(end))
        || (is_plain && NOTES.iter().any(|start| name.starts_with(start)))
}

/// A station's pose, whose rows would pass for four points.
fn is_matrix(path: &Path) -> bool {
    let is_unit = |[x, y, z, _]: &[f64; 4]| (x * x + y * y + z * z - 1.0).abs() < 0.01;
    let is_rigid = |rows: [[f64; 4]; 4]| rows[..3].iter().all(is_unit);
    path.metadata().is_ok_and(|file| file.len() <= MAX_MATRIX_BYTES)
        && read_matrix(path).is_ok_and(is_rigid)
}

/// The tiles among the entries of the set `name`, and warnings.
pub(super) fn sort_out(
    name: &Path,
    entries: &[Entry],
) -> Result<(Vec<PathBuf>, Vec<String>), Error> {
    let may_be_tile = |entry: &&Entry| {
        !is_sidecar(&entry.path)
            && (entry.is_chosen
                || is_common(&entry.path)
                || formats::is_read(&extension(&entry.path)))
    };
    let mut tiles = Vec::from_iter(entries.iter().filter(may_be_tile));
    let is_doubtful = |entry: &Entry| !entry.is_chosen && is_common(&entry.path);

    // A file that is named after a tile, as `a.txt` or `a.laz.xml` after `a.laz`, is about that tile.
    let unpacked = |path: &Path| path.with_file_name(unpacked_name(path));
    let sure = tiles.iter().filter(|entry| !is_doubtful(entry)).map(|entry| unpacked(&entry.path));
    let stems: HashSet<_> = sure.flat_map(|path| [path.with_extension(""), path]).collect();
    let has_gltf = tiles.iter().any(|entry| extension(&entry.path) == "gltf");
    let is_companion = |path: &Path| {
        stems.contains(&unpacked(path).with_extension(""))
            || (has_gltf && extension(path) == "bin")
            || is_matrix(path)
    };
    let mut others =
        Vec::from_iter(tiles.extract_if(.., |it| is_doubtful(it) && is_companion(&it.path)));

    // If one file of an extension holds points, those that do not are damaged tiles.
    let holding_points = |wanted: &&str| {
        let mut own = tiles.iter().filter(|entry| extension(&entry.path) == *wanted);
        own.any(|entry| CloudReader::open(&entry.path).is_ok())
    };
    let read = Vec::from_iter(COMMON.iter().copied().filter(holding_points));
    let is_note = |it: &Entry| is_doubtful(it) && !read.contains(&extension(&it.path).as_str());
    if !tiles.iter().all(|entry| is_note(entry)) {
        others.extend(tiles.extract_if(.., |entry| is_note(entry)));
    }

    let paths = Vec::from_iter(tiles.into_iter().map(|entry| entry.path.clone()));
    if paths.is_empty() {
        let cause = "it holds no cloud and no mesh; the folders within a folder are read only by a \
                     pattern in quotes, such as 'tiles/**/*.laz'";
        return Err(Fault::new(ErrorKind::Os(io::ErrorKind::IsADirectory), cause).in_file(name));
    }
    check_distinct(&paths)?;
    let mut warnings = Vec::new();
    others.retain(|entry| !matches!(extension(&entry.path).as_str(), "bin" | "xml"));
    if let [first, more @ ..] = &others[..] {
        let more =
            if more.is_empty() { String::new() } else { format!(" and {} more", more.len()) };
        warnings.push(format!("not read as tiles: {}{more}", first.path.display()));
    }
    let mut counts = BTreeMap::<_, usize>::new();
    paths.iter().for_each(|path| *counts.entry(extension(path)).or_default() += 1);
    if counts.len() > 1 && entries.iter().any(|entry| !entry.is_chosen) {
        let counts = Vec::from_iter(counts.iter().map(|(end, count)| format!("{count} .{end}")));
        warnings.push(format!("all these files are read as tiles: {}", counts.join(", ")));
    }
    Ok((paths, crate::reader::in_file(name, &warnings)))
}
