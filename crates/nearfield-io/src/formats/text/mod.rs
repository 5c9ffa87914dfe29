//! Delimited text: a point on each row, as scanners, scripts and spreadsheets save it.

mod cells;
mod layout;
mod names;
mod read;
mod sample;
mod write;

use super::{Head, ReadFormat, WriteFormat};
use crate::error::Fault;
use crate::mesh::NO_FACES;
use crate::reader::Kind;
use cells::Separator;

pub(super) const READ: ReadFormat = ReadFormat {
    extensions: &["xyz", "csv", "txt"],
    recognises,
    kind: |input| read::open(input).map(|_| Kind::Cloud),
    read_mesh: |input| read::open(input).and(Err(Fault::content(NO_FACES))),
    open_cloud: read::open,
};

pub(super) const WRITE_CSV: WriteFormat = WriteFormat {
    extensions: &["csv"],
    create: |file, schema, _| write::create(file, schema, b','),
};

pub(super) const WRITE_XYZ: WriteFormat = WriteFormat {
    extensions: &["xyz", "txt"],
    create: |file, schema, _| write::create(file, schema, b' '),
};

/// Whether the first row, or the one under a header, starts with three numbers.
fn recognises(head: &Head) -> bool {
    let starts_with_point = |line: &[u8], separator: Separator| {
        separator.split(line).take(3).filter(|cell| cells::is_number(cell.text)).count() == 3
    };
    head.is_text()
        && head
            .lines()
            .take(2)
            .any(|line| Separator::ALL.iter().any(|&s| starts_with_point(line, s)))
}
