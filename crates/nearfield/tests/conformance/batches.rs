//! A padded batch gives each item the answers of its own index.

use bytemuck::Zeroable;
use fastrand::Rng;
use nearfield::batches::{DistanceBatch, Jacobian, Meshes, NeighborBatch, RefitState};
use nearfield::gpu_arrays::{ArrayError, Strided};
use nearfield::{CloudIndex, Device, DistanceOptions, IndexOptions, Queries, Sign};
use nearfield_core::geometry::Vec3;

use crate::arrays::{Array, Padded, place};
use crate::moved::{SIGNS, bent, index};
use crate::shapes::{Point, Shape, uniform};

/// Even, on a lattice with many ties, in map coordinates, tiny, huge with outliers, at one place, with
/// gaps, and empty.
pub fn clouds(rows: usize, rng: &mut Rng) -> Vec<Vec<Point>> {
    let kinds: [fn(Vec3, usize) -> Vec3; 7] = [
        |at, _| at,
        |at, _| (at * 3.0).to_array().map(f64::round).into(),
        |at, _| at + Vec3::new(6e5, 5e6, 400.0),
        |at, _| at * 1e-30,
        |at, row| at * if row % 97 == 0 { 1e60 } else { 1e20 },
        |_, _| Vec3::new(1.0, 2.0, 3.0),
        |at, row| if row % 3 == 0 { Vec3::new(0.0, f64::NAN, 1e80) } else { at },
    ];
    let lengths = [rows, rows, rows / 2, 33, rows, rows / 3, rows - 1];
    let cloud = |(kind, len): (fn(_, _) -> Vec3, usize)| {
        (0..len.min(rows)).map(|row| kind(uniform(rng), row).to_array()).collect()
    };
    kinds.into_iter().zip(lengths).map(cloud).chain([Vec::new()]).collect()
}

/// With no `queries` the points search themselves, and leave themselves out.
fn check_neighbors(
    device: Device,
    queries: Option<&[Vec<Point>]>,
    points: &[Vec<Point>],
    k: usize,
    is_kept: bool,
) {
    let (own, searched) =
        (Padded::new(device, queries.unwrap_or(points)), Padded::new(device, points));
    let (items, rows) =
        (own.clouds.items.max(searched.clouds.items) as usize, own.clouds.rows as usize);
    let radii: Vec<f64> =
        (0..items).map(|item| if item == 1 { 2.0 } else { f64::INFINITY }).collect();
    let distance = Array::new(device, &vec![-1.0; items * rows * k]);
    let (index, on_device) =
        (Array::new(device, &vec![-9i64; items * rows * k]), Array::new(device, &radii));
    let batch = NeighborBatch {
        queries: own.clouds,
        points: searched.clouds,
        distance: distance.floats(),
        index: index.address(),
        radii: on_device.address(),
        padding_distance: f64::INFINITY,
        scale: 1.0,
        k: k as u64,
        items: items as u32,
        is_own: queries.is_none().into(),
        excludes_self: queries.is_none().into(),
        ..NeighborBatch::zeroed()
    };
    let on = |device, points| {
        CloudIndex::with_options(points, IndexOptions::default().device(device)).unwrap()
    };
    let kept = is_kept.then(|| on(device, &points[0]));
    // SAFETY: the arrays live until their values have been read.
    unsafe { place(device).neighbors(&batch, kept.as_ref()) }.unwrap();
    let (distance, index) = (distance.values(), index.values());
    for (item, radius) in radii.into_iter().enumerate() {
        let asked =
            queries.map_or(Queries::OWN_EXCLUDING_SELF, |all| (&all[item % all.len()]).into());
        let mut expected =
            on(Device::Cpu, &points[item % points.len()]).nearest(asked, k, Some(radius)).unwrap();
        expected.distance.resize(rows * k, f64::INFINITY);
        expected.index.resize(rows * k, -1);
        let entries = item * rows * k..(item + 1) * rows * k;
        let is_same =
            distance[entries.clone()] == expected.distance && index[entries] == expected.index;
        assert!(is_same, "item {item} of {rows} rows, k = {k}");
    }
}

/// Small items are searched by brute force, and large ones and long rows in BVHs.
fn each_cloud_gets_its_own_neighbours(device: Device) {
    let rng = &mut Rng::with_seed(1);
    for (rows, ks) in [(5, &[1, 8, 40][..]), (300, &[1, 16, 31, 33]), (3300, &[3])] {
        let (points, queries) = (clouds(rows, rng), clouds(70, rng));
        for &k in ks {
            check_neighbors(device, Some(&queries), &points, k, false);
            check_neighbors(device, None, &points, k, false);
            check_neighbors(device, Some(&queries[..1]), &points, k, false);
            check_neighbors(device, Some(&queries), &points[..1], k, false);
            check_neighbors(device, Some(&queries), &points[..1], k, true);
        }
    }
}

/// The distances, and the Jacobian's directions, corners and weights.
type Columns = (Vec<f64>, Vec<Point>, Vec<[u32; 3]>, Vec<Point>);

/// The faces of every other item have padding between them.
fn measure(
    device: Device,
    shapes: &[Shape],
    points: &[Vec<Point>],
    sign: Sign,
    state: &mut Option<RefitState>,
) -> Result<Columns, ArrayError> {
    let vertices =
        Padded::new(device, &shapes.iter().map(|own| own.vertices.clone()).collect::<Vec<_>>());
    let face_count = shapes.iter().map(|shape| shape.faces.len()).max().unwrap() + 3;
    let rows_of = |(item, shape): (usize, &Shape)| {
        let mut rows: Vec<_> = shape.faces.iter().map(|face| face.map(i64::from)).collect();
        rows.splice(1..1, vec![[-1; 3]; item % 2 * 2]);
        rows.resize(face_count, [-1; 3]);
        rows
    };
    let faces =
        Array::new(device, &shapes.iter().enumerate().flat_map(rows_of).collect::<Vec<_>>());
    let meshes = Meshes {
        vertices: vertices.clouds.points,
        faces: Strided::dense(faces.address(), face_count),
        items: shapes.len() as u32,
        vertex_count: vertices.clouds.rows,
        face_count: face_count as u32,
        is_padded: 1,
    };
    let queries = Padded::new(device, points);
    let len = points.len() * queries.clouds.rows as usize;
    let (distance, corners) =
        (Array::new(device, &vec![9.0; len]), Array::new(device, &vec![[9; 3]; len]));
    let [directions, weights] = [(); 2].map(|()| Array::new(device, &vec![[9.0; 3]; len]));
    let jacobian = Jacobian {
        directions: directions.address(),
        corners: corners.address(),
        weights: weights.address(),
    };
    let batch = DistanceBatch {
        points: queries.clouds,
        distance: distance.floats(),
        jacobian,
        items: points.len() as u64,
    };
    let options = DistanceOptions::default().sign(sign);
    // SAFETY: the arrays live until their values have been read.
    (_, *state) =
        unsafe { place(device).distances(&meshes, &batch, options, state.as_ref(), Some(0)) }?;
    Ok((distance.values(), directions.values(), corners.values(), weights.values()))
}

/// Solids stay on a GPU, and with a sheet or a cracked mesh among them the batch goes to the host.
fn each_mesh_gets_its_own_distances(device: Device) {
    let solids =
        vec![Shape::torus(110, 20), Shape::cube(1), Shape::sphere(5).reversed(), Shape::cone(40)];
    let mixed =
        vec![Shape::terrain(9), Shape::cube(3).shrunk(0.001), Shape::sphere(4), Shape::terrain(5)];
    let rng = &mut Rng::with_seed(2);
    for mut shapes in [solids, mixed, vec![Shape::terrain(12)]] {
        let mut state = None;
        for sign in SIGNS.into_iter().chain([Sign::Auto, Sign::None]) {
            shapes = shapes.into_iter().map(|shape| shape.map(bent)).collect();
            let shape = |item: usize| &shapes[item % shapes.len()];
            let points: Vec<_> = [60, 33, 0, 7]
                .into_iter()
                .enumerate()
                .map(|(at, len)| shape(at).queries(rng, len))
                .collect();
            let found = measure(device, &shapes, &points, sign, &mut state).unwrap();
            let on_cpu = measure(Device::Cpu, &shapes, &points, sign, &mut None).unwrap();
            assert!(format!("{found:?}") == format!("{on_cpu:?}"), "{sign:?}");
            for (item, rows) in found.0.chunks(found.0.len() / points.len()).enumerate() {
                let options = DistanceOptions::default().sign(sign);
                let mut expected =
                    index(Device::Cpu, shape(item)).distance(&points[item], options).unwrap();
                expected.resize(rows.len(), 0.0);
                assert!(format!("{rows:?}") == format!("{expected:?}"), "item {item}, {sign:?}");
            }
        }
    }
}

fn a_bad_mesh_is_named_or_gives_nan_where_nothing_waits(device: Device) {
    let (mut shapes, points) = (vec![Shape::cube(1); 3], vec![vec![[0.5; 3]]; 3]);
    let mut state = None;
    measure(device, &shapes, &points, Sign::None, &mut state).unwrap();
    shapes[1].faces[4][2] = 1000;
    let error = measure(device, &shapes, &points, Sign::None, &mut None).unwrap_err().to_string();
    assert!(error.starts_with("item 1 of the batch: face 6 names vertex 1000"), "{error}");
    match measure(device, &shapes, &points, Sign::None, &mut state) {
        Ok((distances, ..)) => {
            assert_eq!(format!("{device} {distances:?}"), "cuda [0.5, NaN, 0.5]")
        }
        Err(again) => assert_eq!((device, again.to_string()), (Device::Cpu, error)),
    }
}

tests! {
    WHOLE:
        each_cloud_gets_its_own_neighbours,
        each_mesh_gets_its_own_distances,
        a_bad_mesh_is_named_or_gives_nan_where_nothing_waits;
}
