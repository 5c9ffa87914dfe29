//! Writes a cloud as a header and rows of text.

use std::fs::File;
use std::io::Write;
use std::ops::Range;

use rayon::prelude::*;

use super::cells;
use crate::formats::{PointSink, Start, one_word};
use crate::token::push_number;
use crate::{Column, Losses, Result, Schema};

/// The cells that one thread prints at a time, and the pieces that are held at once.
const PIECE_CELLS: usize = 1 << 14;
const PIECES: usize = 64;
const LINE_ENDS: [char; 3] = ['\n', '\r', '\0'];

struct TextSink {
    separator: u8,
    has_joined_lines: bool,
}

pub(crate) fn start<const SEPARATOR: u8>(
    file: &mut File,
    schema: &Schema,
    _: &mut Losses,
) -> Result<Start> {
    let spaced = SEPARATOR == b' ';
    let has_joined_lines = schema.attributes.iter().any(|a| a.name.contains(LINE_ENDS));
    let sink = TextSink { separator: SEPARATOR, has_joined_lines };
    // XYZ has no header of its own, so it gets the comment that CloudCompare writes.
    let mut header: Vec<u8> = if spaced { "//X Y Z" } else { "x,y,z" }.into();
    for attribute in &schema.attributes {
        header.push(SEPARATOR);
        let name = &attribute.name;
        sink.push_text(&mut header, &if spaced { one_word(name) } else { name.clone() });
    }
    header.push(b'\n');
    file.write_all(&header)?;
    Ok(Start::Stream(Box::new(sink)))
}

impl TextSink {
    /// Quotes the text where it needs it. Line ends become spaces, so that a row stays one line.
    fn push_text(&self, out: &mut Vec<u8>, text: &str) {
        let is_special = |byte: u8| {
            byte == self.separator || b"\"#;|".contains(&byte) || byte.is_ascii_control()
        };
        let is_quoted = text.bytes().any(is_special)
            || text.trim() != text
            || (text.is_empty() && self.separator == b' ');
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

    fn print(&self, points: &[[f64; 3]], columns: &[&Column], rows: Range<usize>) -> Vec<u8> {
        let mut out = Vec::with_capacity(12 * PIECE_CELLS);
        let mut digits = itoa::Buffer::new();
        for row in rows {
            for coordinate in points[row] {
                push_number(&mut out, coordinate);
                out.push(self.separator);
            }
            for column in columns {
                match column {
                    Column::Text(texts) => {
                        self.push_text(&mut out, texts.get(row).unwrap_or_default())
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
        out
    }
}

impl PointSink for TextSink {
    fn write(&mut self, file: &mut File, points: &[[f64; 3]], columns: &[&Column]) -> Result<()> {
        self.has_joined_lines |= columns.iter().any(|column| {
            matches!(column, Column::Text(texts) if texts.iter().any(|text| text.contains(LINE_ENDS)))
        });
        let rows = PIECE_CELLS.div_ceil(3 + columns.len());
        let starts: Vec<_> = (0..points.len()).step_by(rows).collect();
        for starts in starts.chunks(PIECES) {
            let print =
                |&start: &usize| self.print(points, columns, start..points.len().min(start + rows));
            for piece in starts.par_iter().map(print).collect::<Vec<_>>() {
                file.write_all(&piece)?;
            }
        }
        Ok(())
    }

    fn finish(&mut self, _: &mut File, losses: &mut Losses) -> Result<()> {
        if self.has_joined_lines {
            losses.add("line ends within a text, which become spaces");
        }
        Ok(())
    }
}
