//! PLY: a text header that declares elements, then their records in ascii or binary.

mod cloud;
mod header;
mod mesh;
mod records;
mod scalar;
mod write;

use super::{ReadFormat, WriteFormat};
use crate::reader::Kind;
use header::Header;

pub(super) const READ: ReadFormat = ReadFormat {
    extensions: &["ply"],
    recognises: |head| head.lines().next().is_some_and(|line| line.eq_ignore_ascii_case(b"ply")),
    kind: |mut input| {
        let has_faces =
            Header::read(&mut input)?.elements.iter().any(|element| element.holds_faces());
        Ok(if has_faces { Kind::Mesh } else { Kind::Cloud })
    },
    read_mesh: mesh::read,
    open_cloud: cloud::open,
};

pub(super) const WRITE: WriteFormat = WriteFormat { extensions: &["ply"], create: write::create };
