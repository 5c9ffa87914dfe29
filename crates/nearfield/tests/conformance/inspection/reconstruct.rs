//! A mesh from a cloud.

use nearfield::DistanceOptions;
use nearfield::inspection::{ReconstructOptions, reconstruct};

use super::*;

/// Gives how far its farthest vertex is from the shape, and its volume.
fn meshed(device: Device, shape: &Shape, points: &[Point]) -> (f64, f64) {
    // The CPU is held to the brute force, and a GPU to the CPU.
    let found = agreed(
        if device == Device::Cpu { Device::Brute } else { device },
        |on| {
            reconstruct(points, &ReconstructOptions::default().index_options(on), go).unwrap().mesh
        },
        |found| (found.vertices.clone(), found.faces.clone()),
    );
    let truth = mesh(shape, IndexOptions::default());
    let errors = truth.distance(&found.vertices, DistanceOptions::default()).unwrap();
    let local = |corner: u32| Vec3::from(found.vertices[corner as usize]) - points[0].into();
    let volumes = found.faces.iter().map(|face| face.map(local)).map(|[a, b, c]| a.dot(b.cross(c)));
    (errors.into_iter().map(f64::abs).fold(0.0, f64::max), volumes.sum::<f64>() / 6.0)
}

fn a_cube_keeps_its_edges_in_map_coordinates(device: Device) {
    let cube = Shape::cube(1).placed(1.0, MAP);
    let (error, volume) = meshed(device, &cube, &scan(&cube, 2500, 0.001, 1));
    assert!(error < 0.04, "{error}");
    assert_near(volume, 1.0, 0.02);
}

fn a_wall_that_is_thinner_than_a_cell_keeps_its_thickness(device: Device) {
    let [top, bottom] = [0.015, 0.0].map(|height| square(1, height));
    let points = [scan(&top, 1500, 0.0005, 1), scan(&bottom, 1500, 0.0005, 2)].concat();
    let slab = Shape::cube(1).map(|corner| Vec3 { z: 0.015 * corner.z, ..corner });
    let (error, volume) = meshed(device, &slab, &points);
    assert!(error < 0.04, "{error}");
    // Its rim is open, so this is a cone from a point on top.
    assert_near(volume, 0.015 / 3.0, 0.0004);
}

tests! {
    WHOLE:
        a_cube_keeps_its_edges_in_map_coordinates,
        a_wall_that_is_thinner_than_a_cell_keeps_its_thickness;
}
