//! Writes bands of float32 in Deflate tiles, as BigTIFF if they pass 4 GiB.

use std::fs::File;
use std::path::{Path, PathBuf};

use nearfield_core::runtime::cancel;
use quick_xml::escape::escape;
use tiff_core::{Compression, ExtraSample, PlanarConfiguration, Predictor, Tag, TagValue};
use tiff_writer::{ImageBuilder, TiffWriter, WriteOptions};

use super::{EXTENSIONS, GDAL_METADATA, GDAL_NO_DATA, PIXEL_SCALE, TIE_POINTS, TRANSFORMATION};
use crate::crs::geokeys::{self, Keys};
use crate::formats::extension_of;
use crate::raster::RasterLayout;
use crate::token::text_in;
use crate::{AtomicFile, Crs, Error, Fault, Result, Staged, Unit};

const TILE: usize = 256;
/// The noise in measured values leaves little for a higher level to find.
const DEFLATE_LEVEL: u32 = 2;

/// Whether an output's name is that of a GeoTIFF.
pub fn names_raster(path: &Path) -> bool {
    EXTENSIONS.contains(&extension_of(path).as_str())
}

/// A value for each cell of a raster.
#[derive(Clone, Debug)]
pub struct Band {
    /// What a GIS calls it.
    pub name: String,
    /// The unit of the values, if they are lengths.
    pub unit: Option<Unit>,
    /// Row by row, with NaN for no data.
    pub values: Vec<f32>,
}

/// A GeoTIFF that appears whole or not at all.
pub struct RasterWriter {
    file: AtomicFile,
    path: PathBuf,
}

impl RasterWriter {
    /// Fails if the name is not that of a GeoTIFF, or if the file exists and `overwrite` is not set.
    pub fn create(path: &Path, overwrite: bool) -> Result<Self, Error> {
        let file = match names_raster(path) {
            true => AtomicFile::create(path, overwrite),
            false => {
                Err(Fault::unsupported("this output is a GeoTIFF, so its name must end in .tif"))
            }
        };
        Ok(Self { file: file.map_err(|fault| fault.in_file(path))?, path: path.into() })
    }

    /// Writes the bands. The file gets its name when the result is committed.
    pub fn stage(
        mut self,
        layout: &RasterLayout,
        crs: Option<&Crs>,
        bands: &[Band],
    ) -> Result<Staged, Error> {
        write(self.file.file(), layout, crs, bands).map_err(|fault| fault.in_file(&self.path))?;
        let mut staged = Staged::new(&self.path, self.file);
        let remark = |sidecar: PathBuf| {
            format!(
                "{}: readers will apply {}, which is older",
                self.path.display(),
                sidecar.display()
            )
        };
        staged.warnings.extend(crate::raster::sidecar::overruling(&self.path).map(remark));
        Ok(staged)
    }
}

fn fault(error: tiff_writer::Error) -> Fault {
    match error {
        tiff_writer::Error::Io(error) => error.into(),
        _ => Fault::content(error.to_string()),
    }
}

fn write(file: &mut File, layout: &RasterLayout, crs: Option<&Crs>, bands: &[Band]) -> Result<()> {
    let &RasterLayout { columns, rows, .. } = layout;
    let is_filled = !bands.is_empty() && bands.iter().all(|it| it.values.len() == layout.cells());
    let (Ok(width), Ok(height), Ok(count), true) = (
        columns.try_into(),
        rows.try_into(),
        u16::try_from(bands.len()),
        is_filled && layout.is_sound(),
    ) else {
        return Err(Fault::content(format!(
            "these bands make no raster of {columns} by {rows} cells"
        )));
    };
    let image = ImageBuilder::new(width, height)
        .sample_type::<f32>()
        .samples_per_pixel(count)
        .extra_samples(vec![ExtraSample::Unspecified; bands.len() - 1])
        .planar_configuration(PlanarConfiguration::Planar)
        .tiles(TILE as u32, TILE as u32)
        .compression(Compression::Deflate)
        .deflate_level(DEFLATE_LEVEL)
        .predictor(Predictor::FloatingPoint);
    let tags = [placement(layout), system(crs), descriptions(bands)].concat();
    let image =
        tags.into_iter().fold(image, |image, (code, value)| image.tag(Tag::new(code, value)));

    let mut writer = TiffWriter::new(file, WriteOptions::auto()).map_err(fault)?;
    let image = writer.add_image(image).map_err(fault)?;
    let corners = (0..rows)
        .step_by(TILE)
        .flat_map(|top| (0..columns).step_by(TILE).map(move |left| (left, top)));
    let tiles = bands.iter().flat_map(|band| corners.clone().map(move |corner| (band, corner)));
    let mut tile = vec![0.0; TILE * TILE];
    for (block, (band, (left, top))) in tiles.enumerate() {
        cancel::poll();
        tile.fill(f32::NAN);
        let width = TILE.min(columns - left);
        for (to, row) in tile.chunks_exact_mut(TILE).zip(top..rows) {
            to[..width].copy_from_slice(&band.values[row * columns + left..][..width]);
        }
        writer.write_block(&image, block, &tile).map_err(fault)?;
    }
    writer.finish().map(drop).map_err(fault)
}

fn placement(layout: &RasterLayout) -> Vec<(u16, TagValue)> {
    let [x, y] = layout.place([-0.5, -0.5]);
    let ([a, d], [b, e]) = (layout.column_step, layout.row_step);
    if b == 0.0 && d == 0.0 && a > 0.0 && e < 0.0 {
        return vec![
            (PIXEL_SCALE, TagValue::Double(vec![a, -e, 0.0])),
            (TIE_POINTS, TagValue::Double(vec![0.0, 0.0, 0.0, x, y, 0.0])),
        ];
    }
    let matrix = [[a, b, 0.0, x], [d, e, 0.0, y], [0.0; 4], [0.0, 0.0, 0.0, 1.0]];
    vec![(TRANSFORMATION, TagValue::Double(matrix.concat()))]
}

fn system(crs: Option<&Crs>) -> Vec<(u16, TagValue)> {
    let Some(Keys { directory, numbers, texts }) = crs.map(Keys::of_raster) else {
        return Vec::new();
    };
    let directory = directory.as_chunks().0.iter().copied().map(u16::from_le_bytes);
    let mut tags = vec![(geokeys::DIRECTORY, TagValue::Short(directory.collect()))];
    if !numbers.is_empty() {
        let numbers = numbers.as_chunks().0.iter().copied().map(f64::from_le_bytes);
        tags.push((geokeys::NUMBERS, TagValue::Double(numbers.collect())));
    }
    if !texts.is_empty() {
        tags.push((geokeys::TEXTS, TagValue::Ascii(text_in(&texts).into())));
    }
    tags
}

fn descriptions(bands: &[Band]) -> Vec<(u16, TagValue)> {
    let mut items = String::new();
    for (sample, band) in bands.iter().enumerate() {
        let unit = band.unit.map(|unit| ("unittype", unit.epsg_name()));
        for (role, text) in [("description", band.name.clone())].into_iter().chain(unit) {
            // GDAL takes the escapes off twice.
            let (name, text) = (role.to_uppercase(), escape(escape(text)));
            items +=
                &format!("<Item name=\"{name}\" sample=\"{sample}\" role=\"{role}\">{text}</Item>");
        }
    }
    vec![
        (GDAL_METADATA, TagValue::Ascii(format!("<GDALMetadata>{items}</GDALMetadata>"))),
        (GDAL_NO_DATA, TagValue::Ascii("nan".into())),
    ]
}
