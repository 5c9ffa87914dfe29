//! GeoTIFF, with GDAL's tags for no data, scale and offset. The `tiff-*` crates code the container
//! and its compression.

mod cells;
mod header;
mod write;

use super::{Head, MeshReader, OpenCloud};
use crate::raster::{Raster, mesh};
use crate::{Input, Result};
use header::Header;
pub use write::{Band, RasterWriter, names_raster};

pub(super) const EXTENSIONS: &[&str] = &["tif", "tiff"];
pub(super) const MESH: MeshReader =
    MeshReader { has_faces: |_| Ok(true), read_mesh: |input| mesh::triangulate(read(input)?) };

const PIXEL_SCALE: u16 = 33_550;
const TIE_POINTS: u16 = 33_922;
const TRANSFORMATION: u16 = 34_264;
const GDAL_METADATA: u16 = 42_112;
const GDAL_NO_DATA: u16 = 42_113;

pub(super) fn recognises(head: &Head) -> bool {
    [b"II*\0", b"MM\0*", b"II+\0", b"MM\0+"].iter().any(|start| head.bytes.starts_with(*start))
}

pub(super) fn open(input: Input) -> Result<OpenCloud> {
    let header = Header::read(input.path(), &cells::open(input.path())?)?;
    Ok(mesh::open(input, header.crs, read))
}

pub(super) fn read(input: Input) -> Result<Raster> {
    let tiff = cells::open(input.path())?;
    let Header { image, layout, crs, coding } = Header::read(input.path(), &tiff)?;
    let (values, is_sparse) = cells::read(input.path(), &tiff, &tiff.ifds()[image])?;
    let mut raster = Raster::new(layout, crs, values, coding)?;
    if is_sparse && coding.no_data.is_none() {
        let warning = "the raster names no value for no data, and the tiles that it does not store are taken as such";
        raster.warnings.push(warning.into());
    }
    Ok(raster)
}
