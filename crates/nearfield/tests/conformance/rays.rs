//! Rays that try to slip between faces.

use fastrand::Rng;
use nearfield::Device;
use nearfield_core::backend::NO_FACE;
use nearfield_core::geometry::Vec3;

use crate::backends::Backends;
use crate::shapes::{Point, Pose, Shape, power_of_ten, uniform};

fn no_ray_escapes_through_an_edge_or_a_vertex(device: Device) {
    for round in 0..10 {
        let mut rng = Rng::with_seed(round);
        let pose = Pose::of_round(round, &mut rng);
        let shape =
            if round < 5 { Shape::sphere(7) } else { Shape::cube(8).placed(2.0, [-1.0; 3]) }
                .posed(&pose);
        let ray = |i: usize| {
            let origin = Vec3::from(pose.apply((uniform(&mut rng) * [0.0, 0.5][i % 2]).to_array()));
            (origin.to_array(), (shape.point_on(&mut rng) - origin).to_array())
        };
        let (origins, directions): (Vec<Point>, Vec<Point>) = (0..3000).map(ray).unzip();
        let hits = Backends::new(device, round, &shape).raycast(&origins, &directions);
        for (found, direction) in hits.distance.iter().zip(directions) {
            let expected = Vec3::from(direction).length();
            assert!(
                (found - expected).abs() < 1e-7 * expected,
                "round {round}: {found}, not {expected}"
            );
        }
    }
}

fn rays_from_afar_and_along_faces_agree(device: Device) {
    let mut rng = Rng::with_seed(0);
    for shape in
        [Shape::torus(40, 20), Shape::cube(6), Shape::cube(6).posed(&Pose::rotation(&mut rng))]
    {
        let ray = |i| {
            let [a, b, _] = shape.corners(rng.usize(..shape.faces.len()));
            let direction = if i % 2 == 0 { b - a } else { uniform(&mut rng) };
            ((a - direction * power_of_ten(&mut rng, -2.0, 16.0)).to_array(), direction.to_array())
        };
        let (origins, directions): (Vec<Point>, Vec<Point>) = (0..2000).map(ray).unzip();
        let hits = Backends::new(device, "from afar", &shape).raycast(&origins, &directions);
        assert!(hits.face.iter().filter(|&&face| face != NO_FACE).count() > 500);
    }
}

fn a_ray_without_a_direction_misses(device: Device) {
    let directions = [[0.0; 3], [f64::NAN, 0.0, 1.0], [f64::INFINITY, 0.0, 0.0], [0.0, 0.0, 1e300]];
    let hits =
        Backends::new(device, "directions", &Shape::cube(1)).raycast(&[[0.5; 3]; 4], &directions);
    assert_eq!(hits.face[..3], [NO_FACE; 3]);
    assert_eq!(hits.distance[3], 0.5);
}

tests! {
    RAYS:
        no_ray_escapes_through_an_edge_or_a_vertex,
        rays_from_afar_and_along_faces_agree,
        a_ray_without_a_direction_misses;
}
