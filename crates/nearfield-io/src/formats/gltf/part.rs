//! The primitives of a mesh, grouped by the vertices that they share.

use std::collections::{BTreeMap, HashMap};

use super::accessor::{Accessor, Buffers, SHAPES, is_index_type};
use super::document::{DRACO, refuse_extension};
use super::json::Object;
use crate::formats::Notes;
use crate::{Fault, Result, excerpt};

/// Vertices with their attributes, and the triangles over them. A part without any is points.
pub(super) struct Part {
    pub(super) positions: Accessor,
    pub(super) normals: Option<Accessor>,
    pub(super) colours: Option<Accessor>,
    /// The application's own attributes, by their names without the leading underscore.
    pub(super) custom: BTreeMap<String, Accessor>,
    pub(super) triangles: Vec<Triangles>,
}

pub(super) struct Triangles {
    topology: Topology,
    indices: Option<Accessor>,
    pub(super) count: usize,
    path: String,
}

#[derive(Clone, Copy)]
enum Topology {
    List,
    Strip,
    Fan,
}

pub(super) fn read_parts(
    buffers: &mut Buffers,
    mesh: &Object,
    notes: &mut Notes,
) -> Result<Vec<Part>> {
    let mut parts = Vec::new();
    let mut by_attributes = HashMap::new();
    for index in 0..mesh.list("primitives")?.len() {
        let primitive = mesh.item("primitives", index)?;
        let topology = match primitive.size("mode")?.unwrap_or(4) {
            0 => None,
            1..=3 => {
                notes.leave_out("the lines");
                continue;
            }
            4 => Some(Topology::List),
            5 => Some(Topology::Strip),
            6 => Some(Topology::Fan),
            mode => return Err(primitive.fault(format!("the mode {mode} is unknown"))),
        };
        if primitive.has("targets") {
            notes.leave_out("the morph targets");
        }
        let attributes = primitive.required("attributes", Object::object)?;
        let position = match by_attributes.get(attributes.members) {
            Some(&position) => position,
            None => {
                let Some(part) = Part::read(buffers, &primitive, &attributes, notes)? else {
                    continue;
                };
                by_attributes.insert(attributes.members, parts.len());
                parts.push(part);
                parts.len() - 1
            }
        };
        let part = &mut parts[position];
        match topology {
            Some(topology) => {
                let triangles =
                    Triangles::read(buffers, primitive, topology, part.positions.count)?;
                part.triangles.extend((triangles.count > 0).then_some(triangles));
            }
            None if primitive.has("indices") => {
                notes.warn("the indices of points are ignored, and every vertex is read");
            }
            None => {}
        }
    }
    Ok(parts)
}

impl Part {
    /// `None` without positions, where the specification has viewers skip the primitive.
    fn read(
        buffers: &mut Buffers,
        primitive: &Object,
        attributes: &Object,
        notes: &mut Notes,
    ) -> Result<Option<Self>> {
        let positions = Accessor::named(buffers, attributes, "POSITION", &[3]);
        // Draco is optional only where plain data comes with it.
        if primitive.extension(DRACO)?.is_some()
            && !matches!(&positions, Ok(Some(positions)) if positions.has_buffer())
        {
            return Err(refuse_extension(DRACO));
        }
        let Some(positions) = positions?.filter(|positions| positions.count > 0) else {
            return Ok(None);
        };
        let root = buffers.root;
        let mut read = |key: &str, widths: &[usize]| match Accessor::named(
            buffers, attributes, key, widths,
        )? {
            Some(Accessor { count, .. }) if count != positions.count => Err(attributes
                .fault(format!("{key} has {count} rows, and POSITION {}", positions.count))),
            accessor => Ok(accessor),
        };
        let (normals, colours) = (read("NORMAL", &[3])?, read("COLOR_0", &[3, 4])?);
        let mut custom = BTreeMap::new();
        for key in attributes.members.keys() {
            let is_vector = || -> Result<bool> {
                let accessor = root.item("accessors", attributes.required(key, Object::size)?)?;
                Ok(SHAPES.contains(&accessor.required("type", Object::text)?))
            };
            match key.split_once('_').unwrap_or((key, "")) {
                ("POSITION" | "NORMAL", "") | ("COLOR", "0") => {}
                ("", name) if !name.is_empty() && is_vector()? => {
                    custom.extend(read(key, &[1, 2, 3, 4])?.map(|rows| (name.to_owned(), rows)));
                }
                ("TEXCOORD", _) => notes.leave_out("the texture coordinates"),
                ("TANGENT", _) => notes.leave_out("the tangents"),
                ("JOINTS" | "WEIGHTS", _) => notes.leave_out("the skin weights"),
                // A file may have any number of names, and the warning is one line.
                _ if notes.unread.len() > 20 => notes.leave_out("further attributes"),
                _ => notes.leave_out(&format!("the attribute {}", excerpt(key))),
            }
        }
        Ok(Some(Self { positions, normals, colours, custom, triangles: Vec::new() }))
    }
}

impl Triangles {
    fn read(
        buffers: &mut Buffers,
        primitive: Object,
        topology: Topology,
        vertex_count: usize,
    ) -> Result<Self> {
        let indices = Accessor::named(buffers, &primitive, "indices", &[1])?;
        if indices.as_ref().is_some_and(|indices| !is_index_type(indices.kind)) {
            return Err(primitive.fault("its indices are not unsigned integers"));
        }
        let corners = indices.as_ref().map_or(vertex_count, |indices| indices.count);
        let count = match topology {
            Topology::List if corners.is_multiple_of(3) => corners / 3,
            Topology::List => {
                return Err(primitive.fault(format!("{corners} corners make no whole triangles")));
            }
            Topology::Strip | Topology::Fan => corners.saturating_sub(2),
        };
        Ok(Self { topology, indices, count, path: primitive.path })
    }

    /// The corners as the file gives them, to be passed through [`check`](Self::check).
    pub(super) fn iter(&self) -> impl Iterator<Item = [usize; 3]> {
        let vertex = |at| self.indices.as_ref().map_or(at, |indices| indices.raw(at, 0) as usize);
        (0..self.count).map(move |i| match self.topology {
            Topology::List => [3 * i, 3 * i + 1, 3 * i + 2].map(vertex),
            Topology::Strip => [i, i + 1 + i % 2, i + 2 - i % 2].map(vertex),
            Topology::Fan => [i + 1, i + 2, 0].map(vertex),
        })
    }

    /// Refuses a face unless every corner is a finite one of `vertices`.
    pub(super) fn check(&self, face: [usize; 3], vertices: &[[f64; 3]]) -> Result<[usize; 3]> {
        for corner in face {
            let problem = match vertices.get(corner) {
                Some(vertex) if vertex.iter().all(|value| value.is_finite()) => continue,
                Some(_) => "which is not finite",
                None => &format!("but there are {} vertices", vertices.len()),
            };
            let path = &self.path;
            return Err(Fault::content(format!("{path}: a face uses vertex {corner}, {problem}")));
        }
        Ok(face)
    }
}
