//! Writes a cloud or a mesh as binary little-endian PLY, under names that CloudCompare loads.

use std::fs::File;
use std::io::{BufWriter, Seek, Write};

use super::header::Scalar;
use super::remarks::{self, EXACT_CHANNELS, PART_PROPERTY};
use crate::formats::{PointSink, Start, StoredMesh, one_word};
use crate::{
    Attribute, CHANNELS, Colours, Column, Losses, Number, Result, Role, ScalarType, Schema, Stored,
    excerpt, make_names_unique,
};

const POINT_BYTES: usize = 24;
const BLOCK_BYTES: usize = 1 << 18;

/// How a column becomes a property.
#[derive(Clone, Copy)]
enum Encoding {
    Same,
    /// Most readers know no 64-bit integers.
    Double,
    Byte {
        colours: Colours,
        has_exact_copy: bool,
    },
}

#[derive(Default)]
struct PlySink {
    remark_lines: String,
    property_lines: String,
    record_bytes: usize,
    /// For each property, its column, how that is encoded, and where in a record.
    slots: Vec<(usize, Encoding, usize)>,
    has_rounded_colours: bool,
    has_rounded_integers: bool,
    count: u64,
    block: Vec<u8>,
}

pub(crate) fn start(file: &mut File, schema: &Schema, losses: &mut Losses) -> Result<Start> {
    let has_bytes = schema.attributes.iter().any(|a| matches!(a.role, Role::Colour { .. }));
    if has_bytes && schema.has_unknown_colour_range() {
        return Ok(Start::Later(stored));
    }
    let sink = PlySink::new(schema, losses);
    file.write_all(sink.header().as_bytes())?;
    Ok(Start::Stream(Box::new(sink)))
}

fn stored(file: &mut File, cloud: &mut Stored, losses: &mut Losses) -> Result<()> {
    let mut sink = PlySink::new(cloud.schema, losses);
    file.write_all(sink.header().as_bytes())?;
    cloud.each(|points, columns| sink.write(file, points, columns))?;
    sink.finish(file, losses)
}

pub(crate) fn write_mesh(file: &mut File, mesh: StoredMesh, losses: &mut Losses) -> Result<()> {
    let StoredMesh { schema, vertices, faces, parts } = mesh;
    let mut sink = PlySink::new(schema, losses);
    let index = if i32::try_from(vertices.points.len()).is_ok() { "int" } else { "uint" };
    sink.property_lines +=
        &format!("element face {}\nproperty list uchar {index} vertex_indices\n", faces.len());
    let part_lines = remarks::part_lines(parts, losses);
    sink.remark_lines += &part_lines;
    let has_property = parts.list.len() > 1 && !part_lines.is_empty();
    if has_property {
        sink.property_lines += &format!("property int {PART_PROPERTY}\n");
    }
    file.write_all(sink.header().as_bytes())?;
    sink.write(file, &vertices.points, &vertices.columns.iter().collect::<Vec<_>>())?;
    let mut buffered = BufWriter::with_capacity(BLOCK_BYTES, &mut *file);
    for (row, face) in faces.iter().enumerate() {
        buffered.write_all(&[3])?;
        buffered.write_all(face.map(u32::to_le_bytes).as_flattened())?;
        if has_property {
            buffered.write_all(&parts.face_part[row].to_le_bytes())?;
        }
    }
    buffered.into_inner().map_err(|failure| failure.into_error())?;
    sink.finish(file, losses)
}

/// Each property, with its column and its encoding.
fn properties(schema: &Schema, losses: &mut Losses) -> Vec<(Attribute, (usize, Encoding))> {
    let mut properties = Vec::new();
    let mut exact_colours = Vec::new();
    for (column, attribute) in schema.attributes.iter().enumerate() {
        let Attribute { name, kind, role } = attribute;
        let (stored, encoding) = match kind {
            ScalarType::Text => {
                losses.add_attribute(attribute);
                continue;
            }
            ScalarType::I64 | ScalarType::U64 => (ScalarType::F64, Encoding::Double),
            _ => (*kind, Encoding::Same),
        };
        if let (&Role::Colour { channel, .. }, Some(colours)) = (role, schema.colours) {
            let has_exact_copy = colours.full != 255 || *kind == ScalarType::U16;
            let byte = Attribute::new(CHANNELS[channel], ScalarType::U8);
            properties.push((byte, (column, Encoding::Byte { colours, has_exact_copy })));
            let exact = (Attribute::new(EXACT_CHANNELS[channel], stored), (column, encoding));
            exact_colours.extend(has_exact_copy.then_some(exact));
            continue;
        }
        // A name that is not one word did not come from a PLY file, and is spelled like a field.
        let is_field = *role == Role::Field || name.is_empty() || one_word(name) != *name;
        let prefix = if is_field && !name.starts_with("scalar_") { "scalar_" } else { "" };
        let lower = name.to_lowercase();
        if is_field && CHANNELS.iter().chain(&["nx", "ny", "nz"]).any(|part| lower.contains(part)) {
            losses.add(format!(
                "{} as a field for CloudCompare, which may take it for a colour or a normal",
                excerpt(name)
            ));
        }
        let property = Attribute::new(remarks::property_name(&format!("{prefix}{name}")), stored);
        properties.push((property, (column, encoding)));
    }
    properties.extend(exact_colours);
    properties
}

impl PlySink {
    fn new(schema: &Schema, losses: &mut Losses) -> Self {
        let (mut properties, sources): (Vec<_>, Vec<_>) =
            properties(schema, losses).into_iter().unzip();
        make_names_unique(&mut properties);
        let full_colour = sources.iter().find_map(|source| match source.1 {
            Encoding::Byte { colours, has_exact_copy: true } => Some(colours.full),
            _ => None,
        });
        let remark_lines = remarks::lines(&schema.metadata, full_colour);
        let mut sink = Self { remark_lines, record_bytes: POINT_BYTES, ..Self::default() };
        for (Attribute { name, kind, .. }, (column, encoding)) in properties.iter().zip(sources) {
            let Some(scalar) = Scalar::of(*kind) else { continue };
            sink.property_lines += &format!("property {} {name}\n", scalar.name);
            sink.slots.push((column, encoding, sink.record_bytes));
            sink.record_bytes += scalar.size;
        }
        sink
    }

    /// The comment is padded so that the header has one length whatever the count.
    fn header(&self) -> String {
        let count = self.count.to_string();
        let padding = " ".repeat(u64::MAX.to_string().len() - count.len());
        format!(
            "ply\nformat binary_little_endian 1.0\n{}{padding}\n{}element vertex {count}\n\
             property double x\nproperty double y\nproperty double z\n{}end_header\n",
            remarks::SIGNATURE,
            self.remark_lines,
            self.property_lines
        )
    }
}

impl PointSink for PlySink {
    fn write(&mut self, file: &mut File, points: &[[f64; 3]], columns: &[&Column]) -> Result<()> {
        let stride = self.record_bytes;
        let block_rows = BLOCK_BYTES.div_ceil(stride);
        for (first, points) in (0..).step_by(block_rows).zip(points.chunks(block_rows)) {
            self.block.resize(points.len() * stride, 0);
            for (record, point) in self.block.chunks_exact_mut(stride).zip(points) {
                record[..POINT_BYTES].copy_from_slice(point.map(f64::to_le_bytes).as_flattened());
            }
            for &(column, encoding, offset) in &self.slots {
                let column = columns[column];
                let values = (first..).map(|row| column.number(row).unwrap_or(f64::NAN));
                let places =
                    self.block.chunks_exact_mut(stride).map(|record| &mut record[offset..]);
                match encoding {
                    Encoding::Same => column.scatter(first, &mut self.block, stride, offset),
                    Encoding::Double => places.zip(values).for_each(|(place, value)| {
                        self.has_rounded_integers |= value.abs() >= (1u64 << 53) as f64;
                        value.put(place);
                    }),
                    Encoding::Byte { colours, has_exact_copy } => {
                        for (place, value) in places.zip(values) {
                            self.has_rounded_colours |= if has_exact_copy {
                                value >= f64::from(colours.full) + 1.0
                            } else {
                                !colours.fits_byte(value)
                            };
                            place[0] = colours.byte(value);
                        }
                    }
                }
            }
            file.write_all(&self.block)?;
        }
        self.count += points.len() as u64;
        Ok(())
    }

    fn finish(&mut self, file: &mut File, losses: &mut Losses) -> Result<()> {
        if self.has_rounded_colours {
            losses.add(
                "colours that are missing, out of range or between two bytes, which are rounded",
            );
        }
        if self.has_rounded_integers {
            losses.add("the last digits of integers beyond 2^53");
        }
        file.rewind()?;
        Ok(file.write_all(self.header().as_bytes())?)
    }
}
