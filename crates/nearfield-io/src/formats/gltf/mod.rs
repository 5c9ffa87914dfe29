//! glTF 2.0, as JSON or GLB: the default scene, with every mesh placed where its nodes put it.
//!
//! The JSON is read here, and not by the `gltf` crate, which narrows transforms to float32.

mod accessor;
mod cloud;
mod document;
mod json;
mod part;
mod scene;
mod write;

use super::MeshReader;
use crate::{Fault, Input, Mesh, NO_FACES, Result};
pub(super) use cloud::open;
pub(super) use document::recognises;
use scene::Scene;
pub(super) use write::write_mesh;

pub(super) const MESH: MeshReader = MeshReader { has_faces, read_mesh };

fn has_faces(input: Input) -> Result<bool> {
    Ok(Scene::read(input)?.triangle_count > 0)
}

fn read_mesh(input: Input) -> Result<Mesh> {
    let scene = Scene::read(input)?;
    if scene.triangle_count == 0 {
        return Err(Fault::content(NO_FACES));
    }
    let mut mesh = Mesh { warnings: scene.notes.warnings.clone(), ..Mesh::default() };
    let room = mesh.vertices.try_reserve_exact(scene.vertex_count);
    room.and(mesh.faces.try_reserve_exact(scene.triangle_count)).map_err(|_| {
        Fault::unsupported(format!("{} triangles do not fit in memory", scene.triangle_count))
    })?;
    for placement in &scene.placements {
        for transform in (0..placement.copies()).map(|copy| placement.transform(copy)) {
            let is_mirror = transform.is_mirror();
            for part in &scene.meshes[placement.mesh] {
                let first = mesh.vertices.len();
                let rows = 0..part.positions.count;
                mesh.vertices.extend(rows.map(|row| transform.point(part.positions.vector(row))));
                for triangles in &part.triangles {
                    for face in triangles.iter() {
                        let [a, b, c] = triangles.check(face, &mesh.vertices[first..])?;
                        let face = if is_mirror { [a, c, b] } else { [a, b, c] };
                        mesh.faces.push(face.map(|corner| (first + corner) as u32));
                    }
                }
            }
        }
    }
    Ok(mesh)
}
