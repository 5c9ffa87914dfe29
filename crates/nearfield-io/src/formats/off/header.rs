//! The keyword `[ST][C][N][4][n]OFF`, which is optional, and the counts.

use crate::error::{Fault, Result};
use crate::formats::Head;
use crate::input::Input;
use crate::token::{Words, before_comment, excerpt};

/// What follows the position of each vertex, in this order.
#[derive(Clone, Copy, Default)]
pub(super) struct Layout {
    pub(super) has_normal: bool,
    pub(super) has_colour: bool,
    pub(super) has_texture: bool,
}

pub(super) struct Header {
    pub(super) layout: Layout,
    pub(super) vertices: u64,
    pub(super) faces: u64,
    /// Most files give a number and list none.
    pub(super) has_edges: bool,
}

pub(super) fn recognises(head: &Head) -> bool {
    let mut lines = head.lines().map(without_comment);
    let Some(first) = lines.next() else { return false };
    if let Some((_, rest)) = split_keyword(first) {
        // `OFF1 1.5 2.5 3.5` is a point with a label.
        return rest.starts_with(b"BINARY") || counts(rest).is_some();
    }
    // Without the keyword, only a face where the counts predict one tells it from a table.
    let Some(&[vertices @ 3..=u64::MAX, 1..=u64::MAX, _]) = counts(first).as_deref() else {
        return false;
    };
    let is_face = |line| match counts(line).as_deref() {
        Some([count @ 3..=u64::MAX, corners @ ..]) => corners.len() as u64 >= *count,
        _ => false,
    };
    let is_vertex = |line| Words(line).count() == 3;
    (0..vertices).all(|_| lines.next().is_some_and(is_vertex)) && lines.next().is_some_and(is_face)
}

/// The letters before `OFF`, and the rest of the line, which may be glued to it.
fn split_keyword(line: &[u8]) -> Option<(&[u8], &[u8])> {
    let (prefix, rest) = line.split_at(line.iter().position(|byte| !b"STCN4n".contains(byte))?);
    let rest = rest.strip_prefix(b"OFF")?.trim_ascii();
    (rest.first().is_none_or(u8::is_ascii_digit) || rest.starts_with(b"BINARY"))
        .then_some((prefix, rest))
}

pub(super) fn whole_number(word: &[u8]) -> Option<u64> {
    str::from_utf8(word).ok()?.parse().ok()
}

fn counts(line: &[u8]) -> Option<Vec<u64>> {
    Words(line).map(whole_number).collect()
}

pub(super) fn without_comment(line: &[u8]) -> &[u8] {
    let code = before_comment(line).trim_ascii();
    // DOS ends a file with Ctrl-Z.
    code.strip_suffix(b"\x1a").unwrap_or(code)
}

/// Moves to the next line that is neither blank nor a comment. False if none is left.
pub(super) fn next_content(input: &mut Input) -> Result<bool> {
    input.next_line_unless(|line| without_comment(line).is_empty())
}

impl Header {
    pub(super) fn read(input: &mut Input) -> Result<Self> {
        let mut line = header_line(input)?;
        let mut layout = Layout::default();
        if let Some((prefix, rest)) = split_keyword(&line) {
            layout = Layout::of(prefix, rest).map_err(|fault| fault.at(input.line_place()))?;
            line = if rest.is_empty() { header_line(input)? } else { rest.to_vec() };
        }
        let place = input.line_place();
        let (vertices, faces, edges) = match counts(&line).as_deref() {
            Some(&[vertices, faces]) => (vertices, faces, 0),
            Some(&[vertices, faces, edges]) => (vertices, faces, edges),
            _ => {
                let found = excerpt(&line);
                return Err(place.fault(format!(
                    "expected the numbers of vertices, faces and edges, found {found}"
                )));
            }
        };
        // The shortest records are "0 0 0" and "0", and all but the last have a line end.
        if 6 * u128::from(vertices) + 2 * u128::from(faces) > u128::from(input.remaining()) + 1 {
            return Err(place.fault(format!(
                "the file is cut short: {vertices} vertices and {faces} faces do not fit in the {} \
                 bytes that follow",
                input.remaining()
            )));
        }
        Ok(Self { layout, vertices, faces, has_edges: edges > 0 })
    }
}

fn header_line(input: &mut Input) -> Result<Vec<u8>> {
    match next_content(input)? {
        true => Ok(without_comment(input.line()).to_vec()),
        false => Err(input.line_place().fault("the file is cut short before its counts")),
    }
}

impl Layout {
    fn of(prefix: &[u8], rest: &[u8]) -> Result<Self> {
        let refused = match prefix {
            _ if rest.starts_with(b"BINARY") => "binary OFF",
            _ if prefix.contains(&b'n') => "nOFF, which has any number of dimensions,",
            _ if prefix.contains(&b'4') => "4OFF, which has four coordinates,",
            _ => {
                let mut left = prefix;
                let [has_texture, has_colour, has_normal] = [&b"ST"[..], b"C", b"N"]
                    .map(|letters| left.strip_prefix(letters).map(|rest| left = rest).is_some());
                // Letters in another order do not say where their values are.
                let known = left.is_empty().then_some(Self { has_normal, has_colour, has_texture });
                return Ok(known.unwrap_or_default());
            }
        };
        Err(Fault::unsupported(format!("{refused} is not read; export 3-D ascii OFF, or PLY")))
    }
}
