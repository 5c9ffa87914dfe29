use nearfield::{DistanceOptions, Error, Feature, MeshError, MeshIndex, Points, Sign};

const SQUARE: [[f64; 3]; 4] = [[0.0, 0.0, 0.0], [2.0, 0.0, 0.0], [2.0, 2.0, 0.0], [0.0, 2.0, 0.0]];

fn square() -> MeshIndex {
    MeshIndex::new(&SQUARE, &[[0, 1, 2], [0, 2, 3]]).unwrap()
}

#[test]
fn closest_describes_each_kind_of_feature() {
    let points =
        [[1.5, 0.5, -3.0], [1.0, 1.0, 2.0], [-3.0, 0.5, 4.0], [-3.0, 2.0, 0.0], [f64::NAN; 3]];
    let closest = square().closest(&points, DistanceOptions::default()).unwrap();
    assert_eq!(closest.distance[..4], [-3.0, 2.0, 5.0, 3.0]);
    assert_eq!(closest.face, [0, 0, 1, 1, -1]);
    assert_eq!(
        closest.feature,
        [Feature::Face, Feature::Edge, Feature::Edge, Feature::Vertex, Feature::None]
    );
    assert_eq!(closest.on_boundary, [false, false, true, true, false]);
    assert_eq!(
        closest.point[..4],
        [[1.5, 0.5, 0.0], [1.0, 1.0, 0.0], [0.0, 0.5, 0.0], [0.0, 2.0, 0.0]]
    );
    assert_eq!(
        closest.barycentric[..4],
        [[0.25, 0.5, 0.25], [0.5, 0.0, 0.5], [0.75, 0.0, 0.25], [0.0, 0.0, 1.0]]
    );
    assert_eq!(closest.normal[..4], [[0.0, 0.0, 1.0]; 4]);
    assert!(
        [closest.point[4], closest.normal[4], closest.barycentric[4]]
            .as_flattened()
            .iter()
            .all(|x| x.is_nan())
    );
}

#[test]
fn rays_share_a_single_origin_or_direction() {
    let mesh = square();
    let hits = mesh.raycast(&[[1.5, 0.5, 4.0]], &[[0.0, 0.0, -8.0], [0.0, 0.0, 1.0]]).unwrap();
    assert_eq!(
        (hits.distance[0], hits.point[0], hits.normal[0]),
        (4.0, [1.5, 0.5, 0.0], [0.0, 0.0, 1.0])
    );
    assert_eq!((hits.face, hits.barycentric[0]), (vec![0, -1], [0.25, 0.5, 0.25]));
    assert_eq!(mesh.raycast(&SQUARE, &[[0.0, 0.0, 1.0]]).unwrap().distance, [0.0; 4]);
    assert!(matches!(mesh.raycast(&SQUARE, &SQUARE[..2]), Err(Error::Argument(_))));
}

#[test]
fn columns_of_float32_are_read_in_place() {
    let columns = [1.0, 1.0, 0.5, 0.5, 2.0, -3.0];
    let points = Points::strided_f32(&columns, 2, 1, 2).unwrap();
    assert_eq!(
        square().distance(points, DistanceOptions::default().sign(Sign::None)).unwrap(),
        [2.0, 3.0]
    );
    assert!(Points::strided_f32(&columns, 3, 1, 2).is_none());
    assert!(Points::strided_f64(&[0.0; 3], 2, usize::MAX, 1).is_none());
}

#[test]
fn bad_meshes_are_errors_and_unused_vertices_are_not() {
    let vertices = [SQUARE[0], SQUARE[1], SQUARE[2], [f64::NAN; 3]];
    let fault = |faces: &[[u32; 3]]| match MeshIndex::new(&vertices, faces) {
        Err(Error::Mesh(fault)) => fault,
        other => panic!("{other:?}"),
    };
    assert_eq!(fault(&[]), MeshError::NoFaces);
    assert_eq!(
        fault(&[[0, 1, 2], [0, 1, 4]]),
        MeshError::IndexOutOfRange { face: 1, index: 4, vertices: 4 }
    );
    assert_eq!(fault(&[[0, 1, 3]]), MeshError::UnusableVertex { face: 0, vertex: 3 });
    assert_eq!(MeshIndex::new(&vertices, &[[0, 1, 2]]).unwrap().description().area, 2.0);
}

#[test]
fn an_index_serves_many_threads() {
    let (mesh, points) = (square(), vec![[0.5, 0.25, -2.0]; 5000]);
    std::thread::scope(|scope| {
        for _ in 0..4 {
            scope.spawn(|| {
                assert_eq!(
                    mesh.distance(&points, DistanceOptions::default()).unwrap(),
                    [-2.0; 5000]
                );
                assert_eq!(mesh.contains(&points).unwrap(), [false; 5000]);
            });
        }
    });
}
