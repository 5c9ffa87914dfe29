//! PLY: a text header that declares elements, then their records in ascii or binary.

mod cloud;
mod header;
mod mesh;
mod records;
mod remarks;
mod write;

use super::{Head, MeshReader};
pub(super) use cloud::open;
use header::{Element, Header};
pub(super) use write::{start, write_mesh};

pub(super) const NAME: &str = "PLY";
pub(super) const MESH: MeshReader = MeshReader {
    has_faces: |mut input| Ok(Header::read(&mut input)?.elements.iter().any(Element::holds_faces)),
    read_mesh: mesh::read,
};

pub(super) fn recognises(head: &Head) -> bool {
    head.lines().next().is_some_and(|line| line.eq_ignore_ascii_case(b"ply"))
}
