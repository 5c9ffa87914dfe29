//! Finds the coordinates among the names of a header.

use crate::cloud::CHANNELS;

/// The names of x, y and z, best first: `z` wins over a `height` beside it.
const SPELLINGS: [&[&str]; 3] = [
    &["x", "easting", "east", "points0"],
    &["y", "northing", "north", "points1"],
    &[
        "z",
        "elevation",
        "elev",
        "height",
        "altitude",
        "alt",
        "h",
        "ht",
        "level",
        "reducedlevel",
        "rl",
        "points2",
    ],
];

/// Words that say nothing more when they stand beside an axis, as in `pos_x` and `X_coord`.
const FILLERS: [&str; 6] = ["point", "pos", "position", "coord", "coordinate", "vertex"];
const UNITS: [&str; 10] = ["m", "mm", "cm", "km", "um", "ft", "in", "metres", "meters", "feet"];

/// The column that names each axis, if one does.
pub(super) fn find_axes(names: &[String]) -> [Option<usize>; 3] {
    let keys: Vec<_> = names.iter().map(|name| key(name)).collect();
    let exact = |axis| names.iter().position(|name| name.eq_ignore_ascii_case(axis));
    let found = SPELLINGS.map(|spellings| {
        exact(spellings[0]).or_else(|| {
            spellings.iter().find_map(|spelling| keys.iter().position(|key| key == spelling))
        })
    });
    // Alone, `n` is more likely a count and `e` an error.
    let letter = |letter| keys.iter().position(|key| key == letter);
    match (found, letter("e"), letter("n")) {
        ([None, None, z], Some(east), Some(north)) => [Some(east), Some(north), z],
        _ => found,
    }
}

/// The columns of red, green and blue, if all three are named.
pub(super) fn find_colours(names: &[String]) -> Option<[usize; 3]> {
    let find = |spellings: [&str; 3]| {
        let [r, g, b] = spellings
            .map(|spelling| names.iter().position(|name| name.eq_ignore_ascii_case(spelling)));
        Some([r?, g?, b?])
    };
    find(CHANNELS).or_else(|| find(["r", "g", "b"]))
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
