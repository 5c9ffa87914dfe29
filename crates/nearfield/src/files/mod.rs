//! Reads and writes clouds and meshes, whole or in chunks.

mod geometry;
mod info;
pub(crate) mod model;
mod open;
mod polygon;
mod reader;
mod tiles;
mod transform;
mod units;
pub(crate) mod withheld;
mod writer;

pub use geometry::{Attribute, Cloud, Geometry, Mesh};
pub use info::{FileInfo, info, info_with, info_with_options};
pub use model::further_model;
pub use nearfield_io::{
    Column, Crs, DecimalMark, Metadata, ModelOptions, ScalarType, TextOptions, Texts, Unit, Units,
};
pub(crate) use open::{Extent, FileHeader, OpenFile, further_text, in_turn};
pub use polygon::Polygon;
pub use reader::hold;
pub use reader::{
    CloudReader, read, read_cloud, read_mesh, read_mesh_with, read_with, read_with_options,
};
pub use tiles::{FailedTile, Tiles};
pub(crate) use tiles::{TileChecks, TileWarnings};
pub use transform::Transform;
pub use units::{Declaration, Declared, Stretch, UnitOptions};
pub use writer::{CloudWriter, write};
pub(crate) use writer::{check_output, stage};
