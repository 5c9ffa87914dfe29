//! Wavefront OBJ: the `v`, `vn` and `f` statements.

mod cloud;
mod mesh;
mod statements;
mod write;

use super::{Head, MeshReader, ReadFormat, WriteFormat};
use crate::token::{Words, number};

const NAME: &str = "OBJ";

pub(super) const READ: &[ReadFormat] = &[ReadFormat {
    name: NAME,
    extensions: &["obj"],
    recognises,
    open_cloud: cloud::open,
    mesh: Some(MeshReader { kind: mesh::kind, read: mesh::read }),
}];

pub(super) const WRITE: &[WriteFormat] = &[WriteFormat {
    name: NAME,
    extensions: &["obj"],
    holds_crs: false,
    cloud: None,
    mesh: Some(write::mesh),
}];

fn recognises(head: &Head) -> bool {
    const OPENERS: [&[u8]; 9] = [b"v", b"vn", b"vt", b"f", b"g", b"o", b"s", b"mtllib", b"usemtl"];
    let is_vertex =
        |mut words: Words| words.next() == Some(b"v") && words.next().and_then(number).is_some();
    let opener = head.lines().next().and_then(|line| Words(line).next());
    opener.is_some_and(|word| OPENERS.contains(&word)) && head.lines().map(Words).any(is_vertex)
}
