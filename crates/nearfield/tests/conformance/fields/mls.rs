//! Integral moving least squares against known values, a quadrature, and its own exact sum.

use fastrand::Rng;
use nearfield::field::{IntegralMls, Sampler};
use nearfield::{Device, MeshIndex, Sign};
use nearfield_core::geometry::Vec3;

use super::{assert_same_bits, on};
use crate::shapes::{Point, Pose, Shape, uniform};

/// The device's values, which must be the CPU's.
pub fn mls(
    device: Device,
    shape: &Shape,
    sign: Sign,
    tolerance: Option<f64>,
    points: &[Point],
) -> Vec<f64> {
    let mesh = MeshIndex::new(&shape.vertices, &shape.faces).unwrap();
    let values = |device| {
        let field = IntegralMls::new(&mesh, sign, tolerance).unwrap();
        Sampler::with_options(field, on(device)).unwrap().values(points).unwrap()
    };
    let found = values(device);
    if device != Device::Cpu {
        assert_same_bits(&found, &values(Device::Cpu), "mls");
    }
    found
}

fn the_unit_sphere_has_its_known_values(device: Device) {
    let points = [0.5, 0.9, 1.1, 2.0].map(|radius| [0.6 * radius, 0.0, 0.8 * radius]);
    let found = mls(device, &Shape::sphere(60), Sign::Auto, None, &points);
    for (found, expected) in found.iter().zip([-0.750, -0.190, 0.135, 0.804]) {
        assert!((found - expected).abs() < 1e-3, "{found}, not {expected}");
    }
}

/// The integral of the inverse cube of the distance, by a rule of degree 2 on quartered triangles.
fn quadrature([a, b, c]: [Vec3; 3], point: Vec3) -> f64 {
    let [ab, bc, ca] = [(a + b) * 0.5, (b + c) * 0.5, (c + a) * 0.5];
    if (a - b).length() + (b - c).length() > 0.02 * (a - point).length() {
        return [[a, ab, ca], [ab, b, bc], [ca, bc, c], [ab, bc, ca]]
            .map(|part| quadrature(part, point))
            .iter()
            .sum();
    }
    [ab, bc, ca].map(|at| (at - point).length().powi(-3)).iter().sum::<f64>()
        * (b - a).cross(c - a).length()
        / 6.0
}

fn a_soup_matches_a_quadrature(device: Device) {
    let mut rng = Rng::with_seed(2);
    let flat = [Vec3::ZERO, Vec3::AXES[0], Vec3::AXES[1]];
    let triangles: Vec<_> =
        (0..10).map(|_| [(); 3].map(|()| uniform(&mut rng))).chain([flat]).collect();
    let points: Vec<_> =
        (0..8).map(|_| (uniform(&mut rng) * 2.0).to_array()).chain([[1.2, 0.9, 0.0]]).collect();
    for (&point, found) in
        points.iter().zip(mls(device, &Shape::soup(triangles.clone()), Sign::None, None, &points))
    {
        let mut sum = 0.0;
        let mut weights = 0.0;
        for &[a, b, c] in &triangles {
            let weight = quadrature([a, b, c], point.into());
            sum += weight * (b - a).cross(c - a).unit_or_zero().dot(a - point.into()).abs();
            weights += weight;
        }
        assert!((found * weights / sum - 1.0).abs() < 1e-8, "{found}, not {}", sum / weights);
    }
}

fn it_is_zero_on_faces_edges_and_corners(device: Device) {
    let points = [[0.3, 0.1, 0.0], [0.5, 0.5, 1.0], [0.3, 0.0, 0.0], [1.0; 3]];
    for tolerance in [None, Some(0.1)] {
        assert_eq!(mls(device, &Shape::cube(4), Sign::Auto, tolerance, &points), [0.0; 4]);
    }
}

fn the_bvh_keeps_to_its_tolerance_at_any_scale(device: Device) {
    for round in 0..10 {
        let mut rng = Rng::with_seed(round);
        let rough = |shape: Shape, rng: &mut Rng| shape.map(|point| point + uniform(rng) * 0.01);
        let shape = match round % 4 {
            0 => Shape::torus(70, 30),
            1 => Shape::cube(14),
            2 => rough(Shape::sphere(16), &mut rng),
            _ => Shape::terrain(40),
        };
        let pose = Pose::of_round(round, &mut rng);
        let points = shape.queries(&mut rng, 160);
        let shape = shape.posed(&pose);
        let points = pose.apply_all(&points);
        let exact = mls(device, &shape, Sign::None, None, &points);
        for tolerance in [0.5, 0.02, 1e-4] {
            let found = mls(device, &shape, Sign::None, Some(tolerance), &points);
            for (found, exact) in found.iter().zip(&exact) {
                assert!(
                    (found - exact).abs() <= tolerance * exact,
                    "round {round}: {found}, not {exact}"
                );
            }
            assert!(found != exact);
        }
    }
}

tests! {
    WHOLE:
        the_unit_sphere_has_its_known_values,
        a_soup_matches_a_quadrature,
        it_is_zero_on_faces_edges_and_corners,
        the_bvh_keeps_to_its_tolerance_at_any_scale;
}
