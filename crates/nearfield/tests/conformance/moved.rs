//! An index that is moved, or built from arrays on a GPU, gives the answers of a new one on the CPU.

use fastrand::Rng;
use nearfield::{Device, DistanceOptions, Error, IndexOptions, MeshError, MeshIndex, Sign};
use nearfield_core::geometry::Vec3;
use nearfield_core::mesh::surface::Surface;

use crate::arrays::{index_on_gpu, moved_on_gpu};
use crate::shapes::{Point, Shape, uniform};

pub const SIGNS: [Sign; 4] = [Sign::None, Sign::Auto, Sign::Normal, Sign::Winding];

pub fn index(device: Device, shape: &Shape) -> MeshIndex {
    let options = IndexOptions::default().device(device);
    MeshIndex::with_options(&shape.vertices, &shape.faces, options).unwrap()
}

/// The default sign comes first and last, as a GPU finds it in two ways.
#[track_caller]
fn assert_answers(found: &MeshIndex, shape: &Shape, what: &str) {
    let (expected, points) =
        (index(Device::Cpu, shape), shape.queries(&mut Rng::with_seed(5), 150));
    for sign in [Sign::Auto].into_iter().chain(SIGNS) {
        let options = DistanceOptions::default().sign(sign);
        let ask = |index: &MeshIndex| {
            format!("{:?}", (index.closest(&points, options).unwrap(), index.warnings(sign)))
        };
        assert!(ask(found) == ask(&expected), "{what}, {sign:?}");
    }
    assert!(found.contains(&points).unwrap() == expected.contains(&points).unwrap(), "{what}");
}

pub fn bent(at: Vec3) -> Vec3 {
    at + Vec3::new(at.y.sin(), (2.0 * at.z).sin(), (3.0 * at.x).cos()) * 0.1
}

/// Meshes that a GPU signs by itself: solids, an open one, and a sheet.
fn regular_shapes() -> Vec<Shape> {
    let ball = Shape::sphere(9);
    vec![
        Shape::torus(100, 24),
        Shape::soup(Shape::cube(5).triangles()),
        ball.clone().with(ball.clone().placed(0.8, [1.0, 0.2, 0.0])).reversed(),
        Shape::tube_through_itself(),
        ball.clone().map(bent).without(|[a, ..]| a.z > 0.9),
        Shape::terrain(24).map(bent),
    ]
}

/// Steps that bend a mesh, part its vertices and let them meet, turn it inside out, take it far
/// away, and crush it.
fn poses(shape: &Shape) -> Vec<Shape> {
    let rng = &mut Rng::with_seed(3);
    let pose = |change: &mut dyn FnMut(Vec3) -> Vec3| shape.clone().map(change);
    vec![
        pose(&mut bent),
        pose(&mut |at| bent(at) + uniform(rng) * 1e-4),
        pose(&mut |at| bent(bent(at))),
        pose(&mut |at| Vec3::new(-at.x, at.y, at.z)),
        pose(&mut |at| at * 30.0 + Vec3::new(6e5, 5e6, 400.0)),
        pose(&mut |at| Vec3::new(at.x, at.y, at.z.max(0.1))),
        pose(&mut |_| Vec3::new(1.0, 2.0, 3.0)),
        pose(&mut |at| at),
    ]
}

fn a_moved_index_answers_as_a_new_one(device: Device) {
    let hollow = Shape::sphere(6).with(Shape::sphere(4).placed(0.5, [0.0; 3]).reversed());
    for (number, shape) in regular_shapes().into_iter().chain([hollow]).enumerate() {
        let first = index(device, &shape);
        assert_answers(&first, &shape, "at first");
        let mut latest = first.moved(&shape.vertices).unwrap();
        for (step, pose) in poses(&shape).iter().enumerate() {
            latest = match device == Device::Cuda && step % 4 != 3 {
                true => moved_on_gpu(&latest, &pose.vertices),
                false => latest.moved(&pose.vertices).unwrap(),
            };
            assert_answers(&latest, pose, &format!("shape {number}, step {step}"));
        }
        assert_answers(&first, &shape, "at last");
    }
}

fn a_regular_mesh_never_comes_to_the_host() {
    for (number, shape) in regular_shapes().into_iter().enumerate() {
        let built = index_on_gpu(&shape);
        let moved = moved_on_gpu(&built, &shape.clone().map(bent).vertices);
        for (index, shape) in [(built, shape.clone()), (moved, shape.map(bent))] {
            let points = shape.queries(&mut Rng::with_seed(1), 50);
            for sign in [Sign::Auto].into_iter().chain(SIGNS) {
                index.distance(&points, DistanceOptions::default().sign(sign)).unwrap();
                index.warnings(sign);
            }
            assert_eq!(index.memory_bytes(), 0, "shape {number}");
            assert_answers(&index, &shape, &format!("shape {number}"));
        }
    }
}

/// Rounding decides these signs, and must do so whichever way they are found.
fn points_on_a_solid_get_the_sign_of_its_winding_number(device: Device) {
    let (shape, rng) = (Shape::torus(60, 20).map(bent), &mut Rng::with_seed(2));
    let points: Vec<Point> = (0..2000).map(|_| shape.point_on(rng).to_array()).collect();
    let mesh = index(device, &shape);
    let [first, again, winding] = [Sign::Auto, Sign::Auto, Sign::Winding]
        .map(|sign| mesh.distance(&points, DistanceOptions::default().sign(sign)).unwrap());
    assert!(first == winding && again == winding);
    assert!(winding.iter().any(|&distance| distance < 0.0));
}

fn a_bvh_is_refitted_until_it_has_decayed() {
    let shape = Shape::soup(Shape::torus(100, 40).triangles());
    let moved = |earlier: &Surface, shape: &Shape| {
        Surface::like(Some(earlier), (&shape.vertices).into(), &shape.faces).unwrap()
    };
    let first = shape.surface();
    assert!(!first.bvh().is_refitted());
    let gently = moved(&first, &shape.clone().map(|at| bent(at) * 1e3));
    assert!(gently.bvh().is_refitted());
    let scattered = Shape::soup(shape.shuffled(&mut Rng::with_seed(1)).triangles());
    assert!(!moved(&gently, &scattered).bvh().is_refitted());
}

fn bad_vertices_are_refused_and_the_index_stays(device: Device) {
    let mut shape = Shape::cube(1);
    let (mesh, expected) = (index(device, &shape), shape.vertices.len());
    let fault = |vertices: &[Point]| match mesh.moved(vertices) {
        Err(Error::Mesh(error)) => error,
        other => panic!("{other:?}"),
    };
    assert_eq!(
        fault(&shape.vertices[1..]),
        MeshError::OtherVertexCount { expected, given: expected - 1 }
    );
    shape.vertices[shape.faces[0][1] as usize][2] = f64::NAN;
    assert!(matches!(fault(&shape.vertices), MeshError::UnusableVertex { face: 0, .. }));
    assert_eq!(mesh.distance(&[[0.5; 3]], DistanceOptions::default()).unwrap(), [-0.5]);
}

tests! {
    DISTANCES:
        a_moved_index_answers_as_a_new_one,
        points_on_a_solid_get_the_sign_of_its_winding_number,
        bad_vertices_are_refused_and_the_index_stays;
    CUDA: a_regular_mesh_never_comes_to_the_host;
    ONCE: a_bvh_is_refitted_until_it_has_decayed;
}
