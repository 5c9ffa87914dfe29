//! Ray casts. The caller cannot know the number of all hits beforehand, so those come as a handle.

use std::mem::MaybeUninit;

use nearfield::{AllHits, RayOptions};

use super::nearfield_mesh;
use super::queries::{SurfaceOutputs, nearfield_hits};
use crate::array::{Coordinates, Results, nearfield_array};
use crate::cancel::cancellable;
use crate::status::{answer, create, destroy, guard, nearfield_status, required};

/// The first hit of each of n rays, on either side of a face. Origins and directions are n x 3, or
/// one of them 1 x 3 to serve all the rays.
#[unsafe(no_mangle)]
pub extern "C" fn nearfield_mesh_raycast(
    mesh: Option<&nearfield_mesh>,
    origins: nearfield_array,
    directions: nearfield_array,
    results: Option<&nearfield_hits>,
) -> nearfield_status {
    nearfield_mesh_raycast_from(mesh, origins, directions, 0.0, results)
}

/// As `nearfield_mesh_raycast`, but a hit that is nearer than `min_distance` does not count. So a ray
/// can leave the surface that it starts on.
#[unsafe(no_mangle)]
pub extern "C" fn nearfield_mesh_raycast_from(
    mesh: Option<&nearfield_mesh>,
    origins: nearfield_array,
    directions: nearfield_array,
    min_distance: f64,
    results: Option<&nearfield_hits>,
) -> nearfield_status {
    guard(|| {
        let mesh = required(mesh, "mesh")?;
        let origins = Coordinates::new(&origins, "origins")?;
        let directions = Coordinates::new(&directions, "directions")?;
        let rows = if origins.len() == 1 { directions.len() } else { origins.len() };
        let arrays = required(results, "results")?;
        let outputs = SurfaceOutputs::new(mesh.results(rows), mesh.face_count(), arrays)?;
        let options = RayOptions::default().min_distance(min_distance);
        let hits =
            cancellable(|| mesh.index.raycast_with(origins.view(), directions.view(), options))?;
        outputs.write(&hits.distance, &hits.face, [&hits.point, &hits.barycentric, &hits.normal]);
        Ok(())
    })
}

/// The hits that `nearfield_mesh_raycast_all` has found. They outlast their mesh.
pub struct nearfield_all_hits {
    found: AllHits,
    faces: usize,
    entries: Results,
}

/// Finds every hit of each ray from `min_distance` on, sorted by distance and then by face. A crossing
/// at an edge or a vertex counts once, and so does a repeated face.
#[unsafe(no_mangle)]
pub extern "C" fn nearfield_mesh_raycast_all(
    mesh: Option<&nearfield_mesh>,
    origins: nearfield_array,
    directions: nearfield_array,
    min_distance: f64,
    out: Option<&mut MaybeUninit<Option<Box<nearfield_all_hits>>>>,
) -> nearfield_status {
    create(out, || {
        let mesh = required(mesh, "mesh")?;
        let origins = Coordinates::new(&origins, "origins")?;
        let directions = Coordinates::new(&directions, "directions")?;
        let options = RayOptions::default().min_distance(min_distance);
        let found =
            cancellable(|| mesh.index.raycast_all(origins.view(), directions.view(), options))?;
        let entries = mesh.results(found.face.len());
        Ok(nearfield_all_hits { found, faces: mesh.face_count(), entries })
    })
}

/// The number of hits of all the rays together.
#[unsafe(no_mangle)]
pub extern "C" fn nearfield_all_hits_count(
    hits: Option<&nearfield_all_hits>,
    out: Option<&mut MaybeUninit<usize>>,
) -> nearfield_status {
    answer(out, || Ok(required(hits, "hits")?.entries.rows))
}

/// Copies the hits of n rays in CSR form. `results` have a row for each hit, and `offsets` is
/// (n + 1) x 1. Those of ray i run from offset i up to, but not including, offset i + 1.
#[unsafe(no_mangle)]
pub extern "C" fn nearfield_all_hits_copy(
    hits: Option<&nearfield_all_hits>,
    offsets: nearfield_array,
    results: Option<&nearfield_hits>,
) -> nearfield_status {
    guard(|| {
        let &nearfield_all_hits { ref found, faces, entries } = required(hits, "hits")?;
        let starts = Results { rows: found.offsets.len(), ..entries };
        let offsets = starts.indices(offsets, "offsets", 1, (0, entries.rows + 1))?;
        let outputs = SurfaceOutputs::new(entries, faces, required(results, "results")?)?;
        offsets.write_integers(&found.offsets, u64::cast_signed);
        outputs.write(
            &found.distance,
            &found.face,
            [&found.point, &found.barycentric, &found.normal],
        );
        Ok(())
    })
}

/// Frees the hits, or does nothing with NULL.
#[unsafe(no_mangle)]
pub extern "C" fn nearfield_all_hits_free(hits: Option<Box<nearfield_all_hits>>) {
    destroy(hits);
}
