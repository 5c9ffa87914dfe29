use nearfield::{CloudDistanceOptions, CloudIndex, Error};

use crate::samples::{MAP_ORIGIN, grid, scaled, sphere};

fn to_point() -> CloudDistanceOptions {
    CloudDistanceOptions::default()
}

fn to_plane() -> CloudDistanceOptions {
    CloudDistanceOptions::default().plane(12)
}

fn distance(cloud: &[[f64; 3]], points: &[[f64; 3]], options: CloudDistanceOptions) -> Vec<f64> {
    CloudIndex::new(cloud).unwrap().distance(points, options).unwrap()
}

#[test]
fn planes_remove_most_of_the_error_of_sparse_sampling_and_never_add_distance() {
    let (cloud, points) = (sphere(4000, 1), scaled(&sphere(1000, 2), 1.005));
    let [plain, fitted] =
        [to_point(), to_plane()].map(|options| distance(&cloud, &points, options));
    let error = |distances: &[f64]| distances.iter().map(|d| (d - 0.005).abs()).sum::<f64>();
    assert!(error(&fitted) < error(&plain) / 5.0, "{} {}", error(&fitted), error(&plain));
    assert!(fitted.iter().zip(&plain).all(|(fitted, plain)| fitted <= plain));
    assert!(distance(&cloud, &cloud[..100], to_plane()).iter().all(|&distance| distance == 0.0));
}

#[test]
fn distances_scale_and_hold_in_map_coordinates() {
    let (cloud, points) = (sphere(500, 3), scaled(&sphere(100, 4), 1.1));
    let expected = distance(&cloud, &points, to_plane());
    for factor in [1e-9, 1e9] {
        let found = distance(&scaled(&cloud, factor), &scaled(&points, factor), to_plane());
        assert!(found.iter().zip(&expected).all(|(a, b)| (a / factor - b).abs() < 1e-13));
    }
    let slope = grid(MAP_ORIGIN, [0.8, 0.0, 0.6], [0.0, 1.0, 0.0], 6);
    let [x, y, z] = MAP_ORIGIN;
    let found = distance(&slope, &[[x + 2.0, y + 2.5, z + 1.501]], to_plane());
    assert!((found[0] - 0.0008).abs() < 1e-9, "{found:?}");
}

#[test]
fn the_limit_is_judged_on_the_nearest_point_and_changes_no_value() {
    let floor = grid([0.0; 3], [8.0, 0.0, 0.0], [0.0, 8.0, 0.0], 4);
    let points = [[4.0, 0.0, 3.0], [4.0, 8.0, 7.5], [f64::NAN; 3]];
    let text = |options| format!("{:?}", distance(&floor, &points, options));
    assert_eq!(text(to_point()), "[5.0, 8.5, NaN]");
    assert_eq!(text(to_plane()), "[3.0, 7.5, NaN]");
    assert_eq!(text(to_point().max_distance(5.0)), "[5.0, NaN, NaN]");
    assert_eq!(text(to_plane().max_distance(5.0)), "[3.0, NaN, NaN]");
}

#[test]
fn a_plane_ends_at_the_circle_around_its_points() {
    let square = grid([-3.0, -4.0, 0.0], [6.0, 0.0, 0.0], [0.0, 8.0, 0.0], 2);
    let found =
        distance(&square, &[[5.0, 0.0, 4.0], [8.0, 0.0, 4.0], [-105.0, 0.0, 0.0]], to_plane());
    assert!(found.iter().zip([4.0, 5.0, 100.0]).all(|(a, b)| (a - b).abs() < 1e-13), "{found:?}");

    // The noise of one scan line stands its plane upright.
    let line: Vec<_> =
        (0..99).map(|i| [0.001 * f64::from(i), 0.0, 1e-4 * f64::from(i % 2)]).collect();
    assert!(distance(&line, &[[0.05, 0.0, 0.5]], to_plane())[0] > 0.49);
}

#[test]
fn without_a_plane_the_nearest_point_stands() {
    let line: Vec<_> = (0..20).map(|i| [8.0 * f64::from(i), 0.0, 0.0]).collect();
    for cloud in [&line[..], &line[..2]] {
        assert_eq!(distance(cloud, &[[4.0, 0.0, 3.0]], to_plane()), [5.0]);
    }
    for options in [to_point(), to_plane()] {
        assert!(distance(&[], &[[0.0; 3]], options)[0].is_nan());
        assert!(distance(&line, &[], options).is_empty());
    }
}

#[test]
fn bad_options_are_named() {
    let cloud = CloudIndex::new(&[[0.0; 3]]).unwrap();
    for (name, options) in
        [("plane", to_point().plane(2)), ("max_distance", to_plane().max_distance(-1.0))]
    {
        let error = cloud.distance(&[[0.0; 3]], options).unwrap_err();
        assert!(matches!(&error, Error::Argument(text) if text.starts_with(name)), "{error}");
    }
}
