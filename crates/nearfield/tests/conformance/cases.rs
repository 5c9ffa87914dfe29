//! Small inputs on which established tools fail, with distances checked in rational arithmetic.

use fastrand::Rng;
use nearfield::Device;
use nearfield_core::mesh::sign::SignMethod;

use crate::backends::{Backends, search};
use crate::insertion;
use crate::shapes::{Point, Pose, Shape};

#[derive(serde::Deserialize)]
struct Case {
    name: String,
    #[serde(flatten)]
    shape: Shape,
    points: Vec<Point>,
    sign: String,
    distance: Vec<f64>,
}

fn known_distances_hold_in_any_pose(device: Device) {
    let cases: Vec<Case> = serde_json::from_str(include_str!("cases.json")).unwrap();
    assert_eq!(cases.len(), 23);
    for (case, round) in cases.iter().flat_map(|case| (0..40).map(move |round| (case, round))) {
        let mut rng = Rng::with_seed(round);
        let pose = Pose::of_round(round, &mut rng);
        let shape = case.shape.clone().posed(&pose);
        let shape = if round == 0 { shape } else { shape.shuffled(&mut rng) };
        let points = pose.apply_all(&case.points);
        let label = format!("{} in round {round}", case.name);

        if device == Device::Cpu {
            insertion::check_any(&label, &shape, &points);
        }
        let backends = Backends::new(device, &label, &shape);
        let sign = match case.sign.as_str() {
            "auto" => SignMethod::Auto,
            "normal" => SignMethod::Normal,
            "winding" => SignMethod::Winding,
            _ => SignMethod::Unsigned,
        };
        let coordinates = shape.vertices.iter().chain(&points).flatten();
        let largest = coordinates.fold(0.0, |largest, value| value.abs().max(largest));
        for (found, expected) in
            backends.nearest(&points, search(sign)).distance.iter().zip(&case.distance)
        {
            let expected = expected * pose.scale;
            let tolerance = 1e-9 * expected.abs() + 1e-14 * largest;
            assert!((found - expected).abs() <= tolerance, "{label}: {found:e}, not {expected:e}");
        }
    }
}

fn a_point_under_the_blunt_corner_of_a_sliver_is_over_its_face(device: Device) {
    let vertices = vec![[0.0, 0.0, 0.0], [1.0, 0.0, 0.0], [0.5, 1e-9, 0.0]];
    let backends = Backends::new(device, "sliver", &Shape { vertices, faces: vec![[0, 1, 2]] });
    let points = [[0.5, 5e-10, 0.0], [0.5, 5e-10, -1e-12]];
    assert_eq!(backends.nearest(&points, search(SignMethod::Normal)).distance, [0.0, -1e-12]);
}

tests! {
    DISTANCES:
        known_distances_hold_in_any_pose,
        a_point_under_the_blunt_corner_of_a_sliver_is_over_its_face;
}
