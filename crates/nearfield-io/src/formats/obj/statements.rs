//! Splits a file into statements, and refuses those that look damaged.

use crate::error::{Place, Result};
use crate::input::{Input, MAX_LINE_BYTES};
use crate::token::{Words, before_comment, excerpt, number};

/// The statements that take numbers: those of the specification, then common extensions.
const GEOMETRY: &str = "v f vn vt vp p l fo cstype deg bmat step curv curv2 surf parm trim hole scrv \
                        sp end con s mg bevel c_interp d_interp lod ctech stech bsp bzp cdc cdp res \
                        vc vw vr";
/// The statements that take names.
const NAMING: &str = "g o usemtl mtllib usemap maplib shadow_obj trace_obj call csh";

#[inline]
fn is_among(keyword: &[u8], list: &str) -> bool {
    Words(list.as_bytes()).any(|known| known == keyword)
}

/// Whether a statement with an unknown keyword seems to be what is left of a vertex or a face.
fn is_damaged(keyword: &[u8], arguments: Words) -> bool {
    let is_index_or_number =
        |word: &[u8]| word.split(|&byte| byte == b'/').next().and_then(number).is_some();
    let letters: Vec<_> = keyword
        .iter()
        .filter(|byte| byte.is_ascii_alphabetic())
        .map(u8::to_ascii_lowercase)
        .collect();
    let is_v_or_f = matches!(letters[..], [b'v' | b'f'] | [b'v' | b'f', b'v' | b'f']);
    let has_triple = arguments.take(3).filter(|word| is_index_or_number(word)).count() == 3;
    is_v_or_f || is_index_or_number(keyword) || (letters.len() <= 1 && has_triple)
}

/// Refuses a statement whose loss would shift the indices or drop a face. False if it is only unknown.
#[inline]
fn check(statement: &[u8], place: Place) -> Result<bool> {
    let mut words = Words(statement);
    let Some(keyword) = words.next() else { return Ok(true) };
    let is_known = is_among(keyword, GEOMETRY) || is_among(keyword, NAMING);
    let is_faulty = match is_known {
        // A lost line end joins two statements.
        true => {
            keyword.starts_with(b"v")
                && memchr::memchr2(b'v', b'f', words.0).is_some()
                && words.any(|word| matches!(word, b"v" | b"f"))
        }
        false => is_damaged(keyword, words),
    };
    match is_faulty {
        true => {
            Err(place.fault(format!("{} looks like a damaged vertex or face", excerpt(statement))))
        }
        false => Ok(is_known),
    }
}

/// The lines of a file, without comments, and joined where they end in a backslash.
pub(super) struct Statements {
    pub(super) input: Input,
    joined: Vec<u8>,
    /// The warning about the first statement with an unknown keyword.
    pub(super) unknown: Option<String>,
}

impl Statements {
    pub(super) fn new(input: Input) -> Self {
        Self { input, joined: Vec::new(), unknown: None }
    }

    /// The keyword of the next statement, which is empty on a blank line, and its arguments.
    pub(super) fn next(&mut self) -> Result<Option<(&[u8], Words<'_>, Place)>> {
        self.joined.clear();
        while self.input.next_line()? {
            let line = self.input.line().trim_ascii_end();
            if memchr::memchr(0, line).is_some() {
                return Err(self
                    .input
                    .line_place()
                    .fault("the file holds NUL bytes where text was expected"));
            }
            // Joined files keep their byte-order marks, and DOS ends a file with Ctrl-Z.
            let line = line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(line);
            let line = line.strip_suffix(b"\x1a").unwrap_or(line);
            let code = before_comment(line);
            // Only numbers go on: after a name, the backslash ends a Windows folder.
            let may_continue = !self.joined.is_empty()
                || Words(code).next().is_some_and(|word| is_among(word, GEOMETRY));
            self.joined.extend_from_slice(code);
            let place = self.input.line_place();
            if !(may_continue && self.joined.ends_with(b"\\")) {
                if !check(&self.joined, place)? && self.unknown.is_none() {
                    let text = excerpt(&self.joined);
                    self.unknown = Some(format!(
                        "lines with unknown keywords are left out, from {place}: {text}"
                    ));
                }
                let mut words = Words(&self.joined);
                return Ok(Some((words.next().unwrap_or_default(), words, place)));
            }
            if self.joined.len() > MAX_LINE_BYTES {
                return Err(place
                    .fault(format!("the statement is longer than {} MiB", MAX_LINE_BYTES >> 20)));
            }
            self.joined.pop();
            self.joined.push(b' ');
        }
        match self.joined.is_empty() {
            true => Ok(None),
            false => Err(self.input.line_place().fault("the file is cut short after a backslash")),
        }
    }
}
