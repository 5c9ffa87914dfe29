use nearfield::inspection::{InspectOptions, Inspection, Verdict, inspect};
use nearfield::{Part, Parts, Tolerance};

use super::*;
use crate::shapes::Pose;

fn height(x: f64, y: f64) -> f64 {
    9.0 + 4.0 * (x / 9.0).sin() * (y / 11.0 + 0.4).cos() + x * y / 600.0
}

/// A pressed sheet of 60 by 40, which is 0.8 thick.
fn sheet() -> Shape {
    Shape::cube(40).map(|p| {
        let (x, y) = (60.0 * p.x, 40.0 * p.y);
        Vec3::new(x, y, height(x, y) - 0.8 * (1.0 - p.z))
    })
}

/// Its upper skin, raised by `flaw`, and the table round it, in some pose.
fn from_above(flaw: impl Fn(f64, f64) -> f64) -> Vec<Point> {
    let rng = &mut Rng::with_seed(1);
    let point = |_| {
        let (x, y) = (120.0 * rng.f64() - 30.0, 100.0 * rng.f64() - 30.0);
        let is_on = (0.0..60.0).contains(&x) && (0.0..40.0).contains(&y);
        let z = if is_on { height(x, y) + flaw(x, y) } else { 0.0 };
        (Vec3::new(x, y, z) + uniform(rng) * 0.02).to_array()
    };
    let points: Vec<Point> = (0..60_000).map(point).collect();
    Pose::rotation(rng).apply_all(&points)
}

fn inspected(device: Device, points: &[Point]) -> Inspection {
    let options = InspectOptions::default().tolerance(Tolerance::symmetric(0.2).unwrap());
    agreed(
        device,
        |on| inspect(points, &mesh(&sheet(), on), &options, go).unwrap(),
        |found| {
            let Inspection { transform, distance, defects, coverage, .. } = found.clone();
            (transform.rows(), distance, defects, coverage)
        },
    )
}

fn a_good_sheet_on_a_table_passes(device: Device) {
    let found = inspected(device, &from_above(|_, _| 0.0));
    assert_eq!(found.verdict, Verdict::Passed, "{}", found.reason());
    assert_near(found.coverage, 0.49, 0.03);
    assert_near(found.ignored as f64, 48_000.0, 400.0);
    assert_near(found.statistics.max().max(-found.statistics.min()), 0.0, 0.05);
}

fn a_dent_as_deep_as_the_wall_is_measured_from_its_own_side(device: Device) {
    let dent = |x: f64, y: f64| -0.8 * (-((x - 20.0).powi(2) + (y - 25.0).powi(2)) / 40.0).exp();
    let found = inspected(device, &from_above(dent));
    assert_eq!((found.verdict, found.defects.len()), (Verdict::Failed, 1));
    assert_near(found.defects[0].worst, -0.76, 0.08);
    assert_near(found.defects[0].place[0], 20.0, 1.5);
    assert_near(found.defects[0].place[1], 25.0, 1.5);
}

/// A base plate and three blocks on it, of which the first is moved by `offset`.
fn bodies(offset: Vec3) -> Vec<Shape> {
    let block = |size: [f64; 3], at: Vec3| {
        Shape::cube(1).map(|p| Vec3::new(size[0] * p.x, size[1] * p.y, size[2] * p.z) + at)
    };
    vec![
        block([60.0, 40.0, 5.0], Vec3::ZERO),
        block([2.0, 12.0, 10.0], Vec3::new(10.0, 5.0, 5.0) + offset),
        block([8.0, 8.0, 8.0], Vec3::new(40.0, 25.0, 5.0)),
        block([8.0, 8.0, 8.0], Vec3::new(35.0, 5.0, 5.0)),
    ]
}

fn a_displaced_and_a_missing_part_are_named(device: Device) {
    let joined = |bodies: &[Shape]| bodies.iter().cloned().reduce(Shape::with).unwrap();
    let built = mesh(&joined(&bodies(Vec3::new(2.5, 0.0, 0.0))[..3]), IndexOptions::default());
    let stations = vec![[-30.0, -30.0, 70.0], [90.0, 70.0, 70.0]];
    let rng = &mut Rng::with_seed(1);
    let mut points = Vec::new();
    for &station in &stations {
        let target = |_| Vec3::new(80.0 * rng.f64() - 10.0, 60.0 * rng.f64() - 10.0, 0.0);
        let rays = (0..25_000).map(target).map(|at| (at - station.into()).to_array());
        points.extend(built.raycast(&[station], &Vec::from_iter(rays)).unwrap().point);
    }
    let options = InspectOptions::default().tolerance(Tolerance::symmetric(0.2).unwrap());
    let options = options.align(false).viewpoints(stations);
    let names = ["base", "fin", "block", "absent"].map(Part::named);
    let parts = Parts::new(names.into(), (0..48).map(|face| face / 12).collect());
    let model = |on| mesh(&joined(&bodies(Vec3::ZERO)), on).with_parts(parts.clone(), None);
    let found = agreed(
        device,
        |on| inspect(&points, &model(on).unwrap(), &options, go).unwrap(),
        |found| (found.distance.clone(), found.parts.clone(), found.defects.clone()),
    );
    let statuses = Vec::from_iter(found.parts.iter().map(|part| part.status));
    assert_eq!(statuses, ["within", "out", "within", "missing"]);
    assert_near(
        (Vec3::from(found.parts[1].offset.unwrap()) - Vec3::AXES[0] * 2.5).length(),
        0.0,
        0.01,
    );
}

tests! {
    DISTANCES:
        a_good_sheet_on_a_table_passes,
        a_displaced_and_a_missing_part_are_named,
        a_dent_as_deep_as_the_wall_is_measured_from_its_own_side;
}
