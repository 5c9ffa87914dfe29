//! The text of a file: parsed, and searched for the line of a fault.

use memchr::{memchr_iter, memmem};
use stepmesh::p21::{self, Exchange};

use super::entity::Flaw;
use crate::formats::model::guarded;
use crate::{Fault, Place, Result, room};

/// The parser's memory for each instance, and for each value in one.
const INSTANCE_BYTES: usize = 600;
const VALUE_BYTES: usize = 64;

/// The text of a file, as UTF-8, with its entities on the lines that they have there.
pub(super) struct Text(pub(super) Vec<u8>);

impl Text {
    pub(super) fn parse(&self) -> Result<Exchange> {
        let count = |byte| memchr_iter(byte, &self.0).count();
        let bytes = INSTANCE_BYTES * count(b'=') + VALUE_BYTES * (count(b',') + 3 * count(b'('));
        room::admit(bytes, "the entities of the file")?;
        let lines = self.0.trim_ascii_end().split(|&byte| byte == b'\n');
        match guarded(|| p21::parse(&self.0)).map_err(Fault::content)? {
            Ok(file) => Ok(file),
            Err(stepmesh::Error::Syntax { line, msg }) => {
                let last = lines.count();
                let has_end =
                    memmem::rfind(&self.0.to_ascii_uppercase(), b"END-ISO-10303").is_some();
                let is_cut = !has_end && (line >= last || msg.starts_with("unterminated"));
                let msg: String = msg.chars().take(100).collect();
                Err(match is_cut {
                    true => Place::Line(last as u64).fault("the file is cut short"),
                    false => Place::Line(line as u64).fault(msg),
                })
            }
            Err(_) => Err(Place::Line(1).fault("a STEP file starts with ISO-10303-21;")),
        }
    }

    /// A fault on the line where the flawed entity is defined, or else first used.
    pub(super) fn fault(&self, flaw: &Flaw, describe: impl FnOnce(String) -> String) -> Fault {
        let label = format!("#{}", flaw.id);
        let mentions = || {
            let ends = memmem::find_iter(&self.0, &label).map(|at| at + label.len());
            ends.filter(|&end| !self.0.get(end).is_some_and(u8::is_ascii_digit))
        };
        let defined = mentions().find(|&end| self.0[end..].trim_ascii_start().starts_with(b"="));
        let fault = Fault::content(describe(format!("{label} {}", flaw.cause)));
        match defined.or_else(|| mentions().next()) {
            Some(at) => fault.at(Place::Line(1 + memchr_iter(b'\n', &self.0[..at]).count() as u64)),
            None => fault,
        }
    }
}
