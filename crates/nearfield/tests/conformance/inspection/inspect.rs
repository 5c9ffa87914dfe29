use nearfield::Tolerance;
use nearfield::inspection::{InspectOptions, Inspection, Verdict, inspect};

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

tests! {
    DISTANCES:
        a_good_sheet_on_a_table_passes,
        a_dent_as_deep_as_the_wall_is_measured_from_its_own_side;
}
