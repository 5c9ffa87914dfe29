//! Writes a cloud as a header and rows of text.

use std::fs::File;
use std::io::Write;

use crate::cloud::Column;
use crate::error::Result;
use crate::formats::{PointSink, Start, one_word};
use crate::writer::{Losses, Schema};

const BLOCK_BYTES: usize = 1 << 18;

struct TextSink {
    separator: u8,
    block: Vec<u8>,
}

pub(super) fn start(file: &mut File, schema: &Schema, separator: u8) -> Result<Start> {
    let spaced = separator == b' ';
    // XYZ has no header of its own, so it gets the comment that CloudCompare writes.
    let mut sink = TextSink { separator, block: if spaced { "//X Y Z" } else { "x,y,z" }.into() };
    for attribute in &schema.attributes {
        sink.block.push(separator);
        sink.push_text(&if spaced { one_word(&attribute.name) } else { attribute.name.clone() });
    }
    sink.block.push(b'\n');
    sink.flush(file)?;
    Ok(Start::Stream(Box::new(sink)))
}

impl TextSink {
    /// Prints the fewest digits that read back as the same float64.
    #[inline]
    fn push_number(&mut self, value: f64) {
        crate::token::push_number(&mut self.block, value);
    }

    /// Quotes the text where it needs it. Line ends become spaces, so that a row stays one line.
    fn push_text(&mut self, text: &str) {
        let is_special = |byte: u8| {
            byte == self.separator || b"\"#;|".contains(&byte) || byte.is_ascii_control()
        };
        if !text.bytes().any(is_special)
            && text.trim() == text
            && !(text.is_empty() && self.separator == b' ')
        {
            return self.block.extend_from_slice(text.as_bytes());
        }
        self.block.push(b'"');
        for byte in text.bytes() {
            match byte {
                b'"' => self.block.extend_from_slice(b"\"\""),
                b'\n' | b'\r' | 0 => self.block.push(b' '),
                _ => self.block.push(byte),
            }
        }
        self.block.push(b'"');
    }

    fn flush(&mut self, file: &mut File) -> Result<()> {
        file.write_all(&self.block)?;
        self.block.clear();
        Ok(())
    }
}

impl PointSink for TextSink {
    fn write(&mut self, file: &mut File, points: &[[f64; 3]], columns: &[&Column]) -> Result<()> {
        for (row, &[x, y, z]) in points.iter().enumerate() {
            self.push_number(x);
            for coordinate in [y, z] {
                self.block.push(self.separator);
                self.push_number(coordinate);
            }
            for column in columns {
                self.block.push(self.separator);
                match column {
                    Column::Text(texts) => self.push_text(texts.get(row).unwrap_or_default()),
                    numbers => self.push_number(numbers.number(row).unwrap_or(f64::NAN)),
                }
            }
            self.block.push(b'\n');
            if self.block.len() >= BLOCK_BYTES {
                self.flush(file)?;
            }
        }
        Ok(())
    }

    fn finish(&mut self, file: &mut File, _: &mut Losses) -> Result<()> {
        self.flush(file)
    }
}
