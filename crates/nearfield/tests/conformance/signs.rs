//! Winding numbers against their textbook sum, and `auto` against winding numbers.

use std::f64::consts::TAU;

use fastrand::Rng;
use nearfield::Device;
use nearfield_core::geometry::Vec3;
use nearfield_core::mesh::sign::{Side, SignMethod, Signer, flag};

use crate::backends::{Backends, search};
use crate::shapes::{Point, Pose, Shape, power_of_ten, uniform};

/// The solid angle of each face, by Van Oosterom and Strackee (1983).
fn textbook_winding(shape: &Shape, point: Point) -> f64 {
    let half_angle = |face| {
        let [a, b, c] = shape.corners(face).map(|corner| (corner - point.into()).unit_or_zero());
        a.dot(b.cross(c)).atan2(1.0 + a.dot(b) + b.dot(c) + c.dot(a))
    };
    (0..shape.faces.len()).map(half_angle).sum::<f64>() / TAU
}

/// Points clear of the surface; some lie straight above or below its vertices and edges.
fn points_beside(device: Device, shape: &Shape, rng: &mut Rng) -> Vec<Point> {
    let point = |i| {
        let offset = if i % 3 == 0 { Vec3::AXES[2] * (rng.f64() - 0.5) } else { uniform(rng) };
        (shape.point_on(rng) + offset * power_of_ten(rng, -2.0, 0.3)).to_array()
    };
    let points: Vec<Point> = (0..600).map(point).collect();
    let distances =
        Backends::new(device, "clearance", shape).nearest(&points, search(SignMethod::Unsigned));
    points.into_iter().zip(distances.distance).filter(|row| row.1 > 1e-4).map(|row| row.0).collect()
}

fn winding_numbers_match_the_sum_of_solid_angles(device: Device) {
    let mut rng = Rng::with_seed(0);
    let mut holed = Shape::sphere(8).shuffled(&mut rng);
    holed.faces.truncate(600);
    let mut open_box = Shape::cube(2);
    open_box.faces.drain(..8);
    let soup = Shape::soup((0..900).map(|_| [(); 3].map(|()| uniform(&mut rng))));
    let doubled = Shape::terrain(5).with(Shape::terrain(5));
    for (number, shape) in
        [Shape::torus(20, 9), Shape::terrain(12), holed, open_box, soup, doubled].iter().enumerate()
    {
        let points = points_beside(device, shape, &mut rng);
        for (&point, found) in
            points.iter().zip(Backends::new(device, number, shape).winding_number(&points))
        {
            let expected = textbook_winding(shape, point);
            assert!(
                (found - expected).abs() < 1e-9,
                "shape {number} at {point:?}: {found}, not {expected}"
            );
        }
    }
}

fn a_tolerance_bounds_the_error_and_gives_the_same_bits_everywhere(device: Device) {
    let mut rng = Rng::with_seed(0);
    let torus = Shape::torus(60, 24);
    let holed = torus.without(|_| rng.f64() < 0.1);
    for (round, shape) in (0..).zip([
        torus.shrunk(0.01),
        holed.shrunk(1e-7),
        torus.shrunk(0.3),
        holed,
        Shape::terrain(30),
    ]) {
        let points = points_beside(device, &shape, &mut rng);
        let pose = Pose::of_round(round, &mut rng);
        let backends = Backends::new(device, round, &shape.posed(&pose));
        let points = pose.apply_all(&points);
        let exact = backends.winding_number(&points);
        for tolerance in [0.3, 1e-2, 1e-5] {
            let found = backends.winding_number_within(&points, tolerance);
            let worst = found.iter().zip(&exact).map(|(a, b)| (a - b).abs()).fold(0.0, f64::max);
            assert!(
                worst <= tolerance && (worst > 1e-12 || tolerance < 0.1),
                "round {round}: {worst}"
            );
        }
    }
}

/// An estimate must never decide a close call.
fn dense_points_about_a_hole_get_their_own_side(device: Device) {
    let mut rng = Rng::with_seed(0);
    let mut bowl = Shape::sphere(4);
    bowl.faces.drain(..32);
    for pose in [Pose::IDENTITY, Pose::rotation(&mut rng), Pose::rotation(&mut rng)] {
        let point = |_| pose.apply((uniform(&mut rng) * 0.8 + Vec3::AXES[2] * 0.6).to_array());
        let points: Vec<Point> = (0..30_000).map(point).collect();
        let backends = Backends::new(device, "bowl", &bowl.clone().posed(&pose));
        let numbers = backends.winding_number_within(&points, 0.0);
        assert!(
            backends.contains(&points).into_iter().eq(numbers.iter().map(|&number| number >= 0.5))
        );
        assert!(numbers.iter().filter(|&&number| (number - 0.5).abs() < 0.01).count() > 100);
    }
}

fn a_winding_number_of_just_one_half_is_inside(device: Device) {
    let mut open_box = Shape::cube(1);
    open_box.faces.drain(..2);
    for round in 0..3 {
        let pose = Pose::of_round(round, &mut Rng::with_seed(round));
        let backends = Backends::new(device, round, &open_box.clone().posed(&pose));
        let mouth = [pose.apply([0.3, 0.6, 1.0])];
        assert_eq!(backends.winding_number(&mouth), [0.5]);
        assert!(backends.nearest(&mouth, search(SignMethod::Winding)).distance[0] < 0.0);
    }
}

/// A sharp wedge whose ridge is split on one side only, with a face of no area in between.
fn t_junction() -> Shape {
    let vertices =
        vec![[0.0; 3], [0.0, 2.0, 0.0], [-2.0, 1.0, 0.2], [-2.0, 1.0, -0.2], [0.0, 0.5, 0.0]];
    Shape {
        vertices,
        faces: vec![[0, 4, 2], [4, 1, 2], [0, 1, 4], [1, 0, 3], [0, 2, 3], [1, 3, 2]],
    }
}

fn closed_scenes() -> Vec<(&'static str, Shape)> {
    let (cube, ball) = (Shape::cube(3), Shape::sphere(5));
    let beside = |shift| cube.clone().with(cube.clone().placed(1.0, shift));
    let inner = ball.clone().placed(0.6, [0.1, 0.0, 0.0]);
    vec![
        ("sharing a side", beside([1.0, 0.0, 0.0])),
        ("touching on part of a side", beside([1.0, 0.3, 0.41])),
        ("sharing an edge", beside([1.0, 1.0, 0.0])),
        ("sharing a vertex", beside([1.0, 1.0, 1.0])),
        ("overlapping", beside([0.45, 0.3, 0.2])),
        ("overlapping in line", beside([0.5, 0.0, 0.0])),
        ("doubled", beside([0.0; 3])),
        ("nested", ball.clone().with(inner.clone())),
        ("cavity", ball.clone().with(inner.clone().reversed())),
        (
            "island in a cavity",
            ball.clone().with(inner.clone().reversed()).with(inner.placed(0.5, [0.0; 3])),
        ),
        ("inside out", ball.clone().reversed()),
        (
            "one of two inside out",
            ball.clone().with(ball.clone().placed(0.5, [3.0, 0.0, 0.0]).reversed()),
        ),
        ("pierced", Shape::torus(30, 12).with(ball)),
        ("T-junction", t_junction()),
    ]
}

fn auto_gives_the_winding_sign_on_closed_meshes(device: Device) {
    for ((name, shape), round) in
        closed_scenes().iter().flat_map(|scene| (0..5).map(move |round| (scene, round)))
    {
        let mut rng = Rng::with_seed(round);
        let points = points_beside(device, shape, &mut rng);
        let pose = Pose::of_round(round, &mut rng);
        let backends = Backends::new(device, name, &shape.clone().posed(&pose).shuffled(&mut rng));
        assert!(backends.surface.outline().closed, "{name}");
        let found = backends.nearest(&pose.apply_all(&points), search(SignMethod::Auto));
        for (&point, distance) in points.iter().zip(found.distance) {
            let inside = textbook_winding(shape, point).abs() > 0.5;
            assert_eq!(distance < 0.0, inside, "{name} in round {round}, at {point:?}");
        }
    }
}

fn only_faces_near_a_contact_need_a_ray() {
    let doubtful = |shape: Shape| {
        let surface = shape.surface();
        let Signer::Sides(_, sides, _) = surface.signer(SignMethod::Auto) else { panic!() };
        let is_doubtful =
            |side: &&Side| side.solid_reach == 0 || side.has(flag::UNRELIABLE * flag::ALL_FEATURES);
        sides.faces.iter().filter(is_doubtful).count() as f64 / sides.faces.len() as f64
    };
    let two_balls =
        |shift| Shape::sphere(20).with(Shape::sphere(20).placed(0.9, [shift, 0.0, 0.0]));
    assert_eq!(doubtful(two_balls(0.05)), 0.0);
    assert!((0.01..0.15).contains(&doubtful(two_balls(1.0))));
}

/// A hair's breadth of a cube's top doubles back under itself, and cuts the face beside it.
fn a_folded_sliver_is_not_trusted(device: Device) {
    let profile = [
        [0.0, 0.0],
        [1.0, 0.0],
        [1.0, 1.0],
        [0.5, 1.0],
        [0.50002, 0.99999],
        [0.50001, 1.00001],
        [0.0, 1.0],
    ];
    let at = |i: u32, y: u32| {
        Vec3::new(profile[i as usize % 7][0], f64::from(y), profile[i as usize % 7][1])
    };
    let hub = |y: u32| Vec3::new(0.5, f64::from(y), 0.5);
    let ends =
        (0..7).flat_map(|i| [[hub(0), at(i, 0), at(i + 1, 0)], [hub(1), at(i + 1, 1), at(i, 1)]]);
    let shape = Shape::patch([1, 7], |y, i| at(i, y)).with(Shape::soup(ends));
    let mut rng = Rng::with_seed(0);
    let points: Vec<Point> = (0..2000)
        .map(|_| (Vec3::new(0.5, 0.5, 1.0) + uniform(&mut rng) * 1e-4).to_array())
        .collect();
    let backends = Backends::new(device, "fold", &shape);
    let by = |sign| backends.nearest(&points, search(sign)).distance;
    assert!(by(SignMethod::Normal) != by(SignMethod::Winding));
    assert!(by(SignMethod::Auto) == by(SignMethod::Winding));
}

fn normals_reach_across_a_face_of_no_area(device: Device) {
    let points = [0.25, 0.5, 1.0].map(|y| [[3.0, y, 4.0], [3.0, y, -4.0]]);
    let found = Backends::new(device, "T-junction", &t_junction())
        .nearest(points.as_flattened(), search(SignMethod::Normal));
    assert_eq!(found.distance, [5.0; 6]);
}

tests! {
    RAYS:
        winding_numbers_match_the_sum_of_solid_angles,
        a_tolerance_bounds_the_error_and_gives_the_same_bits_everywhere,
        dense_points_about_a_hole_get_their_own_side,
        a_winding_number_of_just_one_half_is_inside;
    DISTANCES:
        auto_gives_the_winding_sign_on_closed_meshes,
        a_folded_sliver_is_not_trusted,
        normals_reach_across_a_face_of_no_area;
    ONCE: only_faces_near_a_contact_need_a_ray;
}
