//! PLY: a text header that declares elements, then their records in ascii or binary.

mod cloud;
mod header;
mod records;
mod remarks;
mod write;

use super::{Head, MeshReader};
use crate::{Fault, Input, Mesh, MeshBuilder, NO_FACES, Result};
pub(super) use cloud::open;
use header::{Element, Header, Property};
use records::Records;
pub(super) use write::{start, write_mesh};

pub(super) const NAME: &str = "PLY";
pub(super) const MESH: MeshReader = MeshReader {
    has_faces: |mut input| Ok(Header::read(&mut input)?.elements.iter().any(Element::holds_faces)),
    read_mesh,
};

pub(super) fn recognises(head: &Head) -> bool {
    head.lines().next().is_some_and(|line| line.eq_ignore_ascii_case(b"ply"))
}

/// Builds a mesh from the `vertex`, `face` and `tristrips` elements.
fn read_mesh(mut input: Input) -> Result<Mesh> {
    let header = Header::read(&mut input)?;
    if !header.elements.iter().any(Element::holds_faces) {
        return Err(Fault::content(NO_FACES));
    }
    let vertices = header.vertices()?;
    let mut records = Records::new(input, header.encoding);
    let mut mesh = MeshBuilder::numbered_from(0);
    for (position, element) in header.elements.iter().enumerate() {
        if position == vertices {
            let axes = element.axes()?;
            for index in 0..element.count {
                let (point, place) = records.read_vertex(element, index, axes)?;
                mesh.add_vertex(point, place);
            }
        } else if element.holds_faces() {
            read_faces(&mut records, element, &mut mesh)?;
        } else {
            records.skip(element)?;
        }
    }
    records.expect_end()?;
    let mut mesh = mesh.finish()?;
    mesh.crs = header.remarks.crs();
    Ok(mesh)
}

fn read_faces(records: &mut Records, element: &Element, mesh: &mut MeshBuilder) -> Result<()> {
    let corner_list =
        element.properties.iter().position(Property::lists_corners).ok_or_else(|| {
            element.declared_at.fault("the faces have no list named vertex_indices")
        })?;
    let is_strips = element.is("tristrips");
    let mut corners = Vec::new();
    for index in 0..element.count {
        let place = records.read(element, index, Some(corner_list))?;
        for run in records.list.split(|&value| is_strips && value == -1.0) {
            corners.clear();
            for &value in run {
                if f64::from(value as u32) != value {
                    return Err(
                        place.fault(format!("a face uses vertex {value}, which cannot exist"))
                    );
                }
                corners.push(value as u32);
            }
            // An empty run only ends a strip, and a short one is a face of too few corners.
            if is_strips && !matches!(corners.len(), 1 | 2) {
                strip_triangles(&corners).for_each(|triangle| mesh.add_face(&triangle, place));
            } else {
                mesh.add_face(&corners, place);
            }
        }
    }
    Ok(())
}

/// Every second triangle of a strip is listed backwards. Those that repeat a corner only join
/// strips.
fn strip_triangles(strip: &[u32]) -> impl Iterator<Item = [u32; 3]> {
    let triangles = strip.windows(3).enumerate().map(|(i, t)| [t[i % 2], t[1 - i % 2], t[2]]);
    triangles.filter(|[a, b, c]| a != b && b != c && c != a)
}
