//! The text of an exchange file (ISO 10303-21), which STEP and IFC share: recognised, unpacked, and
//! brought into the form that the parser takes.

use std::io::{BufReader, Read};

use memchr::memmem;
use nearfield_core::runtime::cancel;
use nearfield_core::runtime::shortage::grow;
use stepmesh::p21::Value;

use crate::{Fault, Input, Result, room};

const ZIP_SIGNATURE: &[u8] = b"PK\x03\x04";
const BLOCK_BYTES: usize = 1 << 18;
/// The text packs to about a tenth. An archive that unpacks to more than this multiple is refused.
const MAX_ZIP_RATIO: u64 = 200;

/// The prefixes of SI units, as both schemas spell them.
pub(super) const SI_PREFIXES: [(&str, f64); 9] = [
    ("MEGA", 1e6),
    ("KILO", 1e3),
    ("HECTO", 1e2),
    ("DECA", 1e1),
    ("DECI", 1e-1),
    ("CENTI", 1e-2),
    ("MILLI", 1e-3),
    ("MICRO", 1e-6),
    ("NANO", 1e-9),
];

/// A finite number, which may be wrapped in the name of its type.
pub(super) fn number(value: &Value) -> Option<f64> {
    match value {
        Value::Real(real) => real.is_finite().then_some(*real),
        Value::Int(integer) => Some(*integer as f64),
        Value::Typed(_, inner) => number(inner),
        _ => None,
    }
}

/// A format whose files are exchange files.
pub(super) struct Dialect {
    name: &'static str,
    /// The ends of its files' names within an archive.
    suffixes: &'static [&'static str],
    is_ifc: bool,
}

pub(super) const IFC: Dialect = Dialect { name: "IFC", suffixes: &[".ifc"], is_ifc: true };
pub(super) const STEP: Dialect =
    Dialect { name: "STEP", suffixes: &[".stp", ".step", ".p21"], is_ifc: false };

impl Dialect {
    fn names(&self, member: &[u8]) -> bool {
        let name = member.to_ascii_lowercase();
        !name.starts_with(b"__macosx/")
            && self.suffixes.iter().any(|it| name.ends_with(it.as_bytes()))
    }

    /// Whether these bytes start one of its files, or a zip archive whose first member is one.
    pub(super) fn recognises(&self, start: &[u8]) -> bool {
        let Some(&[low, high]) = start.get(26..28).filter(|_| start.starts_with(ZIP_SIGNATURE))
        else {
            return has_ifc_schema(start) == Some(self.is_ifc);
        };
        let name = start.get(30..30 + usize::from(u16::from_le_bytes([low, high])));
        name.is_some_and(|name| self.names(name))
    }

    /// The text as UTF-8 without comments, with its entities on the lines that they have in the file.
    pub(super) fn read(&self, mut input: Input) -> Result<Vec<u8>> {
        let mut bytes = Vec::new();
        if input.peek(ZIP_SIGNATURE.len())? == ZIP_SIGNATURE {
            unzip(input, self, &mut bytes)?;
        } else {
            while let count @ 1.. = input.peek(BLOCK_BYTES)?.len() {
                append(&mut bytes, input.take(count)?)?;
            }
        }
        room::admit(3 * bytes.len(), "the characters of the file")?;
        // The standard has escapes for all but ASCII, and programs write their code page anyway.
        Ok(match std::str::from_utf8(&bytes) {
            Ok(text) => tidy(text.trim_start_matches('\u{feff}').as_bytes()),
            Err(_) => tidy(encoding_rs::WINDOWS_1252.decode(&bytes).0.as_bytes()),
        })
    }
}

/// `None` unless these bytes start an exchange file.
fn has_ifc_schema(start: &[u8]) -> Option<bool> {
    let mut rest = start.trim_ascii_start();
    while let Some(end) = rest.starts_with(b"/*").then(|| memmem::find(rest, b"*/")).flatten() {
        rest = rest[end + 2..].trim_ascii_start();
    }
    rest.get(..12).filter(|word| word.eq_ignore_ascii_case(b"ISO-10303-21"))?;
    let header = rest.to_ascii_uppercase();
    let schema = memmem::rfind(&header, b"FILE_SCHEMA")
        .and_then(|at| header[at..].split(|&byte| byte == b'\'').nth(1));
    Some(schema.is_some_and(|schema| schema.trim_ascii_start().starts_with(b"IFC")))
}

fn append(bytes: &mut Vec<u8>, block: &[u8]) -> Result<()> {
    cancel::poll();
    grow(bytes, block.len())?;
    bytes.extend_from_slice(block);
    Ok(())
}

fn unzip(input: Input, dialect: &Dialect, bytes: &mut Vec<u8>) -> Result<()> {
    let damaged = |error: &dyn std::fmt::Display| {
        Fault::content(format!("the archive is cut short or damaged: {error}"))
    };
    let (file, length) = input.into_file()?;
    let mut archive = zip::ZipArchive::new(BufReader::new(file)).map_err(|it| damaged(&it))?;
    let count = archive.len();
    let is_model = |&at: &usize| {
        count == 1 || archive.by_index_raw(at).is_ok_and(|member| dialect.names(member.name_raw()))
    };
    let models: Vec<_> = (0..count).filter(is_model).collect();
    let [at] = models[..] else {
        let cause = format!(
            "the archive holds {} {} files, not one; unpack it",
            models.len(),
            dialect.name
        );
        return Err(Fault::unsupported(cause));
    };
    let mut member = archive.by_index(at).map_err(|it| damaged(&it))?;
    let mut block = vec![0; BLOCK_BYTES];
    while let count @ 1.. = member.read(&mut block).map_err(|it| damaged(&it))? {
        append(bytes, &block[..count])?;
        if bytes.len() as u64 > MAX_ZIP_RATIO * length {
            let cause = format!("the archive unpacks to over {MAX_ZIP_RATIO} times its size");
            return Err(Fault::content(cause));
        }
    }
    Ok(())
}

/// Moves line breaks out of words and strings, where the standard allows them and the parser does
/// not, and makes each a line feed.
fn tidy(text: &[u8]) -> Vec<u8> {
    let is_in_word = |byte: &u8| byte.is_ascii_alphanumeric() || b"_#.+-".contains(byte);
    let breaks = |text: &[u8]| {
        let ends = memchr::memchr2_iter(b'\n', b'\r', text);
        ends.filter(|&at| !text[at..].starts_with(b"\r\n")).count()
    };
    let is_break = |byte: &&u8| matches!(byte, b'\n' | b'\r');
    let mut tidied = Vec::with_capacity(text.len());
    let mut owed_breaks = 0;
    let mut rest = text;
    while let Some(&first) = rest.first() {
        let length = match first {
            b'\'' => {
                let end = memchr::memchr(b'\'', &rest[1..]).map_or(rest.len(), |at| at + 2);
                let string: Vec<_> =
                    rest[..end].iter().filter(|it| !is_break(it)).copied().collect();
                push_string(&string, &mut tidied);
                end
            }
            b'/' if rest.starts_with(b"/*") => {
                memmem::find(&rest[2..], b"*/").map_or(rest.len(), |at| at + 4)
            }
            b'\n' | b'\r' => rest.iter().take_while(is_break).count(),
            _ => {
                let plain = rest[1..].iter().take_while(|byte| !b"'/\n\r".contains(byte));
                let length = 1 + plain.count();
                tidied.extend_from_slice(&rest[..length]);
                length
            }
        };
        owed_breaks += breaks(&rest[..length]);
        rest = &rest[length..];
        let ends_word = |byte| is_in_word(byte) || matches!(byte, b'\n' | b'\r');
        let splits_word =
            tidied.last().is_some_and(is_in_word) && rest.first().is_some_and(ends_word);
        if !splits_word && !rest.starts_with(b"'") {
            tidied.resize(tidied.len() + std::mem::take(&mut owed_breaks), b'\n');
        }
    }
    tidied
}

/// Copies a string, and escapes the backslashes that start no escape, as in a Windows path.
fn push_string(mut string: &[u8], to: &mut Vec<u8>) {
    while let Some(at) = memchr::memchr(b'\\', string) {
        let digits = |text: &[u8]| text.iter().take_while(|it| it.is_ascii_hexdigit()).count();
        let escape = match &string[at + 1..] {
            [b'\\', ..] => 2,
            [b'X', b'\\', rest @ ..] if digits(rest) >= 2 => 5,
            [b'X', width @ (b'2' | b'4'), b'\\', rest @ ..]
                if digits(rest).is_multiple_of(2 * usize::from(width - b'0'))
                    && rest[digits(rest)..].starts_with(b"\\X0\\") =>
            {
                8 + digits(rest)
            }
            [b'S', b'\\', b' '..=b'&' | b'('..=b'~', ..] | [b'P', b'A'..=b'I', b'\\', ..] => 4,
            _ => 1,
        };
        to.extend_from_slice(&string[..at + escape]);
        if escape == 1 {
            to.push(b'\\');
        }
        string = &string[at + escape..];
    }
    to.extend_from_slice(string);
}
