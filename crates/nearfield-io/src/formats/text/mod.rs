//! Delimited text: a point on each row, as scanners, scripts and spreadsheets save it.
//! PTS is such text, with a count of the points above each scan.

mod axes;
mod cells;
mod faults;
mod layout;
mod names;
mod numbers;
mod plain;
mod read;
mod sample;
mod warnings;
mod write;

use super::{Head, ReadFormat, WriteFormat};
use cells::Separator;

pub(crate) const NAME: &str = "text";

pub(super) const READ: &[ReadFormat] = &[ReadFormat {
    name: NAME,
    extensions: &["xyz", "csv", "txt", "pts", "asc", "tsv"],
    recognises,
    open_cloud: read::open,
    mesh: None,
}];

pub(super) const WRITE: &[WriteFormat] = &[
    WriteFormat {
        name: NAME,
        extensions: &["csv"],
        holds_crs: false,
        cloud: Some(|file, schema, _| write::start(file, schema, b',')),
        mesh: None,
    },
    WriteFormat {
        name: NAME,
        extensions: &["xyz", "txt"],
        holds_crs: false,
        cloud: Some(|file, schema, _| write::start(file, schema, b' ')),
        mesh: None,
    },
];

/// Whether the first row, or the one under a header, starts with three numbers.
fn recognises(head: &Head) -> bool {
    let starts_with_point = |line: &[u8], separator: Separator| {
        separator.split(line).take(3).filter(|cell| numbers::is_number(cell.text)).count() == 3
    };
    head.is_text()
        && head
            .lines()
            .take(2)
            .any(|line| Separator::ALL.iter().any(|&s| starts_with_point(line, s)))
}
