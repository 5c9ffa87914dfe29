//! A mesh with closest points among its vertices.

use std::mem::MaybeUninit;

use nearfield::{InsertOptions, Insertion, insert_points};
use nearfield_core::runtime::threads::Threads;

use crate::array::{Coordinates, MeshArrays, Results, nearfield_array, renumber};
use crate::cancel::cancellable;
use crate::status::{answer, create, destroy, guard, nearfield_status, required};
use crate::system::{index_options, nearfield_device};

/// The mesh that `nearfield_insert_points` has made.
pub struct nearfield_insertion {
    mesh: Insertion,
    threads: Threads,
}

/// Makes the closest point on a mesh of each of n x 3 `points` into a vertex, in about linear time.
///
/// A closest point within `*snap` of a corner takes that corner, and a point that near an edge
/// splits every face of the edge. With NULL the snap is a tenth of the smallest inradius of a face.
/// The surface does not move, faces keep their winding, and a closed mesh stays closed.
#[unsafe(no_mangle)]
pub extern "C" fn nearfield_insert_points(
    vertices: nearfield_array,
    faces: nearfield_array,
    points: nearfield_array,
    snap: Option<&f64>,
    device: nearfield_device,
    threads: usize,
    out: Option<&mut MaybeUninit<Option<Box<nearfield_insertion>>>>,
) -> nearfield_status {
    create(out, || {
        let options = InsertOptions::default()
            .snap(snap.copied())
            .index_options(index_options(device, threads)?);
        let input = MeshArrays::new(&vertices, &faces)?;
        let points = Coordinates::new(&points, "points")?;
        let insert = || insert_points(input.vertices.view(), &input.faces, points.view(), options);
        let mesh = cancellable(insert).map_err(|error| renumber(error, input.base))?;
        Ok(nearfield_insertion { mesh, threads: Threads(options.index_options.threads) })
    })
}

/// The rows of the arrays that `nearfield_insertion_copy` fills.
#[repr(C)]
pub struct nearfield_insertion_description {
    /// The old vertices and the new ones.
    vertices: usize,
    /// The old faces and the new ones.
    faces: usize,
    /// The faces that were made or changed.
    changed_faces: usize,
    /// The snap that was used.
    snap: f64,
}

/// Describes an insertion.
#[unsafe(no_mangle)]
pub extern "C" fn nearfield_insertion_describe(
    insertion: Option<&nearfield_insertion>,
    out: Option<&mut MaybeUninit<nearfield_insertion_description>>,
) -> nearfield_status {
    answer(out, || {
        let mesh = &required(insertion, "insertion")?.mesh;
        Ok(nearfield_insertion_description {
            vertices: mesh.vertices.len(),
            faces: mesh.faces.len(),
            changed_faces: mesh.changed_faces.len(),
            snap: mesh.snap,
        })
    })
}

/// Copies the new mesh, in which old vertices keep their numbers. `vertex` is n x 1: the index of
/// each point's vertex, missing for a point that is not finite. `changed_faces` is a list of the
/// indices of the faces that were made or changed, in ascending order.
#[unsafe(no_mangle)]
pub extern "C" fn nearfield_insertion_copy(
    insertion: Option<&nearfield_insertion>,
    vertices: nearfield_array,
    faces: nearfield_array,
    vertex: nearfield_array,
    changed_faces: nearfield_array,
) -> nearfield_status {
    guard(|| {
        let &nearfield_insertion { ref mesh, threads } = required(insertion, "insertion")?;
        let of = |rows: usize| Results { rows, threads };
        let (vertex_count, face_count) = (mesh.vertices.len(), mesh.faces.len());
        let vertices = of(vertex_count).reals(vertices, "vertices", 3)?;
        let faces = of(face_count).indices(faces, "faces", 3, (0, vertex_count))?;
        let vertex = of(mesh.vertex.len()).indices(vertex, "vertex", 1, (-1, vertex_count))?;
        let changed = of(mesh.changed_faces.len());
        let changed = changed.indices(changed_faces, "changed_faces", 1, (0, face_count))?;
        vertices.write_reals(mesh.vertices.as_flattened());
        faces.write_integers(mesh.faces.as_flattened(), i64::from);
        vertex.write_integers(&mesh.vertex, i64::from);
        changed.write_integers(&mesh.changed_faces, i64::from);
        Ok(())
    })
}

/// Frees an insertion, or does nothing with NULL.
#[unsafe(no_mangle)]
pub extern "C" fn nearfield_insertion_free(insertion: Option<Box<nearfield_insertion>>) {
    destroy(insertion);
}
