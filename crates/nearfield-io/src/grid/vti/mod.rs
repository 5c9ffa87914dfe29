//! VTK's XML format for ImageData, which ParaView opens. In its arrays x runs fastest.

mod array;
mod document;
mod read;

use std::fs::File;
use std::io::Write;

use memchr::memmem;

use super::{GridLayout, values};
use crate::error::{Fault, Result};
pub(super) use read::read;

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
