//! The queries on a mesh.

use nearfield::DistanceOptions;

use super::{SIGNS, nearfield_mesh, nearfield_sign};
use crate::array::{Coordinates, Output, Results, nearfield_array};
use crate::cancel::cancellable;
use crate::status::{Outcome, guard, nearfield_status, required};
use crate::system::decode;

fn distance_options(sign: nearfield_sign, max_distance: f64) -> Outcome<DistanceOptions> {
    Ok(DistanceOptions::default().sign(decode(&SIGNS, sign, "sign")?).max_distance(max_distance))
}

/// The n x 1 signed distances of n x 3 points. A point beyond `max_distance` finds nothing; pass
/// INFINITY for no limit.
#[unsafe(no_mangle)]
pub extern "C" fn nearfield_mesh_distance(
    mesh: Option<&nearfield_mesh>,
    points: nearfield_array,
    sign: nearfield_sign,
    max_distance: f64,
    distance: nearfield_array,
) -> nearfield_status {
    guard(|| {
        let mesh = required(mesh, "mesh")?;
        let points = Coordinates::new(&points, "points")?;
        let distance = mesh.results(points.len()).reals(distance, "distance", 1)?;
        let options = distance_options(sign, max_distance)?;
        distance.write_reals(&cancellable(|| mesh.index.distance(points.view(), options))?);
        Ok(())
    })
}

/// Where the closest points of n queries go. Leave unwanted arrays zero.
#[repr(C)]
pub struct nearfield_closest {
    /// n x 1: the signed distance.
    distance: nearfield_array,
    /// n x 3: the closest point.
    point: nearfield_array,
    /// n x 1: the index of the face that holds it.
    face: nearfield_array,
    /// n x 3: its barycentric weights on that face's corners.
    barycentric: nearfield_array,
    /// n x 3: the unit normal of the face, or the pseudonormal of the edge or vertex.
    normal: nearfield_array,
    /// n x 1: 0 on a vertex, 1 on an edge, 2 within a face, and -1 if nothing was found.
    feature: nearfield_array,
    /// n x 1: whether it lies on a boundary edge, which has only one face.
    on_boundary: nearfield_array,
}

/// Where n hits of rays go. Leave unwanted arrays zero.
#[repr(C)]
pub struct nearfield_hits {
    /// n x 1: the distance from the origin, whatever the direction's length.
    distance: nearfield_array,
    /// n x 3: the point that is hit.
    point: nearfield_array,
    /// n x 1: the index of the face that is hit.
    face: nearfield_array,
    /// n x 3: the point's weights on that face's corners.
    barycentric: nearfield_array,
    /// n x 3: that face's unit normal.
    normal: nearfield_array,
}

/// The results that closest points and hits have in common.
pub struct SurfaceOutputs {
    distance: Output,
    face: Output,
    triples: [Output; 3],
}

impl SurfaceOutputs {
    /// For a mesh of so many `faces`.
    pub fn new(results: Results, faces: usize, arrays: &nearfield_hits) -> Outcome<Self> {
        Ok(Self {
            distance: results.reals(arrays.distance, "distance", 1)?,
            face: results.indices(arrays.face, "face", 1, (-1, faces))?,
            triples: [
                results.reals(arrays.point, "point", 3)?,
                results.reals(arrays.barycentric, "barycentric", 3)?,
                results.reals(arrays.normal, "normal", 3)?,
            ],
        })
    }

    pub fn write(&self, distance: &[f64], face: &[i64], triples: [&[[f64; 3]]; 3]) {
        self.distance.write_reals(distance);
        self.face.write_integers(face, i64::from);
        self.triples.iter().zip(triples).for_each(|(to, rows)| to.write_reals(rows.as_flattened()));
    }
}

/// As `nearfield_mesh_distance`, with each closest point and its details.
#[unsafe(no_mangle)]
pub extern "C" fn nearfield_mesh_closest(
    mesh: Option<&nearfield_mesh>,
    points: nearfield_array,
    sign: nearfield_sign,
    max_distance: f64,
    results: Option<&nearfield_closest>,
) -> nearfield_status {
    let gradient = nearfield_array::ABSENT;
    nearfield_mesh_closest_with_gradient(mesh, points, sign, max_distance, results, gradient)
}

/// As `nearfield_mesh_closest`, with the distance's n x 3 `gradient`: the unit vector along which it
/// grows. On the surface that is the normal on the positive side.
#[unsafe(no_mangle)]
pub extern "C" fn nearfield_mesh_closest_with_gradient(
    mesh: Option<&nearfield_mesh>,
    points: nearfield_array,
    sign: nearfield_sign,
    max_distance: f64,
    results: Option<&nearfield_closest>,
    gradient: nearfield_array,
) -> nearfield_status {
    guard(|| {
        let mesh = required(mesh, "mesh")?;
        let points = Coordinates::new(&points, "points")?;
        let &nearfield_closest { distance, point, face, barycentric, normal, feature, on_boundary } =
            required(results, "results")?;
        let common = nearfield_hits { distance, point, face, barycentric, normal };
        let results = mesh.results(points.len());
        let outputs = SurfaceOutputs::new(results, mesh.face_count(), &common)?;
        let gradient = results.reals(gradient, "gradient", 3)?;
        let feature = results.integers(feature, "feature", -1..=2)?;
        let on_boundary = results.integers(on_boundary, "on_boundary", 0..=1)?;
        let options = distance_options(sign, max_distance)?;
        let found = cancellable(|| mesh.index.closest(points.view(), options))?;
        outputs.write(
            &found.distance,
            &found.face,
            [&found.point, &found.barycentric, &found.normal],
        );
        feature.write_integers(&found.feature, |feature| feature as i64);
        on_boundary.write_integers(&found.on_boundary, i64::from);
        gradient.write_reals(found.gradient.as_flattened());
        Ok(())
    })
}

/// The n x 1 generalized winding numbers: 1 inside a closed mesh, 0 outside, a blend near holes.
#[unsafe(no_mangle)]
pub extern "C" fn nearfield_mesh_winding_number(
    mesh: Option<&nearfield_mesh>,
    points: nearfield_array,
    winding_number: nearfield_array,
) -> nearfield_status {
    nearfield_mesh_winding_number_within(mesh, points, 0.0, winding_number)
}

/// The winding numbers with a proven error of at most `tolerance`, which is far faster on a mesh
/// with many cracks or holes.
#[unsafe(no_mangle)]
pub extern "C" fn nearfield_mesh_winding_number_within(
    mesh: Option<&nearfield_mesh>,
    points: nearfield_array,
    tolerance: f64,
    winding_number: nearfield_array,
) -> nearfield_status {
    guard(|| {
        let mesh = required(mesh, "mesh")?;
        let points = Coordinates::new(&points, "points")?;
        let output = mesh.results(points.len()).reals(winding_number, "winding_number", 1)?;
        let found = cancellable(|| mesh.index.winding_number_within(points.view(), tolerance))?;
        output.write_reals(&found);
        Ok(())
    })
}

/// n x 1: 1 inside a solid, as the default sign has it, and otherwise 0. On a mesh with no solid, 1
/// where the winding number has a magnitude of 0.5 or more.
#[unsafe(no_mangle)]
pub extern "C" fn nearfield_mesh_contains(
    mesh: Option<&nearfield_mesh>,
    points: nearfield_array,
    inside: nearfield_array,
) -> nearfield_status {
    guard(|| {
        let mesh = required(mesh, "mesh")?;
        let points = Coordinates::new(&points, "points")?;
        let inside = mesh.results(points.len()).integers(inside, "inside", 0..=1)?;
        inside.write_integers(&cancellable(|| mesh.index.contains(points.view()))?, i64::from);
        Ok(())
    })
}
