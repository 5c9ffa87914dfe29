//! Points that become vertices. There are many right answers, so these are judged by invariants.

use std::collections::{HashMap, HashSet};
use std::num::NonZeroUsize;

use fastrand::Rng;
use nearfield::{
    Device, DistanceOptions, Error, IndexOptions, InsertOptions, Insertion, MeshIndex, Sign,
    insert_points,
};
use nearfield_core::geometry::{Triangle, Vec3};

use crate::random::rounds;
use crate::shapes::{Point, Pose, Shape, power_of_ten, uniform};

fn insert(shape: &Shape, points: &[Point], snap: Option<f64>) -> Insertion {
    let mut options =
        InsertOptions::default().index_options(IndexOptions::default().device(Device::Cpu));
    options.snap = snap;
    insert_points(&shape.vertices, &shape.faces, points, options).unwrap()
}

/// What holds for any mesh, with the default snap and with none.
pub fn check_any(label: &str, shape: &Shape, points: &[Point]) {
    for snap in [None, Some(0.0)] {
        check(&format!("{label}, snap {snap:?}"), shape, points, snap);
    }
}

fn check(label: &str, shape: &Shape, points: &[Point], snap: Option<f64>) -> Shape {
    let result = insert(shape, points, snap);
    let after = Shape { vertices: result.vertices.clone(), faces: result.faces.clone() };
    let bits = |rows: &[Point]| rows.as_flattened().iter().map(|x| x.to_bits()).collect::<Vec<_>>();
    assert_eq!(bits(&after.vertices[..shape.vertices.len()]), bits(&shape.vertices), "{label}");
    let is_changed = |&row: &u32| shape.faces.get(row as usize) != after.faces.get(row as usize);
    let changed: Vec<u32> = (0..after.faces.len() as u32).filter(is_changed).collect();
    assert_eq!(result.changed_faces, changed, "{label}");

    let options = IndexOptions::default().device(Device::Cpu);
    let [old, new] = [shape, &after]
        .map(|mesh| MeshIndex::with_options(&mesh.vertices, &mesh.faces, options).unwrap());
    let (was, is) = (old.description(), new.description());
    assert!(is.closed || !was.closed, "{label}: no longer closed");
    assert!(is.degenerate_faces <= was.degenerate_faces, "{label}: {is:?}, from {was:?}");

    if was.non_manifold_edges + was.degenerate_faces + was.repeated_faces == 0 {
        assert_eq!((is.non_manifold_edges, is.shells), (0, was.shells), "{label}");
    }

    let rounding = 1e-14 * Vec3::from(was.min).max_abs().max(Vec3::from(was.max).max_abs());
    let size = (Vec3::from(was.max) - was.min.into()).length();
    let slack = rounding + 1e-12 * size;
    let edge_length: f64 =
        shape.triangles().map(|[a, b, c]| (b - a).length() + (c - a).length()).sum();
    assert!((is.area - was.area).abs() <= edge_length * slack, "{label}: {is:?}, from {was:?}");
    let facing = |mesh: &Shape| {
        mesh.triangles().fold(Vec3::ZERO, |sum, [a, b, c]| sum + (b - a).cross(c - a))
    };
    assert!(
        (facing(shape) - facing(&after)).length() <= edge_length * slack,
        "{label}: faces turned"
    );

    let unsigned = DistanceOptions::default().sign(Sign::None);
    let middles: Vec<Point> =
        after.triangles().map(|[a, b, c]| (a + ((b - a) + (c - a)) / 3.0).to_array()).collect();
    let moved = old.distance(&middles, unsigned).unwrap().into_iter().fold(0.0, f64::max);
    assert!(moved <= slack, "{label}: the surface moved by {moved:e}");

    let closest = old.closest(points, unsigned).unwrap();
    for (row, &vertex) in result.vertex.iter().enumerate() {
        let gap =
            (Vec3::from(after.vertices[vertex as usize]) - closest.point[row].into()).length();
        let reach = result.snap + 1e-10 * size + 10.0 * rounding + 1e-15 * closest.distance[row];
        assert!(gap <= reach, "{label}, row {row}: {gap:e} from its point, not {reach:e}");
    }

    // A vertex is left out only where a face has next to no width. Without a snap, that may be the
    // tip of a corner.
    let is_sliver = |[a, b, c]: [Vec3; 3]| {
        let length = (b - a).length() + (c - a).length();
        Triangle::new([a, b, c]).area() <= length * (1e-4 * length + 1e3 * rounding)
    };
    let used: HashSet<i64> = after.faces.as_flattened().iter().map(|&at| at.into()).collect();
    let left_out = result.vertex.iter().filter(|vertex| !used.contains(vertex)).count();
    let max_left_out = if result.snap > 0.0 { 0 } else { points.len() / 100 };
    assert!(
        left_out <= max_left_out || shape.triangles().any(is_sliver),
        "{label}: {left_out} left out"
    );
    after
}

/// The most by which the two angles opposite an edge exceed 180 degrees, in a plane.
fn worst_angle_sum(shape: &Shape) -> f64 {
    let mut sums = HashMap::new();
    for (face, corners) in shape.faces.iter().zip(shape.triangles()) {
        for [i, j, k] in [[0, 1, 2], [1, 2, 0], [2, 0, 1]] {
            let (u, v) = (corners[i] - corners[k], corners[j] - corners[k]);
            let edge = (face[i].min(face[j]), face[i].max(face[j]));
            *sums.entry(edge).or_insert(0.0) += u.cross(v).length().atan2(u.dot(v));
        }
    }
    sums.into_values().fold(0.0, f64::max) - std::f64::consts::PI
}

fn square() -> Shape {
    let vertices = vec![[0.0, 0.0, 0.0], [8.0, 0.0, 0.0], [8.0, 8.0, 0.0], [0.0, 8.0, 0.0]];
    Shape { vertices, faces: vec![[0, 1, 2], [0, 2, 3]] }
}

fn a_point_takes_a_corner_splits_an_edge_or_splits_a_face() {
    let one = |point: Point| {
        let mesh = insert(&square(), &[point], Some(0.5));
        (mesh.vertices[mesh.vertex[0] as usize], mesh.vertices.len(), mesh.faces.len())
    };
    assert_eq!(one([7.75, 0.25, 1.0]), ([8.0, 0.0, 0.0], 4, 2));
    assert_eq!(one([4.0, 0.25, 1.0]), ([4.0, 0.0, 0.0], 5, 3));
    assert_eq!(one([4.25, 3.75, 1.0]), ([4.0, 4.0, 0.0], 5, 4));
    assert_eq!(one([6.0, 2.0, 1.0]), ([6.0, 2.0, 0.0], 5, 4));
}

fn near_points_share_a_vertex_and_bad_points_get_none() {
    let points =
        [[6.0, 2.0, 1.0], [f64::NAN; 3], [6.25, 2.0, -1.0], [2.0, 6.0, 0.0], [6.0, 2.0, 1.0]];
    assert_eq!(insert(&square(), &points, Some(0.5)).vertex, [4, -1, 4, 5, 4]);
    assert_eq!(insert(&square(), &points, Some(0.0)).vertex, [4, -1, 5, 6, 4]);
    assert_eq!(insert(&square(), &points, Some(f64::INFINITY)).faces, square().faces);
    assert_eq!(insert(&square(), &[], None).faces, square().faces);
}

fn the_default_snap_is_a_tenth_of_the_smallest_inradius() {
    let right = Shape::soup([[Vec3::ZERO, Vec3::AXES[0] * 3.0, Vec3::AXES[1] * 4.0]]);
    assert_eq!(insert(&square().with(right), &[], None).snap, 0.1);
    for snap in [-1.0, f64::NAN] {
        let shape = square();
        let options = InsertOptions::default().snap(snap);
        let refused = insert_points(&shape.vertices, &shape.faces, &shape.vertices, options);
        assert!(matches!(refused, Err(Error::Argument(_))));
    }
}

fn a_plane_becomes_delaunay() {
    for round in 0..rounds() {
        let mut rng = Rng::with_seed(round);
        let scattered = (0..3000).map(|_| (uniform(&mut rng) * 5.0 + [4.0; 3].into()).to_array());
        let lattice = (0..33 * 33).map(|i| [f64::from(i / 33) / 4.0, f64::from(i % 33) / 4.0, 1.0]);
        let line = (0..1000).map(|i| [f64::from(i) / 125.0, f64::from(i) / 125.0, 0.0]);
        for points in [scattered.collect::<Vec<_>>(), lattice.collect(), line.collect()] {
            let pose = Pose::of_round(round, &mut rng);
            let label = format!("round {round}");
            let snap = Some(1e-3 * pose.scale);
            let after = check(&label, &square().posed(&pose), &pose.apply_all(&points), snap);
            assert!(after.vertices.len() > 900, "{label}");
            assert!(worst_angle_sum(&after) < 1e-5, "{label}");
        }
    }
}

fn points_that_all_but_touch_an_edge_or_each_other_fit_in() {
    for round in 0..10 * rounds() {
        let mut rng = Rng::with_seed(round);
        let point = |_| {
            let [tiny, small] =
                [-16.0, -8.0].map(|least| power_of_ten(&mut rng, least, least + 8.0));
            [
                [small, tiny, 0.0],
                [small, 0.0, 0.0],
                [small, small + tiny, 0.0],
                [4.0 + tiny, 1.0, 0.0],
            ][rng.usize(..4)]
        };
        let points = (0..300).map(point).collect::<Vec<_>>();
        let pose = Pose::of_round(round, &mut rng);
        check(
            &format!("round {round}"),
            &square().posed(&pose),
            &pose.apply_all(&points),
            Some(0.0),
        );
    }
}

fn a_lattice_around_a_cube_in_float32_leaves_it_one_shell() {
    let step = |i: i32| f64::from(i % 15) / 10.0 - 0.2;
    let lattice: Vec<Point> = (0..15 * 15 * 15).map(|i| [i, i / 15, i / 225].map(step)).collect();
    for round in 0..rounds() {
        let pose = Pose::rotation(&mut Rng::with_seed(round));
        let cube = Shape::cube(1).posed(&pose).map(|at| at.to_array().map(|x| x as f32).into());
        check_any(&format!("round {round}"), &cube, &pose.apply_all(&lattice));
    }
}

fn a_slight_crease_is_never_flipped() {
    let vertices = vec![[0.0; 3], [10.0, 0.0, 0.0], [5.0, 1.0, 1e-9], [5.0, -1.0, 0.0]];
    let kite = Shape { vertices, faces: vec![[0, 1, 2], [1, 0, 3]] };
    let after = check("kite", &kite, &[[5.0, -0.5, 1.0]], None);
    assert_eq!(after.faces.iter().filter(|face| face.contains(&0) && face.contains(&1)).count(), 2);
}

fn an_edge_is_split_in_every_face_that_has_it() {
    let page = |i| [Vec3::ZERO, Vec3::AXES[2], Vec3::new(1.0, f64::from(i), 0.5)];
    let points: Vec<Point> = (1..8).map(|i| [-1.0, 0.0, f64::from(i) / 8.0]).collect();
    let after = check("book", &Shape::soup((0..5).map(page)), &points, None);
    assert_eq!(after.faces.len(), 5 * 8);
}

fn a_face_that_fills_a_t_junction_gets_no_more_degenerate_faces() {
    let vertices =
        vec![[0.0; 3], [4.0, 0.0, 0.0], [2.0, 3.0, 0.0], [2.0, 1.0, 3.0], [1.0, 0.0, 0.0]];
    let faces = vec![[0, 2, 1], [0, 4, 3], [4, 1, 3], [1, 2, 3], [2, 0, 3], [0, 1, 4]];
    let points: Vec<Point> = (0..=40).map(|i| [f64::from(i) / 10.0, -1.0, -1.0]).collect();
    let after = check("T-junction", &Shape { vertices, faces }, &points, None);
    assert_eq!(after.vertices.len(), 5 + 38);
    assert_eq!(after.triangles().filter(|&face| Triangle::new(face).is_degenerate()).count(), 1);
}

fn every_device_and_number_of_threads_gives_the_same_mesh(device: Device) {
    let shape = Shape::torus(30, 20).with(Shape::cube(4));
    let points = shape.queries(&mut Rng::with_seed(1), 20_000);
    let expected = insert(&shape, &points, None);
    let runs = match device {
        Device::Cpu => vec![(device, 5), (Device::Brute, 1)],
        _ => vec![(device, 2)],
    };
    for (device, threads) in runs {
        let index = IndexOptions::default().device(device).threads(NonZeroUsize::new(threads));
        let options = InsertOptions::default().index_options(index);
        let found = insert_points(&shape.vertices, &shape.faces, &points, options).unwrap();
        assert!(found == expected, "{device}");
    }
}

tests! {
    ONCE:
        a_point_takes_a_corner_splits_an_edge_or_splits_a_face,
        near_points_share_a_vertex_and_bad_points_get_none,
        the_default_snap_is_a_tenth_of_the_smallest_inradius,
        a_plane_becomes_delaunay,
        points_that_all_but_touch_an_edge_or_each_other_fit_in,
        a_lattice_around_a_cube_in_float32_leaves_it_one_shell,
        a_slight_crease_is_never_flipped,
        an_edge_is_split_in_every_face_that_has_it,
        a_face_that_fills_a_t_junction_gets_no_more_degenerate_faces;
    DISTANCES: every_device_and_number_of_threads_gives_the_same_mesh;
}
