//! Writes a cloud as binary little-endian PLY, under names that CloudCompare loads.

use std::fs::File;
use std::io::{self, Seek, Write};

use super::scalar::Scalar;
use crate::cloud::{Attribute, Column, Role, ScalarType, make_names_unique, match_column};
use crate::formats::{PointSink, Schema, one_word, warn_once};
use crate::token::excerpt;

const POINT_BYTES: usize = 24;
const BLOCK_BYTES: usize = 1 << 18;

struct PlySink {
    property_lines: String,
    record_bytes: usize,
    /// For each column, the factor that takes it to 0..=255 if it is written as a colour.
    colour_scales: Vec<Option<f64>>,
    has_clipped: bool,
    count: u64,
    block: Vec<u8>,
}

pub(super) fn create(
    file: &mut File,
    schema: &Schema,
    warnings: &mut Vec<String>,
) -> io::Result<Box<dyn PointSink>> {
    // A name that is not one word did not come from a PLY file, and is spelled like a field.
    let carried = schema
        .carried
        .iter()
        .map(|&a| (a, a.role == Role::Field || a.name.is_empty() || one_word(&a.name) != a.name));
    let mut properties = Vec::new();
    let mut colour_scales = Vec::new();
    let fields = schema.fields.iter().map(|field| (field, field.role != Role::Normal));
    for (attribute, is_field) in carried.chain(fields) {
        if let Role::Colour { channel, full } = attribute.role {
            colour_scales.push(Some(255.0 / f64::from(full)));
            properties.push(Attribute::new(channel, ScalarType::U8));
            continue;
        }
        colour_scales.push(None);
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
        colour_scales,
        has_clipped: false,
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
            for (column, scale) in columns.iter().zip(&self.colour_scales) {
                let rows = &mut self.block[offset..];
                if let Some(scale) = scale {
                    let levels = (first..first + points.len()).map(|row| {
                        let level = (column.number(row).unwrap_or(f64::NAN) * scale).round();
                        self.has_clipped |= !(0.0..=255.0).contains(&level);
                        [level as u8]
                    });
                    offset += scatter(rows, stride, levels);
                    continue;
                }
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

    fn warn(&self, warnings: &mut Vec<String>) {
        if self.has_clipped {
            warn_once(warnings, "colours that are missing or out of range are written as 0 or 255");
        }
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
