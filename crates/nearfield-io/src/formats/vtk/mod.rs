//! VTK's surfaces and points: the legacy format, and PolyData and UnstructuredGrid in XML.
//!
//! Both store one array after another, so a file is read whole.

mod cells;
mod legacy;
mod values;
pub(crate) mod xml;

use super::{Head, MAX_COLUMNS, MeshReader, Notes, OpenCloud, PointSource};
use crate::{
    Attribute, Chunk, Column, Fault, Input, Mesh, Place, Result, ScalarType, excerpt, room,
};
use cells::Faces;
use values::Values;

pub(super) const MESH: MeshReader =
    MeshReader { has_faces: |input| Ok(Dataset::read(input, false)?.faces.has_any), read_mesh };

pub(super) fn recognises(head: &Head) -> bool {
    legacy::recognises(head.bytes) || xml::root_tag(head.bytes).is_some()
}

fn read_mesh(input: Input) -> Result<Mesh> {
    let skips_missing_vertices = input.model.skips_missing_vertices;
    let Dataset { vertices, faces: Faces { mut mesh, .. }, points_at, .. } =
        Dataset::read(input, false)?;
    let place = points_at.unwrap_or(Place::Byte(0));
    vertices.points.into_iter().for_each(|point| mesh.add_vertex(point, place));
    mesh.skips_missing_vertices = skips_missing_vertices;
    mesh.finish()
}

pub(super) fn open(input: Input) -> Result<OpenCloud> {
    let Dataset { vertices, attributes, notes, .. } = Dataset::read(input, true)?;
    Ok(OpenCloud { notes, ..OpenCloud::new(attributes, Vertices { vertices, given: 0 }) })
}

#[derive(Default)]
struct Dataset {
    vertices: Chunk,
    points_at: Option<Place>,
    attributes: Vec<Attribute>,
    faces: Faces,
    notes: Notes,
}

impl Dataset {
    fn read(mut input: Input, with_point_data: bool) -> Result<Self> {
        let head = input.peek(1 << 16)?;
        match head.trim_ascii_start().starts_with(b"<") {
            true => xml::read(input, with_point_data),
            false => legacy::read(input, with_point_data),
        }
    }

    /// Adds an array of point data, which has a column for each component.
    fn add_array(&mut self, name: &str, is_normal: bool, columns: Vec<Column>) -> Result<()> {
        let Some(kind) = columns.first().map(Column::kind) else { return Ok(()) };
        let lacks = |name: &str| self.attributes.iter().all(|attribute| attribute.name != name);
        let is_normal = is_normal || name.eq_ignore_ascii_case("normals");
        let attributes: Vec<_> = match columns.len() {
            1 => vec![Attribute::field(name, kind)],
            3 if is_normal && lacks("nx") => {
                ["nx", "ny", "nz"].map(|name| Attribute::field(name, kind)).into()
            }
            // VTK shows such an array as colours, whatever its name.
            width @ (3 | 4) if kind == ScalarType::U8 && lacks("red") => {
                let channels = (0..3).map(|channel| Attribute::colour(channel, kind, 255));
                channels.chain([Attribute::field("alpha", kind)]).take(width).collect()
            }
            width => (0..width).map(|at| Attribute::field(format!("{name}[{at}]"), kind)).collect(),
        };
        self.attributes.extend(attributes);
        self.vertices.columns.extend(columns);
        check_width(self.attributes.len() as u64).map(drop)
    }

    fn leave_out_array(&mut self, name: &str) {
        self.notes.leave_out(&format!("the array {}", excerpt(name)));
    }
}

fn check_width(width: u64) -> Result<usize> {
    match width <= MAX_COLUMNS as u64 {
        true => Ok(width as usize),
        false => Err(Fault::unsupported(format!("a point has more than {MAX_COLUMNS} values"))),
    }
}

/// Refuses a dataset by the name that either format gives its type.
fn other_dataset(name: &str) -> Fault {
    Fault::unsupported(format!(
        "VTK's {} is not read; save a surface as .vtp, after ParaView's Extract Surface or \
         Contour, or a grid of values as .vti",
        excerpt(name)
    ))
}

struct Vertices {
    vertices: Chunk,
    given: usize,
}

impl PointSource for Vertices {
    fn fill(&mut self, chunk: &mut Chunk, wanted: usize, _: &mut Notes) -> Result<()> {
        let count = (self.vertices.points.len() - self.given).min(wanted - chunk.points.len());
        room::reserve(chunk, count)?;
        chunk.extend_from(&self.vertices, self.given..self.given + count);
        self.given += count;
        Ok(())
    }

    fn progress(&self) -> f64 {
        self.given as f64 / self.vertices.points.len().max(1) as f64
    }
}
