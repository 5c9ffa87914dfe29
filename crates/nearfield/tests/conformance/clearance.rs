//! Mesh against mesh.

use std::ops::ControlFlow::Continue;

use fastrand::Rng;
use nearfield::inspection::{DeviationOptions, mesh_distance};
use nearfield::{Clearance, Device, DistanceOptions, IndexOptions, MeshIndex, Sign};
use nearfield_core::backend::brute::BruteForce;
use nearfield_core::backend::clearance::{ClearanceBackend, OtherMesh};
use nearfield_core::cpu::{Cpu, SimdLevel};
use nearfield_core::geometry::triangle_pair::TrianglePair;
use nearfield_core::geometry::{Motion, Triangle, Vec3};
use nearfield_core::runtime::threads::Threads;

use crate::random::rounds;
use crate::shapes::{Pose, Shape, power_of_ten, uniform};

fn index(shape: &Shape, device: Device) -> MeshIndex {
    let options = IndexOptions::default().device(device);
    MeshIndex::with_options(&shape.vertices, &shape.faces, options).unwrap()
}

fn matrix(Motion { rows: [x, y, z], shift }: &Motion) -> [[f64; 4]; 4] {
    let row = |row: &Vec3, shift: f64| [row.x, row.y, row.z, shift];
    [row(x, shift.x), row(y, shift.y), row(z, shift.z), [0.0, 0.0, 0.0, 1.0]]
}

fn shifting(x: f64, y: f64, z: f64) -> Motion {
    Motion::shifting(Vec3::new(x, y, z))
}

fn along(device: Device, [own, other]: [&Shape; 2], poses: &[Motion]) -> Vec<Clearance> {
    let transforms = Vec::from_iter(poses.iter().map(matrix));
    index(own, device).clearance_along(&index(other, device), &transforms).unwrap()
}

/// Holds each SIMD level to the brute force, or a GPU to the CPU.
#[track_caller]
fn check(device: Device, shapes: [&Shape; 2], poses: &[Motion]) -> Vec<Clearance> {
    let found = along(device, shapes, poses);
    if device != Device::Cpu {
        assert_eq!(found, along(Device::Cpu, shapes, poses));
        return found;
    }
    let ([surface, other], threads) = (shapes.map(Shape::surface), Threads::default());
    let brute = BruteForce { surface: surface.clone(), threads };
    let expected = brute.nearest_pairs(OtherMesh::Host(&other), poses).unwrap();
    for level in SimdLevel::available() {
        let cpu = Cpu::new(surface.clone(), threads, level);
        let pairs = cpu.nearest_pairs(OtherMesh::Host(&other), poses).unwrap();
        assert_eq!(pairs, expected, "{}", level.name);
    }
    found
}

fn slivers(rng: &mut Rng, count: usize) -> Shape {
    Shape::soup((0..count).map(|_| {
        let (start, edge) = (uniform(rng), uniform(rng) * power_of_ten(rng, -3.0, 0.0));
        let width = if rng.bool() { 0.0 } else { power_of_ten(rng, -17.0, 0.0) };
        [start, start + edge, start + edge * f64::from(rng.u8(..3)) * 0.5 + uniform(rng) * width]
    }))
}

fn any_shape(rng: &mut Rng) -> Shape {
    let shape = match rng.u8(..7) {
        0 => Shape::sphere(rng.u32(1..6)),
        1 => Shape::cube(rng.u32(1..6)),
        2 => Shape::torus(16, 9),
        3 => Shape::terrain(12),
        4 => slivers(rng, 290),
        5 => (0..20).fold(Shape::default(), |all, _| all.with(Shape::cube(1))),
        _ => Shape::sphere(4).with(slivers(rng, 1).placed(1.0, [1e9, 0.0, 0.0])),
    };
    if rng.bool() { shape.shuffled(rng) } else { shape }
}

fn random_meshes_in_random_poses(device: Device) {
    for round in 0..rounds() {
        let rng = &mut Rng::with_seed(round);
        let place = Pose::of_round(round, rng);
        let size = if round % 3 == 2 { power_of_ten(rng, -14.0, 14.0) } else { 1.0 };
        let own = any_shape(rng).posed(&place);
        let other = any_shape(rng).placed(size, [0.0; 3]).posed(&place);
        let centre = Motion::shifting(place.apply([0.0; 3]).into());
        let poses = (0..8).map(|turn| {
            let reach = [0.0, 0.3, 1.0, 1.5, 2.0, 3.0, 50.0, power_of_ten(rng, 2.0, 13.0)][turn];
            let spin = Motion::turning(uniform(rng) * if rng.bool() { 3.0 } else { 0.0 });
            let typed = |row: Vec3| row.to_array().map(|value| (value * 1e6).round() / 1e6).into();
            let spin =
                if rng.bool() { Motion { rows: spin.rows.map(typed), ..spin } } else { spin };
            let shift = Motion::shifting(uniform(rng) * (reach * place.scale));
            shift.after(&centre).after(&spin).after(&centre.inverse())
        });
        check(device, [&own, &other], &Vec::from_iter(poses));
    }
}

fn ties_go_to_the_lowest_faces(device: Device) {
    let rng = &mut Rng::with_seed(1);
    let [own, other] = [4, 4].map(|steps| Shape::cube(steps).shuffled(rng));
    let shifts = [[0.0; 3], [1.0, 0.0, 0.0], [1.0, 1.0, 1.0], [0.3, 0.1, 1.0], [0.3, 0.1, 1.25]];
    let found = check(device, [&own, &other], &shifts.map(|shift| Motion::shifting(shift.into())));
    assert!(found.iter().map(|row| row.distance).eq([0.0, 0.0, 0.0, 0.0, 0.25]));
    assert_eq!(found[0].face, 0);
}

/// Every face is about as near as any, so the CPU goes on in parallel and a GPU in chunks.
fn a_long_search_finds_what_a_vertex_does(device: Device) {
    let (outer, inner) = (Shape::sphere(40), Shape::sphere(31).placed(0.9, [0.0; 3]));
    let hollow = outer.clone().reversed().with(Shape::sphere(2).placed(2.0, [0.0; 3]));
    let poses = [Motion::IDENTITY, Motion::turning(Vec3::new(0.1, 0.2, 0.3))];
    let found = along(device, [&hollow, &inner], &poses);
    assert_eq!(found, along(Device::Cpu, [&hollow, &inner], &poses));
    for (row, pose) in found.iter().zip(poses) {
        // Between nested convex shells, the inner one is nearest at a vertex.
        let vertices = inner.clone().map(|at| pose.apply(at)).vertices;
        let unsigned = DistanceOptions::default().sign(Sign::None);
        let distances = index(&outer, Device::Cpu).distance(&vertices, unsigned).unwrap();
        assert_eq!(row.distance, distances.into_iter().fold(f64::INFINITY, f64::min));
    }
}

fn bars_that_cross_have_no_clearance(device: Device) {
    let bar = |size: Vec3| {
        let stretch = |at: Vec3| Vec3::new(at.x * size.x, at.y * size.y, at.z * size.z);
        Shape::cube(1).map(|at| stretch(at) - size * 0.5)
    };
    let (own, other) = (bar(Vec3::new(2.0, 0.125, 0.125)), bar(Vec3::new(0.125, 2.0, 0.125)));
    let poses = [0.0, 0.0625, 0.125, 0.625].map(|height| shifting(0.0, 0.0, height));
    let found = check(device, [&own, &other], &poses);
    assert!(found.iter().map(|row| row.intersects).eq([true, true, true, false]));
    assert!(found[..3].iter().all(|row| row.distance == 0.0 && row.point == row.other_point));
    let Clearance { distance, point, other_point, .. } = found[3];
    assert_eq!((distance, point[2], other_point[2]), (0.5, 0.0625, 0.5625));
}

fn a_solid_holds_any_one_body_but_none_in_a_cavity(device: Device) {
    let cube = |size: f64, corner: f64| Shape::cube(1).placed(size, [corner; 3]);
    let hollow = cube(10.0, 0.0).with(cube(4.0, 3.0).reversed());
    let bodies = cube(1.0, 40.0).with(cube(1.0, 0.0));
    let poses = [1.0, 4.5, 11.0].map(|by| shifting(by, by, by));
    let found = check(device, [&hollow, &bodies], &poses);
    assert!(found.iter().map(|row| row.distance).eq([0.0, 1.5, 3f64.sqrt()]));
    assert_eq!((found[0].intersects, found[0].face, found[0].other_face), (true, -1, 12));
    let back = check(device, [&bodies, &hollow], &poses.map(|pose| pose.inverse()));
    assert!(back.iter().map(|row| row.intersects).eq([true, false, false]));
    assert_eq!((back[0].face, back[0].other_face), (12, -1));
}

fn no_point_of_a_measured_mesh_is_beyond_its_extremes(device: Device) {
    for round in 0..rounds() / 2 {
        let rng = &mut Rng::with_seed(round);
        let place = Pose::of_round(round, rng);
        let reference = Shape::torus(16, 9).posed(&place);
        let own = Shape::cube(1).posed(&Pose::rotation(rng)).placed(1.5, [0.0; 3]).posed(&place);
        let [found, expected] = [device, Device::Brute].map(|device| {
            let (reference, options) = (index(&reference, device), DeviationOptions::default());
            let found =
                mesh_distance(&own.vertices, &own.faces, &reference, &options, |_| Continue(()));
            let summary = found.unwrap().summary;
            ([summary.statistics.min(), summary.statistics.max()], [summary.min_at, summary.max_at])
        });
        assert_eq!(found, expected);
        let ([min, max], places) = found;
        let samples = (0..2000).map(|_| own.point_on(rng).to_array());
        let points = Vec::from_iter(places.into_iter().flatten().chain(samples));
        let values =
            index(&reference, device).distance(&points, DistanceOptions::default()).unwrap();
        let margin = 2e-6 * place.scale;
        assert!((values[0] - min).abs() < margin && (values[1] - max).abs() < margin);
        assert!(values.iter().all(|value| (min - margin..max + margin).contains(value)));
    }
}

/// The gap along the line between the two points proves that no others are nearer.
fn two_triangles_are_nearest_at_their_points() {
    let rng = &mut Rng::with_seed(2);
    for round in 0..20_000 {
        let shape = slivers(rng, 2);
        let mut corners = [0, 1].map(|face| shape.corners(face));
        if round % 2 == 0 {
            let (shift, tilt) = (uniform(rng) * 0.1, power_of_ten(rng, -17.0, -1.0));
            corners[1] = corners[0].map(|at| at + shift + uniform(rng) * tilt);
        }
        let [own, other] = corners.map(Triangle::new);
        let pair = TrianglePair([&own, &other]);
        let (distance, [point, other_point]) = (pair.distance(), pair.points());
        assert!(own.closest(point).distance < 1e-14 && other.closest(other_point).distance < 1e-14);
        assert!(((other_point - point).length() - distance).abs() < 2e-14);
        let way = (other_point - point).unit_or_zero();
        let [reach, start] = corners.map(|all| all.map(|at| at.dot(way)));
        let gap = start.into_iter().fold(9.0, f64::min) - reach.into_iter().fold(-9.0, f64::max);
        assert!(distance < 1e-3 || gap > distance - 1e-7, "{round}: {gap} {distance}");
    }
}

fn coplanar_faces_that_overlap_touch_in_any_plane() {
    let rng = &mut Rng::with_seed(3);
    for _ in 0..2000 {
        let [u, v] = [(); 2].map(|()| Vec3::from([(); 3].map(|()| f64::from(rng.i16(-999..999)))));
        let star = [u * 2.0, v - u, -v - u];
        let [own, other] = [star, star.map(|at| -at)].map(Triangle::new);
        assert_eq!(TrianglePair([&own, &other]).distance(), 0.0);
    }
}

tests! {
    WHOLE:
        random_meshes_in_random_poses,
        ties_go_to_the_lowest_faces,
        a_long_search_finds_what_a_vertex_does,
        bars_that_cross_have_no_clearance,
        no_point_of_a_measured_mesh_is_beyond_its_extremes,
        a_solid_holds_any_one_body_but_none_in_a_cavity;
    ONCE:
        two_triangles_are_nearest_at_their_points,
        coplanar_faces_that_overlap_touch_in_any_plane;
}
