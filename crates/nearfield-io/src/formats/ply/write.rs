//! Writes a cloud as binary little-endian PLY, under names that CloudCompare loads.

use std::fs::File;
use std::io::{self, Seek, Write};

use super::scalar::Scalar;
use crate::cloud::{Attribute, Column, make_names_unique, match_column};
use crate::formats::{PointSink, Schema, one_word};
use crate::token::excerpt;

const POINT_BYTES: usize = 24;
const BLOCK_BYTES: usize = 1 << 18;

struct PlySink {
    property_lines: String,
    record_bytes: usize,
    count: u64,
    block: Vec<u8>,
}

pub(super) fn create(
    file: &mut File,
    schema: &Schema,
    warnings: &mut Vec<String>,
) -> io::Result<Box<dyn PointSink>> {
    // A name that is not one word did not come from a PLY file, and is spelled like a field.
    let carried =
        schema.carried.iter().map(|&a| (a, a.name.is_empty() || one_word(&a.name) != a.name));
    let mut properties = Vec::new();
    for (attribute, is_field) in carried.chain(schema.fields.iter().map(|field| (field, true))) {
        let shown = excerpt(attribute.name.as_bytes());
        if Scalar::of(attribute.kind).is_none() {
            warnings.push(format!(
                "the text column {shown} is left out, because PLY holds only numbers"
            ));
            continue;
        }
        let prefix =
            if is_field && !attribute.name.starts_with("scalar_") { "scalar_" } else { "" };
        let name = format!("{prefix}{}", one_word(&attribute.name));
        if is_field
            && ["red", "green", "blue", "nx", "ny", "nz"]
                .iter()
                .any(|part| name.to_lowercase().contains(part))
        {
            warnings.push(format!(
                "CloudCompare may take {shown} for a colour or a normal, by its name"
            ));
        }
        properties.push(Attribute::new(name, attribute.kind));
    }
    make_names_unique(&mut properties);

    let mut sink = PlySink {
        property_lines: String::new(),
        record_bytes: POINT_BYTES,
        count: 0,
        block: Vec::new(),
    };
    for (name, scalar) in properties.iter().filter_map(|p| Some((&p.name, Scalar::of(p.kind)?))) {
        sink.property_lines += &format!("property {} {name}\n", scalar.name);
        sink.record_bytes += scalar.size;
    }
    file.write_all(sink.header().as_bytes())?;
    Ok(Box::new(sink))
}

impl PlySink {
    /// The comment is padded so that the header has one length whatever the count.
    fn header(&self) -> String {
        let count = self.count.to_string();
        let padding = " ".repeat(u64::MAX.to_string().len() - count.len());
        format!(
            "ply\nformat binary_little_endian 1.0\ncomment Written by nearfield{padding}\nelement vertex {count}\n\
             property double x\nproperty double y\nproperty double z\n{}end_header\n",
            self.property_lines
        )
    }
}

impl PointSink for PlySink {
    fn write(
        &mut self,
        file: &mut File,
        points: &[[f64; 3]],
        columns: &[&Column],
    ) -> io::Result<()> {
        let stride = self.record_bytes;
        let block_rows = BLOCK_BYTES.div_ceil(stride);
        for (first, points) in (0..).step_by(block_rows).zip(points.chunks(block_rows)) {
            self.block.resize(points.len() * stride, 0);
            let mut offset = 0;
            for axis in 0..3 {
                offset += scatter(
                    &mut self.block[offset..],
                    stride,
                    points.iter().map(|p| p[axis].to_le_bytes()),
                );
            }
            for column in columns {
                let rows = &mut self.block[offset..];
                offset += match_column!(column,
                    numbers => scatter(rows, stride, numbers[first..].iter().map(|number| number.to_le_bytes())),
                    _ => 0
                );
            }
            file.write_all(&self.block)?;
        }
        self.count += points.len() as u64;
        Ok(())
    }

    fn finish(&mut self, file: &mut File) -> io::Result<()> {
        file.rewind()?;
        file.write_all(self.header().as_bytes())
    }
}

/// Puts a value at the start of every `stride` bytes, and returns the size of one.
fn scatter<const N: usize>(
    rows: &mut [u8],
    stride: usize,
    values: impl Iterator<Item = [u8; N]>,
) -> usize {
    rows.chunks_mut(stride).zip(values).for_each(|(row, value)| row[..N].copy_from_slice(&value));
    N
}
