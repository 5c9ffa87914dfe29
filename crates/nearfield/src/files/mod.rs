//! Reads and writes clouds and meshes, whole or in chunks.

mod geometry;
mod info;
mod input;
mod reader;
mod writer;

pub use geometry::{Attribute, Cloud, Geometry, Mesh};
pub use info::{FileInfo, info, info_with};
pub(crate) use input::{Extent, Input};
pub use nearfield_io::{Column, Crs, DecimalMark, Metadata, ScalarType, TextOptions, Texts};
pub use reader::{CloudReader, read, read_cloud, read_mesh, read_with};
pub use writer::{CloudWriter, write};
