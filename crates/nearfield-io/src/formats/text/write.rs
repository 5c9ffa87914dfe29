//! Writes a cloud as a header and rows of text.

use std::fs::File;
use std::io::Write;
use std::ops::Range;

use nearfield_core::runtime::shortage::grow;
use rayon::prelude::*;

use super::cells;
use super::units::Declared;
use crate::formats::{PointSink, Start, one_word};
use crate::token::push_number;
use crate::{Column, Crs, Losses, Result, Schema};

/// The cells that one thread prints at a time, and the pieces that are held at once.
const PIECE_CELLS: usize = 1 << 14;
const PIECES: usize = 64;
/// The longest number, with its separator.
const NUMBER_BYTES: usize = 32;
const LINE_ENDS: [char; 3] = ['\n', '\r', '\0'];

struct TextSink {
    separator: u8,
    has_joined_lines: bool,
    /// The header of bare points, which is written only if there are none.
    spare_header: Vec<u8>,
}

/// Whether a header says all that a coordinate system does.
pub(crate) fn keeps(crs: &Crs) -> bool {
    let declared = Declared::of(crs);
    declared.symbols().is_some() && (crs.is_local() || declared.crs().as_ref() == Some(crs))
}

pub(crate) fn start<const SEPARATOR: u8>(
    file: &mut File,
    schema: &Schema,
    _: &mut Losses,
) -> Result<Start> {
    let spaced = SEPARATOR == b' ';
    let has_joined_lines = schema.attributes.iter().any(|a| a.name.contains(LINE_ENDS));
    let mut sink = TextSink { separator: SEPARATOR, has_joined_lines, spare_header: Vec::new() };
    // Programs find the columns of CSV by name, so a map in one unit keeps the plain names.
    let needs_units = |crs: &&Crs| {
        spaced || keeps(crs) || crs.units().is_none_or(|units| units.horizontal != units.vertical)
    };
    let crs = schema.metadata.crs.as_ref().filter(needs_units);
    let symbols = crs.and_then(|crs| Declared::of(crs).symbols()).unwrap_or_default();
    let is_bare = spaced && schema.attributes.is_empty() && symbols.iter().all(Option::is_none);
    // XYZ has no header of its own, so it gets a comment, which NumPy passes over.
    let (axes, gap) = if spaced { (["#X", " Y", " Z"], "") } else { (["x", ",y", ",z"], " ") };
    let mut header = Vec::new();
    for (axis, symbol) in axes.into_iter().zip(symbols) {
        let unit = symbol.map(|symbol| format!("{gap}[{symbol}]")).unwrap_or_default();
        write!(header, "{axis}{unit}")?;
    }
    for attribute in &schema.attributes {
        header.push(SEPARATOR);
        let name = &attribute.name;
        push_text(&mut header, &if spaced { one_word(name) } else { name.clone() }, sink.separator);
    }
    header.push(b'\n');
    match is_bare {
        true => sink.spare_header = header,
        false => file.write_all(&header)?,
    }
    Ok(Start::Stream(Box::new(sink)))
}

/// Quotes the text where it needs it. Line ends become spaces, so that a row stays one line.
fn push_text(out: &mut Vec<u8>, text: &str, separator: u8) {
    let is_special =
        |byte: u8| byte == separator || b"\"#;|".contains(&byte) || byte.is_ascii_control();
    let is_quoted = text.bytes().any(is_special)
        || text.trim() != text
        || (text.is_empty() && separator == b' ');
    out.extend(is_quoted.then_some(b'"'));
    out.extend(cells::formula_escape(text).map(|mark| mark as u8));
    for byte in text.bytes() {
        match byte {
            b'"' => out.extend_from_slice(b"\"\""),
            b'\n' | b'\r' | 0 => out.push(b' '),
            _ => out.push(byte),
        }
    }
    out.extend(is_quoted.then_some(b'"'));
}

/// A user's text as a cell of CSV, which a spreadsheet shows and does not run.
pub fn csv_cell(text: &str) -> String {
    let mut cell = Vec::new();
    push_text(&mut cell, text, b',');
    String::from_utf8_lossy(&cell).into_owned()
}

impl TextSink {
    fn print(
        &self,
        points: &[[f64; 3]],
        columns: &[&Column],
        rows: Range<usize>,
    ) -> Result<Vec<u8>> {
        let mut out = Vec::new();
        grow(&mut out, 12 * PIECE_CELLS)?;
        let row_bytes = NUMBER_BYTES * (3 + columns.len());
        let mut digits = itoa::Buffer::new();
        for row in rows {
            grow(&mut out, row_bytes)?;
            for coordinate in points[row] {
                push_number(&mut out, coordinate);
                out.push(self.separator);
            }
            for column in columns {
                match column {
                    Column::Text(texts) => {
                        let text = texts.get(row).unwrap_or_default();
                        grow(&mut out, 2 * text.len() + row_bytes)?;
                        push_text(&mut out, text, self.separator)
                    }
                    Column::I64(n) => out.extend_from_slice(digits.format(n[row]).as_bytes()),
                    Column::U64(n) => out.extend_from_slice(digits.format(n[row]).as_bytes()),
                    numbers => push_number(&mut out, numbers.number(row).unwrap_or(f64::NAN)),
                }
                out.push(self.separator);
            }
            out.pop();
            out.push(b'\n');
        }
        Ok(out)
    }
}

impl PointSink for TextSink {
    fn write(&mut self, file: &mut File, points: &[[f64; 3]], columns: &[&Column]) -> Result<()> {
        self.has_joined_lines |= columns.iter().any(|column| {
            matches!(column, Column::Text(texts) if texts.iter().any(|text| text.contains(LINE_ENDS)))
        });
        if !points.is_empty() {
            self.spare_header.clear();
        }
        let rows = PIECE_CELLS.div_ceil(3 + columns.len());
        let starts: Vec<_> = (0..points.len()).step_by(rows).collect();
        for starts in starts.chunks(PIECES) {
            let print =
                |&start: &usize| self.print(points, columns, start..points.len().min(start + rows));
            for piece in starts.par_iter().map(print).collect::<Result<Vec<_>>>()? {
                file.write_all(&piece)?;
            }
        }
        Ok(())
    }

    fn finish(&mut self, file: &mut File, losses: &mut Losses) -> Result<()> {
        file.write_all(&self.spare_header)?;
        if self.has_joined_lines {
            losses.add("line ends within a text, which become spaces");
        }
        Ok(())
    }
}
