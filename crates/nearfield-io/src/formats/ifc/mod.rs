//! IFC2X3, IFC4 and IFC4X3, in metres. `file` finds the records and `project` the elements;
//! `geometry` cuts their items into shells, `solid` combines those, and `model` places them.
//!
//! `ifc-lite` is not used, as it cuts curves by five levels of quality and not to a chord error: a
//! round profile has 36 sides at most, whatever its radius. Its meshes are float32, and it keeps a
//! solid uncut where a Boolean operation fails.

mod file;
mod geometry;
mod model;
mod project;
mod schema;
mod solid;

use super::exchange::IFC;
use super::{Head, MeshReader, OpenCloud};
use crate::{Input, Mesh, Metadata, Result, Unit};

pub(super) const MESH: MeshReader = MeshReader { has_faces: |_| Ok(true), read_mesh };

pub(super) fn recognises(head: &Head) -> bool {
    IFC.recognises(head.bytes) || head.bytes.starts_with(b"PK") && head.name.ends_with(".ifczip")
}

pub(super) fn open(input: Input) -> Result<OpenCloud> {
    let metadata = Metadata { format_unit: Unit::from_metres(1.0), ..Metadata::default() };
    Ok(super::model::open(input, metadata, read_mesh))
}

fn read_mesh(input: Input) -> Result<Mesh> {
    let options = input.model.clone();
    let text = IFC.read(input)?;
    super::model::on_pool(|| model::read(&text, &options))
}
