use nearfield::{CloudIndex, Device, Error, IndexOptions, NormalOptions, Orientation, Queries};

use crate::samples::{MAP_ORIGIN, dot, grid, scaled, sphere};

fn normals(points: &[[f64; 3]], options: NormalOptions) -> Vec<[f64; 3]> {
    CloudIndex::new(points).unwrap().normals(Queries::OWN, options).unwrap()
}

fn towards(orientation: Orientation) -> NormalOptions {
    NormalOptions::default().orientation(orientation)
}

#[track_caller]
fn assert_all_near(normals: &[[f64; 3]], expected: [f64; 3], tolerance: f64) {
    for normal in normals {
        assert!((0..3).all(|i| (normal[i] - expected[i]).abs() <= tolerance), "{normal:?}");
    }
}

#[test]
fn a_sphere_has_radial_unit_normals_on_the_side_that_is_asked_for() {
    let points = sphere(3000, 1);
    let inwards = normals(&points, towards(Orientation::Viewpoint([0.0; 3])));
    for (&point, &normal) in points.iter().zip(&inwards) {
        assert!(dot(point, normal) < -0.99 && (dot(normal, normal) - 1.0).abs() < 1e-15);
    }
    let outwards = normals(&points, NormalOptions::default());
    assert!(points.iter().zip(outwards).all(|(&point, normal)| dot(point, normal) > 0.99));
    let up = normals(&points, towards(Orientation::Axis([0.0, 0.0, 1.0])));
    assert!(up.iter().all(|normal| normal[2] > 0.0));
    let west = normals(&points, towards(Orientation::Axis([-1e-300, 0.0, 0.0])));
    assert!(west.iter().all(|normal| normal[0] < 0.0));
}

#[test]
fn devices_threads_and_the_way_of_asking_change_no_bit() {
    let (points, options) = (sphere(1500, 2), NormalOptions::default());
    let brute = IndexOptions::default().device(Device::Brute).threads(std::num::NonZero::new(1));
    let given = CloudIndex::with_options(&points, brute).unwrap().normals(&points, options);
    assert_eq!(given.unwrap(), normals(&points, options));
}

#[test]
fn units_do_not_matter() {
    let (points, options) = (sphere(500, 3), NormalOptions::default());
    let expected = normals(&points, options);
    for exponent in [-200, -30, 30, 200] {
        assert_eq!(normals(&scaled(&points, 2f64.powi(exponent)), options), expected);
    }
    for factor in [1e-9, 1e9] {
        for (found, &expected) in normals(&scaled(&points, factor), options).iter().zip(&expected) {
            assert_all_near(&[*found], expected, 1e-12);
        }
    }
}

#[test]
fn map_coordinates_lose_only_their_own_rounding() {
    let slope = grid(MAP_ORIGIN, [0.008, 0.0, 0.006], [0.0, 0.01, 0.0], 12);
    assert_all_near(&normals(&slope, NormalOptions::default()), [-0.6, 0.0, 0.8], 1e-7);
}

#[test]
fn a_narrow_strip_keeps_its_normal() {
    let strip = grid([0.0; 3], [3.0, 6.0, 2.0], [6e-8, -2e-8, -3e-8], 4);
    let expected = [2.0 / 7.0, -3.0 / 7.0, 6.0 / 7.0];
    assert_all_near(&normals(&strip, NormalOptions::default()), expected, 1e-7);
}

#[test]
fn an_upright_wall_points_one_way() {
    for origin in [[0.0; 3], MAP_ORIGIN] {
        let wall = grid(origin, [0.06, 0.08, 0.01], [0.006, 0.008, 0.1], 10);
        assert_all_near(&normals(&wall, NormalOptions::default()), [0.8, -0.6, 0.0], 1e-7);
    }
    let floor = grid([0.0; 3], [1.0, 0.0, 0.0], [0.0, 1.0, 0.0], 5);
    assert_all_near(
        &normals(&floor, towards(Orientation::Viewpoint([0.0; 3]))),
        [0.0, 0.0, 1.0],
        0.0,
    );
}

#[test]
fn a_neighbourhood_without_a_plane_gives_nan() {
    let line = |origin| grid(origin, [0.065, 0.035, 0.015], [0.013, 0.007, 0.003], 5);
    let lattice = |[x, y, z]: [f64; 3], length: f64| -> Vec<_> {
        let layer =
            |i| grid([x + length * f64::from(i), y, z], [0.0, 0.06, 0.08], [0.0, -0.08, 0.06], 3);
        (0..3).flat_map(layer).collect()
    };
    for (name, points) in [
        ("two points", vec![[0.0; 3], [1.0; 3]]),
        ("one place", vec![[0.1, 0.2, 0.3]; 20]),
        ("line", line([0.0; 3])),
        ("line on a map", line(MAP_ORIGIN)),
        ("cube", lattice([0.0; 3], 0.1)),
        ("cube on a map", lattice(MAP_ORIGIN, 0.1)),
        ("square rod", lattice([0.0; 3], 5.0)),
    ] {
        for factor in [1e-9, 1.0, 1e9] {
            let found = normals(&scaled(&points, factor), NormalOptions::default().k(usize::MAX));
            assert_eq!(found.len(), points.len());
            assert!(found.as_flattened().iter().all(|value| value.is_nan()), "{name} x {factor}");
        }
    }
}

#[test]
fn the_rounding_of_float32_is_not_shape() {
    let rounded = |points: Vec<[f64; 3]>| -> Vec<_> {
        points.iter().map(|point| point.map(|c| f64::from(c as f32))).collect()
    };
    let line = rounded(grid([1.0, 2.0, 3.0], [0.09, 0.15, 0.243], [0.003, 0.005, 0.0081], 30));
    assert!(normals(&line, NormalOptions::default()).iter().all(|normal| normal[0].is_nan()));
    let wall = rounded(grid([1.0, 2.0, 3.0], [0.06, 0.08, 0.01], [0.006, 0.008, 0.1], 10));
    assert_all_near(&normals(&wall, NormalOptions::default()), [0.8, -0.6, 0.0], 1e-4);

    let raster = grid([650_000.5, 5_400_000.5, 300.0], [1.0, 0.0, 0.0], [0.0, 1.0, 0.75], 10);
    assert_all_near(&normals(&raster, NormalOptions::default()), [0.0, -0.6, 0.8], 1e-12);
}

#[test]
fn with_a_huge_k_the_radius_alone_chooses_the_neighbours() {
    let (points, options) = (sphere(2000, 4), NormalOptions::default().radius(0.2));
    assert_eq!(normals(&points, options.k(usize::MAX)), normals(&points, options.k(64)));
}

#[test]
fn strays_and_points_that_are_not_finite_spoil_only_their_own_rows() {
    let mut points = vec![[f64::NAN, 0.0, 0.0], [2.0, 2.0, 9.0]];
    points.extend(grid([0.0; 3], [1.0, 0.0, 0.0], [0.0, 1.0, 0.0], 4));
    let cloud = CloudIndex::new(&points).unwrap();
    for queries in [Queries::OWN, Queries::OWN_EXCLUDING_SELF] {
        let found = cloud.normals(queries, NormalOptions::default().radius(1.5)).unwrap();
        assert!(found[..2].as_flattened().iter().all(|value| value.is_nan()));
        assert_all_near(&found[2..], [0.0, 0.0, 1.0], 0.0);
    }
    assert!(normals(&[], NormalOptions::default()).is_empty());
}

#[test]
fn bad_options_are_named() {
    let (cloud, options) = (CloudIndex::new(&[[0.0; 3]]).unwrap(), NormalOptions::default());
    for (name, options) in [
        ("k", options.k(2)),
        ("radius", options.radius(-1.0)),
        ("radius", options.radius(f64::NAN)),
        ("axis", towards(Orientation::Axis([0.0; 3]))),
        ("viewpoint", towards(Orientation::Viewpoint([f64::INFINITY; 3]))),
    ] {
        let error = cloud.normals(Queries::OWN, options).unwrap_err();
        assert!(matches!(&error, Error::Argument(text) if text.starts_with(name)), "{error}");
    }
}
