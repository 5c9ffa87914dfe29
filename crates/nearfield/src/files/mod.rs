//! Reads and writes clouds and meshes, whole or in chunks.

mod geometry;
mod input;
mod inspect;
mod reader;
mod writer;

pub use geometry::{Attribute, Cloud, Geometry, Mesh};
pub(crate) use input::{Extent, Input};
pub use inspect::{FileInfo, inspect, inspect_with};
pub use reader::{CloudReader, read, read_cloud, read_mesh, read_with};
pub use writer::{CloudWriter, write};
