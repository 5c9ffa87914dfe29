//! Inputs that break a search's assumptions: ties everywhere, extreme numbers, and large batches.

use fastrand::Rng;
use nearfield::Device;
use nearfield_core::backend::{Found, NO_FACE, Search};
use nearfield_core::bvh::mesh::{Bvh, MAX_LEVELS};
use nearfield_core::geometry::Vec3;
use nearfield_core::mesh::sign::SignMethod;

use crate::backends::{Backends, search};
use crate::shapes::{Point, Shape, directions, power_of_ten, uniform};

/// Checks `count` queries, drawn from `distinct` in a random order, at the brute force's cost for
/// the distinct ones.
fn check_many(backends: &Backends, distinct: &[Point], count: usize) -> Found {
    let search = search(SignMethod::Auto);
    let mut rng = Rng::with_seed(3);
    let known = backends.nearest(distinct, search);
    let picks: Vec<usize> = (0..count).map(|_| rng.usize(..distinct.len())).collect();
    let points: Vec<Point> = picks.iter().map(|&pick| distinct[pick]).collect();
    let (distance, face) =
        picks.iter().map(|&pick| (known.distance[pick], known.face[pick])).unzip();
    backends.check_nearest(&points, search, &Found { distance, face });
    known
}

fn depth(bvh: &Bvh, block: u32) -> usize {
    let below = bvh.blocks[block as usize].used_links().map(|child| depth(bvh, child));
    if block < bvh.first_leaf { 1 + below.max().unwrap() } else { 0 }
}

fn the_centre_of_a_sphere(device: Device) {
    let backends = Backends::new(device, "sphere", &Shape::sphere(42));
    assert!(backends.surface.triangles.len() > 20_480);
    let known = check_many(&backends, &[[0.0; 3]], 10_000);
    assert!((-1.0..-0.999).contains(&known.distance[0]));
    let mut rng = Rng::with_seed(0);
    let near: Vec<Point> = (0..100).map(|_| (uniform(&mut rng) * 1e-9).to_array()).collect();
    backends.nearest(&near, search(SignMethod::Auto));
}

fn a_batch_that_is_sorted_and_cut_into_chunks(device: Device) {
    let shape = Shape::torus(90, 40).with(Shape::cube(4));
    let mut rng = Rng::with_seed(0);
    let mut distinct: Vec<Point> =
        (0..2000).map(|_| (uniform(&mut rng) * 1.5).to_array()).collect();
    distinct.extend([[f64::NAN; 3], [1e3, 0.0, 0.0]]);
    check_many(&Backends::new(device, "large batch", &shape), &distinct, 300_001);
}

fn queries_far_from_a_mesh_and_from_its_face_at_the_origin(device: Device) {
    let mut rng = Rng::with_seed(0);
    let map = Shape::torus(90, 40).placed(50.0, [500_000.0, 5_400_000.0, 300.0]);
    let away = |_| {
        (map.point_on(&mut rng) + uniform(&mut rng) * power_of_ten(&mut rng, 3.0, 7.5)).to_array()
    };
    let points: Vec<Point> = (0..600).map(away).collect();
    let backends = Backends::new(device, "lost face", &map.with(Shape::soup([Vec3::AXES])));
    let found = backends.nearest(&points, search(SignMethod::Auto));
    assert!(found.distance.iter().all(|&distance| distance > 0.0));
    backends
        .nearest(&points, Search { max_distance: found.distance[0], ..search(SignMethod::Auto) });
}

fn a_far_triangle_shares_no_box_with_the_rest(device: Device) {
    let far = Shape::soup([Vec3::AXES]).placed(1.0, [1e9, 1e9, 0.0]);
    let shape = Shape::torus(90, 40).with(far);
    let mut rng = Rng::with_seed(0);
    let backends = Backends::new(device, "far triangle", &shape);
    backends.nearest(&shape.queries(&mut rng, 500), search(SignMethod::Auto));
    let sizes = backends.surface.bvh().blocks.iter().flat_map(|block| block.shape.as_flattened());
    let largest = sizes.fold(0f32, |largest, &size| size.max(largest));
    assert!(f64::from(largest) / backends.surface.space.scale < 1e4);
}

fn outliers_at_every_scale_leave_the_bvh_shallow(device: Device) {
    let outliers =
        (0..240).map(|i| Vec3::AXES.map(|axis| axis + Vec3::AXES[i % 3] * 2f64.powi(i as i32)));
    let shape = Shape::terrain(30).with(Shape::soup(outliers));
    let mut rng = Rng::with_seed(0);
    let backends = Backends::new(device, "outliers", &shape);
    assert!(depth(backends.surface.bvh(), 0) <= MAX_LEVELS - 4);
    backends.check_all(&shape.queries(&mut rng, 200), &directions(&mut rng, 200));
}

fn queries_from_afar_find_the_same_faces(device: Device) {
    let mut rng = Rng::with_seed(0);
    for shape in [Shape::torus(60, 30), Shape::cube(9), Shape::soup([[Vec3::ZERO; 3]])] {
        let point = |direction: Point| {
            direction.map({
                let distance = power_of_ten(&mut rng, 1.0, 17.0);
                move |value| 0.5 + value * distance
            })
        };
        let points: Vec<Point> =
            directions(&mut Rng::with_seed(1), 2000).into_iter().map(point).collect();
        let backends = Backends::new(device, "from afar", &shape);
        for max_distance in [f64::INFINITY, 1e7] {
            backends.nearest(&points, Search { max_distance, ..search(SignMethod::Auto) });
        }
    }
}

fn copies_of_a_face_enter_the_bvh_once(device: Device) {
    let mut shape = Shape::soup([Vec3::AXES]);
    shape.faces = vec![[0, 1, 2]; 100_000];
    let backends = Backends::new(device, "copies", &shape);
    assert_eq!(backends.surface.bvh().blocks[1].used_links().count(), 1);
    assert_eq!(backends.nearest(&[[1.0; 3]], search(SignMethod::Normal)).face, [0]);
}

fn non_finite_and_extreme_queries_keep_their_rows(device: Device) {
    let backends = Backends::new(device, "extremes", &Shape::cube(3));
    let xs = [f64::NAN, f64::INFINITY, f64::MIN, 2.0, f64::from(f32::MAX), -1e70, 1e13, 5e-324];
    let points = xs.map(|x| [x, 0.5, 0.5]);
    let found = backends.nearest(&points, search(SignMethod::Auto));
    assert!(found.distance[..3].iter().all(|distance| distance.is_nan()));
    assert_eq!(found.face[..3], [NO_FACE; 3]);
    for (found, expected) in found.distance[3..].iter().zip([1.0, xs[4], 1e70, 1e13 - 1.0, 0.0]) {
        assert!((found - expected).abs() <= 1e-15 * expected + 1e-300, "{found:e}");
    }
    backends.check_all(&points, &[[-1.0, 0.0, 0.0]; 8]);
    backends.check_all(&xs.map(|z| [0.5, 0.5, -z]), &[[0.0, 0.0, 1e-300]; 8]);
    backends.nearest(&points, Search { max_distance: 0.0, ..search(SignMethod::Winding) });
    assert!(backends.nearest(&[], search(SignMethod::Normal)).distance.is_empty());
}

fn a_scale_by_a_power_of_two_changes_no_digit(device: Device) {
    let shape = Shape::torus(20, 9);
    let mut rng = Rng::with_seed(0);
    let points = shape.queries(&mut rng, 300);
    let plain = Backends::new(device, "plain", &shape).nearest(&points, search(SignMethod::Auto));
    for scale in [-100, -30, 30, 200].map(|exponent| 2f64.powi(exponent)) {
        let scaled: Vec<Point> =
            points.iter().map(|point| point.map(|value| value * scale)).collect();
        let backends = Backends::new(device, scale, &shape.clone().placed(scale, [0.0; 3]));
        let found = backends.nearest(&scaled, search(SignMethod::Auto));
        assert_eq!(found.face, plain.face);
        assert!(found.distance.iter().zip(&plain.distance).all(|(a, b)| *a == b * scale));
    }
}

tests! {
    DISTANCES:
        the_centre_of_a_sphere,
        a_batch_that_is_sorted_and_cut_into_chunks,
        queries_far_from_a_mesh_and_from_its_face_at_the_origin,
        a_far_triangle_shares_no_box_with_the_rest,
        queries_from_afar_find_the_same_faces,
        copies_of_a_face_enter_the_bvh_once,
        a_scale_by_a_power_of_two_changes_no_digit;
    RAYS:
        outliers_at_every_scale_leave_the_bvh_shallow,
        non_finite_and_extreme_queries_keep_their_rows;
}
