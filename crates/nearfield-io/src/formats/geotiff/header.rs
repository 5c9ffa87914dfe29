//! What the tags of a GeoTIFF, and the files beside it, say of its place and its values.

use std::path::Path;

use tiff_reader::{Ifd, TiffFile};

use super::cells::{IS_MASK, IS_OVERVIEW, fault, subfile_type};
use super::{GDAL_METADATA, GDAL_NO_DATA, PIXEL_SCALE, TIE_POINTS, TRANSFORMATION};
use crate::crs::geokeys::{self, Keys};
use crate::formats::xml;
use crate::raster::sidecar::{self, Overrides, Placement};
use crate::raster::{Coding, RasterLayout};
use crate::{Crs, Fault, Result};

/// The photometric interpretations of grey. All others are colours.
const GREYS: [u16; 2] = [0, 1];
const UNSIGNED: u16 = 1;

pub(super) struct Header {
    /// Which of the file's images has the heights.
    pub(super) image: usize,
    pub(super) layout: RasterLayout,
    pub(super) crs: Option<Crs>,
    pub(super) coding: Coding,
}

impl Header {
    pub(super) fn read(path: &Path, tiff: &TiffFile) -> Result<Self> {
        let is_full = |ifd: &Ifd| subfile_type(ifd) & (IS_OVERVIEW | IS_MASK) == 0;
        let image = tiff.ifds().iter().position(is_full).unwrap_or(0);
        let ifd = tiff.ifd(image).map_err(fault)?;
        refuse_picture(ifd)?;
        let (keys, overrides) = (keys(ifd), Overrides::beside(path)?);

        let placement = match overrides.placement.or_else(|| placement(ifd, &keys)) {
            Some(placement) => placement,
            None => sidecar::world_file(path)?.ok_or_else(|| unplaced(ifd))?,
        };
        let [origin, column_step, row_step] = placement;
        let (columns, rows) = (ifd.width() as usize, ifd.height() as usize);
        let layout = RasterLayout { columns, rows, origin, column_step, row_step };

        let (coding, unit) = coding(ifd, &keys)?;
        let crs = match keys.to_crs() {
            None => sidecar::projection(path)?,
            own => own,
        };
        let crs = overrides.crs_over(crs, unit.as_deref())?;
        Ok(Self { image, layout, crs, coding: overrides.coding_over(coding) })
    }
}

fn refuse_picture(ifd: &Ifd) -> Result<()> {
    let samples = ifd.raster_layout().map_err(fault)?;
    let is_coloured = ifd.photometric_interpretation().is_some_and(|it| !GREYS.contains(&it));
    let has_channels = samples.samples_per_pixel >= 3 && samples.bits_per_sample <= 8;
    if samples.sample_format == UNSIGNED && (is_coloured || has_channels) {
        return Err(Fault::unsupported(
            "this TIFF is a picture in colours, and holds no heights; use the elevation model (DEM or DSM)",
        ));
    }
    Ok(())
}

fn unplaced(ifd: &Ifd) -> Fault {
    Fault::unsupported(match numbers(ifd, TIE_POINTS).len() {
        12.. => "this TIFF is placed only by control points; resample it first, as `gdalwarp` does",
        _ => "this TIFF is not georeferenced: neither its tags nor a world file place its cells",
    })
}

fn numbers(ifd: &Ifd, tag: u16) -> Vec<f64> {
    ifd.tag(tag).and_then(|tag| tag.value.as_f64_vec()).unwrap_or_default()
}

fn text(ifd: &Ifd, tag: u16) -> Option<&str> {
    let text = ifd.tag(tag)?.value.as_str()?.trim_end_matches('\0');
    (!text.trim().is_empty()).then_some(text)
}

fn keys(ifd: &Ifd) -> Keys {
    let directory = ifd.tag(geokeys::DIRECTORY).and_then(|tag| tag.value.as_u16_slice());
    Keys {
        directory: directory.unwrap_or_default().iter().flat_map(|it| it.to_le_bytes()).collect(),
        numbers: numbers(ifd, geokeys::NUMBERS).iter().flat_map(|it| it.to_le_bytes()).collect(),
        texts: text(ifd, geokeys::TEXTS).unwrap_or_default().into(),
    }
}

fn placement(ifd: &Ifd, keys: &Keys) -> Option<Placement> {
    let (scale, ties) = (numbers(ifd, PIXEL_SCALE), numbers(ifd, TIE_POINTS));
    let (start, column, row) = match (&scale[..], &ties[..], &numbers(ifd, TRANSFORMATION)[..]) {
        // GDAL takes a negative scale for a writer's slip, and north to be up all the same.
        (&[width, height, ..], &[column, row, _, x, y, _, ..], _) if width * height != 0.0 => {
            ([x - column * width, y + row * height.abs()], [width, 0.0], [0.0, -height.abs()])
        }
        (_, _, &[a, b, _, x, d, e, _, y, ..]) => ([x, y], [a, d], [b, e]),
        _ => return None,
    };
    let to_centre = if keys.ties_centres() { 0.0 } else { 0.5 };
    Some([[0, 1].map(|axis| start[axis] + to_centre * (column[axis] + row[axis])), column, row])
}

/// How the first band holds its heights, and the name of their unit.
fn coding(ifd: &Ifd, keys: &Keys) -> Result<(Coding, Option<String>)> {
    let in_tag = |name: &str, fault: Fault| fault.and(format!("it is in the tag {name}"));
    let no_data = text(ifd, GDAL_NO_DATA).map(sidecar::value).transpose();
    let no_data = no_data.map_err(|fault| in_tag("GDAL_NODATA", fault))?;
    let (mut coding, mut unit) = (Coding { no_data, ..Coding::default() }, None);
    let items = xml::visit(text(ifd, GDAL_METADATA).unwrap_or_default(), &[], |item| {
        if item.attribute("sample").is_some_and(|band| band == "0") {
            match item.attribute("role").as_deref() {
                Some("scale") => coding.scale = Some(sidecar::value(item.text)?),
                Some("offset") => coding.offset = Some(sidecar::value(item.text)?),
                Some("unittype") => unit = Some(item.text.to_owned()),
                _ => {}
            }
        }
        Ok(())
    });
    items.map_err(|fault| in_tag("GDAL_METADATA", fault))?;
    // With a vertical system, GDAL keeps both in the third axis of the placement.
    if let (&[_, _, scale], &[_, _, value, _, _, height]) =
        (&numbers(ifd, PIXEL_SCALE)[..], &numbers(ifd, TIE_POINTS)[..])
        && keys.has_vertical_system()
        && scale != 0.0
        && coding.scale.or(coding.offset).is_none()
    {
        (coding.scale, coding.offset) = (Some(scale), Some(height - value * scale));
    }
    Ok((coding, unit))
}
