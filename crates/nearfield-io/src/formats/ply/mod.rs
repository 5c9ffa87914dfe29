//! PLY: a text header that declares elements, then their records in ascii or binary.

mod cloud;
mod header;
mod mesh;
mod records;
mod remarks;
mod write;

use super::{MeshReader, ReadFormat, WriteFormat};
use crate::reader::Kind;
use header::Header;

const NAME: &str = "PLY";

pub(super) const READ: &[ReadFormat] = &[ReadFormat {
    name: NAME,
    extensions: &["ply"],
    recognises: |head| head.lines().next().is_some_and(|line| line.eq_ignore_ascii_case(b"ply")),
    open_cloud: cloud::open,
    mesh: Some(MeshReader {
        kind: |mut input| {
            let has_faces =
                Header::read(&mut input)?.elements.iter().any(|element| element.holds_faces());
            Ok(if has_faces { Kind::Mesh } else { Kind::Cloud })
        },
        read: mesh::read,
    }),
}];

pub(super) const WRITE: &[WriteFormat] = &[WriteFormat {
    name: NAME,
    extensions: &["ply"],
    holds_crs: true,
    cloud: Some(write::start),
    mesh: Some(write::mesh),
}];
