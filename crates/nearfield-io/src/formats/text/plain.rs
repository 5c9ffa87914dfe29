//! Parses rows of bare numbers on all threads. It stops at the first row that is anything else, and
//! leaves that to the careful reader, so both give the same points and the same errors.

use rayon::prelude::*;

use super::cells::Separator;
use super::layout::{Layout, Target};
use super::{numbers, short_decimal};
use crate::cloud::{Chunk, Column};
use crate::options::DecimalMark;

const PIECE_BYTES: usize = 1 << 17;

/// Whether the rows of a layout can be bare numbers.
pub(super) fn suits(layout: &Layout) -> bool {
    let is_quoted =
        layout.notation.mark == DecimalMark::Comma && layout.separator == Separator::Byte(b',');
    !is_quoted
        && layout.separator != Separator::CommaSpace
        && !layout.targets.iter().any(|target| matches!(target, Target::Text { .. }))
}

/// Appends the rows at the start of `text`, which ends in a line feed. Returns their length.
///
/// The caller keeps `buffers` between calls, since fresh pages cost about as much as parsing.
pub(super) fn parse(
    text: &[u8],
    layout: &Layout,
    buffers: &mut Vec<Vec<f64>>,
    chunk: &mut Chunk,
) -> usize {
    let (mut rest, mut pieces) = (text, Vec::new());
    while !rest.is_empty() {
        let start = PIECE_BYTES.min(rest.len() - 1);
        let end = memchr::memchr(b'\n', &rest[start..]).map_or(rest.len(), |at| start + at + 1);
        pieces.extend(rest.split_off(..end));
    }
    buffers.resize_with(buffers.len().max(pieces.len()), Vec::new);
    let work = pieces.par_iter().zip(&mut *buffers);
    let lengths: Vec<_> = work.map(|(piece, values)| parse_piece(piece, layout, values)).collect();

    let (width, mut length) = (layout.targets.len(), 0);
    let position = |axis| layout.targets.iter().position(|&t| t == Target::Axis(axis)).unwrap_or(0);
    let axes = [0, 1, 2].map(position);
    for ((piece, values), used) in pieces.iter().zip(buffers).zip(lengths) {
        chunk.points.extend(values.chunks_exact(width).map(|row| axes.map(|axis| row[axis])));
        for (position, target) in layout.targets.iter().enumerate() {
            if let Target::Number { column } = *target
                && let Column::F64(numbers) = &mut chunk.columns[column]
            {
                numbers.extend(values.chunks_exact(width).map(|row| row[position]));
            }
        }
        length += used;
        if used < piece.len() {
            break;
        }
    }
    length
}

/// Sets `buffer` to the values row after row, and returns the length of those rows.
fn parse_piece(piece: &[u8], layout: &Layout, buffer: &mut Vec<f64>) -> usize {
    let swapped: Vec<u8>;
    let mut text = piece;
    if layout.notation.mark == DecimalMark::Comma {
        // Only a comma before a digit is a mark, and a point then ends no number.
        let swap = |(&byte, next): (&u8, &u8)| match byte {
            b',' if next.is_ascii_digit() => b'.',
            b'.' => b'?',
            other => other,
        };
        swapped = piece.iter().zip(piece[1..].iter().chain(b"\n")).map(swap).collect();
        text = &swapped;
    }
    let width = layout.targets.len();
    // The buffers' lengths share cache lines, so each thread works on a local one.
    let (mut values, mut rest) = (std::mem::take(buffer), text);
    values.clear();
    while let Some(after) = parse_row(rest, layout.separator, width, &mut values) {
        rest = after;
    }
    values.truncate(values.len() - values.len() % width);
    *buffer = values;
    text.len() - rest.len()
}

/// The number at the start of `text`, and what follows it.
#[inline(always)]
fn number(text: &[u8]) -> Option<(f64, &[u8])> {
    let (value, length) = short_decimal::parse(text).or_else(|| {
        let (value, length): (f64, _) = fast_float2::parse_partial(text).ok()?;
        let may_be_rounded =
            value.abs() >= numbers::MAX_EXACT_INTEGER && numbers::is_long_integer(&text[..length]);
        (!may_be_rounded).then_some((value, length))
    })?;
    Some((value, &text[length..]))
}

/// Pushes the last value only if the row is complete, and returns what follows it.
#[inline(always)]
fn parse_row<'a>(
    mut rest: &'a [u8],
    separator: Separator,
    width: usize,
    values: &mut Vec<f64>,
) -> Option<&'a [u8]> {
    let skip_blanks = |mut rest: &'a [u8]| {
        while let [blank @ (b' ' | b'\t'), after @ ..] = rest
            && separator != Separator::Byte(*blank)
        {
            rest = after;
        }
        rest
    };
    let after_separator = |rest: &'a [u8]| match (rest, separator) {
        ([b' ' | b'\t', after @ ..], Separator::Blanks) => Some(after),
        ([next, after @ ..], Separator::Byte(byte)) if *next == byte => Some(after),
        _ => None,
    };
    for _ in 1..width {
        let (value, after) = number(skip_blanks(rest))?;
        rest = after_separator(after)?;
        values.push(value);
    }
    let (value, after) = number(skip_blanks(rest))?;
    let ([b'\n', after @ ..] | [b'\r', b'\n', after @ ..]) =
        skip_blanks(after_separator(after).unwrap_or(after))
    else {
        return None;
    };
    values.push(value);
    Some(after)
}
