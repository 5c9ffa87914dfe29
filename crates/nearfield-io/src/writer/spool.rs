//! Keeps a cloud on the disk, for formats that must see all of it before they write any.

use std::fs::File;
use std::io::{BufWriter, Read, Seek, SeekFrom, Write};

use nearfield_core::runtime::shortage::grow;

use super::Schema;
use crate::{Attribute, Column, ErrorKind, Fault, Number, Result, match_column, room};

const BLOCK_BYTES: usize = 1 << 23;

/// The range of a column's values, or of the finite points along an axis.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Span {
    /// The least finite value. With none, `min` is infinity and `max` its negative.
    pub(crate) min: f64,
    pub(crate) max: f64,
    /// Whether every value is finite.
    pub(crate) is_finite: bool,
    /// Whether every value is a whole number, and so finite.
    pub(crate) is_whole: bool,
}

impl Span {
    pub(crate) const EMPTY: Self =
        Self { min: f64::INFINITY, max: f64::NEG_INFINITY, is_finite: true, is_whole: true };

    #[inline]
    pub(crate) fn add(&mut self, value: f64) {
        if value.is_finite() {
            self.min = if value < self.min { value } else { self.min };
            self.max = if value > self.max { value } else { self.max };
        }
        self.is_finite &= value.is_finite();
        self.is_whole &= value as i64 as f64 == value || (value.abs() > 1e18 && value.is_finite());
    }

    fn add_all(&mut self, column: &Column) {
        match_column!(column,
            numbers => numbers.iter().for_each(|number| self.add(number.to_f64())),
            texts => texts.iter().for_each(|text| self.add(text.chars().count() as f64))
        );
    }

    pub(super) fn of(column: &Column) -> Self {
        let mut span = Self::EMPTY;
        span.add_all(column);
        span
    }

    /// The least and the greatest finite value, if there is one.
    pub(crate) fn ends(self) -> Option<[f64; 2]> {
        (self.min <= self.max).then_some([self.min, self.max])
    }

    /// Whether every value is finite, and from `low` to `high`.
    pub(crate) fn is_within(self, low: f64, high: f64) -> bool {
        self.is_finite && self.min >= low && self.max <= high
    }

    /// Whether every value is a whole number from `low` to `high`.
    pub(crate) fn is_whole_within(self, low: f64, high: f64) -> bool {
        self.is_whole && self.is_within(low, high)
    }
}

/// The counts and ranges of a whole cloud.
#[derive(Clone, Debug)]
pub(crate) struct CloudStats {
    pub(crate) points: u64,
    pub(crate) finite_points: u64,
    pub(crate) axes: [Span; 3],
    /// One for each attribute. For text it spans the numbers of characters.
    pub(crate) columns: Vec<Span>,
}

/// Blocks of points. Each has its positions and then its columns, end to end.
pub(super) struct Spool {
    file: BufWriter<File>,
    /// For each block, its rows and the offset at which each of its parts starts and the last ends.
    blocks: Vec<(usize, Vec<u64>)>,
    length: u64,
    pub(super) stats: CloudStats,
}

impl Spool {
    pub(super) fn new(file: File, attributes: &[Attribute]) -> Self {
        let columns = vec![Span::EMPTY; attributes.len()];
        let stats = CloudStats { points: 0, finite_points: 0, axes: [Span::EMPTY; 3], columns };
        Self { file: BufWriter::with_capacity(1 << 18, file), blocks: Vec::new(), length: 0, stats }
    }

    pub(super) fn append(&mut self, points: &[[f64; 3]], columns: &[&Column]) -> Result<()> {
        self.stats.points += points.len() as u64;
        for point in points.iter().filter(|point| point.iter().all(|c| c.is_finite())) {
            self.stats.finite_points += 1;
            self.stats.axes.iter_mut().zip(point).for_each(|(span, &value)| span.add(value));
        }
        self.stats.columns.iter_mut().zip(columns).for_each(|(span, column)| span.add_all(column));

        let block_rows = BLOCK_BYTES.div_ceil(24 + 8 * columns.len());
        let mut bytes = Vec::new();
        for (first, points) in (0..).step_by(block_rows).zip(points.chunks(block_rows)) {
            bytes.clear();
            bytes.extend(points.as_flattened().iter().flat_map(|value| value.to_le_bytes()));
            let mut offsets = vec![self.length, self.length + bytes.len() as u64];
            for column in columns {
                if let Column::Text(texts) = column {
                    for text in (first..first + points.len()).filter_map(|row| texts.get(row)) {
                        grow(&mut bytes, text.len() + 1)?;
                        bytes.extend_from_slice(text.as_bytes());
                        bytes.push(END_OF_TEXT);
                    }
                } else {
                    let start = bytes.len();
                    let size = column.kind().size();
                    room::resize(&mut bytes, start + points.len() * size)?;
                    column.scatter(first, &mut bytes[start..], size, 0);
                }
                offsets.push(self.length + bytes.len() as u64);
            }
            self.file.write_all(&bytes)?;
            self.length += bytes.len() as u64;
            self.blocks.push((points.len(), offsets));
        }
        Ok(())
    }

    /// `should_continue` is asked before each block that is read.
    pub(super) fn into_stored<'a>(
        self,
        schema: &'a Schema,
        should_continue: &'a mut dyn FnMut() -> bool,
    ) -> Result<Stored<'a>> {
        let file = self.file.into_inner().map_err(|failure| failure.into_error())?;
        Ok(Stored { stats: self.stats, file, blocks: self.blocks, schema, should_continue })
    }
}

/// A byte that UTF-8 never uses.
const END_OF_TEXT: u8 = 0xff;

/// A spooled cloud, which can be read any number of times.
pub(crate) struct Stored<'a> {
    pub(crate) stats: CloudStats,
    file: File,
    blocks: Vec<(usize, Vec<u64>)>,
    pub(crate) schema: &'a Schema,
    should_continue: &'a mut dyn FnMut() -> bool,
}

impl Stored<'_> {
    /// Visits the points, a block at a time, with all their columns.
    pub(crate) fn each(
        &mut self,
        mut visit: impl FnMut(&[[f64; 3]], &[&Column]) -> Result<()>,
    ) -> Result<()> {
        for block in 0..self.blocks.len() {
            let columns =
                (0..self.schema.attributes.len()).map(|column| self.column(block, column));
            let columns = columns.collect::<Result<Vec<_>>>()?;
            visit(&self.points(block)?, &columns.iter().collect::<Vec<_>>())?;
        }
        Ok(())
    }

    /// Visits only the positions.
    pub(crate) fn each_points(
        &mut self,
        mut visit: impl FnMut(&[[f64; 3]]) -> Result<()>,
    ) -> Result<()> {
        (0..self.blocks.len()).try_for_each(|block| visit(&self.points(block)?))
    }

    /// Visits only one column.
    pub(crate) fn each_column(
        &mut self,
        column: usize,
        mut visit: impl FnMut(&Column) -> Result<()>,
    ) -> Result<()> {
        (0..self.blocks.len()).try_for_each(|block| visit(&self.column(block, column)?))
    }

    fn points(&mut self, block: usize) -> Result<Vec<[f64; 3]>> {
        let bytes = self.part(block, 0)?;
        let rows = bytes.as_chunks().0.as_chunks::<3>().0;
        Ok(rows.iter().map(|row| row.map(f64::from_le_bytes)).collect())
    }

    fn column(&mut self, block: usize, position: usize) -> Result<Column> {
        let rows = self.blocks[block].0;
        let kind = self.schema.attributes[position].kind;
        let bytes = self.part(block, position + 1)?;
        let mut column = Column::with_capacity(kind, rows);
        match &mut column {
            Column::Text(texts) => {
                let cells = bytes.split(|&byte| byte == END_OF_TEXT).take(rows);
                *texts = cells.map(String::from_utf8_lossy).collect();
            }
            numbers => numbers.gather(&bytes, kind.size(), 0, false),
        }
        Ok(column)
    }

    fn part(&mut self, block: usize, part: usize) -> Result<Vec<u8>> {
        if !(self.should_continue)() {
            return Err(Fault::new(ErrorKind::Cancelled, "cancelled"));
        }
        let offsets = &self.blocks[block].1;
        let length = (offsets[part + 1] - offsets[part]) as usize;
        // The bytes, and the values that they become.
        room::admit(2 * length, "the buffers for writing")?;
        let mut bytes = vec![0; length];
        self.file.seek(SeekFrom::Start(offsets[part]))?;
        self.file.read_exact(&mut bytes)?;
        Ok(bytes)
    }
}
