//! Formats that users bring and that are not read, so that each is refused by name.

use super::Head;
use crate::error::Fault;

const TESSELLATE: &str = "export a mesh from the CAD program as STL, OBJ, PLY or glTF, with a chord \
                          tolerance well below the distances to be measured";
const EXPORT: &str = "export a mesh as STL, OBJ, PLY or glTF, or a cloud as E57, LAS or CSV";
const UNPACK: &str = "unpack it first";

/// The first bytes of each format, after any `#` comments.
const SIGNATURES: &[(&[u8], &str, &str)] = &[
    (b"ISO-10303", "STEP", TESSELLATE),
    (b"<?xml", "XML", EXPORT),
    (b"{", "JSON other than glTF", EXPORT),
    (b"Kaydara FBX", "FBX", EXPORT),
    (b"; FBX ", "FBX", EXPORT),
    (b"ncols ", "an Esri grid", EXPORT),
    (b"NCOLS ", "an Esri grid", EXPORT),
    (b"DRACO", "Draco", EXPORT),
    (b"AC10", "DWG", TESSELLATE),
    (
        b"PK\x03\x04",
        "a zip archive, 3MF or spreadsheet file",
        "unpack it, or save it as STL or CSV",
    ),
    (b"\x1f\x8b", "a gzip archive", UNPACK),
    (b"7z\xbc\xaf", "a 7z archive", UNPACK),
    (b"version https://git-lfs", "a Git LFS pointer", "fetch the file with `git lfs pull`"),
];

pub(super) fn refusal(head: &Head, extension: &str) -> Option<Fault> {
    let first_line = head.lines().next()?;
    let holds = |text: &str| memchr::memmem::find(head.bytes, text.as_bytes()).is_some();
    let signed = SIGNATURES.iter().find(|(signature, ..)| first_line.starts_with(signature));
    // A row of points may start with a label such as `AC101` or `{1b4e28ba}`.
    let signed = signed.filter(|(signature, ..)| match *signature {
        b"AC10" => !head.is_text(),
        b"{" => matches!(first_line[1..].trim_ascii_start(), [] | [b'"' | b'}', ..]),
        _ => true,
    });
    // An IGES line is 80 characters long, and ends in the letter of its section and its number.
    let is_iges =
        matches!(head.bytes.get(72..80), Some([b'S', b' ' | b'0', .., b' ' | b'0', b'1']));
    let (name, advice) = match (signed, extension) {
        (Some((_, "STEP", _)), _) if holds("'IFC") => ("IFC", TESSELLATE),
        (Some((_, "STEP", _)), "ifc") => ("IFC", TESSELLATE),
        (None | Some((_, "XML", _)), "ifcxml") | (_, "ifczip") => ("IFC", TESSELLATE),
        (Some(&(_, name, advice)), _) => (name, advice),
        (None, _) if head.bytes.starts_with(b"# vtk DataFile") => ("VTK", EXPORT),
        (None, _) if is_iges => ("IGES", TESSELLATE),
        (None, "igs" | "iges") => ("IGES", TESSELLATE),
        (None, "dxf") => ("DXF", TESSELLATE),
        (None, _) => return None,
    };
    Some(Fault::unsupported(format!("{name} is not read; {advice}")))
}
