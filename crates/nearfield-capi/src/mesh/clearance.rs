//! Mesh against mesh.

use nearfield::{Clearance, Error};

use super::nearfield_mesh;
use crate::array::nearfield_array;
use crate::cancel::cancellable;
use crate::status::{Outcome, bad_argument, guard, nearfield_status, required};

/// Where the clearances of n poses go. Leave unwanted arrays zero. If the meshes intersect, both
/// points are one that they have in common.
#[repr(C)]
pub struct nearfield_clearance {
    /// n x 1: the least distance between the meshes, which is zero if they intersect.
    distance: nearfield_array,
    /// n x 3: the nearest point of the mesh that stays.
    point: nearfield_array,
    /// n x 3: the nearest point of the other mesh, once that is moved.
    other_point: nearfield_array,
    /// n x 1: the face that holds `point`. It is missing for a solid that holds a shell of the other
    /// mesh without touching it.
    face: nearfield_array,
    /// n x 1: the same for `other_point`.
    other_face: nearfield_array,
    /// n x 1: whether they cross or touch, or a solid of one holds a shell of the other.
    intersects: nearfield_array,
}

fn poses_of(transforms: &nearfield_array) -> Outcome<Vec<[[f64; 4]; 4]>> {
    const SHAPE: &str = "4 x 4, or 4n x 4 for n poses";
    let rows = transforms.to_rows::<4>("transforms", 4, SHAPE)?;
    match rows.as_chunks() {
        (poses, []) => Ok(poses.to_vec()),
        _ => Err(bad_argument(format!("transforms must be {SHAPE}, not {} x 4", rows.len()))),
    }
}

/// Counts the pose that an error names from 1.
fn renumber_pose(error: Error) -> Error {
    let renumbered = |message: &str| {
        let (pose, fault) = message.strip_prefix("transform[")?.split_once(']')?;
        Some(format!("transform {}{fault}", pose.parse::<usize>().ok()? + 1))
    };
    match error {
        Error::Argument(message) => Error::Argument(renumbered(&message).unwrap_or(message)),
        other => other,
    }
}

/// The clearance between two meshes, for each of n poses of the `other`. The device of `mesh` answers.
///
/// `transforms` is 4n x 4, as `double poses[n][4][4]` is: rigid matrices, one below the other, that
/// multiply the column (x, y, z, 1). With `NEARFIELD_NO_ARRAY`, n is 1 and nothing moves.
#[unsafe(no_mangle)]
pub extern "C" fn nearfield_mesh_clearance(
    mesh: Option<&nearfield_mesh>,
    other: Option<&nearfield_mesh>,
    transforms: nearfield_array,
    results: Option<&nearfield_clearance>,
) -> nearfield_status {
    guard(|| {
        let (mesh, other) = (required(mesh, "mesh")?, required(other, "other")?);
        let arrays = required(results, "results")?;
        let poses = (!transforms.is_absent()).then(|| poses_of(&transforms)).transpose()?;
        let results = mesh.results(poses.as_ref().map_or(1, Vec::len));
        let distance = results.reals(arrays.distance, "distance", 1)?;
        let point = results.reals(arrays.point, "point", 3)?;
        let other_point = results.reals(arrays.other_point, "other_point", 3)?;
        let face = results.indices(arrays.face, "face", 1, (-1, mesh.face_count()))?;
        let other_face =
            results.indices(arrays.other_face, "other_face", 1, (-1, other.face_count()))?;
        let intersects = results.integers(arrays.intersects, "intersects", 0..=1)?;
        let found = cancellable(|| match &poses {
            Some(poses) => mesh.index.clearance_along(&other.index, poses),
            None => mesh.index.clearance(&other.index, None).map(|found| vec![found]),
        });
        let found = found
            .map_err(|error| if transforms.base() == 1 { renumber_pose(error) } else { error })?;
        let points = |of: fn(&Clearance) -> [f64; 3]| Vec::from_iter(found.iter().flat_map(of));
        distance.write_reals(&Vec::from_iter(found.iter().map(|own| own.distance)));
        point.write_reals(&points(|own| own.point));
        other_point.write_reals(&points(|own| own.other_point));
        face.write_integers(&found, |own| own.face);
        other_face.write_integers(&found, |own| own.other_face);
        intersects.write_integers(&found, |own| own.intersects.into());
        Ok(())
    })
}
