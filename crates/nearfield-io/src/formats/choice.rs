//! Chooses the format of a file: by its content for reading, and by its name for writing. Formats
//! that users bring and that are not read are refused by name.

use std::path::Path;

use super::{READ, ReadFormat, WRITE, WriteFormat, stl, text};
use crate::token::Words;
use crate::{Fault, Input, Result, grid};

const HEAD_BYTES: usize = 1 << 16;

/// The start of a file.
pub(crate) struct Head<'a> {
    /// As [`Input`] decodes them.
    pub(super) bytes: &'a [u8],
    /// As they are stored, for binary STL, which starts with any bytes.
    pub(super) stored: Vec<u8>,
    pub(super) file_length: u64,
    /// As [`Input::name`] gives it.
    pub(super) name: String,
}

impl<'a> Head<'a> {
    pub(super) fn of(input: &'a mut Input) -> Result<Self> {
        let stored = input.stored_start(stl::HEADER_BYTES)?;
        let (file_length, name) = (input.remaining(), input.name());
        Ok(Self { stored, file_length, name, bytes: input.peek(HEAD_BYTES)? })
    }

    pub(super) fn is_text(&self) -> bool {
        !self.bytes.iter().take(1024).any(|&byte| byte == 0)
    }

    /// The lines that are neither blank nor `#` comments, trimmed.
    pub(super) fn lines(&self) -> impl Iterator<Item = &'a [u8]> + use<'a> {
        let lines = self.bytes.split(|byte| matches!(byte, b'\n' | b'\r')).map(<[u8]>::trim_ascii);
        lines.filter(|line| !line.is_empty() && !line.starts_with(b"#"))
    }
}

/// The content decides. The extension only picks the reader that explains a damaged file best.
pub(crate) fn detect(input: &mut Input) -> Result<&'static ReadFormat> {
    let extension = input.extension();
    let head = Head::of(input)?;
    if head.bytes.trim_ascii().is_empty() && head.bytes.len() < HEAD_BYTES {
        return Err(Fault::content("the file is empty"));
    }
    if grid::is_vti(head.bytes) {
        return Err(grid::refusal("a grid"));
    }

    let recognised = READ.iter().find(|format| (format.recognises)(&head));
    // Foreign text formats hold rows of numbers too, which must not pass for points.
    if recognised.is_none_or(|format| format.name == text::NAME)
        && let Some(refusal) = foreign_refusal(&head, &extension)
    {
        return Err(refusal);
    }
    recognised
        .or_else(|| READ.iter().find(|format| format.extensions.contains(&extension.as_str())))
        .or_else(|| READ.iter().find(|format| format.name == text::NAME && head.is_text()))
        .ok_or_else(|| {
            let choices = list(READ.iter().flat_map(|format| format.extensions));
            Fault::unsupported(format!("this binary format is not read; those read are {choices}"))
        })
}

/// A mesh may go to a format for clouds, as its vertices.
pub(crate) fn for_output(path: &Path, has_faces: bool) -> Result<&'static WriteFormat> {
    let extension = extension_of(path);

    let serves = |format: &&WriteFormat| has_faces || format.cloud.is_some();
    let choices = || list(WRITE.iter().filter(serves).flat_map(|format| format.extensions));
    match WRITE.iter().find(|format| format.extensions.contains(&extension.as_str())) {
        Some(format) if serves(&format) => Ok(format),
        Some(format) => Err(Fault::unsupported(format!(
            "{} is written for meshes, and these points have no faces; a cloud goes to {}",
            format.name,
            choices()
        ))),
        None if extension == "gz" => Err(Fault::unsupported(
            "outputs are not packed with gzip; drop .gz from the name, or write .laz to save space",
        )),
        None => Err(Fault::unsupported(format!(
            "the name of this output must end in one of {}",
            choices()
        ))),
    }
}

pub(crate) fn extension_of(path: &Path) -> String {
    path.extension().unwrap_or_default().to_string_lossy().to_lowercase()
}

fn list<'a>(extensions: impl Iterator<Item = &'a &'a str>) -> String {
    extensions.map(|extension| format!(".{extension}")).collect::<Vec<_>>().join(", ")
}

const EXCHANGE: &str = "export STEP from the CAD program, or IFC for a building";
const EXPORT: &str = "export a mesh as STL, OBJ, PLY or glTF, or a cloud as E57, LAS or CSV";
const RASTER: &str = "save it as GeoTIFF, as `gdal_translate` does";
const SPARSE: &str = "its points are in points3D.txt";
const UNPACK: &str = "unpack it first";

/// The first bytes of each format, after any `#` comments.
const SIGNATURES: &[(&[u8], &str, &str)] = &[
    (b"ISO-10303", "this part of ISO 10303", EXCHANGE),
    (b"<", "XML", EXPORT),
    (b"{", "JSON other than glTF", EXPORT),
    (b"Kaydara FBX", "FBX", EXPORT),
    (b"; FBX ", "FBX", EXPORT),
    (b"DSAA", "a Surfer raster", RASTER),
    (b"DSBB", "a Surfer raster", RASTER),
    (b"DSRB", "a Surfer raster", RASTER),
    (b"NRRD000", "an NRRD volume", EXPORT),
    (b"$MeshFormat", "Gmsh", EXPORT),
    (b"MeshVersionFormatted", "Medit", EXPORT),
    (b"GOCAD ", "GOCAD", EXPORT),
    (b"MESH2D", "2DM", EXPORT),
    (b"DRACO", "Draco", EXPORT),
    (b"AC10", "DWG", EXCHANGE),
    (b"V5_CFV2", "CATIA", EXCHANGE),
    (b"**ABCDEFGHIJKLMNOPQRSTUVWXYZ", "Parasolid", EXCHANGE),
    (b"ACIS BinaryFile", "ACIS", EXCHANGE),
    (b"3D Geometry File Format", "Rhino", EXCHANGE),
    (b"SPLMSSTR", "NX", EXCHANGE),
    (b"PK\x03\x04", "a zip archive or spreadsheet file", "unpack it, or save it as STL or CSV"),
    (b"\x1f\x8b", "gzip within gzip", UNPACK),
    (b"\x28\xb5\x2f\xfd", "a Zstandard archive", UNPACK),
    (b"\xfd7zXZ", "an XZ archive", UNPACK),
    (b"Rar!\x1a", "a RAR archive", UNPACK),
    (b"7z\xbc\xaf", "a 7z archive", UNPACK),
    (b"version https://git-lfs", "a Git LFS pointer", "fetch the file with `git lfs pull`"),
];

/// The first bytes of formats that start with what looks like a comment.
const COMMENTS: &[(&[u8], &str, &str)] = &[
    (b"#VRML", "VRML", EXPORT),
    (b"#X3D", "X3D", EXPORT),
    (b"#Inventor", "Open Inventor", EXPORT),
    (b"#UGC:", "Creo", EXCHANGE),
    (b"#usda", "USD", EXPORT),
    (b"# Camera list with", "COLMAP's list of cameras", SPARSE),
    (b"# Image list with", "COLMAP's list of images", SPARSE),
];

/// The extensions of the formats of CAD programs and their kernels.
const NATIVE: &[(&[&str], &str)] = &[
    (&["igs", "iges"], "IGES"),
    (&["sldprt", "sldasm"], "SolidWorks"),
    (&["catpart", "catproduct", "cgr", "3dxml"], "CATIA"),
    (&["x_t", "x_b", "xmt_txt", "xmt_bin"], "Parasolid"),
    (&["sat", "sab"], "ACIS"),
    (&["ipt", "iam"], "Inventor"),
    (&["rvt", "rfa"], "Revit"),
    (&["jt"], "JT"),
    (&["3dm"], "Rhino"),
    (&["prt", "asm"], "Creo or NX"),
    (&["par", "psm"], "Solid Edge"),
    (&["f3d", "f3z"], "Fusion"),
    (&["fcstd"], "FreeCAD"),
    (&["skp"], "SketchUp"),
    (&["pln"], "Archicad"),
    (&["nwd", "nwc"], "Navisworks"),
    (&["dgn"], "DGN"),
    (&["dwg"], "DWG"),
];

/// The words that start two lines of each format's header, which may come in any order.
const KEYWORDS: &[([&str; 2], &str, &str)] =
    &[(["cols", "north"], "a GRASS raster", RASTER), (["0", "section"], "DXF", EXCHANGE)];

/// Whether a line near the top is this word, alone or with one value.
pub(super) fn has_keyword(head: &Head, keyword: &str) -> bool {
    head.lines().take(16).any(|line| {
        let words = line.split(|byte| b" \t:=,;\"".contains(byte));
        let mut words = words.filter(|word| !word.is_empty());
        words.next().is_some_and(|word| word.eq_ignore_ascii_case(keyword.as_bytes()))
            && words.count() <= 1
    })
}

fn foreign_refusal(head: &Head, extension: &str) -> Option<Fault> {
    let first_line = head.lines().next().unwrap_or_default();
    let holds = |text: &str| memchr::memmem::find(head.bytes, text.as_bytes()).is_some();
    let signed = SIGNATURES.iter().find(|(signature, ..)| first_line.starts_with(signature));
    // A row of points may start with a label such as `AC101` or `{1b4e28ba}`.
    let signed = signed.filter(|(signature, ..)| match *signature {
        b"AC10" => !head.is_text(),
        b"<" => first_line.starts_with(b"<?") || holds("</") || holds("/>"),
        b"{" => matches!(first_line[1..].trim_ascii_start(), [] | [b'"' | b'}', ..]),
        _ => true,
    });
    let commented = || COMMENTS.iter().find(|(signature, ..)| head.bytes.starts_with(signature));
    let signed = signed.or_else(commented);
    let keyed =
        KEYWORDS.iter().find(|(words, ..)| words.iter().all(|word| has_keyword(head, word)));
    if let Some((_, name, advice)) = keyed {
        return Some(Fault::unsupported(format!("{name} is not read; {advice}")));
    }
    // An IGES line is 80 characters long, and ends in the letter of its section and its number.
    let is_iges =
        matches!(head.bytes.get(72..80), Some([b'S', b' ' | b'0', .., b' ' | b'0', b'1']));
    let is_jt = first_line.starts_with(b"Version ") && Words(first_line).nth(2) == Some(b"JT");
    let native = NATIVE.iter().find(|(extensions, _)| extensions.contains(&extension));
    let is_ambiguous = matches!(extension, "prt" | "asm" | "par") && head.is_text();
    let (name, advice) = match (signed, extension) {
        (None | Some((_, "XML", _)), "ifcxml") => ("ifcXML", "export the model as .ifc"),
        // Their containers, such as zip and OLE, do not tell them apart.
        (None | Some((b"PK\x03\x04", ..)), _) if native.is_some() && !is_ambiguous => {
            (native?.1, EXCHANGE)
        }
        (Some(&(_, name, advice)), _) => (name, advice),
        (None, _) if head.bytes.get(257..262) == Some(b"ustar") => ("a tar archive", UNPACK),
        (None, _) if head.bytes.get(4..10) == Some(b"1AY&SY") => ("a bzip2 archive", UNPACK),
        (None, _) if is_iges => ("IGES", EXCHANGE),
        (None, _) if is_jt => ("JT", EXCHANGE),
        (None, "dxf") => ("DXF", EXCHANGE),
        (None, _) => return None,
    };
    Some(Fault::unsupported(format!("{name} is not read; {advice}")))
}
