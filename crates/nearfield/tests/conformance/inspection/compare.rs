use nearfield::inspection::{CompareOptions, Comparison, compare};

use super::*;

fn bits(found: &Comparison) -> impl Debug + use<> {
    let places = (found.a_to_b.farthest, found.b_to_a.farthest);
    (found.hausdorff(), found.hausdorff_bound(), found.chamfer(), found.f_score(), places)
}

fn clouds_follow_the_definitions(device: Device) {
    let a = [[0.0; 3], [4.0, 0.0, 0.0], [f64::NAN; 3]];
    let b = [[0.0, 1.0, 0.0], [4.0, 0.0, 2.0], [4.0, 9.0, 0.0]];
    let options = CompareOptions::default().threshold(1.0);
    let found =
        agreed(device, |on| compare(&cloud(&a, on), &cloud(&b, on), &options, go).unwrap(), bits);
    assert_eq!((found.hausdorff(), found.hausdorff_bound()), (9.0, 9.0));
    assert_eq!((found.chamfer(), found.b_to_a.farthest), (0.5 * (1.5 + 4.0), b[2]));
    assert_eq!(
        (found.a_to_b.share(), found.b_to_a.share(), found.a_to_b.skipped),
        (0.5, 1.0 / 3.0, 1)
    );
    assert_near(found.f_score(), 0.4, 1e-15);
    let on = IndexOptions::default();
    assert_unfit(compare(&cloud(&a[2..], on), &cloud(&b, on), &options, go), "no finite point");
}

fn a_mesh_is_measured_between_its_vertices(device: Device) {
    let plate = square(1, 0.0).placed(1.0, MAP);
    let options = CompareOptions::default().samples(50_000);
    let corners = &plate.vertices;
    let found = agreed(
        device,
        |on| compare(&mesh(&plate, on), &cloud(corners, on), &options, go).unwrap(),
        bits,
    );
    let (farthest, bound) = (found.hausdorff(), found.hausdorff_bound());
    assert!(
        farthest <= 0.5f64.sqrt() + 1e-9
            && 0.5f64.sqrt() <= bound + 1e-9
            && bound <= 1.0002 * farthest
    );
    // The mean distance from a corner of a square of side one half.
    assert_near(found.a_to_b.statistics.mean(), (2f64.sqrt() + 1f64.asinh()) / 6.0, 0.001);
    assert_eq!(found.b_to_a.statistics.max(), 0.0);
}

fn nested_cubes_are_farthest_apart_at_the_corners_and_equal_ones_nowhere(device: Device) {
    let (inner, outer) = (Shape::cube(1), Shape::cube(3).placed(1.2, [-0.1; 3]));
    let options = CompareOptions::default().samples(20_000);
    let of = |a, b| {
        agreed(device, |on| compare(&mesh(a, on), &mesh(b, on), &options, go).unwrap(), bits)
    };
    let found = of(&inner, &outer);
    assert_near(found.hausdorff(), 0.1 * 3f64.sqrt(), 1e-12);
    assert_near(found.a_to_b.statistics.mean(), 0.1, 1e-12);
    assert_eq!(found.f_score(), 0.0);
    let same = of(&outer, &outer);
    assert!(same.hausdorff_bound() < 1e-13 && same.f_score() == 1.0, "{same:?}");
}

fn an_outlier_that_widens_the_default_threshold_is_warned_of() {
    let on = IndexOptions::default();
    let mut points = scan(&Shape::cube(1), 2000, 0.0, 1);
    let a = cloud(&points, on);
    let warnings = |b: &CloudIndex, threshold: Option<f64>| {
        compare(&a, b, &CompareOptions::default().threshold(threshold), go).unwrap().warnings
    };
    points.push([50.0, 0.0, 0.0]);
    assert!(warnings(&cloud(&points, on), None)[0].contains("give a threshold"));
    assert!(warnings(&cloud(&points, on), Some(0.1)).is_empty() && warnings(&a, None).is_empty());
}

tests! {
    NEIGHBORS: clouds_follow_the_definitions;
    DISTANCES:
        a_mesh_is_measured_between_its_vertices,
        nested_cubes_are_farthest_apart_at_the_corners_and_equal_ones_nowhere;
    ONCE: an_outlier_that_widens_the_default_threshold_is_warned_of;
}
