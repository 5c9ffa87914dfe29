//! Finds the separator that fits the first rows best.

use super::cells::{Cell, Separator};
use super::numbers::is_number;
use super::sample::{Line, Row, Table};

/// Where several fit equally well, the earliest of [`Separator::ALL`] wins.
pub(super) fn best_table(lines: &[Line]) -> Table<'_> {
    let [first, others @ ..] = Separator::ALL;
    let first = Table::new(lines, first);
    let ranked = others.into_iter().fold((rank(&first), first), |best, separator| {
        let table = Table::new(lines, separator);
        Some((rank(&table), table)).filter(|other| other.0 > best.0).unwrap_or(best)
    });
    ranked.1
}

/// The higher, the better. Blanks would find more numbers in `GCP 7<tab>1<tab>2<tab>3`, so a sign
/// that explains every row comes first. One width tells tabs that separate from tabs that align.
fn rank(table: &Table) -> (bool, bool, usize, bool) {
    let numbers = table.data.iter().map(|row| row.numbers).sum();
    let has_header = table.header.is_some() && (numbers > 0 || table.data.is_empty());
    let has_one_width = table.data.iter().all(|row| row.cells.len() == table.data[0].cells.len());
    let explains_all = has_one_width
        && table.separator != Separator::Blanks
        && table.data.iter().any(|row| row.numbers >= 3)
        && !table.data.iter().flat_map(|row| &row.cells).any(hides_numbers)
        && !(table.separator == Separator::Byte(b',') && table.data.iter().any(has_two_commas));
    (has_header, explains_all, numbers, has_one_width)
}

/// Whether a cell holds a run of numbers that another separator would part.
fn hides_numbers(cell: &Cell) -> bool {
    let words = cell.text.split(|byte| b" \t,;|".contains(byte)).filter(|word| !word.is_empty());
    !cell.quoted
        && !is_number(cell.text)
        && words.clone().zip(words.skip(1)).any(|(a, b)| is_number(a) && is_number(b))
}

/// Whether some commas stand before a blank and others between digits, as in `1,5, 2,5`.
fn has_two_commas(row: &Row) -> bool {
    let mut triples = row.line.text.windows(3);
    triples.clone().any(|bytes| matches!(bytes, [b'0'..=b'9', b',', b' ']))
        && triples.any(|bytes| matches!(bytes, [b'0'..=b'9', b',', b'0'..=b'9']))
}
