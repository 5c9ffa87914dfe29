//! STEP (ISO 10303-21) with the geometry of AP203, AP214 and AP242, in millimetres.
//!
//! `stepmesh` parses the text, and decodes and evaluates curves and surfaces, through its
//! `internals`. Those are why its version is pinned. Its own reader takes a file whole or not at all,
//! and its triangles are too many and too slow, so the rest is done here.
//!
//! `text` gives entities, and `assembly` follows their `relations` to `pieces` and their places.
//! `brep` gives a piece's faces and edges.
//! `tessellate` samples each `edge`, plans each `face` and cuts it into a `patch`, and joins those
//! into a `body`. `model` chooses the tolerance and places the bodies.

mod assembly;
mod body;
mod brep;
mod chart;
mod deviation;
mod edge;
mod entity;
mod face;
mod geometry;
mod grid;
mod model;
mod outline;
mod patch;
mod pieces;
mod relations;
mod ring;
mod tessellate;
mod text;
mod triangles;

use super::exchange::STEP;
use super::{Head, MeshReader, OpenCloud};
use crate::{Input, Mesh, Metadata, Result, Unit};
use text::Text;

pub(super) const EXTENSIONS: &[&str] = &["step", "stp", "stpz"];
pub(super) const MESH: MeshReader = MeshReader { has_faces: |_| Ok(true), read_mesh };

pub(super) fn recognises(head: &Head) -> bool {
    STEP.recognises(head.bytes)
}

pub(super) fn open(input: Input) -> Result<OpenCloud> {
    let metadata = Metadata { format_unit: Unit::from_metres(0.001), ..Metadata::default() };
    Ok(super::model::open(input, metadata, read_mesh))
}

fn read_mesh(input: Input) -> Result<Mesh> {
    let options = input.model.clone();
    let text = Text(STEP.read(input)?);
    super::model::on_pool(|| model::read(&text, &options))
}
