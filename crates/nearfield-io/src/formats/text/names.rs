//! Finds the coordinates among the names of a header.

/// The names of x, y and z, best first: `z` wins over a `height` beside it.
const SPELLINGS: [&[&str]; 3] = [
    &["x", "easting", "east", "points0"],
    &["y", "northing", "north", "points1"],
    &["z", "elevation", "elev", "height", "altitude", "alt", "h", "points2"],
];

/// Words that say nothing more when they stand beside an axis, as in `pos_x` and `X_coord`.
const FILLERS: [&str; 6] = ["point", "pos", "position", "coord", "coordinate", "vertex"];
const UNITS: [&str; 10] = ["m", "mm", "cm", "km", "um", "ft", "in", "metres", "meters", "feet"];

/// The column that names each axis, if one does.
pub(super) fn find_axes(names: &[String]) -> [Option<usize>; 3] {
    let keys: Vec<_> = names.iter().map(|name| key(name)).collect();
    let exact = |axis| names.iter().position(|name| name.eq_ignore_ascii_case(axis));
    SPELLINGS.map(|spellings| {
        exact(spellings[0]).or_else(|| {
            spellings.iter().find_map(|spelling| keys.iter().position(|key| key == spelling))
        })
    })
}

/// Whether a cell is a unit of length, bare or in brackets.
pub(super) fn is_unit(cell: &str) -> bool {
    UNITS.contains(&cell.trim_matches(['(', ')', '[', ']']))
}

/// A name in lower case, without its unit, fillers and punctuation.
fn key(name: &str) -> String {
    let name = name.split(['(', '[']).next().unwrap_or(name).to_lowercase();
    let words = name.split(|c: char| !c.is_alphanumeric());
    words.filter(|word| !FILLERS.contains(word) && !UNITS.contains(word)).collect()
}
