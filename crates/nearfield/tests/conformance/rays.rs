//! Rays that try to slip between faces or to count twice, and the gradient of the distance.

use fastrand::Rng;
use nearfield::{Device, DistanceOptions, FacingOptions, IndexOptions, MeshIndex, Sign};
use nearfield_core::backend::NO_FACE;
use nearfield_core::backend::rays::HitRows;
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
        let ray = |i: usize| {
            let [a, b, _] = shape.corners(rng.usize(..shape.faces.len()));
            let direction = if i.is_multiple_of(2) { b - a } else { uniform(&mut rng) };
            ((a - direction * power_of_ten(&mut rng, -2.0, 16.0)).to_array(), direction.to_array())
        };
        let (origins, directions): (Vec<Point>, Vec<Point>) = (0..2000).map(ray).unzip();
        let backends = Backends::new(device, "from afar", &shape);
        backends.all_hits(&origins[..400], &directions[..400], 0.5);
        let hits = backends.raycast(&origins, &directions);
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

fn counts(hits: &HitRows) -> Vec<u64> {
    hits.offsets.windows(2).map(|row| row[1] - row[0]).collect()
}

fn crossings_at_edges_and_vertices_count_once(device: Device) {
    for round in 0..6 {
        let mut rng = Rng::with_seed(round);
        let pose = Pose::of_round(round / 2, &mut rng);
        // The torus has saddles and silhouettes, and the cubes have faces that rays run along.
        let steps = Shape::cube(2).with(Shape::cube(4).placed(2.0, [2.0, 0.0, 0.0]));
        let shape = if round % 2 == 0 { Shape::torus(12, 8) } else { steps }.posed(&pose);
        let ray = |i: usize| {
            let place = shape.point_on(&mut rng);
            let way = if i.is_multiple_of(2) {
                Vec3::AXES[i % 3]
            } else {
                uniform(&mut rng).unit_or_zero()
            };
            let way = Vec3::from(pose.apply(way.to_array())) - Vec3::from(pose.apply([0.0; 3]));
            ((place - way * 16.0).to_array(), way.to_array())
        };
        let (origins, directions): (Vec<Point>, Vec<Point>) = (0..1000).map(ray).unzip();
        let counts =
            counts(&Backends::new(device, round, &shape).all_hits(&origins, &directions, 0.0));
        assert!(counts.iter().all(|count| count % 2 == 0), "round {round}");
        assert!(counts.iter().filter(|&&count| count > 0).count() > 800, "round {round}");
    }
    let lattice: Vec<Point> =
        (0..81).map(|i| [f64::from(i % 9) / 8.0, f64::from(i / 9) / 8.0, -1.0]).collect();
    let up = [[0.0, 0.0, 1.0]; 81];
    let hits = Backends::new(device, "lattice", &Shape::cube(4)).all_hits(&lattice, &up, 0.0);
    assert_eq!(hits.found.distance, [1.0, 2.0].repeat(81));
    let sheet = Shape::patch([4, 4], |i, j| Vec3::new(i.into(), j.into(), 0.0) / 4.0);
    assert_eq!(
        counts(&Backends::new(device, "sheet", &sheet).all_hits(&lattice, &up, 0.0)),
        [1; 81]
    );
}

fn a_repeated_face_is_hit_once(device: Device) {
    let mut rng = Rng::with_seed(0);
    let directions: Vec<Point> = (0..300).map(|_| uniform(&mut rng).to_array()).collect();
    for copies in [1, 300] {
        let mut shape = Shape::sphere(3);
        let rotated = shape.faces.iter().map(|&[a, b, c]| [b, c, a]).collect();
        shape.faces = [shape.faces.repeat(copies), rotated].concat();
        let hits =
            Backends::new(device, copies, &shape).all_hits(&[[0.1; 3]; 300], &directions, 0.0);
        assert_eq!(counts(&hits), [1; 300]);
    }
}

fn a_ray_starts_at_its_least_distance(device: Device) {
    let layer = |z: u32| Vec3::AXES.map(|axis| Vec3::new(4.0 * axis.x, 4.0 * axis.y, z.into()));
    let backends = Backends::new(device, "layers", &Shape::soup((0..700).rev().map(layer)));
    let origins = [[1.0, 1.0, 0.0], [9.0, 1.0, 0.0], [f64::NAN; 3], [1.0, 1.0, -1e40]];
    for min_distance in [0.0, 1e-300, 3.0, 3f64.next_up(), 699.0, 700.0, 1e300, f64::INFINITY] {
        let hits = backends.all_hits(&origins, &[[0.0, 0.0, 2.0]; 4], min_distance);
        let expected: Vec<_> = (0..700).map(f64::from).filter(|&z| z >= min_distance).collect();
        assert_eq!(hits.found.distance[..hits.offsets[3] as usize], expected);
    }
    assert_eq!(backends.all_hits(&[], &[], 0.0).offsets, [0]);
}

fn index_on(device: Device, shape: &Shape) -> MeshIndex {
    let options = IndexOptions::default().device(device);
    MeshIndex::with_options(&shape.vertices, &shape.faces, options).unwrap()
}

fn the_gradient_is_the_slope_of_the_distance(device: Device) {
    let mut rng = Rng::with_seed(0);
    let points: Vec<Point> = (0..500).map(|_| (uniform(&mut rng) * 1.5).to_array()).collect();
    for shape in [Shape::cube(2), Shape::torus(12, 8).reversed(), Shape::terrain(6)] {
        let mesh = index_on(device, &shape);
        for sign in [Sign::Auto, Sign::Normal, Sign::Winding, Sign::None] {
            let options = DistanceOptions::default().sign(sign);
            let found = mesh.closest(&points, options).unwrap();
            // Towards the surface, the closest point stays the same.
            let halfway = |row: usize| {
                let step = Vec3::from(found.gradient[row]) * (0.5 * found.distance[row]);
                (Vec3::from(points[row]) - step).to_array()
            };
            let halfway: Vec<Point> = (0..points.len()).map(halfway).collect();
            for (row, half) in mesh.distance(&halfway, options).unwrap().into_iter().enumerate() {
                assert!((2.0 * half.abs() - found.distance[row].abs()).abs() < 1e-12, "{sign:?}");
                assert!((Vec3::from(found.gradient[row]).length() - 1.0).abs() < 1e-15);
            }
        }
    }
}

fn on_the_surface_the_gradient_points_to_the_positive_side(device: Device) {
    for round in 0..8 {
        let mut rng = Rng::with_seed(round);
        let pose = Pose::of_round(round / 2, &mut rng);
        let is_inside_out = round % 2 == 1;
        let shape = Shape::sphere(4).posed(&pose);
        let shape = if is_inside_out { shape.reversed() } else { shape };
        let points: Vec<Point> = (0..300).map(|_| shape.point_on(&mut rng).to_array()).collect();
        let centre = Vec3::from(pose.apply([0.0; 3]));
        let outwards: Vec<Point> =
            points.iter().map(|&at| (Vec3::from(at) - centre).to_array()).collect();
        let assert_along = |gradients: Vec<Point>, sense: f64| {
            for (gradient, &outward) in gradients.into_iter().zip(&outwards) {
                let cosine = Vec3::from(gradient).dot(Vec3::from(outward).unit_or_zero());
                assert!(sense * cosine > 0.8, "round {round}: {cosine}");
            }
        };
        let mesh = index_on(device, &shape);
        for sign in [Sign::Auto, Sign::Winding, Sign::Normal, Sign::None] {
            let follows_faces = matches!(sign, Sign::Normal | Sign::None);
            let found = mesh.closest(&points, DistanceOptions::default().sign(sign)).unwrap();
            assert_along(found.gradient, if is_inside_out && follows_faces { -1.0 } else { 1.0 });
        }
        let facing = mesh.closest_facing(&points, &outwards, FacingOptions::default()).unwrap();
        assert_along(facing.gradient, 1.0);
    }
}

tests! {
    RAYS:
        no_ray_escapes_through_an_edge_or_a_vertex,
        rays_from_afar_and_along_faces_agree,
        a_ray_without_a_direction_misses,
        crossings_at_edges_and_vertices_count_once,
        a_repeated_face_is_hit_once,
        a_ray_starts_at_its_least_distance;
    DISTANCES:
        the_gradient_is_the_slope_of_the_distance,
        on_the_surface_the_gradient_points_to_the_positive_side;
}
