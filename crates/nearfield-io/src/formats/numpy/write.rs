//! Writes a cloud as one array of records, or as an archive with an array for each attribute.

use std::fs::File;
use std::io::{Seek, Write};

use super::archive::Archive;
use super::literal::quote;
use super::read::{CRS_NAME, GPS_TIME_NAME};
use super::table::POINT_NAMES;
use super::{dtype, header};
use crate::formats::{PointSink, Start};
use crate::{
    Attribute, Column, Losses, Number, Result, ScalarType, Schema, Span, Stored, make_names_unique,
    room,
};

const POINT_BYTES: usize = 24;
const BLOCK_BYTES: usize = 1 << 18;
/// `numpy.load` refuses a longer header unless it is told otherwise.
const TRUSTED_HEADER_BYTES: usize = 10_000;
/// File systems take 255 bytes, should the archive be unpacked.
const MEMBER_NAME_BYTES: usize = 240;

/// How a column is stored.
#[derive(Clone, Copy)]
struct Cell {
    kind: ScalarType,
    /// The room for text.
    chars: usize,
}

impl Cell {
    fn new(attribute: &Attribute, span: Option<&Span>) -> Self {
        Self { kind: attribute.kind, chars: span.map_or(1, |span| span.max.max(1.0) as usize) }
    }

    fn bytes(self) -> usize {
        if self.kind == ScalarType::Text { 4 * self.chars } else { self.kind.size() }
    }

    fn code(self) -> String {
        dtype::code(self.kind, self.chars)
    }
}

/// Writes a record for each row: its point if there are `points`, and then its cells.
fn write_records(
    file: &mut dyn Write,
    points: Option<&[[f64; 3]]>,
    columns: &[&Column],
    cells: &[Cell],
) -> Result<()> {
    let start = points.map_or(0, |_| POINT_BYTES);
    let stride = start + cells.iter().map(|cell| cell.bytes()).sum::<usize>();
    let rows = points.map(<[_]>::len).or(columns.first().map(|column| column.len())).unwrap_or(0);
    let block_rows = BLOCK_BYTES.div_ceil(stride);
    let mut block = Vec::new();
    for first in (0..rows).step_by(block_rows) {
        block.clear();
        room::resize(&mut block, block_rows.min(rows - first) * stride)?;
        let points = points.map_or(&[][..], |points| &points[first..]);
        for (record, point) in block.chunks_exact_mut(stride).zip(points) {
            record[..POINT_BYTES].copy_from_slice(point.map(f64::to_le_bytes).as_flattened());
        }
        let mut offset = start;
        for (column, cell) in columns.iter().zip(cells) {
            if let Column::Text(texts) = column {
                for (row, record) in (first..).zip(block.chunks_exact_mut(stride)) {
                    let places = record[offset..][..cell.bytes()].chunks_exact_mut(4);
                    let chars = texts.get(row).unwrap_or_default().chars();
                    places.zip(chars).for_each(|(place, c)| u32::from(c).put(place));
                }
            } else {
                column.scatter(first, &mut block, stride, offset);
            }
            offset += cell.bytes();
        }
        file.write_all(&block)?;
    }
    Ok(())
}

/// The names as `spell` gives them, distinct from each other and from the `reserved`.
fn names(attributes: &[Attribute], reserved: &[&str], spell: fn(&str) -> String) -> Vec<String> {
    let given = attributes.iter().map(|a| if a.name.is_empty() { "unnamed" } else { &a.name });
    let all = reserved.iter().copied().chain(given);
    let mut named: Vec<_> = all.map(|name| Attribute::new(spell(name), ScalarType::F64)).collect();
    make_names_unique(&mut named);
    named.into_iter().skip(reserved.len()).map(|attribute| attribute.name).collect()
}

struct NpySink {
    descr: String,
    cells: Vec<Cell>,
    count: u64,
}

pub(crate) fn start_npy(file: &mut File, schema: &Schema, _: &mut Losses) -> Result<Start> {
    // The room for text depends on the longest.
    if schema.attributes.iter().any(|attribute| attribute.kind == ScalarType::Text) {
        return Ok(Start::Later(|file, cloud, losses| {
            let mut sink = NpySink::start(file, &cloud.schema.attributes, &cloud.stats.columns)?;
            cloud.each(|points, columns| sink.write(file, points, columns))?;
            sink.finish(file, losses)
        }));
    }
    Ok(Start::Stream(Box::new(NpySink::start(file, &schema.attributes, &[])?)))
}

impl NpySink {
    fn start(file: &mut File, attributes: &[Attribute], spans: &[Span]) -> Result<Self> {
        let cell = |(at, attribute)| Cell::new(attribute, spans.get(at));
        let cells: Vec<_> = attributes.iter().enumerate().map(cell).collect();
        let double = dtype::code(ScalarType::F64, 0);
        let axes = ["x", "y", "z"].map(|axis| (axis.into(), double.clone()));
        let names = names(attributes, &[], str::to_owned);
        let fields = axes.into_iter().chain(names.into_iter().zip(cells.iter().map(|c| c.code())));
        let fields: Vec<_> =
            fields.map(|(name, code)| format!("({},{code})", quote(&name))).collect();
        let descr = if cells.is_empty() { double } else { format!("[{}]", fields.join(",")) };
        let sink = Self { descr, cells, count: 0 };
        file.write_all(&sink.header())?;
        Ok(sink)
    }

    fn header(&self) -> Vec<u8> {
        let dimensions = if self.cells.is_empty() { 2 } else { 1 };
        header::encode(&self.descr, &[self.count, 3][..dimensions])
    }
}

impl PointSink for NpySink {
    fn write(&mut self, file: &mut File, points: &[[f64; 3]], columns: &[&Column]) -> Result<()> {
        self.count += points.len() as u64;
        write_records(file, Some(points), columns, &self.cells)
    }

    fn finish(&mut self, file: &mut File, losses: &mut Losses) -> Result<()> {
        let header = self.header();
        if header.len() > TRUSTED_HEADER_BYTES {
            losses.add(format!(
                "a header short enough for numpy.load, which needs max_header_size={}",
                header.len()
            ));
        }
        file.rewind()?;
        Ok(file.write_all(&header)?)
    }
}

pub(crate) fn write_npz(file: &mut File, cloud: &mut Stored, _: &mut Losses) -> Result<()> {
    let schema = cloud.schema;
    let names = names(&schema.attributes, &[POINT_NAMES[0], CRS_NAME, GPS_TIME_NAME], member_name);
    let count = cloud.stats.points;
    Archive::write(file, |archive| {
        let array = archive.numbers(POINT_NAMES[0], ScalarType::F64, &[count, 3])?;
        cloud.each_points(|points| write_records(array, Some(points), &[], &[]))?;
        for (at, (attribute, name)) in schema.attributes.iter().zip(&names).enumerate() {
            let cell = Cell::new(attribute, cloud.stats.columns.get(at));
            let array = archive.array(name, &cell.code(), &[count])?;
            cloud.each_column(at, |column| write_records(array, None, &[column], &[cell]))?;
        }
        let crs = schema.metadata.crs.as_ref().map(|crs| (CRS_NAME, crs.text().to_owned()));
        let gps_time = schema.metadata.gps_time.map(|kind| (GPS_TIME_NAME, kind.to_string()));
        for (name, text) in crs.into_iter().chain(gps_time) {
            let cell = Cell { kind: ScalarType::Text, chars: text.chars().count() };
            let column = Column::Text([text].into_iter().collect());
            write_records(archive.array(name, &cell.code(), &[])?, None, &[&column], &[cell])?;
        }
        Ok(())
    })
}

/// A name that is a plain file on any system.
fn member_name(name: &str) -> String {
    let fitting = name.char_indices().take_while(|(at, _)| *at < MEMBER_NAME_BYTES);
    let is_unsafe =
        |at, c: char| c.is_control() || r#"/\:*?"<>|"#.contains(c) || (at, c) == (0, '.');
    fitting.map(|(at, c)| if is_unsafe(at, c) { '_' } else { c }).collect()
}
