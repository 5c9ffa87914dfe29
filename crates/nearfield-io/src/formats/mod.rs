//! The list of formats, and what each must provide.

mod choice;
mod colmap;
mod e57;
mod esri_grid;
mod exchange;
pub(crate) mod geotiff;
mod gltf;
mod ifc;
mod instances;
mod kitti;
mod landxml;
mod las;
mod model;
pub(crate) mod numpy;
mod obj;
mod off;
mod outward;
mod pcd;
mod ply;
pub(crate) mod printed;
mod ptx;
mod step;
mod stl;
pub(crate) mod text;
mod threemf;
mod transform;
pub(crate) mod vtk;
pub(crate) mod xml;

use std::fs::File;
use std::path::PathBuf;

use crate::raster::{self, Raster};
use crate::{
    Attribute, Chunk, Column, Input, Losses, Mesh, Metadata, Parts, Result, Schema, Stored,
};
use choice::Head;
pub(crate) use choice::{detect, extension_of, for_output};

/// In the order in which they are tried: the surest signature comes first.
const READ: &[ReadFormat] = &[
    ReadFormat::new(las::NAME, &["las", "laz"], las::recognises, las::open).declaring(),
    ReadFormat::new(e57::NAME, &["e57"], |head| head.bytes.starts_with(e57::SIGNATURE), e57::open)
        .declaring(),
    ReadFormat::new("GeoTIFF", geotiff::EXTENSIONS, geotiff::recognises, geotiff::open)
        .with_raster(geotiff::MESH, geotiff::read),
    ReadFormat::new("NPY", &["npy"], |head| numpy::is_npy(head.bytes), numpy::open_npy),
    ReadFormat::new("NPZ", &["npz"], |head| numpy::is_npz(head.bytes), numpy::open_npz)
        .with_mesh(numpy::MESH)
        .declaring(),
    ReadFormat::new("IFC", &["ifc", "ifczip"], ifc::recognises, ifc::open)
        .with_mesh(ifc::MESH)
        .declaring(),
    ReadFormat::new("3MF", &["3mf"], threemf::recognises, threemf::open)
        .with_mesh(threemf::MESH)
        .declaring(),
    ReadFormat::new(ply::NAME, &["ply"], ply::recognises, ply::open)
        .with_mesh(ply::MESH)
        .declaring(),
    ReadFormat::new("glTF", &["gltf", "glb"], gltf::recognises, gltf::open)
        .with_mesh(gltf::MESH)
        .with_companions(gltf::companions),
    ReadFormat::new("STEP", step::EXTENSIONS, step::recognises, step::open)
        .with_mesh(step::MESH)
        .declaring(),
    ReadFormat::new("LandXML", &["landxml"], landxml::recognises, landxml::open)
        .with_mesh(landxml::MESH)
        .declaring(),
    ReadFormat::new("Esri ASCII grid", &[], esri_grid::recognises, esri_grid::open)
        .with_raster(esri_grid::MESH, esri_grid::read),
    ReadFormat::new("VTK", &["vtk", "vtp", "vtu"], vtk::recognises, vtk::open).with_mesh(vtk::MESH),
    ReadFormat::new(pcd::NAME, &["pcd"], pcd::recognises, pcd::open),
    ReadFormat::new(colmap::NAME, &[], colmap::recognises, colmap::open),
    ReadFormat::new("STL", &["stl"], stl::recognises, stl::open).with_mesh(stl::MESH),
    ReadFormat::new("OFF", &["off"], off::recognises, off::open).with_mesh(off::MESH),
    ReadFormat::new("OBJ", &["obj"], obj::recognises, obj::open).with_mesh(obj::MESH),
    ReadFormat::new(ptx::NAME, &["ptx"], ptx::recognises, ptx::open),
    ReadFormat::new("KITTI", &["bin"], kitti::recognises, kitti::open),
    ReadFormat::new(text::NAME, text::EXTENSIONS, text::recognises, text::open).declaring(),
];
const WRITE: &[WriteFormat] = &[
    WriteFormat::cloud(las::NAME, &["las"], las::start::<false>).with_crs(),
    WriteFormat::cloud(las::NAME, &["laz"], las::start::<true>).with_crs(),
    WriteFormat::cloud(e57::NAME, &["e57"], |_, _, _| Ok(Start::Later(e57::write))).with_crs(),
    WriteFormat {
        mesh: Some(ply::write_mesh),
        ..WriteFormat::cloud(ply::NAME, &["ply"], ply::start).with_crs()
    },
    // The types of the fields depend on the values.
    WriteFormat::cloud(pcd::NAME, &["pcd"], |_, _, _| Ok(Start::Later(pcd::write))),
    WriteFormat::cloud(text::NAME, &["csv"], text::start::<b','>),
    WriteFormat::cloud(text::NAME, &["xyz", "txt"], text::start::<b' '>),
    WriteFormat::cloud("NPY", &["npy"], numpy::start_npy),
    // An archive takes one array after another.
    WriteFormat::cloud("NPZ", &["npz"], |_, _, _| Ok(Start::Later(numpy::write_npz))).with_crs(),
    WriteFormat::mesh("STL", &["stl"], stl::write_mesh),
    WriteFormat::mesh("OBJ", &["obj"], obj::write_mesh),
    WriteFormat::mesh("OFF", &["off"], off::write_mesh),
    WriteFormat::mesh("GLB", &["glb"], gltf::write_mesh),
];

/// Whether a format that is read has this extension, which is in lower case.
pub(crate) fn is_read(extension: &str) -> bool {
    READ.iter().any(|format| format.extensions.contains(&extension))
}

/// The most properties or columns that a file may have.
const MAX_COLUMNS: usize = 4096;
/// The most attributes that are written, which leaves room for what a format adds.
pub(crate) const MAX_ATTRIBUTES: usize = 4000;

type Extensions = &'static [&'static str];

pub(crate) struct ReadFormat {
    pub(crate) name: &'static str,
    extensions: Extensions,
    /// Whether the content is in this format, whatever the file is called.
    recognises: fn(&Head) -> bool,
    /// For a mesh it gives the vertices, in the order of [`Mesh::vertices`].
    pub(crate) open_cloud: fn(Input) -> Result<OpenCloud>,
    /// `None` for a format that has no faces.
    pub(crate) mesh: Option<MeshReader>,
    /// For a format of heights in cells, which is a mesh too.
    pub(crate) read_raster: Option<fn(Input) -> Result<Raster>>,
    /// Whether it can declare a coordinate system or a unit. If not, it is not opened to ask.
    pub(crate) declares: bool,
    /// The other files that hold some of the content.
    pub(crate) companions: fn(Input) -> Result<Vec<PathBuf>>,
}

impl ReadFormat {
    const fn new(
        name: &'static str,
        extensions: Extensions,
        recognises: fn(&Head) -> bool,
        open_cloud: fn(Input) -> Result<OpenCloud>,
    ) -> Self {
        Self {
            name,
            extensions,
            recognises,
            open_cloud,
            mesh: None,
            read_raster: None,
            declares: false,
            companions: |_| Ok(Vec::new()),
        }
    }

    const fn declaring(self) -> Self {
        Self { declares: true, ..self }
    }

    const fn with_companions(self, companions: fn(Input) -> Result<Vec<PathBuf>>) -> Self {
        Self { companions, ..self }
    }

    const fn with_mesh(self, mesh: MeshReader) -> Self {
        Self { mesh: Some(mesh), ..self }
    }

    const fn with_raster(self, mesh: MeshReader, read: fn(Input) -> Result<Raster>) -> Self {
        let format = self.with_mesh(mesh).declaring();
        Self { read_raster: Some(read), ..format.with_companions(raster::sidecar::all) }
    }
}

pub(crate) struct MeshReader {
    pub(crate) has_faces: fn(Input) -> Result<bool>,
    pub(crate) read_mesh: fn(Input) -> Result<Mesh>,
}

/// A cloud whose header has been read.
pub(crate) struct OpenCloud {
    pub(crate) attributes: Vec<Attribute>,
    pub(crate) metadata: Metadata,
    pub(crate) notes: Notes,
    pub(crate) source: Box<dyn PointSource>,
}

impl OpenCloud {
    /// With no metadata and no notes.
    pub(crate) fn new(attributes: Vec<Attribute>, source: impl PointSource + 'static) -> Self {
        let source = Box::new(source);
        Self { attributes, metadata: Metadata::default(), notes: Notes::default(), source }
    }
}

/// A reader's warnings and omissions, without duplicates.
#[derive(Clone, Default)]
pub(crate) struct Notes {
    /// Warnings about the points themselves, which matter to every command.
    pub(crate) warnings: Vec<String>,
    /// What the file holds and no output will, as phrases such as "2 images". It matters only
    /// where something is written.
    pub(crate) unread: Vec<String>,
}

impl Notes {
    pub(crate) fn warn(&mut self, warning: &str) {
        push_new(&mut self.warnings, warning);
    }

    fn leave_out(&mut self, phrase: &str) {
        push_new(&mut self.unread, phrase);
    }
}

fn push_new(list: &mut Vec<String>, text: &str) {
    if !list.iter().any(|given| given == text) {
        list.push(text.to_owned());
    }
}

pub(crate) trait PointSource: Send {
    /// Appends to a chunk until it holds `wanted` points. Fewer mean that the file has ended.
    /// `wanted` may be far more than the file holds. A source that gives more, where that is easier,
    /// [reserves](crate::room::reserve) their room.
    fn fill(&mut self, chunk: &mut Chunk, wanted: usize, notes: &mut Notes) -> Result<()>;

    fn progress(&self) -> f64;
}

pub(crate) struct WriteFormat {
    /// Metadata that is [`Native`](crate::metadata::Native) to another name is reported as lost.
    pub(crate) name: &'static str,
    extensions: Extensions,
    /// Whether it stores a coordinate system. If not, that is reported as lost.
    pub(crate) holds_crs: bool,
    pub(crate) cloud: Option<StartCloud>,
    pub(crate) mesh: Option<WriteMesh>,
}

impl WriteFormat {
    const fn cloud(name: &'static str, extensions: Extensions, start: StartCloud) -> Self {
        Self { name, extensions, holds_crs: false, cloud: Some(start), mesh: None }
    }

    const fn mesh(name: &'static str, extensions: Extensions, write: WriteMesh) -> Self {
        Self { name, extensions, holds_crs: false, cloud: None, mesh: Some(write) }
    }

    const fn with_crs(self) -> Self {
        Self { holds_crs: true, ..self }
    }
}

type StartCloud = fn(&mut File, &Schema, &mut Losses) -> Result<Start>;

/// How a format takes its points.
pub(crate) enum Start {
    /// The points are written as they come. The header has been written.
    Stream(Box<dyn PointSink>),
    /// The points are spooled, and written once all have been seen.
    Later(WriteStored),
}

pub(crate) type WriteStored = fn(&mut File, &mut Stored, &mut Losses) -> Result<()>;

pub(crate) type WriteMesh = fn(&mut File, StoredMesh, &mut Losses) -> Result<()>;

/// The vertices with their columns, and at least one face. Every corner is a finite vertex.
pub(crate) struct StoredMesh<'a> {
    pub(crate) schema: &'a Schema,
    pub(crate) vertices: &'a Chunk,
    pub(crate) faces: &'a [[u32; 3]],
    /// None, or one for each face. Each has a face.
    pub(crate) parts: &'a Parts,
}

pub(crate) trait PointSink: Send {
    /// Appends points. The columns match the schema and are as long as `points`.
    fn write(&mut self, file: &mut File, points: &[[f64; 3]], columns: &[&Column]) -> Result<()>;

    fn finish(&mut self, file: &mut File, losses: &mut Losses) -> Result<()>;
}

/// Spells a name for a header in which blanks separate the names.
pub(crate) fn one_word(name: &str) -> String {
    name.replace(|c: char| c.is_whitespace() || c.is_control(), "_")
}

/// A count with its noun, for a message: "1 image", "2 images".
fn counted(count: u64, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}
