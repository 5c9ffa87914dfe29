//! Reads points that are lines of text.

use super::fields::{CHANNEL_BYTES, Field, Target};
use crate::cloud::{Chunk, Column, ScalarType};
use crate::error::Result;
use crate::formats::{Notes, PointSource};
use crate::input::Input;
use crate::token::{Words, excerpt, number};

pub(super) struct Lines {
    pub(super) input: Input,
    pub(super) fields: Vec<Field>,
    pub(super) points: u64,
    pub(super) done: u64,
}

impl Lines {
    fn next_filled_line(&mut self) -> Result<bool> {
        let is_void = |line: &[u8]| matches!(line.trim_ascii_start(), [] | [b'#' | 0 | 0x1a, ..]);
        self.input.next_line_unless(is_void)
    }

    fn push_point(&self, chunk: &mut Chunk) -> Result<()> {
        let mut words = Words(self.input.line());
        let place = self.input.line_place();
        let mut point = [0.0; 3];
        for field in &self.fields {
            let name = || excerpt(&field.name);
            for index in 0..field.count {
                let word = words.next().ok_or_else(|| {
                    place.fault(format!("the point lacks a value for {}", name()))
                })?;
                let stored = match field.target {
                    Target::Nothing => Some(()),
                    // Every digit is kept, even where the header declares float32.
                    Target::Axis(axis) => number(word).map(|value| point[axis] = value),
                    Target::Columns(first) => push(&mut chunk.columns[first + index], word),
                    Target::Channels(first, channels) => packed(word, field.kind).map(|bits| {
                        let columns = chunk.columns[first..][..channels].iter_mut();
                        for (column, byte) in columns.zip(CHANNEL_BYTES) {
                            column.push_number(bits.to_le_bytes()[byte].into());
                        }
                    }),
                };
                stored.ok_or_else(|| {
                    let word = excerpt(word);
                    let kind = field.kind;
                    place.fault(format!("{word} is not a valid {kind:?} for {}", name()))
                })?;
            }
        }
        if words.next().is_some() {
            return Err(place.fault("the point has more values than the header declares"));
        }
        chunk.points.push(point);
        Ok(())
    }
}

impl PointSource for Lines {
    fn fill(&mut self, chunk: &mut Chunk, wanted: usize, _: &mut Notes) -> Result<()> {
        while chunk.points.len() < wanted {
            let done = self.done;
            let points = self.points;
            let cause = match (self.next_filled_line()?, done < points) {
                (true, true) => {
                    self.push_point(chunk)?;
                    self.done += 1;
                    continue;
                }
                (false, false) => break,
                (true, false) => "the file holds more points than its header declares".into(),
                (false, true) => {
                    format!("the file is cut short: it ends after {done} of {points} points")
                }
            };
            return Err(self.input.fault(cause));
        }
        Ok(())
    }

    fn progress(&self) -> f64 {
        self.input.progress()
    }
}

/// Appends a value, if it fits the column's type.
fn push(column: &mut Column, word: &[u8]) -> Option<()> {
    match column {
        Column::F32(values) => values.push(single(word)?),
        Column::F64(values) => values.push(number(word)?),
        Column::I64(values) => values.push(integer(word)?.try_into().ok()?),
        Column::U64(values) => values.push(integer(word)?.try_into().ok()?),
        _ => {
            let (low, high) = column.kind().integer_range()?;
            let value = integer(word).filter(|value| (low..=high).contains(value))?;
            column.push_number(value as i64 as f64);
        }
    }
    Some(())
}

/// Parsed directly, since rounding twice can give another float32.
fn single(word: &[u8]) -> Option<f32> {
    fast_float2::parse(word).ok().or_else(|| number(word).map(|value| value as f32))
}

/// Programs that print every field as a float write `7.000` or `1e+06`.
fn integer(word: &[u8]) -> Option<i128> {
    let exact = str::from_utf8(word).ok().and_then(|text| text.parse().ok());
    exact.or_else(|| number(word).filter(|value| value.fract() == 0.0).map(|value| value as i128))
}

/// The bits of a packed colour.
fn packed(word: &[u8], kind: ScalarType) -> Option<u32> {
    if kind != ScalarType::F32 {
        let fits = |bits: &i128| (i32::MIN.into()..=u32::MAX.into()).contains(bits);
        return integer(word).filter(fits).map(|bits| bits as u32);
    }
    // Half of the opaque colours are NaN as floats, so they get printed as integers instead.
    let digits = str::from_utf8(word).ok().and_then(|text| text.parse::<u32>().ok());
    digits.filter(|bits| bits >> 24 == 0xff).or_else(|| single(word).map(f32::to_bits))
}
