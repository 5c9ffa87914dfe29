//! The index over a mesh.

mod clearance;
mod queries;
mod rays;

use std::ffi::{CString, c_char};
use std::mem::MaybeUninit;
use std::sync::OnceLock;

use nearfield::{MeshIndex, Sign};
use nearfield_core::runtime::threads::Threads;

use crate::array::{Coordinates, MeshArrays, Results, nearfield_array, renumber};
use crate::cancel::cancellable;
use crate::status::{answer, c_text, create, destroy, nearfield_status, required};
use crate::system::{decode, device_code, encode, index_options, nearfield_device};

/// How a distance gets its sign. Positive is outside, the side of (b - a) x (c - a).
pub type nearfield_sign = i32;
/// Negative inside a solid, whatever its cracks and holes, and behind a sheet such as terrain.
pub const NEARFIELD_SIGN_AUTO: nearfield_sign = 0;
/// The side of the angle-weighted pseudonormal at the closest point.
pub const NEARFIELD_SIGN_NORMAL: nearfield_sign = 1;
/// Negative where the generalized winding number has a magnitude of 0.5 or more.
pub const NEARFIELD_SIGN_WINDING: nearfield_sign = 2;
/// Unsigned.
pub const NEARFIELD_SIGN_NONE: nearfield_sign = 3;

const SIGNS: [(nearfield_sign, Sign); 4] = [
    (NEARFIELD_SIGN_AUTO, Sign::Auto),
    (NEARFIELD_SIGN_NORMAL, Sign::Normal),
    (NEARFIELD_SIGN_WINDING, Sign::Winding),
    (NEARFIELD_SIGN_NONE, Sign::None),
];

/// A triangle mesh, prepared once for any number of queries. A query that is not finite, or that
/// finds nothing, gets NaN and a missing face. Of equally near faces, the lowest index wins.
pub struct nearfield_mesh {
    index: MeshIndex,
    /// The number of the first vertex and the first face, for messages.
    base: usize,
    /// The warnings of each sign rule, kept so that the pointers to them stay valid.
    warnings: [OnceLock<CString>; SIGNS.len()],
}

impl nearfield_mesh {
    fn results(&self, rows: usize) -> Results {
        Results { rows, threads: Threads(self.index.options().threads) }
    }

    fn face_count(&self) -> usize {
        self.index.counts()[1]
    }
}

/// Prepares a mesh from v x 3 vertices and f x 3 faces. With `threads` 0 there is one for each
/// core. A device that is named and cannot be used is an error.
#[unsafe(no_mangle)]
pub extern "C" fn nearfield_mesh_new(
    vertices: nearfield_array,
    faces: nearfield_array,
    device: nearfield_device,
    threads: usize,
    out: Option<&mut MaybeUninit<Option<Box<nearfield_mesh>>>>,
) -> nearfield_status {
    create(out, || {
        let options = index_options(device, threads)?;
        let mesh = MeshArrays::new(&vertices, &faces)?;
        let build = || MeshIndex::with_options(mesh.vertices.view(), &mesh.faces, options);
        let index = cancellable(build).map_err(|error| renumber(error, mesh.base))?;
        Ok(nearfield_mesh { index, base: mesh.base, warnings: Default::default() })
    })
}

/// Prepares the same faces on as many other vertices, and leaves `mesh` as it is. The new mesh gives
/// the answers of `nearfield_mesh_new`, but its BVH is only refitted unless that has decayed, and its
/// topology is kept unless vertices have parted or met.
#[unsafe(no_mangle)]
pub extern "C" fn nearfield_mesh_moved(
    mesh: Option<&nearfield_mesh>,
    vertices: nearfield_array,
    out: Option<&mut MaybeUninit<Option<Box<nearfield_mesh>>>>,
) -> nearfield_status {
    create(out, || {
        let &nearfield_mesh { ref index, base, .. } = required(mesh, "mesh")?;
        let vertices = Coordinates::new(&vertices, "vertices")?;
        let index =
            cancellable(|| index.moved(vertices.view())).map_err(|error| renumber(error, base))?;
        Ok(nearfield_mesh { index, base, warnings: Default::default() })
    })
}

/// Frees a mesh, or does nothing with NULL.
#[unsafe(no_mangle)]
pub extern "C" fn nearfield_mesh_free(mesh: Option<Box<nearfield_mesh>>) {
    destroy(mesh);
}

/// What a mesh and its index are like. Vertices at the same position count as one.
#[repr(C)]
pub struct nearfield_mesh_description {
    /// The faces of the input.
    triangles: usize,
    /// The distinct positions that faces use.
    distinct_vertices: usize,
    /// The lowest coordinates of a face's corner.
    min: [f64; 3],
    /// The highest coordinates of a face's corner.
    max: [f64; 3],
    /// The total area.
    area: f64,
    /// Whether the faces, once turned, use every edge equally often in each direction.
    closed: bool,
    /// Whether it is closed and its faces point inwards.
    inside_out: bool,
    /// The sets of faces that are joined by edges of exactly two faces.
    shells: usize,
    /// The edges that have only one face.
    boundary_edges: usize,
    /// The edges that have more than two faces.
    non_manifold_edges: usize,
    /// The faces that have no area.
    degenerate_faces: usize,
    /// The faces that duplicate an earlier face.
    repeated_faces: usize,
    /// The faces that disagree with most of their shell, and count as flipped for signs.
    turned_faces: usize,
    /// The device that answered the latest query, or that will answer a small first one.
    device: nearfield_device,
    /// The bytes that the index holds on the host.
    memory_bytes: usize,
}

/// Describes a mesh.
#[unsafe(no_mangle)]
pub extern "C" fn nearfield_mesh_describe(
    mesh: Option<&nearfield_mesh>,
    out: Option<&mut MaybeUninit<nearfield_mesh_description>>,
) -> nearfield_status {
    answer(out, || {
        let index = &required(mesh, "mesh")?.index;
        let mesh = cancellable(|| Ok(index.outline()))?;
        Ok(nearfield_mesh_description {
            triangles: mesh.triangles,
            distinct_vertices: mesh.distinct_vertices,
            min: mesh.min,
            max: mesh.max,
            area: mesh.area,
            closed: mesh.closed,
            inside_out: mesh.inside_out,
            shells: mesh.shells,
            boundary_edges: mesh.boundary_edges,
            non_manifold_edges: mesh.non_manifold_edges,
            degenerate_faces: mesh.degenerate_faces,
            repeated_faces: mesh.repeated_faces,
            turned_faces: mesh.turned_faces,
            device: device_code(index.device()),
            memory_bytes: index.memory_bytes(),
        })
    })
}

/// What the pieces of a mesh are.
#[repr(C)]
pub struct nearfield_mesh_pieces {
    /// Whether every piece is a solid: closed, but perhaps for cracks, holes and stray faces.
    solid: bool,
    /// Whether it is closed or solid, and its faces point inwards.
    inside_out: bool,
    /// Whether two faces of one shell cut through each other.
    self_intersecting: bool,
    /// The pieces that have an inside. A cavity counts as one.
    solids: usize,
    /// The pieces that have only a front and a back.
    sheets: usize,
    /// The connected seams along which boundary edges nearly meet, T-junctions included.
    cracks: usize,
    /// The other loops of boundary edges, but for the outer borders of sheets and stray faces.
    holes: usize,
}

/// Describes the pieces of a mesh. The first call works them out.
#[unsafe(no_mangle)]
pub extern "C" fn nearfield_mesh_describe_pieces(
    mesh: Option<&nearfield_mesh>,
    out: Option<&mut MaybeUninit<nearfield_mesh_pieces>>,
) -> nearfield_status {
    answer(out, || {
        let index = &required(mesh, "mesh")?.index;
        let mesh = cancellable(|| Ok(index.description()))?;
        Ok(nearfield_mesh_pieces {
            solid: mesh.solid.unwrap_or_default(),
            inside_out: mesh.inside_out,
            self_intersecting: mesh.self_intersecting.unwrap_or_default(),
            solids: mesh.solids.unwrap_or_default(),
            sheets: mesh.sheets.unwrap_or_default(),
            cracks: mesh.cracks.unwrap_or_default(),
            holes: mesh.holes.unwrap_or_default(),
        })
    })
}

/// The rule whose answers `sign` gives on this mesh; AUTO only if no other gives just the same.
#[unsafe(no_mangle)]
pub extern "C" fn nearfield_mesh_sign_rule(
    mesh: Option<&nearfield_mesh>,
    sign: nearfield_sign,
    out: Option<&mut MaybeUninit<nearfield_sign>>,
) -> nearfield_status {
    answer(out, || {
        let mesh = required(mesh, "mesh")?;
        let sign = decode(&SIGNS, sign, "sign")?;
        Ok(encode(&SIGNS, cancellable(|| Ok(mesh.index.sign_rule(sign)))?))
    })
}

/// What a user should know of the signs that `sign` gives on this mesh, one warning a line, and
/// mostly empty. The text lasts as long as the mesh.
#[unsafe(no_mangle)]
pub extern "C" fn nearfield_mesh_warnings(
    mesh: Option<&nearfield_mesh>,
    sign: nearfield_sign,
    out: Option<&mut MaybeUninit<*const c_char>>,
) -> nearfield_status {
    answer(out, || {
        let mesh = required(mesh, "mesh")?;
        let rule = decode(&SIGNS, sign, "sign")?;
        // Computed outside the lock: a forked child would wait for ever for a holder in its parent.
        let text = c_text(&cancellable(|| Ok(mesh.index.warnings(rule)))?.join("\n"));
        Ok(mesh.warnings[sign as usize].get_or_init(|| text).as_ptr())
    })
}
