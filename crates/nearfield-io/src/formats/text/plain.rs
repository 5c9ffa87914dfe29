//! The fast path: parses rows of bare numbers on all threads. It stops at the first other row and
//! leaves that to the row-by-row reader, so both give the same points and the same errors.

use nearfield_core::runtime::shortage::grow;
use rayon::prelude::*;

use super::cells::Separator;
use super::layout::{Layout, Target};
use super::numbers;
use crate::{Chunk, Column, DecimalMark, Result, room};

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
) -> Result<usize> {
    let mut rest = text;
    let mut pieces = Vec::new();
    while !rest.is_empty() {
        let start = PIECE_BYTES.min(rest.len() - 1);
        let end = memchr::memchr(b'\n', &rest[start..]).map_or(rest.len(), |at| start + at + 1);
        pieces.extend(rest.split_off(..end));
    }
    buffers.resize_with(buffers.len().max(pieces.len()), Vec::new);
    let work = pieces.par_iter().zip(&mut *buffers);
    let lengths = work.map(|(piece, values)| parse_piece(piece, layout, values));
    let lengths = lengths.collect::<Result<Vec<_>>>()?;

    let width = layout.targets.len();
    let mut length = 0;
    let position = |axis| layout.targets.iter().position(|&t| t == Target::Axis(axis)).unwrap_or(0);
    let axes = [0, 1, 2].map(position);
    for ((piece, values), used) in pieces.iter().zip(buffers).zip(lengths) {
        room::reserve(chunk, values.len() / width)?;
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
    Ok(length)
}

/// Sets `buffer` to the values row after row, and returns the length of those rows.
fn parse_piece(piece: &[u8], layout: &Layout, buffer: &mut Vec<f64>) -> Result<usize> {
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
    let mut values = std::mem::take(buffer);
    let mut rest = text;
    values.clear();
    // A value takes a digit and a separator at least.
    grow(&mut values, piece.len() / 2)?;
    while let Some(after) = parse_row(rest, layout.separator, width, &mut values) {
        rest = after;
    }
    values.truncate(values.len() - values.len() % width);
    *buffer = values;
    Ok(text.len() - rest.len())
}

/// The number at the start of `text`, and what follows it.
#[inline(always)]
fn number(text: &[u8]) -> Option<(f64, &[u8])> {
    let (value, length) = parse_short_decimal(text).or_else(|| {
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

const ONES: u64 = u64::MAX / 255;
const POWERS: [u64; 8] = [1, 10, 100, 1000, 10_000, 100_000, 1_000_000, 10_000_000];

/// Parses the numbers that scanners write, such as `-5400123.456`, eight bytes at a time (SWAR).
///
/// The number at the start of `text` and its length, if it has at most seven digits on each side of
/// its point and no exponent. Its digits and their power of ten are then exact in float64, so their
/// quotient is rounded correctly. `None` also near the end of `text`.
#[inline(always)]
fn parse_short_decimal(text: &[u8]) -> Option<(f64, usize)> {
    let text: &[u8; 24] = text.first_chunk()?;
    let is_negative = text[0] == b'-';
    let start = usize::from(is_negative);
    let (mut digits, whole) = leading_digits(&text[start..]).filter(|found| found.1 > 0)?;
    let (mut end, mut power) = (start + whole, 1);
    if text[end] == b'.' {
        let (fraction, length) = leading_digits(&text[end + 1..])?;
        (end, power) = (end + 1 + length, POWERS[length]);
        digits = digits * power + fraction;
    }
    let value = digits as i64 as f64 / power as i64 as f64;
    (!matches!(text[end], b'e' | b'E')).then_some((if is_negative { -value } else { value }, end))
}

/// The value and the number of the digits at the start, if there are fewer than eight.
#[inline(always)]
fn leading_digits(text: &[u8]) -> Option<(u64, usize)> {
    let bytes = u64::from_le_bytes(*text.first_chunk()?) ^ (ONES * u64::from(b'0'));
    // A byte above 9 gets its high bit set. A carry spoils only the bytes after the first such.
    let others = (bytes.wrapping_add(ONES * (0x80 - 10)) | bytes) & (ONES * 0x80);
    let count = (others != 0).then(|| others.trailing_zeros() as usize / 8)?;
    // The digits move to the end, behind zeros. Neighbours then merge in twos, fours and eights.
    let ones = bytes << 8 << (56 - 8 * count);
    let twos = (ones * 10 + (ones >> 8)) & 0x00ff_00ff_00ff_00ff;
    let fours = (twos * 100 + (twos >> 16)) & 0x0000_ffff_0000_ffff;
    Some(((fours & 0xffff) * 10_000 + (fours >> 32), count))
}

#[cfg(test)]
mod tests {
    #[test]
    fn it_agrees_with_the_general_parser() {
        let mut rng = fastrand::Rng::with_seed(1);
        let mut parsed = 0;
        for _ in 0..500_000 {
            let text = [(); 24].map(|()| b"00123456789123456789..-e/: \xb5"[rng.usize(..28)]);
            if let Some((value, length)) = super::parse_short_decimal(&text) {
                let expected: (f64, _) = fast_float2::parse_partial(text).unwrap();
                assert_eq!((value.to_bits(), length), (expected.0.to_bits(), expected.1));
                parsed += 1;
            }
        }
        assert!(parsed > 100_000);
    }
}
