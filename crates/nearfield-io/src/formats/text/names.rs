//! Finds the coordinates among the names of a header.

use crate::CHANNELS;

/// The names of x, y and z, best first: `z` wins over a `height` beside it.
const SPELLINGS: [&[&str]; 3] = [
    &["x", "easting", "east", "ost", "rechtswert", "points0"],
    &["y", "northing", "north", "nord", "hochwert", "points1"],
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
        "höhe",
        "hoehe",
        "points2",
    ],
];

/// Words that say nothing more when they stand beside an axis, as in `pos_x` and `X_coord`.
const FILLERS: [&str; 7] = ["utm", "point", "pos", "position", "coord", "coordinate", "vertex"];
const UNITS: [&str; 10] = ["m", "mm", "cm", "km", "um", "ft", "in", "metres", "meters", "feet"];

/// The column that names each axis, if exactly one does so best.
pub(super) fn find_axes(names: &[String]) -> [Option<usize>; 3] {
    // pandas writes a bare array under numbers, after its own index.
    if names.len() > 3 && names[..4] == ["", "0", "1", "2"] {
        return [1, 2, 3].map(Some);
    }
    let keys: Vec<_> = names.iter().map(|name| key(name)).collect();
    let spelt = |spellings: &[&str]| -> Vec<usize> {
        (0..keys.len()).filter(|&at| spellings.contains(&keys[at].as_str())).collect()
    };
    let exact = |axis| names.iter().position(|name| name.eq_ignore_ascii_case(axis));
    let found = SPELLINGS.map(|spellings| {
        exact(spellings[0]).or_else(|| {
            let best = spellings.iter().map(|&one| spelt(&[one])).find(|all| !all.is_empty())?;
            let mut plain = best.iter().copied().filter(|&at| !is_qualified(&names[at]));
            match (plain.next(), plain.next()) {
                (Some(only), None) => Some(only),
                // `Z (NAVD88)` is the height, and `Z (rms)` beside `Elevation` is not.
                _ => (spelt(spellings).len() == 1).then_some(best[0]),
            }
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

/// A comment without the words that lead to a list of columns, as in `Data format: x y z`.
pub(super) fn without_lead_in(comment: &[u8]) -> &[u8] {
    const LEAD_INS: [&str; 4] = ["columns", "coordinates", "fields", "format"];
    let text = comment.trim_ascii_start();
    let is_word = |byte: &u8| byte.is_ascii_alphabetic();
    let (words, rest) =
        text.split_at(text.iter().take_while(|&b| is_word(b) || *b == b' ').count());
    let (first, after) = text.split_at(text.iter().take_while(|byte| is_word(byte)).count());
    let is_lead_in = LEAD_INS.iter().any(|word| first.eq_ignore_ascii_case(word.as_bytes()));
    match rest {
        [b':' | b'=', list @ ..]
            if !words.split(|&byte| byte == b' ').any(|word| word.len() == 1) =>
        {
            // ParaView's names are `Points:0`, `Points:1` and `Points:2`.
            if list.first().is_some_and(u8::is_ascii_digit) {
                comment
            } else {
                list.trim_ascii_start()
            }
        }
        _ if is_lead_in && after.starts_with(b" ") => after,
        _ => comment,
    }
}

/// Whether a name has something in brackets that is not a unit.
fn is_qualified(name: &str) -> bool {
    name.split_once(['(', '[']).is_some_and(|(_, rest)| {
        let word = rest.trim_start().split(|c: char| !c.is_alphanumeric()).next();
        !UNITS.contains(&word.unwrap_or_default().to_lowercase().as_str())
    })
}

/// A name in lower case, without its brackets, unit, fillers and punctuation.
fn key(name: &str) -> String {
    let name = name.split(['(', '[']).next().unwrap_or(name).to_lowercase();
    let words = name.split(|c: char| !c.is_alphanumeric());
    let key: String =
        words.filter(|word| !FILLERS.contains(word) && !UNITS.contains(word)).collect();
    // A filler may be joined to its axis, as in `PosX` and `EastingUTM`.
    let rests = FILLERS.iter().flat_map(|word| [key.strip_prefix(word), key.strip_suffix(word)]);
    let axis = rests.flatten().find(|rest| SPELLINGS.iter().any(|all| all.contains(rest)));
    axis.unwrap_or(&key).into()
}
