//! VTK's XML format for ImageData, which ParaView opens. In its arrays x runs fastest.

mod array;
mod document;

use std::fs::File;
use std::io::{BufReader, Read, Seek, SeekFrom, Write};

use memchr::memmem;

use super::{GridFile, GridLayout, Placement, values};
use crate::{Fault, Result, ScalarType, excerpt};
use array::Storage;
use document::{DataArray, Document, Tag};

/// Whether a file that starts so is ImageData, and not another of VTK's XML formats.
pub(crate) fn is_vti(head: &[u8]) -> bool {
    let is_xml = head.trim_ascii_start().starts_with(b"<");
    let Some(start) = is_xml.then(|| memmem::find(head, b"<VTKFile")).flatten() else {
        return false;
    };
    let tag = head[start..].split(|&byte| byte == b'>').next().unwrap_or_default();
    tag.split(|byte| matches!(byte, b'"' | b'\'')).any(|value| value == b"ImageData")
}

/// Writes a grid as one piece, with its values appended raw.
pub(super) fn write(
    file: &mut File,
    layout: GridLayout,
    values: &[f64],
    band: Option<f64>,
) -> Result<()> {
    if layout.shape.iter().any(|&length| i32::try_from(length).is_err()) {
        return Err(Fault::unsupported("VTI holds fewer than 2^31 nodes along an axis"));
    }
    let extent = layout.shape.map(|length| format!("0 {}", length - 1)).join(" ");
    // `Debug` prints the fewest digits that read back the same.
    let [origin, spacing] =
        [layout.origin, layout.spacing].map(|[x, y, z]| format!("{x:?} {y:?} {z:?}"));
    let band = band.map_or(String::new(), |band| {
        format!(
            r#"
    <FieldData>
      <DataArray type="Float64" Name="band" NumberOfTuples="1" format="ascii">{band:?}</DataArray>
    </FieldData>"#
        )
    });
    let start = format!(
        r#"<?xml version="1.0"?>
<VTKFile type="ImageData" version="1.0" byte_order="LittleEndian" header_type="UInt64">
  <ImageData WholeExtent="{extent}" Origin="{origin}" Spacing="{spacing}">{band}
    <Piece Extent="{extent}">
      <PointData Scalars="values">
        <DataArray type="Float64" Name="values" format="appended" offset="0"/>
      </PointData>
    </Piece>
  </ImageData>
  <AppendedData encoding="raw">
   _"#
    );
    file.write_all(start.as_bytes())?;
    file.write_all(&(size_of_val(values) as u64).to_le_bytes())?;
    values::write_x_fastest(file, layout.shape, values)?;
    Ok(file.write_all(b"\n  </AppendedData>\n</VTKFile>\n")?)
}

const IDENTITY: [f64; 9] = [1.0, 0.0, 0.0, 0.0, 1.0, 0.0, 0.0, 0.0, 1.0];

/// Decides where a grid lies, which array holds its values, and how that is stored.
pub(super) fn read(file: File, length: u64) -> Result<GridFile> {
    let mut file = BufReader::with_capacity(1 << 16, file);
    let document = Document::read(&mut file, length)?;
    let root = required(&document.root, "VTKFile")?;
    if let Some(other) = root.get("type").filter(|&kind| kind != "ImageData") {
        let other = excerpt(other);
        return Err(Fault::unsupported(format!("VTK's {other} is not read; only ImageData is")));
    }
    let (layout, assumed) = layout(&document)?;
    let (DataArray { tag, text }, passed_over) = choose_array(&document)?;
    let is_named = |kind: &ScalarType| tag.get("type") == Some(&kind.sized_name());
    let kind = ScalarType::NUMBERS.into_iter().find(is_named).ok_or_else(|| tag.bad("type"))?;

    let (range, encoding) = match tag.get("format") {
        Some("ascii") => (text.clone(), None),
        Some("binary") => (text.clone(), Some(true)),
        Some("appended") => {
            let (appended, data) = required(&document.appended, "AppendedData")?;
            let [offset] = tag.numbers::<u64, 1>("offset")?.ok_or_else(|| tag.bad("offset"))?;
            let is_base64 = match appended.get("encoding") {
                Some("base64") => true,
                Some("raw") => false,
                _ => return Err(appended.bad("encoding")),
            };
            (data.start.saturating_add(offset).min(data.end)..data.end, Some(is_base64))
        }
        _ => return Err(tag.bad("format")),
    };
    file.seek(SeekFrom::Start(range.start))?;
    let source = file.take(range.end.saturating_sub(range.start));
    let values = match encoding {
        None => array::read_ascii(source, range.start, kind, layout.shape)?,
        Some(is_base64) => {
            array::read_binary(source, range.start, storage(root, kind, is_base64)?, layout.shape)?
        }
    };
    Ok(GridFile { layout, values, warnings: assumed.into_iter().chain(passed_over).collect() })
}

fn required<'a, T>(element: &'a Option<T>, name: &str) -> Result<&'a T> {
    element.as_ref().ok_or_else(|| Fault::content(format!("the file has no element {name}")))
}

fn layout(document: &Document) -> Result<(GridLayout, Option<String>)> {
    let image = required(&document.image, "ImageData")?;
    if image.numbers::<f64, 9>("Direction")?.is_some_and(|direction| direction != IDENTITY) {
        return Err(Fault::unsupported(
            "a grid whose Direction is not the identity is not read; resample it along x, y and z",
        ));
    }
    let extent: [i32; 6] = image.numbers("WholeExtent")?.ok_or_else(|| image.bad("WholeExtent"))?;
    let piece = required(&document.piece, "Piece")?;
    if piece.numbers::<i32, 6>("Extent")?.is_some_and(|own| own != extent) {
        return Err(Fault::unsupported(
            "the Extent of the piece is not the WholeExtent; save the grid as one piece",
        ));
    }
    let length = |axis: usize| i64::from(extent[2 * axis + 1]) - i64::from(extent[2 * axis]) + 1;
    let shape = [0, 1, 2].map(|axis| usize::try_from(length(axis)).unwrap_or(0));
    let vector = |key| image.numbers::<f64, 3>(key).map(|found| found.map(Vec::from));
    let placement = Placement { origin: vector("Origin")?, spacing: vector("Spacing")? };
    let (mut layout, assumed) = placement.layout(shape, "the element ImageData")?;
    // VTK's origin is that of index 0, where the extent need not start.
    for axis in (0..3).filter(|axis| extent[2 * axis] != 0) {
        layout.origin[axis] += f64::from(extent[2 * axis]) * layout.spacing[axis];
    }
    Ok((layout.checked()?, assumed))
}

/// The array `values`, or else the active scalars, or else the only array that could be meant.
fn choose_array(document: &Document) -> Result<(&DataArray, Option<String>)> {
    fn name(array: &DataArray) -> &str {
        array.tag.get("Name").unwrap_or_default()
    }
    let quoted = |array| excerpt(name(array));
    // ParaView adds these masks to what it resamples.
    let is_mask = |array| matches!(name(array), "vtkGhostType" | "vtkValidPointMask");
    let is_scalar = |a: &DataArray| a.tag.get("NumberOfComponents").is_none_or(|n| n.trim() == "1");
    let scalars: Vec<_> = document.arrays.iter().filter(|a| is_scalar(a) && !is_mask(a)).collect();
    let named = |wanted: &str| scalars.iter().copied().find(|array| name(array) == wanted);
    let active = document.point_data.as_ref().and_then(|tag| named(tag.get("Scalars")?));
    match (named("values"), active, &scalars[..]) {
        (Some(array), ..) | (_, _, &[array]) => Ok((array, None)),
        (_, Some(array), all) => {
            Ok((array, Some(format!("of {} arrays, {} is read", all.len(), quoted(array)))))
        }
        (_, _, &[first, second, ..]) => Err(Fault::content(format!(
            "the arrays {} and {} could both be the field; name one of them \"values\"",
            quoted(first),
            quoted(second)
        ))),
        _ if document.has_cell_data => Err(Fault::unsupported(
            "cell data is not read; convert it with the filter Cell Data to Point Data",
        )),
        _ => Err(Fault::content("the point data has no array of one component")),
    }
}

fn storage(root: &Tag, kind: ScalarType, is_base64: bool) -> Result<Storage> {
    let big_endian = match root.get("byte_order") {
        None | Some("LittleEndian") => false,
        Some("BigEndian") => true,
        Some(_) => return Err(root.bad("byte_order")),
    };
    let has_long_counts = match root.get("header_type") {
        None | Some("UInt32") => false,
        Some("UInt64") => true,
        Some(_) => return Err(root.bad("header_type")),
    };
    let is_compressed = match root.get("compressor") {
        None | Some("") => false,
        Some("vtkZLibDataCompressor") => true,
        Some(other) => {
            return Err(Fault::unsupported(format!(
                "the compressor {} is not read; save the grid with ZLib or with none",
                excerpt(other)
            )));
        }
    };
    Ok(Storage { kind, big_endian, has_long_counts, is_base64, is_compressed })
}
