//! Formats that users bring and that are not read, so that each is refused by name.

use super::Head;

/// The first bytes of each format, after any `#` comments.
const SIGNATURES: &[(&[u8], &str)] = &[
    (b"LASF", "LAS or LAZ"),
    (b"ASTM-E57", "E57"),
    (b"glTF", "glTF"),
    (b"{", "glTF or other JSON"),
    (b"<?xml", "XML"),
    (b"VERSION .", "PCD"),
    (b"VERSION 0.", "PCD"),
    (b"ISO-10303", "STEP or IFC"),
    (b"\x93NUMPY", "NPY"),
    (b"PK\x03\x04", "a zip archive, 3MF or spreadsheet file"),
    (b"\x1f\x8b", "a gzip archive"),
    (b"version https://git-lfs", "a Git LFS pointer"),
];

pub(super) fn name(head: &Head, extension: &str) -> Option<&'static str> {
    let first_line = head.lines().next()?;
    if let Some((_, name)) =
        SIGNATURES.iter().find(|(signature, _)| first_line.starts_with(signature))
    {
        return Some(name);
    }
    match (crate::token::Words(first_line).next()?, extension) {
        (b"OFF" | b"COFF" | b"NOFF" | b"CNOFF", _) | (_, "off") => Some("OFF"),
        (_, "ptx") => Some("PTX"),
        (_, "igs" | "iges") => Some("IGES"),
        _ => None,
    }
}
