//! STL, ascii and binary: a list of triangles that share no vertices.

mod read;
mod write;

use super::{MeshReader, ReadFormat, WriteFormat};

const NAME: &str = "STL";

pub(super) const READ: &[ReadFormat] = &[ReadFormat {
    name: NAME,
    extensions: &["stl"],
    recognises: read::recognises,
    open_cloud: read::open_cloud,
    mesh: Some(MeshReader { kind: read::kind, read: read::mesh }),
}];

pub(super) const WRITE: &[WriteFormat] = &[WriteFormat {
    name: NAME,
    extensions: &["stl"],
    holds_crs: false,
    cloud: None,
    mesh: Some(write::mesh),
}];

/// A title of 80 bytes and the number of facets.
pub(super) const HEADER_BYTES: usize = 84;
/// A normal and three corners in float32, and two spare bytes.
const FACET_BYTES: usize = 50;
