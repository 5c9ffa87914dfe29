//! Words, numbers and names within a line of text.

use std::borrow::Cow;

use encoding_rs::WINDOWS_1252;

use crate::{Place, Result};

/// The runs of non-blank bytes in a line.
pub(crate) struct Words<'a>(pub(crate) &'a [u8]);

impl<'a> Iterator for Words<'a> {
    type Item = &'a [u8];

    #[inline]
    fn next(&mut self) -> Option<&'a [u8]> {
        let rest = self.0.trim_ascii_start();
        let (word, rest) =
            rest.split_at(rest.iter().position(u8::is_ascii_whitespace).unwrap_or(rest.len()));
        self.0 = rest;
        (!word.is_empty()).then_some(word)
    }
}

impl Words<'_> {
    /// Takes three words as x, y and z.
    #[inline]
    pub(crate) fn point(&mut self, place: Place) -> Result<[f64; 3]> {
        let mut point = [0.0; 3];
        for (found, coordinate) in point.iter_mut().enumerate() {
            let word = self
                .next()
                .ok_or_else(|| place.fault(format!("a vertex has {found} of its 3 coordinates")))?;
            *coordinate = number(word)
                .ok_or_else(|| place.fault(format!("{} is not a number", excerpt(word))))?;
        }
        Ok(point)
    }
}

/// Parses a whole word as a number with a decimal point, or as NaN or infinity.
#[inline]
pub(crate) fn number(word: &[u8]) -> Option<f64> {
    fast_float2::parse(word).ok().or_else(|| microsoft_non_finite(word))
}

/// Microsoft's C library prints `-nan(ind)`, `1.#QNAN` and `1.#INF00`.
#[cold]
fn microsoft_non_finite(word: &[u8]) -> Option<f64> {
    let (sign, body) = word.strip_prefix(b"-").map_or((1.0, word), |body| (-1.0, body));
    if body.starts_with(b"1.#INF") {
        return Some(sign * f64::INFINITY);
    }
    let spellings = ["nan(", "1.#IND", "1.#QNAN", "1.#SNAN"];
    spellings.iter().any(|nan| body.starts_with(nan.as_bytes())).then_some(f64::NAN)
}

/// A line up to the `#` that starts a comment. The sign in `1.#INF` starts none.
#[inline]
pub(crate) fn before_comment(line: &[u8]) -> &[u8] {
    let comment = memchr::memchr_iter(b'#', line).find(|&at| !line[..at].ends_with(b"1."));
    &line[..comment.unwrap_or(line.len())]
}

/// Appends the fewest digits that read back as the same float64.
#[inline]
pub(crate) fn push_number(text: &mut Vec<u8>, value: f64) {
    let whole = value as i64;
    if (whole as f64).to_bits() == value.to_bits() && whole.unsigned_abs() <= 1 << 53 {
        text.extend_from_slice(itoa::Buffer::new().format(whole).as_bytes());
    } else {
        text.extend_from_slice(zmij::Buffer::new().format(value).as_bytes());
    }
}

/// Decodes UTF-8, or else Windows-1252, in which any bytes are text.
pub(crate) fn decode(bytes: &[u8]) -> Cow<'_, str> {
    str::from_utf8(bytes)
        .map_or_else(|_| WINDOWS_1252.decode_without_bom_handling(bytes).0, Cow::from)
}

/// The text in a field of fixed size, which ends at the first NUL.
pub(crate) fn text_in(field: &[u8]) -> Cow<'_, str> {
    decode(field.split(|&byte| byte == 0).next().unwrap_or(field))
}

/// The start of a piece of the file, in quotes, for a message.
pub(crate) fn excerpt(bytes: impl AsRef<[u8]>) -> String {
    const SHOWN: usize = 40;
    let text = decode(bytes.as_ref().trim_ascii());
    let mut chars = text.chars().map(|c| if c.is_control() { ' ' } else { c });
    let start: String = chars.by_ref().take(SHOWN).collect();
    format!("\"{start}{}\"", if chars.next().is_some() { "..." } else { "" })
}
