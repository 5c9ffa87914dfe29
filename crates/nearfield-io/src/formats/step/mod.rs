//! STEP (ISO 10303-21) with the geometry of AP203, AP214 and AP242, in millimetres.
//!
//! `stepmesh` parses the text, evaluates curves and surfaces, and triangulates single faces. Its own
//! reader takes a file whole or not at all, so the assembly and the topology are read here, through
//! the crate's `internals`. Those are why its version is pinned.
//!
//! `text` gives entities, `assembly` pieces and their places, and `brep` a piece's faces and edges.
//! `tessellate` cuts those into a `body`, and `model` chooses the tolerance and places the bodies.

mod assembly;
mod body;
mod brep;
mod deviation;
mod entity;
mod face;
mod geometry;
mod model;
mod tessellate;
mod text;
mod triangles;

use nearfield_core::runtime::threads::Threads;

use super::{Head, MeshReader, OpenCloud};
use crate::{Fault, Input, Mesh, Metadata, Result, Unit};
use text::Text;

pub(super) const EXTENSIONS: &[&str] = &["step", "stp", "stpz"];
pub(super) const MESH: MeshReader = MeshReader { has_faces: |_| Ok(true), read_mesh };

pub(super) fn recognises(head: &Head) -> bool {
    text::is_step(head.bytes) || text::is_zipped(head.bytes)
}

pub(super) fn open(input: Input) -> Result<OpenCloud> {
    let metadata = Metadata { format_unit: Unit::from_metres(0.001), ..Metadata::default() };
    Ok(super::model::open(input, metadata, read_mesh))
}

fn read_mesh(input: Input) -> Result<Mesh> {
    let options = input.model.clone();
    let text = Text::read(input)?;
    let read = || model::read(&text, &options);
    // Only the workers of one of our pools can be cancelled.
    match rayon::current_thread_index() {
        Some(_) => read(),
        None => Threads::default().run(read).map_err(|error| Fault::content(error.to_string()))?,
    }
}
