//! Delimited text: a point on each row, as scanners, scripts and spreadsheets save it.
//! PTS is such text, with a count of the points above each scan.

mod cells;
mod layout;
mod matrix;
mod names;
mod numbers;
mod outline;
mod plain;
mod poses;
mod read;
mod sample;
mod shape;
mod summary;
mod units;
mod warnings;
mod write;

use super::Head;
use cells::Separator;
pub use matrix::read_matrix;
pub use outline::{parse_outline, read_outline};
pub use poses::read_matrices;
pub(super) use read::open;
pub use write::csv_cell;
pub(crate) use write::keeps;
pub(super) use write::start;

pub(crate) const NAME: &str = "text";
pub(super) const EXTENSIONS: &[&str] =
    &["xyz", "csv", "txt", "pts", "asc", "tsv", "xyzn", "xyzrgb"];

/// Whether the first row, or the one under a header, starts with three numbers.
pub(super) fn recognises(head: &Head) -> bool {
    let starts_with_point = |line: &[u8], separator: Separator| {
        separator.split(line).take(3).filter(|cell| numbers::is_number(cell.text)).count() == 3
    };
    let is_point = |line: &[u8]| Separator::ALL.iter().any(|&s| starts_with_point(line, s));
    head.is_text() && head.lines().take(2).any(is_point)
}
