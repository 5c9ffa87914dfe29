//! A mesh in an NPZ archive: an array of vertices, and one of their indices for each face.

use nearfield_core::runtime::shortage::grow;

use super::archive::{Member, Zip};
use super::array::Layout;
use super::literal::tuple;
use super::read::{add_points, find, open_archive, take_crs};
use super::table::Table;
use crate::formats::{MeshReader, Notes};
use crate::{Chunk, Fault, Input, Mesh, MeshBuilder, Metadata, NO_FACES, Place, Result};

pub(crate) const MESH: MeshReader = MeshReader { has_faces, read_mesh };

pub(super) const FACE_NAMES: [&str; 3] = ["faces", "triangles", "quads"];
/// Names that mean faces only for integers of shape (m, 3).
const TRIANGLE_NAMES: [&str; 14] = [
    "polygons",
    "polys",
    "f",
    "face",
    "tri",
    "tris",
    "simplices",
    "cells",
    "connectivity",
    "face_indices",
    "triangle_indices",
    "vertex_indices",
    "mesh_faces",
    "mesh_triangles",
];
/// Where there are faces, `points` beside one of these are samples.
pub(super) const VERTEX_NAMES: [&str; 5] = ["vertices", "verts", "vertex", "v", "mesh_vertices"];

const BLOCK_ROWS: u64 = 1 << 12;

/// Takes the arrays of faces out of `members`: the one with the best name, and any `quads`.
pub(super) fn take_faces(members: &mut Vec<Member>) -> Vec<Member> {
    let vertices = VERTEX_NAMES[..2].iter().find_map(|name| find(members, name));
    let has_vertices = vertices.is_some();
    // Beside vertices, triples of integers that are too many or too few to be their attribute.
    let unlisted = members.iter().find(|member| {
        vertices.is_some_and(|at| members[at].header.shape != member.header.shape)
            && is_triples(member)
    });
    let unlisted = unlisted.map(|member| member.name.clone());
    let mut take = |name: &str| {
        let at = find(members, name)?;
        let header = &members[at].header;
        let is_faces = match header.shape[..] {
            [] | [0, ..] => false,
            // One number for each point is an attribute, such as the face that it lies on.
            [length] if FACE_NAMES.contains(&name) => {
                let is_as_long = |member: &&Member| member.header.shape.first() == Some(&length);
                has_vertices || members.iter().filter(is_as_long).count() == 1
            }
            _ if FACE_NAMES.contains(&name) => true,
            _ => is_triples(&members[at]),
        };
        is_faces.then(|| members.remove(at))
    };
    let names =
        FACE_NAMES.into_iter().chain(TRIANGLE_NAMES).chain(has_vertices.then_some("indices"));
    let best = names.chain(unlisted.as_deref()).find_map(&mut take);
    best.into_iter().chain(take("quads")).collect()
}

fn is_triples(Member { header, .. }: &Member) -> bool {
    matches!(header.shape[..], [1..=u64::MAX, 3])
        && header.numbers().and_then(|it| it.kind()).is_some_and(|it| !it.is_float())
}

fn has_faces(input: Input) -> Result<bool> {
    let (file, length) = input.into_file()?;
    let mut members = Zip::open(file, length)?.members(&mut Notes::default())?;
    Ok(!take_faces(&mut members).is_empty())
}

fn read_mesh(input: Input) -> Result<Mesh> {
    let mut mesh = MeshBuilder::numbered_from(0, &input.model);
    let mut table = Table::default();
    let (mut zip, mut members) = open_archive(input, &mut table.notes)?;
    let faces = take_faces(&mut members);
    add_points(&mut members, !faces.is_empty(), &mut zip, &mut table)?;
    let place = zip.place(faces.first().ok_or_else(|| Fault::content(NO_FACES))?)?;

    let mut vertices = table.open(Metadata::default());
    loop {
        let mut chunk = Chunk::with_capacity(&vertices.attributes, 0);
        vertices.source.fill(&mut chunk, BLOCK_ROWS as usize, &mut vertices.notes)?;
        if chunk.points.is_empty() {
            break;
        }
        chunk.points.into_iter().for_each(|point| mesh.add_vertex(point, place));
    }
    for member in &faces {
        add_faces(member, &mut zip, &mut mesh)?;
    }
    let mut mesh = mesh.finish()?;
    mesh.crs = take_crs(&mut members, &mut zip)?;
    Ok(mesh)
}

fn add_faces(member: &Member, zip: &mut Zip, mesh: &mut MeshBuilder) -> Result<()> {
    let place = zip.place(member)?;
    let (corners, width) = read_corners(member, zip, place)?;
    let is_padding = |corner: &u32| *corner == u32::MAX;
    // PyVista puts its count before each face, in one list or in rows.
    let is_counted = match width {
        None => counted_faces(&corners).all(|face| face.is_some()),
        Some(width) => {
            width > 3
                && corners.len() > width
                && corners.chunks(width).all(|row| row[0] as usize == width - 1)
        }
    };
    if is_counted {
        counted_faces(&corners).flatten().for_each(|face| mesh.add_face(face, place));
    } else if width.is_some() || corners.len().is_multiple_of(3) {
        for row in corners.chunks(width.unwrap_or(3)) {
            let used = row.len()
                - row[3.min(row.len())..].iter().rev().take_while(|c| is_padding(c)).count();
            mesh.add_face(&row[..used], place);
        }
    } else {
        return Err(no_faces(member));
    }
    Ok(())
}

/// The faces of a list in which each follows its count. `None` ends a list that is no such one.
fn counted_faces(mut list: &[u32]) -> impl Iterator<Item = Option<&[u32]>> {
    std::iter::from_fn(move || {
        let (&count, rest) = list.split_first()?;
        let face = rest.get(..count as usize).filter(|face| face.len() >= 3);
        list = face.map_or(&[], |face| &rest[face.len()..]);
        Some(face)
    })
}

/// All indices, row by row, and the length of a row. The -1 that pads a row becomes `u32::MAX`.
fn read_corners(member: &Member, zip: &mut Zip, place: Place) -> Result<(Vec<u32>, Option<usize>)> {
    let header = &member.header;
    let (Some(element), Some(layout), false) =
        (header.numbers(), Layout::new(header, 1), matches!(header.shape[..], [3, 5..=u64::MAX]))
    else {
        return Err(no_faces(member));
    };
    let array = zip.array(member, layout)?;
    let (mut corners, mut records, mut values) = (Vec::new(), Vec::new(), Vec::new());
    for first in (0..layout.points()).step_by(BLOCK_ROWS as usize) {
        array.read(first..layout.points().min(first + BLOCK_ROWS), &mut records)?;
        values.clear();
        element.decode(&records, &mut values);
        grow(&mut corners, values.len())?;
        for &value in &values {
            corners.push(match value {
                -1.0 if layout.items > Some(3) => u32::MAX,
                _ if f64::from(value as u32) == value => value as u32,
                _ => {
                    return Err(
                        place.fault(format!("a face uses vertex {value}, which cannot exist"))
                    );
                }
            });
        }
    }
    Ok((corners, layout.items))
}

fn no_faces(member: &Member) -> Fault {
    let shape = tuple(&member.header.shape);
    let advice =
        if matches!(member.header.shape[..], [3, _]) { "; save its transpose" } else { "" };
    Fault::unsupported(format!(
        "{} has the shape {shape}, and faces need indices of shape (m, 3){advice}",
        member.subject()
    ))
}
