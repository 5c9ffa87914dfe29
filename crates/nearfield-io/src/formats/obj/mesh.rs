//! Builds a mesh from the `v` and `f` statements.

use super::statements::Statements;
use crate::error::{Fault, Place, Result};
use crate::input::Input;
use crate::mesh::{Mesh, MeshBuilder};
use crate::reader::Kind;
use crate::token::excerpt;

pub(super) fn kind(input: Input) -> Result<Kind> {
    let mut statements = Statements::new(input);
    while let Some((keyword, ..)) = statements.next()? {
        if keyword == b"f" {
            return Ok(Kind::Mesh);
        }
    }
    Ok(Kind::Cloud)
}

pub(super) fn read(input: Input) -> Result<Mesh> {
    let mut statements = Statements::new(input);
    let mut mesh = MeshBuilder::numbered_from(1);
    let mut corners = Vec::new();
    while let Some((keyword, mut words, place)) = statements.next()? {
        match keyword {
            b"v" => mesh.add_vertex(words.point(place)?, place),
            b"f" => {
                corners.clear();
                for word in words {
                    corners.push(corner(word, mesh.vertex_count(), place)?);
                }
                if corners.len() < 3 {
                    return Err(place.fault(format!(
                        "a face needs 3 corners, and this one has {}",
                        corners.len()
                    )));
                }
                mesh.add_face(&corners, place);
            }
            b"surf" => {
                return Err(Fault::unsupported("free-form surfaces are not read; export polygons")
                    .at(place));
            }
            _ => {}
        }
    }
    let mut mesh = mesh.finish()?;
    mesh.warnings.extend(statements.unknown);
    Ok(mesh)
}

/// The zero-based vertex of `v`, `v/vt`, `v//vn` or `v/vt/vn`.
pub(super) fn corner(word: &[u8], vertices_so_far: usize, place: Place) -> Result<u32> {
    let digits = word.split(|&byte| byte == b'/').next().unwrap_or(word);
    let invalid = || place.fault(format!("{} is not a vertex number", excerpt(word)));
    let number: i64 =
        str::from_utf8(digits).ok().and_then(|text| text.parse().ok()).ok_or_else(invalid)?;
    let index = match number {
        0 => return Err(place.fault("a face uses vertex 0, but OBJ numbers its vertices from 1")),
        1.. => number - 1,
        _ => number + vertices_so_far as i64,
    };
    if index < 0 {
        return Err(place
            .fault(format!("a face uses vertex {number}, but {vertices_so_far} come before it")));
    }
    u32::try_from(index).map_err(|_| invalid())
}
