//! Geomview's OFF: a keyword and counts, then a line for each vertex and for each face.

mod cloud;
mod header;
mod records;
mod write;

use super::{MeshReader, ReadFormat, WriteFormat};
use crate::error::Result;
use crate::input::Input;
use crate::mesh::{Mesh, MeshBuilder};
use crate::reader::Kind;
use records::Records;

const NAME: &str = "OFF";

pub(super) const READ: &[ReadFormat] = &[ReadFormat {
    name: NAME,
    extensions: &["off"],
    recognises: header::recognises,
    open_cloud: cloud::open,
    mesh: Some(MeshReader { kind, read: read_mesh }),
}];

pub(super) const WRITE: &[WriteFormat] = &[WriteFormat {
    name: NAME,
    extensions: &["off"],
    holds_crs: false,
    cloud: None,
    mesh: Some(write::mesh),
}];

fn kind(input: Input) -> Result<Kind> {
    Ok(if Records::open(input)?.header.faces > 0 { Kind::Mesh } else { Kind::Cloud })
}

fn read_mesh(input: Input) -> Result<Mesh> {
    let mut records = Records::open(input)?;
    let mut mesh = MeshBuilder::numbered_from(0);
    while let Some(vertex) = records.next_vertex()? {
        mesh.add_vertex(vertex.position, records.input.line_place());
    }
    records.read_faces(|corners, place| mesh.add_face(corners, place))?;
    mesh.finish()
}
