//! Joins the lines of a row in which a quoted cell holds line ends, as a spreadsheet saves it.

use super::cells::{comment, quoted_length};
use crate::error::Result;
use crate::input::Input;

/// How far a row may reach past its first line.
const MAX_CONTINUATION_BYTES: usize = 1 << 16;

/// Moves to the next row. A quote that is never closed leaves its line a row of its own.
#[inline]
pub(super) fn next_row(input: &mut Input) -> Result<bool> {
    let found = input.next_line()?;
    let line = input.line();
    if memchr::memchr(b'"', line).is_some() && comment(line).is_none() && row_length(line).is_none()
    {
        input.extend_line(MAX_CONTINUATION_BYTES, row_length)?;
    }
    Ok(found)
}

/// Where the first line end outside quotes is. `None` if a cell's quote does not end with a cell.
fn row_length(text: &[u8]) -> Option<usize> {
    let is_boundary = |byte: Option<&u8>| byte.is_none_or(|byte| b",;|\t \r\n".contains(byte));
    let mut at = 0;
    while let Some(step) = memchr::memchr3(b'"', b'\n', b'\r', &text[at..]) {
        at += step;
        if text[at] != b'"' {
            return Some(at);
        }
        if !is_boundary(text[..at].last()) {
            at += 1;
            continue;
        }
        at += quoted_length(&text[at..]).filter(|length| is_boundary(text.get(at + length)))?;
    }
    Some(text.len())
}
