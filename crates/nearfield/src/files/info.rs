//! What a file holds.

use std::path::Path;

use nearfield_io::raster::{Raster, is_raster, read_in_any_system};
use nearfield_io::{Crs, Kind, ModelOptions, TextOptions, Units};

use super::model::{check_model_options, has_patterns, read_shape};
use super::{Extent, OpenFile, hold};
use crate::base::memory::within_memory;
use crate::base::{Error, Vec3};
use crate::device::IndexOptions;
use crate::index::{MeshDescription, MeshIndex, PartDescription};

/// A raster of more cells than this is described without its triangles.
const MAX_MESHED_CELLS: usize = 1 << 20;

/// The contents of a cloud, a mesh or a raster file.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct FileInfo {
    /// The name of the format, as the content shows it. LAZ and COPC count as LAS.
    pub format: &'static str,
    /// The finite points; for a mesh, its vertices as they are stored.
    pub points: u64,
    /// The points that are not finite.
    pub skipped: u64,
    /// The lowest coordinates of a finite point; NaN if there is none.
    pub min: [f64; 3],
    /// The highest coordinates of a finite point; NaN if there is none.
    pub max: [f64; 3],
    /// The names of the values that each point carries.
    pub attributes: Vec<String>,
    /// The coordinate system that the file declares.
    pub crs: Option<Crs>,
    /// The units of the coordinates, if the file declares them.
    pub units: Option<Units>,
    /// Where the scanner stood, for each scan; NaN for one that does not say.
    pub scanners: Vec<[f64; 3]>,
    /// What the mesh is like, or `None` for a cloud and for a raster of over a million cells.
    pub mesh: Option<MeshDescription>,
    /// How many files it is, if it is a folder, a pattern or a list.
    pub tiles: Option<usize>,
    /// The columns and the rows of a raster.
    pub cells: Option<[usize; 2]>,
    /// The width and the height of its cells.
    pub cell_size: Option<[f64; 2]>,
    /// The named parts of a mesh, in the order that its `face_part` counts.
    pub parts: Vec<PartDescription>,
    /// The farthest that a face lies from the curved surface that it stands for, if it was cut from one.
    pub tessellation: Option<f64>,
    /// What the reader had to guess or to leave out.
    pub warnings: Vec<String>,
}

/// Reads a whole file and describes it. A cloud is streamed. A named device must be there.
pub fn info(path: impl AsRef<Path>, options: IndexOptions) -> Result<FileInfo, Error> {
    info_with(path, &TextOptions::default(), options)
}

/// As [`info`], with settings for the case that the file is delimited text.
pub fn info_with(
    path: impl AsRef<Path>,
    text: &TextOptions,
    options: IndexOptions,
) -> Result<FileInfo, Error> {
    info_with_options(path, text, &ModelOptions::default(), options)
}

/// As [`info_with`], with a choice of parts and of the tessellation for the case that it is a mesh.
pub fn info_with_options(
    path: impl AsRef<Path>,
    text: &TextOptions,
    model: &ModelOptions,
    options: IndexOptions,
) -> Result<FileInfo, Error> {
    let path = path.as_ref();
    options.device.check()?;
    let _held = hold(path)?;
    check_model_options(path, model)?;
    let mut file = OpenFile::open(path, text, options.pool())?;
    let mut extent = Extent::EMPTY;
    let (mut parts, mut tessellation) = (Vec::new(), None);
    let raster = is_raster(path).then(|| options.pool().run(|| read_in_any_system(path)));
    let raster = raster.transpose()?.transpose()?;
    let layout = raster.as_ref().map(|raster| raster.layout);
    let is_large =
        |raster: &Raster| raster.layout.cells() > MAX_MESHED_CELLS && !has_patterns(model);
    let (mesh, warnings) = if let Some(raster) = raster.filter(is_large) {
        raster.points(0).for_each(|(_, point)| extent.add(&[point]));
        (None, raster.warnings)
    } else if nearfield_io::kind_of(path)? == Kind::Mesh {
        let mesh = read_shape(path, model, options.pool())?;
        extent.add(&mesh.vertices);
        let index = MeshIndex::with_options(&mesh.vertices, &mesh.faces, options);
        drop((mesh.vertices, mesh.faces));
        let index = index.map_err(|error| error.in_file(path))?.with_parts(mesh.parts, None)?;
        // The whole takes the most memory, so a shortage shows before the parts take their time.
        let whole = within_memory(|| Ok(index.description().clone()))?;
        parts = index.describe_parts()?;
        tessellation = mesh.tessellation;
        (Some(whole), mesh.warnings)
    } else {
        while let Some(chunk) = file.next()? {
            extent.add(&chunk.points);
        }
        (None, file.reader.warnings())
    };

    let Extent { finite: points, skipped, bounds } = extent;
    let corner = |corner: Vec3| if points > 0 { corner.to_array() } else { [f64::NAN; 3] };
    Ok(FileInfo {
        format: file.reader.format(),
        points,
        skipped,
        min: corner(bounds.min),
        max: corner(bounds.max),
        attributes: file.reader.attributes().iter().map(|own| own.name.clone()).collect(),
        crs: file.reader.metadata().crs.clone(),
        units: file.reader.metadata().units(),
        scanners: file.reader.metadata().scanners.clone(),
        mesh,
        tiles: file.reader.tiles().map(|tiles| tiles.paths().len()),
        cells: layout.map(|layout| [layout.columns, layout.rows]),
        cell_size: layout.map(|layout| layout.cell_size()),
        parts,
        tessellation,
        warnings,
    })
}
