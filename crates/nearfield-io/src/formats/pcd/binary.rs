//! Reads binary points by blocks: stored point by point, or compressed field by field.

use std::fs::File;

use super::fields::{CHANNEL_BYTES, Field, PADDING, Target};
use super::lzf::{self, Decoder};
use crate::cloud::{Chunk, Column, Number};
use crate::error::{Place, Result};
use crate::formats::{Notes, PointSource};
use crate::input::Input;

const BLOCK_BYTES: usize = 1 << 18;

pub(super) struct Blocks {
    fields: Vec<Field>,
    body: Body,
    points: u64,
    done: u64,
}

enum Body {
    Plain(Box<Input>),
    /// A decoder for each field.
    Compressed(File, Vec<Decoder>),
}

fn point_bytes(fields: &[Field]) -> usize {
    fields.iter().map(Field::bytes).sum()
}

impl Blocks {
    pub(super) fn plain(input: Input, fields: Vec<Field>, points: u64) -> Result<Self> {
        let stored = input.remaining() / point_bytes(&fields) as u64;
        if stored < points {
            let cause = format!("the file is cut short: it ends after {stored} of {points} points");
            return Err(Place::Byte(input.offset() + input.remaining()).fault(cause));
        }
        Ok(Self { fields, body: Body::Plain(input.into()), points, done: 0 })
    }

    pub(super) fn compressed(
        mut input: Input,
        mut fields: Vec<Field>,
        points: u64,
    ) -> Result<Self> {
        if points == 0 && input.remaining() == 0 {
            return Self::plain(input, fields, points);
        }
        let place = Place::Byte(input.offset());
        let sizes = input.take(8)?;
        let [packed, unpacked] = [0, 4].map(|at| u64::from(u32::get(&sizes[at..], false)));
        if packed > input.remaining() {
            let cause = format!("the file is cut short: it ends within {packed} compressed bytes");
            return Err(Place::Byte(input.offset() + input.remaining()).fault(cause));
        }
        let fits = |fields: &[Field]| points.saturating_mul(point_bytes(fields) as u64) == unpacked;
        if !fits(&fields) {
            // PCL leaves the padding out, and other programs do not.
            fields.retain(|field| field.name != PADDING);
        }
        if !fits(&fields) || unpacked > packed * lzf::MAX_RATIO {
            return Err(place.fault(format!(
                "{packed} bytes that unpack to {unpacked} cannot be the {points} points declared"
            )));
        }

        // One pass checks the data, and leaves a decoder at the start of each field.
        let mut decoder = Decoder::new(input.offset()..input.offset() + packed);
        let mut file = input.into_file()?.0;
        let mut decoders = Vec::new();
        for field in &fields {
            decoders.push(decoder.clone());
            decoder.skip(&mut file, points * field.bytes() as u64)?;
        }
        decoder.expect_end()?;
        Ok(Self { fields, body: Body::Compressed(file, decoders), points, done: 0 })
    }

    /// Refuses points after the last declared one, since a wrong count would lose them unnoticed.
    fn expect_end(&mut self) -> Result<()> {
        let Body::Plain(input) = &mut self.body else { return Ok(()) };
        // PCL pads its files with zeros.
        let is_padding = |byte: &u8| *byte == 0 || byte.is_ascii_whitespace();
        match input.peek(1 << 16)?.iter().all(is_padding) {
            true => Ok(()),
            false => Err(Place::Byte(input.offset())
                .fault("the file holds more points than its header declares")),
        }
    }
}

impl PointSource for Blocks {
    fn fill(&mut self, chunk: &mut Chunk, wanted: usize, _: &mut Notes) -> Result<()> {
        let stride = point_bytes(&self.fields);
        while chunk.points.len() < wanted {
            let max_rows = (wanted - chunk.points.len()).min(BLOCK_BYTES.div_ceil(stride));
            let rows = (self.points - self.done).min(max_rows as u64) as usize;
            if rows == 0 {
                return self.expect_end();
            }
            chunk.points.resize(chunk.points.len() + rows, [0.0; 3]);
            match &mut self.body {
                Body::Plain(input) => {
                    let block = input.take(rows * stride)?;
                    let mut offset = 0;
                    for field in &self.fields {
                        decode(field, block, stride, offset, chunk);
                        offset += field.bytes();
                    }
                }
                Body::Compressed(file, decoders) => {
                    let fields = self.fields.iter().zip(decoders);
                    for (field, decoder) in fields.filter(|(f, _)| f.target != Target::Nothing) {
                        let block = decoder.take(file, rows * field.bytes())?;
                        decode(field, block, field.bytes(), 0, chunk);
                    }
                }
            }
            self.done += rows as u64;
        }
        Ok(())
    }

    fn progress(&self) -> f64 {
        self.done as f64 / self.points.max(1) as f64
    }
}

/// Decodes the field at `offset` in each record. The chunk already ends in a point for each.
fn decode(field: &Field, records: &[u8], stride: usize, offset: usize, chunk: &mut Chunk) {
    match field.target {
        Target::Nothing => {}
        Target::Axis(axis) => {
            let mut values = Column::with_capacity(field.kind, 0);
            values.gather(records, stride, offset, false);
            let first = chunk.points.len() - values.len();
            values.copy_to_axis(&mut chunk.points[first..], axis);
        }
        Target::Columns(first) => {
            for (index, column) in chunk.columns[first..][..field.count].iter_mut().enumerate() {
                column.gather(records, stride, offset + index * field.kind.size(), false);
            }
        }
        Target::Channels(first, channels) => {
            for (column, byte) in chunk.columns[first..][..channels].iter_mut().zip(CHANNEL_BYTES) {
                column.gather(records, stride, offset + byte, false);
            }
        }
    }
}
